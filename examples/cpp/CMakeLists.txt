cmake_minimum_required(VERSION 3.16)
project(tilesaw_example LANGUAGES CXX)

find_package(tilesaw 0.1 REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE tilesaw::tilesaw)
