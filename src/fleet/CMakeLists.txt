gpupath_layer(fleet USES model import judge)
