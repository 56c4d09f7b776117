# Read by find_package(tilesaw), from lib/cmake/tilesaw under any prefix.
if(TARGET tilesaw::tilesaw)
  return()
endif()

get_filename_component(_tilesaw_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(tilesaw::tilesaw SHARED IMPORTED)
set_target_properties(tilesaw::tilesaw PROPERTIES
  IMPORTED_LOCATION "${_tilesaw_prefix}/lib/libtilesaw.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_tilesaw_prefix}/include"
  INTERFACE_COMPILE_FEATURES cxx_std_17)
unset(_tilesaw_prefix)
