#include "model/route.hpp"

#include <algorithm>

#include "model/measurement.hpp"

namespace gpupath {
namespace {

using Devices = std::vector<const PciDevice*>;

/// Two devices' lineages, parted where they meet.
struct Fork {
  Devices one;
  Devices other;
  const PciDevice* meeting = nullptr;  ///< the lowest bridge above both
};

Fork fork_of(const Machine& machine, std::string_view one, std::string_view other) {
  Fork fork{pci_lineage(machine, one), pci_lineage(machine, other)};
  while (fork.one.size() > 1 && fork.other.size() > 1 && fork.one.back() == fork.other.back()) {
    fork.meeting = fork.one.back();
    fork.one.pop_back();
    fork.other.pop_back();
  }
  return fork;
}

}  // namespace

Devices pci_lineage(const Machine& machine, std::string_view address) {
  Devices lineage;
  // A report from elsewhere may hold a cycle.
  for (const PciDevice* device = find_pci(machine, address);
       device != nullptr && std::ranges::find(lineage, device) == lineage.end();
       device = device->parent ? find_pci(machine, *device->parent) : nullptr) {
    lineage.push_back(device);
  }
  return lineage;
}

Devices bridges_between(const Machine& machine, std::string_view one, std::string_view other) {
  const Fork fork = fork_of(machine, one, other);
  if (fork.one.empty() || fork.other.empty()) return {};
  Devices bridges(fork.one.begin() + 1, fork.one.end());
  bridges.insert(bridges.end(), fork.other.rbegin(), fork.other.rend() - 1);
  return bridges;
}

Fact<LinkType> pci_link_type(const Machine& machine, std::string_view one, std::string_view other) {
  using enum LinkType::Kind;
  const Fork fork = fork_of(machine, one, other);
  if (fork.one.empty() || fork.other.empty()) return Unknown{Why::hidden, "a device is not in the PCI tree"};
  // Within one switch, each device has only its own downstream port above it.
  if (fork.meeting != nullptr) return LinkType{fork.one.size() <= 2 && fork.other.size() <= 2 ? pix : pxb};
  const PciDevice& a = *fork.one.front();
  const PciDevice& b = *fork.other.front();
  if (a.host_bridge.known() && b.host_bridge.is(*a.host_bridge)) return LinkType{phb};
  if (!a.numa_node.known()) return a.numa_node.unknown();
  if (!b.numa_node.known()) return b.numa_node.unknown();
  if (*a.numa_node != *b.numa_node) return LinkType{sys};
  if (!a.host_bridge.known() || !b.host_bridge.known()) return Unknown{Why::not_captured, "the root bus is not known"};
  return LinkType{node};
}

Devices redirecting_ports(const Machine& machine, std::string_view one, std::string_view other) {
  // Traffic that goes through the root complex anyway loses nothing to a redirect.
  if (fork_of(machine, one, other).meeting == nullptr) return {};
  Devices ports = bridges_between(machine, one, other);
  std::erase_if(ports, [](const PciDevice* port) { return !port->acs_redirect.is(true); });
  return ports;
}

Fact<std::vector<std::string>> links_used(const Machine& machine, int one, int other) {
  // A GPU does one thing at a time, so its name stands for its memory, its copy engines and all its NVLinks.
  std::vector<std::string> links{gpu_endpoint(one), gpu_endpoint(other)};
  if (one == other) return links;
  const Pair* pair = find_pair(machine, one, other);
  if (pair == nullptr || !pair->link.known()) return Unknown{Why::not_captured, "the link type is not known"};
  if (pair->link->is_nvlink()) return links;

  const Gpu& a = *find_gpu(machine, one);
  const Gpu& b = *find_gpu(machine, other);
  if (pci_tree_is_virtual(machine) || !a.pci.known() || !b.pci.known() ||
      !pci_link_type(machine, *a.pci, *b.pci).known()) {
    return Unknown{Why::hidden, "the PCI tree is not known"};
  }
  const auto bridges = bridges_between(machine, *a.pci, *b.pci);
  for (const PciDevice* bridge : bridges) links.push_back(bridge->address);
  const bool stays_in_switch =
      pair->link->kind <= LinkType::Kind::pxb &&
      std::ranges::all_of(bridges, [](const PciDevice* bridge) { return bridge->acs_redirect.is(false); });
  // What root complexes share inside the CPUs cannot be seen, so they count as one link.
  if (!stays_in_switch) links.emplace_back(host_endpoint);
  return links;
}

bool pci_tree_is_virtual(const Machine& machine) { return machine.virtual_machine.is(true); }

}  // namespace gpupath
