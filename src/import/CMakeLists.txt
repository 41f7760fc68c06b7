find_package(pugixml 1.11 REQUIRED)
find_package(ZLIB REQUIRED)
gpupath_layer(import OPTIMIZE 2 USES base model LINKS pugixml::pugixml nlohmann_json::nlohmann_json ZLIB::ZLIB Iconv::Iconv)
