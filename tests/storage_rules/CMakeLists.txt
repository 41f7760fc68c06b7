gpupath_test(storage_rules USES judge)
