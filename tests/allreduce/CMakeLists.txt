gpupath_pytest(allreduce)
