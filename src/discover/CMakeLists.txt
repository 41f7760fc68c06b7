gpupath_layer(discover USES model nvidia LINKS PkgConfig::hwloc)
