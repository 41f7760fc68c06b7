gpupath_pytest(python)
