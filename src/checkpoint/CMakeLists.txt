gpupath_layer(checkpoint OPTIMIZE 2 USES base io)
# It goes into the Python module, which must bring no other library into a process, so it parses by headers alone.
target_link_libraries(gpupath_checkpoint PRIVATE nlohmann_json::nlohmann_json)
