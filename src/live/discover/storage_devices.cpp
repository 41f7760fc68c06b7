#include "live/discover/storage_devices.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "live/discover/sysfs.hpp"
#include "model/machine.hpp"

namespace gpupath::discover {
namespace {

namespace fs = std::filesystem;

/// Empty if there is no such file.
std::string attribute(const fs::path& path) { return os::read_text(path).value_or(""); }

/// Where a folder's entries lead, in order.
std::vector<fs::path> targets_in(const fs::path& folder) {
  std::vector<fs::path> targets;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (auto target = fs::canonical(entry, error); !error) targets.push_back(std::move(target));
  }
  std::ranges::sort(targets);
  return targets;
}

fs::path whole_disk(const fs::path& device) { return is_there(device / "partition") ? device.parent_path() : device; }

/// A multipathed namespace hangs off its subsystem, which links to the controllers.
fs::path nvme_controller(const fs::path& disk) {
  fs::path parent = disk.parent_path();
  if (!parent.filename().string().starts_with("nvme-subsys")) return parent;
  for (const auto& target : targets_in(parent)) {
    if (is_there(target / "transport")) return target;
  }
  return parent;
}

BlockKind kind_of(const fs::path& disk) {
  const std::string name = disk.filename();
  if (name.starts_with("dm-")) return BlockKind::device_mapper;
  if (name.starts_with("md")) return attribute(disk / "md/level") == "raid0" ? BlockKind::raid0 : BlockKind::raid;
  if (name.starts_with("nvme")) {
    const std::string transport = attribute(nvme_controller(disk) / "transport");
    return transport.empty() || transport == "pcie" ? BlockKind::nvme : BlockKind::nvme_fabric;
  }
  if (name.starts_with("vd") || name.starts_with("xvd") || disk.string().find("/virtio") != std::string::npos) {
    return BlockKind::virtio;
  }
  return name.starts_with("sd") ? BlockKind::scsi : BlockKind::other;
}

Fact<std::string> nearest_pci_address(const fs::path& device) {
  Fact<std::string> nearest = Unknown{Why::not_present, "it is not a PCI device"};
  for (const auto& step : device) {
    const std::string name = step;
    const auto address = name.starts_with("pci") ? std::nullopt : normal_pci_address(name);
    if (address) nearest = *address;
  }
  return nearest;
}

Drive drive_of(const fs::path& disk) {
  Drive drive{.name = disk.filename(), .kind = kind_of(disk)};
  if (drive.kind != BlockKind::nvme && drive.kind != BlockKind::nvme_fabric) {
    drive.pci = nearest_pci_address(disk);
    drive.protection_metadata = drive.multipath = Unknown{Why::not_supported, "it is not an NVMe drive"};
    return drive;
  }
  const fs::path controller = nvme_controller(disk);
  drive.pci = nearest_pci_address(controller);
  drive.multipath = controller != disk.parent_path();
  if (const std::string bytes = attribute(disk / "metadata_bytes"); !bytes.empty()) {
    drive.protection_metadata = bytes != "0";
  } else if (const std::string format = attribute(disk / "integrity/format"); !format.empty()) {
    drive.protection_metadata = format != "none";
  } else {
    drive.protection_metadata = Unknown{Why::not_supported, "this kernel does not show it"};
  }
  return drive;
}

void add_drives(const fs::path& device, std::vector<Drive>& drives, int depth = 0) {
  const fs::path disk = whole_disk(device);
  const auto members = depth < 8 ? targets_in(disk / "slaves") : std::vector<fs::path>{};
  for (const auto& member : members) add_drives(member, drives, depth + 1);
  if (members.empty() && std::ranges::count(drives, disk.filename().string(), &Drive::name) == 0) {
    drives.push_back(drive_of(disk));
  }
}

bool has_udev_record(const fs::path& record) { return ('\n' + attribute(record)).find("\nE:ID_FS_USAGE=") != npos; }

}  // namespace

void describe_devices(Volume& volume, const std::string& number, const fs::path& root) {
  volume.udev_record = has_udev_record(root / "run/udev/data" / ('b' + number));
  std::error_code error;
  const fs::path device = fs::canonical(root / "sys/dev/block" / number, error);
  if (error) {
    // Lustre and others make a device number up, and need no udev.
    const Unknown unknown{Why::hidden, "/sys shows no block device " + number};
    volume.device = unknown;
    volume.kind = unknown;
    volume.udev_record = unknown;
    return;
  }
  volume.device = device.filename().string();
  volume.kind = kind_of(whole_disk(device));
  if (const std::string level = attribute(whole_disk(device) / "md/level"); level.starts_with("raid"))
    volume.raid_level = to_number<int>(level.substr(4));
  add_drives(device, volume.drives);
}

}  // namespace gpupath::discover
