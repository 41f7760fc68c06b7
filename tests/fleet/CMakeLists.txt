gpupath_pytest(fleet LABELS threads)
