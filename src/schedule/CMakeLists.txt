gpupath_layer(schedule USES model)
