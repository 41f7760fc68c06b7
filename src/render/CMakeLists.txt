gpupath_layer(render USES model)
