#pragma once
// The way that data takes through a machine.

#include <string>
#include <vector>

#include "model/machine.hpp"

namespace gpupath {

/// A device and the bridges above it, nearest first. Empty if the address is not in the tree.
std::vector<const PciDevice*> pci_lineage(const Machine& machine, std::string_view address);

/// The bridges that traffic between two devices crosses on the shortest way, which ACS can lengthen.
std::vector<const PciDevice*> bridges_between(const Machine& machine, std::string_view one, std::string_view other);

/// PIX, PXB, PHB, NODE or SYS, from the PCI tree.
Fact<LinkType> pci_link_type(const Machine& machine, std::string_view one, std::string_view other);

/// The switch ports on the way between two devices under one root port that send their traffic up to the CPU.
std::vector<const PciDevice*> redirecting_ports(const Machine& machine, std::string_view one, std::string_view other);

/// Names for everything that traffic between two GPUs occupies; two pairs that share no name can run at once.
/// Unknown where any part of the route is.
Fact<std::vector<std::string>> links_used(const Machine& machine, int one, int other);

/// Whether a hypervisor shows a PCI tree that cannot be taken for the real one.
bool pci_tree_is_virtual(const Machine& machine);

}  // namespace gpupath
