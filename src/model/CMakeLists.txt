gpupath_layer(model LINKS fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_link_libraries(gpupath_model PRIVATE simdjson::simdjson)
