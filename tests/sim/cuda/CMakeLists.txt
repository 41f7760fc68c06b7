gpupath_sim(cuda 1)
