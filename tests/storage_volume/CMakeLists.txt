gpupath_test(storage_volume USES discover)
