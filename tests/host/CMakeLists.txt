gpupath_test(host USES host)
