// What cuFile says of itself, which is most of what gdscheck prints.
#include <fmt/core.h>

#include <filesystem>

#include "base/os/files.hpp"
#include "gpupath/file.hpp"
#include "io/gds_session.hpp"
#include "io/open_file.hpp"
#include "io/system.hpp"
#include "live/measure/read.hpp"
#include "live/measure/read_ends.hpp"
#include "nvidia/driver.hpp"

extern char** environ;

namespace gpupath::measure {
namespace {

using nvidia::CuFileSwitch;

/// By their bit in dstatusflags, in gdscheck's words.
constexpr std::array<std::pair<unsigned, const char*>, 14> storage_drivers{{{4, "NVMe"},
                                                                            {11, "NVMe P2PDMA"},
                                                                            {5, "NVMeOF"},
                                                                            {6, "SCSI"},
                                                                            {7, "ScaleFlux CSD"},
                                                                            {8, "NVMesh"},
                                                                            {0, "DDN EXAScaler"},
                                                                            {3, "IBM Spectrum Scale"},
                                                                            {2, "NFS"},
                                                                            {9, "BeeGFS"},
                                                                            {12, "ScaTeFS"},
                                                                            {13, "VIRTIOFS"},
                                                                            {14, "PanFS"},
                                                                            {1, "WekaFS"}}};

void add_drivers(const nvidia::CuFile& cufile, const CUfileDrvProps_t& properties, CuFileState& state) {
  for (const auto& [bit, name] : storage_drivers) {
    bool direct = (properties.nvfs.dstatusflags >> bit & 1U) != 0;
    // From 1.16 on, P2PDMA is a flag of each driver.
    if (int flags = 0; !direct && state.p2pdma_enabled.is(true) && cufile.p2p_flags != nullptr) {
      constexpr int p2pdma_or_c2c = 0b1001;
      direct = cufile.p2p_flags(static_cast<int>(bit), &flags).err == CU_FILE_SUCCESS && (flags & p2pdma_or_c2c) != 0;
    }
    state.drivers.push_back({name, direct});
  }
}

void add_properties(const nvidia::CuFile& cufile, CuFileState& state) {
  if (const auto forced = cufile.get(CuFileSwitch::force_compat)) state.compat_forced = *forced;
  if (const auto p2pdma = cufile.get(CuFileSwitch::p2pdma)) state.p2pdma_enabled = *p2pdma;
  for (const auto& [which, name] : {std::pair{CuFileSwitch::poll_mode, "properties.use_poll_mode"},
                                    {CuFileSwitch::force_odirect, "properties.force_odirect_mode"},
                                    {CuFileSwitch::parallel_io, "execution.parallel_io"}}) {
    if (const auto value = cufile.get(which)) state.settings.push_back({name, *value ? "true" : "false"});
  }
  CUfileDrvProps_t properties{};
  if (cufile.properties(&properties).err != CU_FILE_SUCCESS) return;
  state.compat_allowed = (properties.nvfs.dcontrolflags >> CU_FILE_ALLOW_COMPAT_MODE & 1U) != 0;
  constexpr unsigned posix_io_mode = 2;
  if ((properties.nvfs.dcontrolflags >> posix_io_mode & 1U) != 0) state.compat_forced = true;
  if (properties.nvfs.major_version != 0) {
    state.nvidia_fs = true;
    state.nvidia_fs_version = fmt::format("{}.{}", properties.nvfs.major_version, properties.nvfs.minor_version);
  }
  const auto add = [&](const char* name, std::size_t value) {
    state.settings.push_back({name, std::to_string(value)});
  };
  add("properties.max_direct_io_size_kb", properties.nvfs.max_direct_io_size);
  add("properties.max_device_cache_size_kb", properties.max_device_cache_size);
  add("properties.per_buffer_cache_size_kb", properties.per_buffer_cache_size);
  add("properties.max_device_pinned_mem_size_kb", properties.max_device_pinned_mem_size);
  add_drivers(cufile, properties, state);
}

/// Registering is the only way to learn whether cuFile takes a file.
void try_a_file(const std::string& path, CuFileState& state) {
  try {
    std::optional<ScratchFile> scratch;
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) scratch.emplace(path);
    io::OpenFile file(scratch ? scratch->path() : path, "r");
    if (file.direct() >= 0 && file.gds().connect()) state.register_errors = {*file.gds().connect()};
  } catch (const Error& error) {
    state.settings.push_back({"registration", std::string("not tried: ") + error.what()});
  }
}

}  // namespace

CuFileState cufile_at_a_glance() {
  CuFileState state{.version = Unknown{Why::not_captured, "cuFile was not opened"},
                    .nvidia_fs = io::nvidia_fs_is_loaded(),
                    .nvidia_fs_version = Unknown{Why::not_present, "nvidia-fs is not loaded"},
                    .p2pdma_enabled = io::p2pdma_is_asked_for()};
  if (const auto version = os::read_text("/sys/module/nvidia_fs/version"); version.known())
    state.nvidia_fs_version = version;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    // The worker's own log setting says nothing of the user's.
    if (!text.starts_with("CUFILE_") || text == "CUFILE_LOGFILE_PATH=/dev/null" ||
        text.starts_with("CUFILE_RDMA_DC_KEY"))
      continue;
    state.settings.push_back({std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))});
  }
  return state;
}

CuFileState examine_cufile(const std::string& path) {
  CuFileState state = cufile_at_a_glance();
  try {
    state.version = nvidia::format_cufile_version(nvidia::CuFile().version());
  } catch (const nvidia::Unavailable& error) {
    state.version = Unknown{Why::not_present, error.what()};
    return state;
  }
  try {
    const nvidia::Driver started;
  } catch (const std::runtime_error& error) {
    state.open_error = error.what();
    return state;
  }
  auto& session = io::per_process<io::GdsSession>();
  state.open_error = session.open();
  if (state.open_error) return state;
  add_properties(*session.library(), state);
  if (!path.empty()) try_a_file(path, state);
  return state;
}

}  // namespace gpupath::measure
