gpupath_layer(toolchain USES model render)
