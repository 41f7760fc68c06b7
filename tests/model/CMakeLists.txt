gpupath_test(model USES model)
