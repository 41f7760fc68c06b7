gpupath_pytest(storage_cli)
