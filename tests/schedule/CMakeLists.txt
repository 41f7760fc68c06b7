gpupath_test(schedule USES schedule)
