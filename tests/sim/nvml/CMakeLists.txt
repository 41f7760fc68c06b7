gpupath_sim(nvidia-ml 1)
