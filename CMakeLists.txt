cmake_minimum_required(VERSION 3.29)
project(tilesaw VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(TILESAW_OUTPUT_DIR ${PROJECT_BINARY_DIR} CACHE PATH "Receives bin/ and python/")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${TILESAW_OUTPUT_DIR}/bin)

find_package(absl REQUIRED)
find_package(AdbcDriverManager REQUIRED)
find_package(Arrow REQUIRED)
find_package(CLI11 REQUIRED)
find_package(cpr REQUIRED)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(indicators REQUIRED)
find_package(mimalloc REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Parquet REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(simdjson REQUIRED)
find_package(TBB REQUIRED)
find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(AWS_CORE_LIBRARY aws-cpp-sdk-core REQUIRED)
find_library(HIREDIS_LIBRARY hiredis REQUIRED)
find_library(LMDB_LIBRARY lmdb REQUIRED)
find_library(RDKAFKA_LIBRARY rdkafka REQUIRED)

# Fused multiply-adds would make results differ between processors.
add_compile_options(-g1 -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)

# Each text among the sources, NAME.*, is also a string literal in NAME.inc.
file(GLOB texts CONFIGURE_DEPENDS src/*/*.css src/*/*.html src/*/*.js src/*/*.json src/*/*.lua)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${texts})
foreach(path IN LISTS texts)
  file(READ ${path} text)
  cmake_path(GET path STEM name)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"text(@text@)text\"" @ONLY)
endforeach()

# The engine is what Python has too.
set(program_folders "avro|cli|job|kafka|kinesis|publish|server|stream")
file(GLOB engine_sources CONFIGURE_DEPENDS src/*/*.cpp)
set(program_sources ${engine_sources})
list(FILTER program_sources INCLUDE REGEX "/src/(${program_folders})/[^/]*$")
list(FILTER engine_sources EXCLUDE REGEX "/src/(${program_folders}|host|library)/[^/]*$")
add_library(tilesaw_engine STATIC ${engine_sources})
target_include_directories(tilesaw_engine PUBLIC src)
target_compile_definitions(tilesaw_engine PUBLIC TILESAW_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilesaw_engine
  PUBLIC absl::flat_hash_map absl::flat_hash_set Arrow::arrow_shared fmt::fmt
  PRIVATE absl::btree absl::strings absl::time AdbcDriverManager::adbc_driver_manager_shared FastFloat::fast_float
          ${AWS_CORE_LIBRARY} ${HIREDIS_LIBRARY} hwy::hwy_contrib ${LMDB_LIBRARY} OpenSSL::SSL Parquet::parquet_shared
          simdjson::simdjson TBB::tbb utf8proc::utf8proc yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
target_include_directories(tilesaw_engine PRIVATE ${PROJECT_BINARY_DIR}/generated)

if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  set_source_files_properties(src/base/parallel.cpp
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread COMPILE_DEFINITIONS TILESAW_ANNOTATE_THREADS)
endif()

# Nothing of ours calls these, so they are objects and not part of the engine's archive.
add_library(tilesaw_host OBJECT src/host/authorities.cpp src/host/time_zones.cpp)
target_link_libraries(tilesaw_host PRIVATE tilesaw_engine OpenSSL::Crypto)
target_link_options(tilesaw_host INTERFACE LINKER:--export-dynamic-symbol=X509_STORE_load_file)
# It runs while the loader is at work, before the PLT or a sanitizer is ready.
add_library(tilesaw_guard OBJECT src/host/processor_guard.cpp)
target_include_directories(tilesaw_guard PRIVATE src)
target_compile_options(tilesaw_guard PRIVATE -fno-plt -fno-sanitize=all)

find_program(CARGO cargo REQUIRED)
set(avro_decoder ${PROJECT_SOURCE_DIR}/src/avro/decoder)
set(avro_library ${PROJECT_BINARY_DIR}/cargo/release/libavro_decoder.a)
add_custom_command(OUTPUT ${avro_library} DEPENDS ${avro_decoder}/Cargo.toml ${avro_decoder}/lib.rs
  COMMAND ${CMAKE_COMMAND} -E env RUSTFLAGS=-Clinker=${CMAKE_CXX_COMPILER}
          ${CARGO} build --quiet --release --manifest-path ${avro_decoder}/Cargo.toml --target-dir ${PROJECT_BINARY_DIR}/cargo
  COMMAND ${CMAKE_COMMAND} -E touch ${avro_library})

add_executable(tilesaw ${program_sources} ${avro_library})
target_link_libraries(tilesaw
  PRIVATE tilesaw_engine tilesaw_guard tilesaw_host
          absl::btree absl::node_hash_map absl::strings absl::time ${avro_library} CLI11::CLI11 cpr::cpr
          indicators::indicators mimalloc prometheus-cpp::core ${RDKAFKA_LIBRARY} simdjson::simdjson)
# CLI11 is compiled once, and not with every command.
set(cli11_source "#include <CLI/CLI.hpp>\n")
foreach(part App Argv Config Encoding ExtraValidators Formatter Option Split StringTools TypeTools Validators)
  string(APPEND cli11_source "#include <CLI/impl/${part}_inl.hpp>\n")
endforeach()
file(CONFIGURE OUTPUT generated/cli11.cpp CONTENT "${cli11_source}")
target_sources(tilesaw PRIVATE ${PROJECT_BINARY_DIR}/generated/cli11.cpp)
target_compile_definitions(tilesaw PRIVATE CLI11_COMPILE)
target_include_directories(tilesaw PRIVATE ${PROJECT_BINARY_DIR}/generated)

# The Python package is assembled in python/ under the output folder, where bin/python finds it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
list(APPEND CMAKE_PREFIX_PATH ${Python_SITELIB}/nanobind/cmake)
find_package(nanobind CONFIG REQUIRED)
file(GLOB python_sources CONFIGURE_DEPENDS python/*.cpp)
list(FILTER python_sources EXCLUDE REGEX /cpu.cpp$)
nanobind_add_module(tilesaw_python NB_SUPPRESS_WARNINGS ${python_sources})
target_link_libraries(tilesaw_python PRIVATE tilesaw_engine tilesaw_host)
set(package_dir ${TILESAW_OUTPUT_DIR}/python/tilesaw)
set_target_properties(tilesaw_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package_dir})
add_library(tilesaw_cpu MODULE python/cpu.cpp)
target_include_directories(tilesaw_cpu PRIVATE src)
target_compile_definitions(tilesaw_cpu PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tilesaw_cpu PRIVATE Python::Module)
set_target_properties(tilesaw_cpu PROPERTIES PREFIX "" OUTPUT_NAME _cpu LIBRARY_OUTPUT_DIRECTORY ${package_dir})
add_dependencies(tilesaw_python tilesaw_cpu)
file(MAKE_DIRECTORY ${package_dir})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/tilesaw python/tilesaw/*.*)
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/tilesaw/${file} ${package_dir}/${file} SYMBOLIC)
endforeach()
file(GENERATE OUTPUT ${TILESAW_OUTPUT_DIR}/bin/python
  CONTENT "#!/bin/sh\nPYTHONPATH='${TILESAW_OUTPUT_DIR}/python'\${PYTHONPATH:+:\$PYTHONPATH} exec '${Python_EXECUTABLE}' \"$@\"\n"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(unit_tests EXCLUDE_FROM_ALL ${test_sources})
target_compile_options(unit_tests PRIVATE -O1)
set_source_files_properties(tests/unit/golden_tiles.cpp
  PROPERTIES COMPILE_DEFINITIONS TILESAW_GOLDEN_TILES="${PROJECT_SOURCE_DIR}/tests/golden/tiles.txt")
target_link_libraries(unit_tests PRIVATE tilesaw_engine absl::strings GTest::gtest_main)

add_subdirectory(scripts/packaging)
add_subdirectory(bench EXCLUDE_FROM_ALL)
