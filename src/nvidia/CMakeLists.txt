gpupath_layer(nvidia OPTIMIZE 2 USES base model LINKS gpupath_cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(gpupath_nvidia PRIVATE GPUPATH_KERNELS="${GPUPATH_KERNELS}")
