gpupath_layer(base OPTIMIZE 2 LINKS ${GPUPATH_FMT} Threads::Threads)
target_link_libraries(gpupath_base PRIVATE simdjson::simdjson PkgConfig::utf8proc nlohmann_json::nlohmann_json)
