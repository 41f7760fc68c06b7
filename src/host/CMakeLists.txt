gpupath_layer(host USES model)
