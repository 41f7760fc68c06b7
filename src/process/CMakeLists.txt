gpupath_layer(process USES model)
