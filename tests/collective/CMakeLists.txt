gpupath_test(collective USES collective LABELS threads)
