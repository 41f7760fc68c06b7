#include "import/merge_machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "import/join_gpus.hpp"

namespace gpupath::import {
namespace {

void merge_link(PcieLink& link, const PcieLink& other) {
  if (!link.generation.known()) link.under_load = other.under_load;
  for (const auto member : {&PcieLink::generation, &PcieLink::width, &PcieLink::device_generation,
                            &PcieLink::device_width, &PcieLink::slot_generation, &PcieLink::slot_width}) {
    fill(link.*member, other.*member);
  }
}

/// `nvlink -s` has each link's state and rate. Other lists have the far ends, of the active links only.
void merge_nvlinks(Fact<std::vector<NvLink>>& links, const Fact<std::vector<NvLink>>& other) {
  if (!links.known() || !other.known()) return fill(links, other);
  const auto has_state = [](const NvLink& link) { return !link.active || link.bytes_per_second.known(); };
  std::vector<NvLink> ends = *other;
  if (std::ranges::none_of(*links, has_state) && std::ranges::any_of(ends, has_state)) std::swap(*links, ends);
  std::erase_if(ends, [](const NvLink& link) { return !link.active; });
  if (std::ranges::count(*links, true, &NvLink::active) != std::ssize(ends)) return;
  auto end = ends.begin();
  for (auto& link : *links) {
    if (!link.active) continue;
    if (link.remote == NvLinkEnd::unknown) link.remote = end->remote;
    fill(link.remote_pci, end++->remote_pci);
  }
}

void merge_gpu(Gpu& gpu, const Gpu& other) {
  for (const auto member : {&Gpu::name, &Gpu::uuid, &Gpu::pci, &Gpu::cpus}) fill(gpu.*member, other.*member);
  fill(gpu.numa_node, other.numa_node);
  fill(gpu.compute_capability, other.compute_capability);
  fill(gpu.c2c, other.c2c);
  merge_link(gpu.pcie, other.pcie);
  merge_nvlinks(gpu.nvlinks, other.nvlinks);
}

void merge_pairs(Piece& whole, const Piece& piece, const std::map<int, int>& indices, std::string& conflict) {
  for (const auto& other : piece.report.machine.pairs) {
    if (!indices.contains(other.a) || !indices.contains(other.b)) continue;
    Pair& pair = whole.pair(indices.at(other.a), indices.at(other.b));
    if (pair.link.known() && other.link.known() && *pair.link != *other.link) {
      if (whole.links_are_final && piece.links_are_final) {
        conflict =
            fmt::format("GPU{} to GPU{} is both {} and {}", pair.a, pair.b, pair.link->text(), other.link->text());
      } else if (!whole.links_are_final && other.link->is_nvlink()) {
        pair.link = other.link;
      }
    }
    fill(pair.link, other.link);
    fill(pair.nvswitch, other.nvswitch);
    // nvidia-smi can say OK where CUDA refuses, and its NS may be about another capability.
    if (other.peer_access.known() && (piece.numbering == Numbering::cuda || other.peer_access.is(true))) {
      pair.peer_access = other.peer_access;
    }
    fill(pair.peer_access, other.peer_access);
  }
  whole.links_are_final = whole.links_are_final || piece.links_are_final;
}

void merge_tree(std::vector<PciDevice>& tree, const std::vector<PciDevice>& others) {
  for (const auto& other : others) {
    const auto device = std::ranges::find(tree, other.address, &PciDevice::address);
    if (device == tree.end()) {
      tree.push_back(other);
      continue;
    }
    fill(device->parent, other.parent);
    fill(device->host_bridge, other.host_bridge);
    fill(device->numa_node, other.numa_node);
    fill(device->acs_redirect, other.acs_redirect);
    merge_link(device->link, other.link);
  }
  check_limit(tree.size(), limit::pci_devices, "PCI devices");
}

/// Tools name the same NIC differently, so the first list stands, and later ones only add to its entries.
void merge_peripherals(std::vector<Peripheral>& list, const std::vector<Peripheral>& others, const Machine& machine,
                       const Piece& piece, const std::map<int, int>& indices) {
  const bool first = list.empty();
  for (const auto& other : others) {
    auto entry = std::ranges::find(list, other.name, &Peripheral::name);
    if (entry == list.end() && !first) continue;
    if (entry == list.end()) entry = list.insert(entry, {.name = other.name});
    fill(entry->pci, other.pci);
    fill(entry->numa_node, other.numa_node);
    fill(entry->bytes_per_second, other.bytes_per_second);
    entry->gpu_links.resize(machine.gpus.size());
    const auto& gpus = piece.report.machine.gpus;
    for (std::size_t i = 0; i < std::min(gpus.size(), other.gpu_links.size()); ++i) {
      if (!indices.contains(gpus[i].index)) continue;
      fill(entry->gpu_links[find_gpu(machine, indices.at(gpus[i].index)) - machine.gpus.data()], other.gpu_links[i]);
    }
  }
  for (auto& entry : list) entry.gpu_links.resize(machine.gpus.size());
}

}  // namespace

void merge_machine(Piece& whole, const Piece& piece, const std::map<int, int>& indices) {
  Machine& machine = whole.report.machine;
  const Machine& other = piece.report.machine;
  std::string conflict;
  for (const auto& [member, what] : {std::pair{&Machine::hostname, "host"}, std::pair{&Machine::driver, "driver"}}) {
    if ((machine.*member).known() && (other.*member).known() && *(machine.*member) != *(other.*member)) {
      conflict = fmt::format("the {} is both {} and {}", what, *(machine.*member), *(other.*member));
    }
  }
  for (const auto member : {&Machine::hostname, &Machine::driver, &Machine::kernel, &Machine::cpu})
    fill(machine.*member, other.*member);
  fill(machine.virtual_machine, other.virtual_machine);
  fill(machine.iommu, other.iommu);
  if (machine.numa_nodes.empty()) machine.numa_nodes = other.numa_nodes;
  if (machine.lost_gpus.empty()) machine.lost_gpus = other.lost_gpus;

  for (const auto& theirs : other.gpus) {
    if (!indices.contains(theirs.index)) continue;
    Gpu& gpu = whole.gpu(indices.at(theirs.index));
    if (gpu.name.known() && theirs.name.known() && names_differ(*gpu.name, *theirs.name)) {
      conflict = fmt::format("GPU{} is both {} and {}", gpu.index, *gpu.name, *theirs.name);
    }
    merge_gpu(gpu, theirs);
  }
  merge_pairs(whole, piece, indices, conflict);
  merge_tree(machine.pci, other.pci);
  // nvidia-smi lists every NIC that does RDMA, so its word stands even where it lists none.
  if (!machine.nics.empty() || !whole.links_are_final || piece.links_are_final)
    merge_peripherals(machine.nics, other.nics, machine, piece, indices);
  merge_peripherals(machine.drives, other.drives, machine, piece, indices);
  if (!conflict.empty()) whole.report.capture->conflicts.push_back(conflict);
}

}  // namespace gpupath::import
