# gpupath_layer(name USES layer... LINKS library...) makes the calling folder the static library gpupath_<name>.
# A layer's headers are reachable only through a link in the build tree, so including one that USES does not
# lead to is a compile error. LINKS are third-party libraries.
function(gpupath_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(pattern IN LISTS layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endforeach()
  add_library(gpupath_${name} STATIC ${sources})

  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  target_include_directories(gpupath_${name} PUBLIC ${root})

  list(TRANSFORM layer_USES PREPEND gpupath_)
  target_link_libraries(gpupath_${name} PUBLIC ${layer_USES} ${layer_LINKS})
  set_property(GLOBAL APPEND PROPERTY GPUPATH_LAYERS gpupath_${name})
endfunction()

# Adds each folder under `parent` that has a CMakeLists.txt; cli comes last, as it links all the others.
function(gpupath_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "" OUTPUT_VARIABLE folders)
  set(last ${folders})
  list(FILTER last INCLUDE REGEX "/cli$")
  list(FILTER folders EXCLUDE REGEX "/cli$")
  foreach(folder IN LISTS folders last)
    add_subdirectory(${folder})
  endforeach()
endfunction()
