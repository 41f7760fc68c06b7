gpupath_layer(measure USES model host nvidia io collective)
gpupath_embed_kernels(gpupath_measure kernels.cu gpupath_probe_kernels)
