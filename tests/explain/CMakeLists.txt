gpupath_pytest(explain)
