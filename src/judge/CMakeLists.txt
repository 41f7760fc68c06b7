gpupath_layer(judge USES model predict)
