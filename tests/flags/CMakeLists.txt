gpupath_pytest(flags)
