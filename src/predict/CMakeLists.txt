gpupath_layer(predict USES model schedule)
