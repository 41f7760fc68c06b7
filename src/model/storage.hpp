#pragma once
// What is known of the way from a file to the GPUs. A live look and other tools' output fill the same fields, and
// whatever a source does not say stays unknown or empty.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fact.hpp"
#include "model/measurement.hpp"

namespace gpupath {

/// How a read got its bytes.
namespace method {
inline constexpr const char* mmap = "mmap";
inline constexpr const char* buffered = "buffered";
inline constexpr const char* direct = "direct";
inline constexpr const char* cufile = "cufile";
}  // namespace method

/// gdsio's measurements have its XferType as their method.
inline constexpr const char* gdsio_source = "gdsio";

struct Setting {
  std::string name;
  std::string value;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("value", self.value, Differ::harmless);
  }
};

/// A row of gdscheck's driver table.
struct GdsDriver {
  std::string name;     ///< in gdscheck's words: "NVMe", "NVMe P2PDMA", "NVMeOF", "NFS", "WekaFS", ...
  bool direct = false;  ///< "Supported", or a list that holds more than "compat"

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("direct", self.direct, Differ::lower_is_worse);
  }
};

/// NVIDIA's cuFile library and the kernel module under it.
struct CuFileState {
  Fact<std::string> version;              ///< "not_present", with the loader's message, where it does not load
  std::optional<std::string> open_error;  ///< why cuFileDriverOpen, or gdscheck's platform verification, failed
  Fact<bool> nvidia_fs;                   ///< whether the kernel module is loaded
  Fact<std::string> nvidia_fs_version;
  Fact<bool> p2pdma_enabled;  ///< use_pci_p2pdma
  Fact<bool> compat_allowed;  ///< a permission, not a state; gdscheck calls it use_compat_mode
  Fact<bool> compat_forced;   ///< force_compat_mode, posix_io_mode or CUFILE_FORCE_COMPAT_MODE
  Fact<bool> compat_running;  ///< cuFile's log says that it, or a file, runs in compatibility mode
  std::vector<GdsDriver> drivers;
  std::vector<std::string> unsupported_gpus;  ///< what cuFile said of each GPU that cannot do GDS
  /// What cuFile said of a cuFileHandleRegister that failed, causes first, without repeats.
  std::vector<std::string> register_errors;
  /// What it said of a file that it accepted for its POSIX path only, such as "mount option not found ... data".
  std::vector<std::string> fallback_causes;
  std::vector<Setting> settings;  ///< the others, under cufile.json's dotted names or a variable's name

  static void fields(auto& self, auto&& field) {
    field("version", self.version, Differ::harmless);
    field("open_error", self.open_error, Differ::harmless);
    field("nvidia_fs", self.nvidia_fs, Differ::lower_is_worse);
    field("nvidia_fs_version", self.nvidia_fs_version, Differ::harmless);
    field("p2pdma_enabled", self.p2pdma_enabled, Differ::lower_is_worse);
    field("compat_allowed", self.compat_allowed, Differ::lower_is_worse);
    field("compat_forced", self.compat_forced, Differ::keep_highest);
    field("compat_running", self.compat_running, Differ::keep_highest);
    field("drivers", self.drivers);
    field("unsupported_gpus", self.unsupported_gpus);
    field("register_errors", self.register_errors);
    field("fallback_causes", self.fallback_causes);
    field("settings", self.settings);
  }
};

enum class BlockKind { none, nvme, nvme_fabric, scsi, virtio, raid0, raid, device_mapper, other };
constexpr auto names(BlockKind) {
  return name_list("none", "nvme", "nvme_fabric", "scsi", "virtio", "raid0", "raid", "device_mapper", "other");
}

/// A physical drive under a volume.
struct Drive {
  std::string name;  ///< "nvme0n1"
  BlockKind kind = BlockKind::other;
  Fact<std::string> pci;
  Fact<bool> protection_metadata;  ///< an NVMe format with metadata beside each block
  Fact<bool> multipath;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("pci", self.pci);
    field("protection_metadata", self.protection_metadata, Differ::higher_is_worse);
    field("multipath", self.multipath, Differ::higher_is_worse);
  }
};

