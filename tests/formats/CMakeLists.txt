gpupath_pytest(formats)
