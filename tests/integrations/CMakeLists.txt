gpupath_pytest()