/// The file system and the devices that hold one path.
struct Volume {
  std::string path;
  Fact<std::string> file_system;
  Fact<std::string> mount_point;
  Fact<std::string> mount_options;  ///< the mount's and the superblock's, joined by commas
  Fact<std::string> device;         ///< "nvme0n1p2", "md0"
  Fact<BlockKind> kind;             ///< "none" for a file system in memory or on a network
  std::vector<Drive> drives;
  Fact<bool> udev_record;               ///< cuFile takes no file on a block device without one
  Fact<bool> direct_io;                 ///< whether a file there opens with O_DIRECT
  std::vector<std::string> attributes;  ///< of "compressed", "encrypted", "append-only" and "immutable"
  std::optional<int> raid_level;

  static void fields(auto& self, auto&& field) {
    field("path", self.path);
    field("file_system", self.file_system);
    field("mount_point", self.mount_point);
    field("mount_options", self.mount_options);
    field("device", self.device);
    field("kind", self.kind);
    field("drives", self.drives);
    field("udev_record", self.udev_record, Differ::lower_is_worse);
    field("direct_io", self.direct_io, Differ::lower_is_worse);
    field("attributes", self.attributes);
    field("raid_level", self.raid_level);
  }
};

/// Requests that were counted but not timed: by gds_stats, nvidia-fs, cuFile's log or `gpupath trace`.
struct Traffic {
  std::string source;   ///< "gds_stats", "nvidia-fs", "cufile.log", "trace"
  std::string subject;  ///< an endpoint, a process, or empty for the whole host
  Requests reads;
  Requests writes;
  std::uint64_t errors = 0;  ///< failed reads and writes

  static void fields(auto& self, auto&& field) {
    field("source", self.source);
    field("subject", self.subject);
    field("reads", self.reads);
    field("writes", self.writes);
    field("errors", self.errors);
  }
};

/// What `gpupath read` was asked for.
struct ReadOptions {
  std::string compat_mode;
  std::uint64_t task_size = 0;
  std::uint64_t gds_threshold = 0;
  unsigned threads = 0;
  bool require_gds = false;
  bool compare = false;

  static void fields(auto& self, auto&& field) {
    field("compat_mode", self.compat_mode);
    field("task_size", self.task_size);
    field("gds_threshold", self.gds_threshold);
    field("threads", self.threads);
    field("require_gds", self.require_gds);
    field("compare", self.compare);
  }
};

/// What `gpupath trace` saw of its command, beyond the traffic.
struct TracedCommand {
  std::vector<std::string> command;
  int exit_status = 0;    ///< as a shell gives it
  bool observed = false;  ///< the trace library got into at least one of its processes
  bool uses_cuda = false;
  bool uses_kvikio = false;
  std::vector<Setting> variables;  ///< those that steer KvikIO and cuFile, as its processes had them

  static void fields(auto& self, auto&& field) {
    field("command", self.command);
    field("exit_status", self.exit_status);
    field("observed", self.observed);
    field("uses_cuda", self.uses_cuda);
    field("uses_kvikio", self.uses_kvikio);
    field("variables", self.variables);
  }
};

struct Storage {
  std::optional<Volume> volume;
  std::optional<CuFileState> cufile;
  std::vector<Traffic> traffic;
  std::optional<ReadOptions> options;
  std::optional<TracedCommand> traced;
  std::vector<Setting> not_measured;  ///< each read that was wanted and could not be made, and why
  // The rules work out the rest.
  std::optional<std::string> limiting_hop;
  std::optional<std::string> fastest_cold;  ///< a method, where several were compared
  std::optional<std::string> fastest_warm;

  static void fields(auto& self, auto&& field) {
    field("volume", self.volume);
    field("cufile", self.cufile);
    field("traffic", self.traffic, Differ::adds_up);
    field("options", self.options, Differ::harmless);
    field("traced", self.traced, Differ::harmless);
    field("not_measured", self.not_measured);
    field("limiting_hop", self.limiting_hop, Differ::harmless);
    field("fastest_cold", self.fastest_cold, Differ::harmless);
    field("fastest_warm", self.fastest_warm, Differ::harmless);
  }
};

constexpr std::uint64_t direct_count(const Requests& requests) { return requests.nvfs + requests.p2pdma; }
constexpr std::uint64_t total_count(const Requests& requests) {
  return direct_count(requests) + requests.cufile_posix + requests.own_posix + requests.unknown;
}
/// "250 direct by nvidia-fs, 6 through host memory"; "no requests" where all are zero.
std::string format_requests(const Requests& requests);

}  // namespace gpupath
