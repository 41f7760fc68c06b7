gpupath_test(toolchain USES toolchain)
