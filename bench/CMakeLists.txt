find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
find_package(Threads REQUIRED)

add_executable(load_generator online/load_generator.cpp)
target_include_directories(load_generator SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
target_link_libraries(load_generator PRIVATE CLI11::CLI11 fmt::fmt Threads::Threads)
