gpupath_layer(checkpoint OPTIMIZE 2 USES base io)
target_link_libraries(gpupath_checkpoint PRIVATE simdjson::simdjson)
