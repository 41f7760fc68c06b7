#pragma once
// The line with which lspci names a device.

#include <optional>
#include <string>
#include <string_view>

#include "model/machine.hpp"

namespace gpupath::import {

struct LspciTitle {
  std::string address;
  std::optional<PciRole> role;
  std::string id;    ///< "10de:2330" or only "15b3", as far as the words tell
  std::string name;  ///< the product's, from "AD102 [GeForce RTX 4090]"
  bool host_bridge = false;
  bool emulated = false;
  bool unreachable = false;
};

/// "41:00.0 3D controller: NVIDIA Corporation ...", with or without -D, -n or -nn.
std::optional<LspciTitle> read_lspci_title(std::string_view text);
/// What a vendor's and a product's name tell by themselves.
LspciTitle read_lspci_description(std::string_view description);

}  // namespace gpupath::import
