#include "io/gds_session.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "io/system.hpp"

namespace gpupath::io {
namespace {

/// cufile.json, which may hold comments. It has no members if it is missing or malformed.
nlohmann::json configuration() {
  const char* named = std::getenv("CUFILE_ENV_PATH_JSON");
  const std::string text = os::read_file(named != nullptr ? named : "/etc/cufile.json").value_or("");
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

/// The key stands under "properties", and in newer versions also under each kind of storage, as in block.nvme.
/// Whether any use_pci_p2pdma in a section is on; none if it has no such key.
std::optional<bool> p2pdma_key_in(const nlohmann::json& section, int levels = 3) {
  if (!section.is_object() || levels == 0) return std::nullopt;
  std::optional<bool> found;
  for (const auto& [key, value] : section.items())
    found = std::max(found, key == "use_pci_p2pdma" ? std::optional(value == true) : p2pdma_key_in(value, levels - 1));
  return found;
}

bool names_log_folder(const nlohmann::json& all) { return all.contains("logging") && all["logging"].contains("dir"); }

bool is_true(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && lower(value) == "true";
}

/// Left alone, cuFile puts cufile.log in the working directory, and only a variable stops that: its parameter for the
/// log comes too late. setenv could free the environment under another thread's getenv, so this swaps in a copy.
class WithoutLog {
 public:
  /// `copy` stays the environment, so it must last.
  explicit WithoutLog(std::vector<char*>& copy) {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) copy.push_back(*entry);
    copy.push_back(const_cast<char*>("CUFILE_LOGFILE_PATH=/dev/null"));
    copy.push_back(nullptr);
    environ = copy.data();
  }
  WithoutLog(const WithoutLog&) = delete;
  WithoutLog& operator=(const WithoutLog&) = delete;
  ~WithoutLog() { unsetenv("CUFILE_LOGFILE_PATH"); }
};

}  // namespace

bool nvidia_fs_is_loaded() { return access("/proc/driver/nvidia-fs", F_OK) == 0; }

bool p2pdma_is_asked_for() {
  nlohmann::json all = configuration();
  if (!all.is_object()) all = nlohmann::json::object();
  const bool in_general = is_true("CUFILE_USE_PCIP2PDMA") || p2pdma_key_in(all["properties"]).value_or(false);
  // Newer files have a key for each kind of storage too, and need both.
  all.erase("properties");
  return in_general && p2pdma_key_in(all).value_or(true);
}

bool gds_is_plausible() {
  return per_process<GdsSession>().is_open() || nvidia_fs_is_loaded() || p2pdma_is_asked_for();
}

const std::optional<std::string>& GdsSession::open() {
  std::call_once(opening_, [this] { failure_ = try_to_open(); });
  return failure_;
}

std::optional<std::string> GdsSession::try_to_open() {
  try {
    library_.emplace();
  } catch (const nvidia::Unavailable& error) {
    return std::string("cuFile does not load: ") + error.what();
  }
  if (access(os::system_path("/proc/modules").c_str(), R_OK) != 0)
    return "cuFile hangs without /proc/modules, which this kernel or sandbox lacks";
  const bool wants_log = std::getenv("CUFILE_LOGFILE_PATH") != nullptr ||
                         std::getenv("CUFILE_LOGGING_LEVEL") != nullptr || names_log_folder(configuration());
  std::optional<WithoutLog> without_log;
  if (!wants_log) without_log.emplace(environment_);
  if (const int code = library_->open().err; code != CU_FILE_SUCCESS) {
    return "cuFileDriverOpen failed: " + nvidia::describe_cufile_error(code);
  }
  counts_paths_ = library_->counts_paths();
  if (counts_paths_) {
    library_->set_stats_level(3);
    library_->start_stats();
  }
  open_ = true;
  // With statistics on, cuFile crashes in its own exit handlers unless it was closed. This one runs before them.
  std::atexit([] { per_process<GdsSession>().close(); });
  return std::nullopt;
}

void GdsSession::close() {
  if (!open_.exchange(false)) return;
  const std::unique_lock calls_have_ended(in_use_);
  library_->close();
}

std::shared_lock<std::shared_mutex> GdsSession::use() {
  if (!open_) return {};
  std::shared_lock lock(in_use_);
  if (!open_) lock.unlock();
  return lock;
}

std::optional<nvidia::CuFileGpuCounts> GdsSession::counts(const nvidia::GpuUuid& gpu) {
  const auto held = use();
  if (!held || !counts_paths_) return std::nullopt;
  const auto stats = std::make_unique<nvidia::CuFileStats>();
  if (library_->stats_level3(stats->data()).err != CU_FILE_SUCCESS) return std::nullopt;
  // A GPU may get its entry only with its first request.
  return stats->of(gpu).value_or(nvidia::CuFileGpuCounts{});
}

std::optional<std::string> GdsSession::why_never_direct() {
  const auto held = use();
  if (!held) return "cuFile is not open";
  if (library_->get(nvidia::CuFileSwitch::force_compat).value_or(is_true("CUFILE_FORCE_COMPAT_MODE"))) {
    return "cuFile's compatibility mode is forced";
  }
  CUfileDrvProps_t properties{};
  if (library_->properties(&properties).err != CU_FILE_SUCCESS || properties.nvfs.dstatusflags != 0)
    return std::nullopt;
  if (library_->get(nvidia::CuFileSwitch::p2pdma).value_or(false)) return std::nullopt;
  return properties.nvfs.major_version == 0 ? no_kernel_support : "no storage driver here works with nvidia-fs";
}

}  // namespace gpupath::io
