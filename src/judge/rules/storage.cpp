// Which path the requests took, against which they could have taken.
#include "judge/rules/rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/analysis/analysis.hpp"
#include "judge/rules/words.hpp"
#include "model/causes.hpp"
#include "model/path_sum.hpp"
#include "model/route.hpp"

namespace gpupath::judge {
namespace {

/// Everything that was counted, whoever counted it.
struct Seen {
  Requests requests;
  std::uint64_t errors = 0;
  std::string reason;  ///< a read's own account of why it was not direct
  std::vector<std::string> subjects;
  bool only_from_memory = true;  ///< every read was served by the page cache or went to the host, so GDS had no part
};

Seen gather(const Report& report) {
  Seen seen;
  if (!report.storage) return seen;
  if (report.storage->volume) seen.subjects = {report.storage->volume->path};
  for (const auto& traffic : report.storage->traffic) {
    (seen.requests += traffic.reads) += traffic.writes;
    seen.errors += traffic.errors;
  }
  for (const auto& read : report.measurements) {
    if (read.kind != Kind::read || !read.requests) continue;
    seen.requests += *read.requests;
    if (read.reason && (seen.reason.empty() || read.method == method::cufile)) seen.reason = *read.reason;
    if (comes_from_drive(read) && read.to != host_endpoint) seen.only_from_memory = false;
  }
  return seen;
}

std::string advice_for(Cause cause) {
  switch (cause) {
    case Cause::no_block_device:
      return "keep the data on a real file system; in a container, mount a volume of the host";
    case Cause::no_udev_record: return "run udev; in a container, add `-v /run/udev:/run/udev:ro`";
    case Cause::stacked_device: return "put the file system on the drive or an md RAID 0";
    case Cause::mount_option: return "mount ext4 with `-o data=ordered`";
    case Cause::open_flags: return "open the file with O_DIRECT, and without O_APPEND or O_NONBLOCK";
    default: return "`gpupath topo --storage PATH` lists the obstacles on that machine";
  }
}

Severity obstacle_severity(const Report& report) {
  return storage_was_asked_about(report) ? Severity::warn : Severity::info;
}

std::string account_of(const Seen& seen) {
  return format_requests(seen.requests) + (seen.reason.empty() ? "." : ": " + seen.reason + '.');
}

bool cufile_was_refused(const Storage& storage) {
  return std::ranges::count(storage.not_measured, method::cufile, &Setting::name) > 0;
}

bool misses_required_gds(const Storage& storage, const Seen& seen) {
  return storage.options && storage.options->require_gds &&
         (seen.requests.cufile_posix + seen.requests.own_posix > 0 || cufile_was_refused(storage));
}

bool is_on(const std::string& value) {
  const std::string word = lower(trim(value));
  return word == "on" || word == "true" || word == "yes" || word == "1";
}

/// Nothing, unless something shows that the program meant to use cuFile.
Findings bypassed(const Storage& storage) {
  const TracedCommand& traced = *storage.traced;
  Finding finding{.severity = Severity::warn,
                  .evidence = "The command made no cuFile request. ",
                  .cost = "whatever it read into a GPU passed through host memory"};
  const auto because = [&](const std::string& cause, std::string fix) {
    finding.evidence += cause;
    finding.fix = std::move(fix);
    return Findings{finding};
  };
  if (const auto* mode = find_setting(traced.variables, "KVIKIO_COMPAT_MODE"); mode != nullptr && is_on(*mode)) {
    return because(fmt::format("KVIKIO_COMPAT_MODE={} keeps KvikIO away from it.", *mode),
                   "set KVIKIO_COMPAT_MODE=off, if this machine has GPUDirect Storage");
  }
  if (storage.cufile && (storage.cufile->open_error || !storage.cufile->register_errors.empty())) {
    return because("It tried, and cuFile refused.", "`gpupath topo --storage PATH` lists the obstacles");
  }
  if (const auto* threshold = find_setting(traced.variables, "KVIKIO_GDS_THRESHOLD");
      threshold != nullptr && traced.uses_kvikio) {
    return because(fmt::format("KvikIO sends reads under KVIKIO_GDS_THRESHOLD={} by POSIX.", *threshold),
                   "lower the threshold, or read more at a time");
  }
  if (traced.uses_kvikio) {
    return because(
        "KvikIO was loaded. It uses POSIX for host buffers and reads under 16 KiB, and with KVIKIO_COMPAT_MODE=auto "
        "wherever /run/udev or libcufile is missing.",
        "set KVIKIO_COMPAT_MODE=off to make KvikIO say what stops it");
  }
  return {};
}

}  // namespace

std::vector<const Drive*> drives_in_question(const Report& report) {
  std::vector<const Drive*> drives;
  if (!report.storage || !report.storage->volume) return drives;
  if (scope_of(report.run) != Scope::topology && direct_count(gather(report).requests) == 0) return drives;
  for (const auto& drive : report.storage->volume->drives) {
    if (drive.kind == BlockKind::nvme && drive.pci.known()) drives.push_back(&drive);
  }
  return drives;
}

Findings read_corrupt(const Report& report) {
  Findings findings;
  for (const auto& read : report.measurements) {
    if (read.kind != Kind::read || !read.verified.is(false)) continue;
    findings.push_back({.severity = Severity::fault,
                        .subjects = {read.from, read.to},
                        .evidence = fmt::format("A {} read into {} differs from the file: {}.", read.method, read.to,
                                                read.damage.value_or("some bytes are wrong")),
                        .cost = "programs get wrong data with no error"});
  }
  return findings;
}

Findings gds_io_errors(const Report& report) {
  const Seen seen = gather(report);
  if (seen.errors == 0) return {};
  return {{.severity = Severity::warn,
           .subjects = seen.subjects,
           .evidence = fmt::format("{} reads or writes through cuFile failed.", seen.errors)}};
}

Findings gds_required(const Report& report) {
  const Seen seen = gather(report);
  if (!report.storage || !misses_required_gds(*report.storage, seen)) return {};
  const bool never_tried = seen.only_from_memory && !cufile_was_refused(*report.storage);
  return {{.severity = Severity::fault,
           .subjects = seen.subjects,
           .evidence = "Every request had to be direct, and there were " + account_of(seen),
           .fix = never_tried ? "read into a GPU, with --cold or --compat-mode off" : ""}};
}

Findings gds_path_unknown(const Report& report) {
  if (!report.storage) return {};
  const Storage& storage = *report.storage;
  const Seen seen = gather(report);
  const auto unknown = seen.requests.unknown;
  const auto all = total_count(seen.requests);
  if (storage.traced && storage.traced->observed && unknown > 0) {
    return {{.evidence = fmt::format("The path of {} of {} cuFile requests cannot be told.", unknown, all),
             .leaves_unanswered = unknown == all}};
  }
  if (!storage.options) return unproven_direct_io(report);
  if (misses_required_gds(storage, seen)) return {};
  const bool required = storage.options->require_gds;
  if (unknown == 0 && !(required && all == 0 && storage.not_measured.empty())) return {};
  return {{.subjects = seen.subjects,
           .evidence = "The path cannot be told. There were " + account_of(seen),
           .leaves_unanswered = required}};
}

Findings cufile_bypassed(const Report& report) {
  if (!report.storage) return {};
  const Storage& storage = *report.storage;
  if (storage.traced && storage.traced->observed && storage.traffic.empty()) return bypassed(storage);
  const Seen seen = gather(report);
  if (!storage.options || storage.options->compat_mode != "on" || storage.options->compare || seen.only_from_memory)
    return {};
  return {{.severity = Severity::warn,
           .subjects = seen.subjects,
           .evidence = "Compat mode is on, so cuFile saw none of the requests."}};
}

Findings trace_blind(const Report& report) {
  if (report.traces && std::ranges::any_of(*report.traces, [](const Trace& one) { return one.seconds <= 0; })) {
    return {{.evidence = "The command ended before the delay did.",
             .fix = "give a shorter --delay",
             .leaves_unanswered = true}};
  }
  if (!report.storage || !report.storage->traced || report.storage->traced->observed) return {};
  return {{.evidence = "The trace library was never loaded, as happens in a static or set-user-ID program.",
           .leaves_unanswered = true}};
}

Findings storage_not_measured(const Report& report) {
  Findings findings;
  if (!report.storage) return findings;
  const bool has_read = std::ranges::count(report.measurements, Kind::read, &Measurement::kind) > 0;
  const Scope scope = scope_of(report.run);
  for (const auto& [what, why] : report.storage->not_measured) {
    findings.push_back({.severity = has_read ? Severity::info : Severity::unknown,
                        .subjects = gather(report).subjects,
                        .evidence = fmt::format("No figure for {}: {}.", what, why),
                        .fix = scope == Scope::machine ? "name a file or a writable folder with --storage" : "",
                        .leaves_unanswered = !has_read && scope == Scope::reads});
  }
  return findings;
}

Findings gds_compat_fallback(const Report& report) {
  if (!report.storage) return {};
  const Seen seen = gather(report);
  const auto& cufile = report.storage->cufile;
  const bool logged = cufile && (cufile->compat_running.is(true) || !cufile->fallback_causes.empty());
  if (seen.requests.cufile_posix == 0 && !logged) return {};
  const auto& requests = seen.requests;
  std::string evidence = requests.cufile_posix == 0
                             ? "cuFile's log says that it runs in compatibility mode."
                             : fmt::format("{} of cuFile's {} requests took its POSIX fallback.", requests.cufile_posix,
                                           total_count(requests) - requests.own_posix);
  const auto causes = cufile ? cufile->fallback_causes : std::vector<std::string>{};
  if (!causes.empty()) evidence += " It says: " + causes.front();
  const bool forced = cufile && cufile->compat_forced.is(true);
  return {
      {.severity = obstacle_severity(report),
       .subjects = seen.subjects,
       .evidence = evidence,
       .cost = "the data passes through host memory and skips the page cache, which is slower than a plain POSIX read",
       .fix = (forced ? "stop forcing compatibility mode" : advice_for(cause_of(join(causes, "\n")))) +
              "; until then, leave cuFile out (KVIKIO_COMPAT_MODE=on)",
       .who = forced ? Who::user : Who::administrator}};
}

Findings cufile_register_failed(const Report& report) {
  if (!report.storage || !report.storage->cufile || report.storage->cufile->register_errors.empty()) return {};
  auto messages = report.storage->cufile->register_errors;
  const bool no_udev = report.storage->volume && report.storage->volume->udev_record.is(false);
  const Cause cause = no_udev ? Cause::no_udev_record : cause_of(join(messages, "\n"));
  messages.resize(std::min<std::size_t>(messages.size(), 3));
  return {{.severity = obstacle_severity(report),
           .subjects = gather(report).subjects,
           .evidence = "cuFile refused a file: " + join(messages, "; "),
           .cost = "cuFile cannot read that file at all, so a program fails or falls back to POSIX",
           .fix = advice_for(cause),
           .who = Who::administrator}};
}

/// Counted requests outrank what the settings suggest, and only `topo` and `explain` have room for every obstacle.
Findings gds_unavailable(const Report& report) {
  if (!report.storage) return {};
  const Seen seen = gather(report);
  const Scope scope = scope_of(report.run);
  const auto& options = report.storage->options;
  if (direct_count(seen.requests) > 0 && seen.requests.cufile_posix == 0 && scope != Scope::capture) return {};
  const bool wanted = options && (options->require_gds || options->compat_mode == "off");
  if (options && !wanted && (seen.only_from_memory || options->compat_mode == "on")) return {};
  if (scope == Scope::machine && total_count(seen.requests) == 0) return {};
  Findings obstacles = gds_obstacles(report);
  if (obstacles.size() > 1 && scope != Scope::topology && scope != Scope::capture) {
    obstacles.front().evidence +=
        fmt::format(" `gpupath topo --storage PATH` lists {}.", counted(obstacles.size() - 1, "more obstacle"));
    obstacles.resize(1);
  }
  for (auto& obstacle : obstacles) obstacle.severity = obstacle_severity(report);
  return obstacles;
}

Findings gds_distant_drive(const Report& report) {
  Findings findings;
  if (pci_tree_is_virtual(report.machine)) return findings;
  for (const Drive* drive : drives_in_question(report)) {
    std::vector<std::string> gpus;
    for (const auto& gpu : report.machine.gpus) {
      if (pci_link_type(report.machine, *drive->pci, gpu.pci.value_or("")).is({LinkType::Kind::sys}))
        gpus.push_back(gpu_endpoint(gpu.index));
    }
    if (gpus.empty()) continue;
    findings.push_back({.severity = Severity::info,
                        .subjects = std::vector{drive->name} + gpus,
                        .evidence = fmt::format("{} is on another socket than {}.", drive->name, join(gpus, ", ")),
                        .cost = "a direct read between sockets can be slower than one through host memory"});
  }
  return findings;
}

}  // namespace gpupath::judge
