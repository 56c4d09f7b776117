# The wheels' extension modules, the library for C++, and what `cmake --install` does.

# Python 3.11 has a wheel of its own, as nanobind has a stable ABI only from 3.12.
foreach(abi cp311 abi3)
  add_library(wheel_${abi} MODULE EXCLUDE_FROM_ALL ${python_sources} ${NB_DIR}/src/nb_combined.cpp)
  target_include_directories(wheel_${abi} SYSTEM PRIVATE ${NB_DIR}/include ${NB_DIR}/ext/robin_map/include)
  # With a domain of its own, it shares no state with other packages' nanobind.
  target_compile_definitions(wheel_${abi} PRIVATE NB_COMPACT_ASSERTIONS NB_DOMAIN=tilesaw)
  target_compile_options(wheel_${abi} PRIVATE -Os -fno-strict-aliasing)
  target_link_libraries(wheel_${abi} PRIVATE tilesaw_engine tilesaw_host)
  set_target_properties(wheel_${abi} PROPERTIES EXPORT_COMPILE_COMMANDS OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
target_include_directories(wheel_cp311 SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/build/env-packaging/include/python3.11)
target_link_libraries(wheel_abi3 PRIVATE Python::Module)
target_compile_definitions(wheel_abi3 PRIVATE Py_LIMITED_API=0x030C0000)

add_library(tilesaw_library SHARED ${PROJECT_SOURCE_DIR}/src/library/tilesaw.cpp)
target_include_directories(tilesaw_library PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tilesaw_library PRIVATE tilesaw_engine tilesaw_guard tilesaw_host)
set_target_properties(tilesaw_library PROPERTIES
  OUTPUT_NAME tilesaw SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(CODE "
  execute_process(COMMAND make --silent installable WORKING_DIRECTORY \"${PROJECT_SOURCE_DIR}\" COMMAND_ERROR_IS_FATAL ANY)
  get_filename_component(prefix \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
  message(STATUS \"Installing: the program and the libraries in \${prefix}\")
  execute_process(
    COMMAND \"${Python_EXECUTABLE}\" -m scripts.packaging.prefix
            \"\${prefix}\" \"$<TARGET_FILE:tilesaw>\" \"$<TARGET_FILE:tilesaw_library>\"
    WORKING_DIRECTORY \"${PROJECT_SOURCE_DIR}\" COMMAND_ERROR_IS_FATAL ANY)")

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tilesaw-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tilesaw-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tilesaw-config-version.cmake DESTINATION lib/cmake/tilesaw)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/cpp/ DESTINATION share/tilesaw/example)
