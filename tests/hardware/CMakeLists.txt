gpupath_pytest(hardware LABELS hardware)
