gpupath_layer(run USES model nvidia process discover measure judge)
