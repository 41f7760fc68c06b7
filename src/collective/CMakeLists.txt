gpupath_layer(collective USES model host nvidia schedule)
gpupath_embed_kernels(gpupath_collective kernels.cu gpupath_collective_kernels)
