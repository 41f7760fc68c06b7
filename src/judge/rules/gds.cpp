// What rules GPUDirect Storage out, after NVIDIA's installation guide and the messages of cuFile 1.7 to 1.20.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/rules/words.hpp"

namespace gpupath::judge {
namespace {

constexpr const char* move_the_data =
    "keep the data on ext4 or XFS on an NVMe drive, or on a file system with GDS support";

constexpr const char* p2pdma_needs =
    "Linux 6.2 or later with p2pdma_pgmap_ops in /proc/kallsyms, CUDA 12.8, NVIDIA's open driver 565 or later, an "
    "Ampere "
    "or newer GPU, and both properties.use_pci_p2pdma and block.nvme.use_pci_p2pdma in cufile.json; on x86 also a "
    "static BAR1 and no multipathing: "
    "nvme_core.multipath=N and NVreg_RegistryDwords=\"RMForceStaticBar1=1;RmForceDisableIomapWC=1;\"";

/// What decides which volumes have a direct path.
struct Platform {
  bool by_p2pdma;
  bool is_grace;
  bool has_linux_7_1;
  bool may_have_cufile_1_19;
};

bool is_at_least(const Fact<std::string>& version, int major, int minor, bool otherwise) {
  const std::string text = version.value_or("");
  const auto dot = std::min(text.find('.'), text.size());
  const auto first = to_number<int>(std::string_view(text).substr(0, dot));
  if (!first || dot == text.size()) return otherwise;
  const auto end = text.find_first_not_of("0123456789", dot + 1);
  return std::pair{*first, to_number<int>(text.substr(dot + 1, end - dot - 1)).value_or(0)} >= std::pair{major, minor};
}

Platform platform_of(const Report& report) {
  const CuFileState cufile = report.storage->cufile.value_or(CuFileState{});
  return {.by_p2pdma = cufile.p2pdma_enabled.is(true) && !cufile.nvidia_fs.is(true),
          .is_grace = std::ranges::any_of(report.machine.gpus, [](const Gpu& gpu) { return gpu.c2c.is(true); }),
          .has_linux_7_1 = is_at_least(report.machine.kernel, 7, 1, true),
          .may_have_cufile_1_19 = is_at_least(cufile.version, 1, 19, true)};
}

struct Obstacles {
  std::vector<std::string> subjects;
  Findings found;

