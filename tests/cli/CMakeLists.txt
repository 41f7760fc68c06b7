gpupath_pytest(cli LABELS threads)
