cmake_minimum_required(VERSION 3.22)
project(read_file LANGUAGES CXX)

find_package(gpupath REQUIRED)
find_package(CUDAToolkit QUIET)

add_executable(read_file main.cpp)
target_link_libraries(read_file PRIVATE gpupath::gpupath)
if(CUDAToolkit_FOUND)
  target_link_libraries(read_file PRIVATE CUDA::cudart_static)
  target_compile_definitions(read_file PRIVATE HAS_CUDA)
endif()
