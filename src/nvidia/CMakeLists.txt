gpupath_layer(nvidia USES model LINKS gpupath_cuda_headers ${CMAKE_DL_LIBS})
