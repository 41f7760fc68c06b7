#include "import/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "import/join_gpus.hpp"
#include "import/merge_machine.hpp"
#include "import/topology/pci_tree.hpp"

namespace gpupath::import {
namespace {

template <class T>
void append(std::vector<T>& list, std::vector<T>& more) {
  if (list.empty()) return list.swap(more);
  std::ranges::move(more, std::back_inserter(list));
}

void merge_storage(Storage& storage, Storage& other) {
  append(storage.traffic, other.traffic);
  if (!storage.cufile || !other.cufile) return fill(storage.cufile, other.cufile);
  CuFileState& cufile = *storage.cufile;
  CuFileState& more = *other.cufile;
  fill(cufile.version, more.version);
  fill(cufile.open_error, more.open_error);
  fill(cufile.nvidia_fs_version, more.nvidia_fs_version);
  for (const auto member : {&CuFileState::nvidia_fs, &CuFileState::p2pdma_enabled, &CuFileState::compat_allowed,
                            &CuFileState::compat_forced, &CuFileState::compat_running}) {
    fill(cufile.*member, more.*member);
  }
  if (cufile.drivers.empty()) cufile.drivers = more.drivers;
  append(cufile.unsupported_gpus, more.unsupported_gpus);
  append(cufile.register_errors, more.register_errors);
  append(cufile.fallback_causes, more.fallback_causes);
  std::erase_if(more.settings,
                [&](const Setting& setting) { return find_setting(cufile.settings, setting.name) != nullptr; });
  append(cufile.settings, more.settings);
}

/// Each rank may write a log of its own.
void merge_log(NcclLog& log, NcclLog& other) {
  fill(log.version, other.version);
  fill(log.nic_bytes_per_second, other.nic_bytes_per_second);
  for (const auto member : {&NcclLog::ranks, &NcclLog::nodes, &NcclLog::rdma_devices})
    log.*member = std::max(log.*member, other.*member);
  log.nvls_available = log.nvls_available || other.nvls_available;
  for (const auto& transport : other.transports) {
    const auto same = std::ranges::find(log.transports, transport.name, &Transport::name);
    if (same == log.transports.end()) {
      log.transports.push_back(transport);
    } else {
      same->channels += transport.channels;
    }
  }
  for (const auto& setting : other.settings) {
    if (find_setting(log.settings, setting.name) == nullptr) log.settings.push_back(setting);
  }
  for (const auto member : {&NcclLog::algorithms, &NcclLog::warnings}) {
    std::erase_if(other.*member, [&](const auto& text) { return std::ranges::count(log.*member, text) > 0; });
    append(log.*member, other.*member);
  }
}

void merge_collective(Collective& collective, Report& other) {
  std::map<std::string, std::string> names;
  for (auto& sweep : other.collective->sweeps) {
    const std::string name = names[sweep.name] = fmt::format("run {}", collective.sweeps.size() + 1);
    collective.sweeps.emplace_back(std::move(sweep)).name = name;
  }
  for (auto& measurement : other.measurements) {
    if (measurement.test && names.contains(*measurement.test)) measurement.test = names[*measurement.test];
  }
  if (collective.log && other.collective->log) merge_log(*collective.log, *other.collective->log);
  fill(collective.log, other.collective->log);
}

void renumber(Report& report, const std::map<int, int>& indices) {
  const auto move = [&](std::string& endpoint) {
    const auto found = indices.find(gpu_index(endpoint).value_or(-1));
    if (found != indices.end()) endpoint = gpu_endpoint(found->second);
  };
  for (auto& measurement : report.measurements) {
    move(measurement.from);
    move(measurement.to);
  }
  if (!report.storage) return;
  for (auto& traffic : report.storage->traffic) move(traffic.subject);
}

void add_piece(Piece& whole, Piece& piece) {
  Report& report = whole.report;
  Report& other = piece.report;
  const auto indices = join_gpus(report.machine, piece, *report.capture);
  renumber(other, indices);
  merge_machine(whole, piece, indices);
  if (other.storage && report.storage) merge_storage(*report.storage, *other.storage);
  fill(report.storage, other.storage);
  if (other.collective) merge_collective(report.collective ? *report.collective : report.collective.emplace(), other);
  append(report.measurements, other.measurements);
  append(report.failed_probes, other.failed_probes);
}

void compare_counts(const std::vector<Piece>& pieces, Capture& capture) {
  const auto count = [](const Piece& piece) { return piece.report.machine.gpus.size(); };
  const auto first = std::ranges::find(pieces, true, &Piece::lists_every_gpu);
  if (first == pieces.end()) return;
  for (const auto& piece : pieces) {
    if (count(piece) == count(*first) || (!piece.lists_every_gpu && count(piece) < count(*first))) continue;
    capture.conflicts.push_back(fmt::format("{} has {} GPUs and {} has {}", name_of(first->source.format),
                                            count(*first), name_of(piece.source.format), count(piece)));
  }
}

}  // namespace

Report merge(std::vector<Piece> pieces) {
  if (pieces.size() == 1 && pieces[0].source.format == Format::report) return std::move(pieces[0].report);
  // The order of files makes no difference: the source that numbers the GPUs best comes first.
  std::ranges::stable_sort(pieces, {}, [](const Piece& piece) {
    return std::tuple{piece.source.format != Format::report, !piece.links_are_final, piece.numbering != Numbering::smi,
                      -std::ssize(piece.report.machine.gpus), piece.source.format};
  });
  Capture capture;
  compare_counts(pieces, capture);
  for (const auto& piece : pieces) capture.sources.push_back(piece.source);

  Piece whole = std::move(pieces[0]);
  if (whole.source.format != Format::report) whole.report.run.command = "explain";
  if (auto& earlier = whole.report.capture) {
    append(capture.sources, earlier->sources);
    append(capture.conflicts, earlier->conflicts);
  }
  whole.report.capture = std::move(capture);
  std::for_each(pieces.begin() + 1, pieces.end(), [&](Piece& piece) { add_piece(whole, piece); });
  // A pair of which nothing is known is still a pair.
  for (std::size_t a = 0, count = whole.report.machine.gpus.size(); a < count; ++a) {
    const auto& gpus = whole.report.machine.gpus;
    for (std::size_t b = a + 1; b < count; ++b) whole.pair(gpus[a].index, gpus[b].index);
  }
  if (!whole.links_are_final) link_pairs_by_nvlink(whole);
  return std::move(whole.report);
}

}  // namespace gpupath::import
