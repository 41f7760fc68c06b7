gpupath_layer(model LINKS fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
