gpupath_test(measure USES measure LABELS threads)
