#pragma once
// What lspci, hwloc and NCCL's XML have in common: a PCI tree, from which the GPUs, NICs and pairs follow.

#include <map>
#include <optional>
#include <string>

#include "import/piece.hpp"

namespace gpupath::import {

/// The role of a device of this class ("0302") and id ("10de:2330"); none if it moves no bulk data.
std::optional<PciRole> role_of(std::string_view pci_class, std::string_view id);
/// Whether only a hypervisor makes a bridge with this id.
bool is_emulated(std::string_view id);
/// "0x00ff,0xffff0000" or "00ff,ffff0000" as the numbers of its set bits.
std::vector<int> mask_bits(std::string_view mask);

class PciTree {
 public:
  /// The device at this address, which is added if it is new.
  PciDevice& device(const std::string& address);
  /// What else is known of the GPU or NIC there.
  Gpu& gpu(const std::string& address) { return gpus_[address]; }
  Peripheral& nic(const std::string& address) { return nics_[address]; }
  std::map<std::string, PciDevice>& devices() { return devices_; }

  /// Numbers the GPUs by address, as nvidia-smi does, and leaves out bridges with nothing of interest below.
  void fill(Piece& piece);

 private:
  void keep_devices(Machine& machine);
  void add_peripherals(Machine& machine);

  std::map<std::string, PciDevice> devices_;
  std::map<std::string, Gpu> gpus_;
  std::map<std::string, Peripheral> nics_;
};

/// Sets each pair's link where the GPUs' lists of NVLinks show one.
void link_pairs_by_nvlink(Piece& piece);

}  // namespace gpupath::import
