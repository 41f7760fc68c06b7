# Stand-ins for the vendor's libraries. The shipped program loads them through LD_LIBRARY_PATH.

add_library(sim_common STATIC common/world.cpp)
target_include_directories(sim_common PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sim_common PUBLIC gpupath_base gpupath_cuda_headers ${CMAKE_DL_LIBS})
add_custom_target(sim)
file(MAKE_DIRECTORY ${GPUPATH_SIM_DIR})

# gpupath_sim(cuda 1) makes the calling folder's *.cpp the library sim/libcuda.so.1, as the target sim_cuda.
function(gpupath_sim name version)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  add_library(sim_${name} SHARED ${sources})
  target_link_libraries(sim_${name} PRIVATE sim_common)
  # Kernels' host twins include the product's protocol headers.
  target_include_directories(sim_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_options(sim_${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(sim_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${GPUPATH_SIM_DIR})
  add_dependencies(sim sim_${name})
endfunction()

gpupath_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})