  void add(std::string evidence, std::string fix, Who who = Who::administrator) {
    found.push_back({.severity = Severity::warn,
                     .subjects = subjects,
                     .evidence = std::move(evidence),
                     .fix = std::move(fix),
                     .who = who});
  }
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool has_option(const Volume& volume, std::string_view option) {
  return std::ranges::count(split(*volume.mount_options, ','), option) > 0;
}

/// The rows of gdscheck's table of which one must be direct for this volume. None if that cannot be said.
std::vector<std::string> drivers_for(const Volume& volume) {
  const std::string type = volume.file_system.value_or("");
  if (type == "lustre") return {"DDN EXAScaler"};
  if (type == "wekafs") return {"WekaFS"};
  if (type == "gpfs") return {"IBM Spectrum Scale"};
  if (type == "beegfs") return {"BeeGFS"};
  if (type == "panfs") return {"PanFS"};
  if (type == "scatefs") return {"ScaTeFS"};
  if (type == "virtiofs") return {"VIRTIOFS"};
  if (type == "nfs" || type == "nfs4") return {"NFS"};
  if (volume.drives.empty()) return {};
  switch (volume.drives.front().kind) {
    case BlockKind::nvme: return {"NVMe", "NVMe P2PDMA"};
    case BlockKind::nvme_fabric: return {"NVMeOF"};
    case BlockKind::scsi: return {"SCSI"};
    default: return {};
  }
}

/// Weka and GPFS use RDMA from user space, and P2PDMA is the kernel's own, so neither needs the module.
bool lacks_kernel_support(const Storage& storage) {
  const CuFileState& cufile = *storage.cufile;
  if (storage.volume && is_one_of(storage.volume->file_system.value_or(""), {"wekafs", "gpfs"})) return false;
  return cufile.nvidia_fs.is(false) && !cufile.p2pdma_enabled.is(true) &&
         std::ranges::none_of(cufile.drivers, &GdsDriver::direct);
}

void judge_drivers(const Storage& storage, Obstacles& obstacles) {
  const CuFileState& cufile = *storage.cufile;
  if (lacks_kernel_support(storage)) {
    obstacles.add(
        "The nvidia-fs kernel module is not loaded, and the kernel's own PCI peer-to-peer DMA (P2PDMA) is not switched "
        "on.",
        std::string("install nvidia-fs and run `modprobe nvidia_fs`; or set up P2PDMA, which needs ") + p2pdma_needs);
    return;
  }
  if (cufile.drivers.empty()) return;
  const auto lacks_p2pdma = [](const GdsDriver& driver) { return driver.name == "NVMe P2PDMA" && !driver.direct; };
  if (cufile.p2pdma_enabled.is(true) && std::ranges::any_of(cufile.drivers, lacks_p2pdma)) {
    obstacles.add("use_pci_p2pdma is on, but cuFile finds P2PDMA unsupported for NVMe.",
                  std::string("it needs ") + p2pdma_needs);
    return;
  }
  const auto wanted = storage.volume ? drivers_for(*storage.volume) : std::vector<std::string>{};
  const auto serves = [&](const GdsDriver& driver) {
    return driver.direct && (wanted.empty() || std::ranges::count(wanted, driver.name) > 0);
  };
  if (std::ranges::any_of(cufile.drivers, serves)) return;
  obstacles.add(fmt::format("cuFile has a direct path for {}{}.",
                            wanted.empty() ? "no kind of storage" : "other storage at most, not for " + wanted.front(),
                            cufile.nvidia_fs.is(true) ? ", though nvidia-fs is loaded" : ""),
                "install the storage driver that works with nvidia-fs (for NVMe and NFS, the one in DOCA or MLNX_OFED; "
                "then rebuild the initramfs), or set up P2PDMA");
}

void judge_library(const Report& report, Obstacles& obstacles) {
  const CuFileState& cufile = *report.storage->cufile;
  for (const auto& gpu : cufile.unsupported_gpus) {
    obstacles.add("cuFile does not support a GPU: " + gpu,
                  "use a data-centre or workstation GPU of compute capability 6 or later", Who::user);
  }
  if (!cufile.version.known() && cufile.version.unknown().why == Why::not_present) {
    obstacles.add("cuFile does not load: " + cufile.version.unknown().detail + ".",
                  "install libcufile (part of the CUDA toolkit), or add its folder to LD_LIBRARY_PATH", Who::user);
  }
  judge_drivers(*report.storage, obstacles);
  if (cufile.open_error && cufile.unsupported_gpus.empty()) {
    obstacles.add("cuFile does not start: " + *cufile.open_error,
                  "check cufile.json's syntax and that nvidia-fs matches the driver; CUFILE_LOGGING_LEVEL=DEBUG with "
                  "CUFILE_LOGFILE_PATH=FILE gives cuFile's own account");
  }
  if (cufile.compat_forced.is(true)) {
    obstacles.add("cuFile is told to use its POSIX path for everything (compatibility mode is forced).",
                  "unset CUFILE_FORCE_COMPAT_MODE, and turn force_compat_mode and posix_io_mode off in cufile.json",
                  Who::user);
  }
}

void judge_file_system(const Volume& volume, const Platform& platform, Obstacles& obstacles) {
  if (!volume.file_system.known()) return;
  const std::string& type = *volume.file_system;
  const std::string mount = volume.mount_point.value_or(volume.path);
  if (type == "panfs") {
    if (!platform.may_have_cufile_1_19)
      obstacles.add(fmt::format("{} is on PanFS, which cuFile knows from 1.19 on.", volume.path), "upgrade cuFile",
                    Who::user);
  } else if (platform.by_p2pdma && is_one_of(type, {"lustre", "beegfs"})) {
    obstacles.add(fmt::format("{} is on {}, which P2PDMA does not serve.", volume.path, type),
                  "install nvidia-fs and run `modprobe nvidia_fs`");
  } else if (!is_one_of(type,
                        {"ext4", "xfs", "lustre", "wekafs", "gpfs", "beegfs", "scatefs", "virtiofs", "nfs", "nfs4"})) {
    obstacles.add(
        fmt::format("{} is on {}, for which cuFile has no direct path.", volume.path, type),
        type == "overlay" ? "mount a volume of the host into the container, and keep the data there" : move_the_data,
        Who::user);
  } else if (volume.direct_io.is(false)) {
    obstacles.add(fmt::format("{} does not open with O_DIRECT.", volume.path), "mount it so that it allows direct I/O");
  }
  if (!volume.mount_options.known()) return;
  // It is ext4's default, but cuFile looks for the words in the mount table.
  if (type == "ext4" && !platform.by_p2pdma && !has_option(volume, "data=ordered")) {
    obstacles.add(fmt::format("The mount table does not show data=ordered for {}.", mount),
                  "mount it with `-o data=ordered`, in /etc/fstab or, for the root, with rootflags=data=ordered");
  }
  if (type.starts_with("nfs") && !has_option(volume, "proto=rdma") && !has_option(volume, "proto=rdma6")) {
    obstacles.add(fmt::format("{} is NFS without RDMA.", mount), "mount it with `-o proto=rdma,port=20049`");
  }
}

void judge_devices(const Volume& volume, const Platform& platform, Obstacles& obstacles) {
  const std::string device = volume.device.value_or("its device");
  const bool is_mirror = volume.raid_level == 1 || volume.raid_level == 10;
  const bool mirror_is_known = is_mirror && platform.may_have_cufile_1_19;
  if ((volume.kind.is(BlockKind::raid0) || mirror_is_known) && platform.by_p2pdma && !platform.is_grace &&
      !platform.has_linux_7_1) {
    obstacles.add(fmt::format("{} is an md RAID, which P2PDMA serves only on Grace or from Linux 7.1 on.", device),
                  fmt::format("upgrade the kernel and set block.raid{}.use_pci_p2pdma in cufile.json, or use nvidia-fs",
                              is_mirror ? std::to_string(*volume.raid_level) : ""));
  } else if (volume.kind.is(BlockKind::device_mapper) || (volume.kind.is(BlockKind::raid) && !mirror_is_known)) {
    obstacles.add(fmt::format("{} is {}, which cuFile rejects.", device,
                              volume.kind.is(BlockKind::raid) ? "a RAID other than level 0"
                                                              : "a device-mapper volume (LVM or encryption)"),
                  is_mirror ? "upgrade cuFile to 1.19, which knows RAID 1 and 10"
                            : "put the file system straight on the drive, or on an md RAID 0");
  }
  const auto is_virtual = [](const Drive& drive) { return drive.kind == BlockKind::virtio; };
  if (const auto drive = std::ranges::find_if(volume.drives, is_virtual); drive != volume.drives.end()) {
    obstacles.add(fmt::format("{} is a virtual disk, which cannot write into GPU memory.", drive->name),
                  "use a machine with a local NVMe drive passed through, or a file system with GDS support",
                  Who::provider);
  }
  for (const auto& drive : volume.drives) {
    if (drive.protection_metadata.is(true)) {
      obstacles.add(fmt::format("{} is formatted with protection metadata.", drive.name),
                    "back the data up, and format the namespace with an LBA format that has no metadata");
    }
    if (platform.by_p2pdma && !platform.is_grace && drive.kind == BlockKind::nvme && drive.multipath.is(true)) {
      obstacles.add(fmt::format("{} uses NVMe multipathing, which P2PDMA does not support on x86.", drive.name),
                    "boot with nvme_core.multipath=N");
    }
  }
  if (volume.udev_record.is(false)) {
    obstacles.add(fmt::format("udev has no record of {}, and cuFile takes no file without one.", device),
                  "run udev; in a container, add `-v /run/udev:/run/udev:ro`");
  }
  if (!volume.attributes.empty()) {
    obstacles.add(fmt::format("{} is {}.", volume.path, join(volume.attributes, " and ")),
                  "use a plain copy of the file", Who::user);
  }
}

}  // namespace

Findings gds_obstacles(const Report& report) {
  const Storage& storage = *report.storage;
  Obstacles obstacles;
  if (storage.volume) obstacles.subjects = {storage.volume->path};
  if (report.machine.wsl.is(true)) {
    obstacles.add("WSL2 has no GPUDirect Storage.", "nothing can be done here; it needs Linux on the machine itself",
                  Who::user);
    return std::move(obstacles.found);
  }
  if (storage.cufile) judge_library(report, obstacles);
  if (storage.volume) {
    const Platform platform = platform_of(report);
    judge_file_system(*storage.volume, platform, obstacles);
    judge_devices(*storage.volume, platform, obstacles);
  }
  if (!obstacles.found.empty()) {
    obstacles.found.front().cost = "reads pass through host memory, which takes CPU time and memory bandwidth";
  }
  return std::move(obstacles.found);
}

}  // namespace gpupath::judge
