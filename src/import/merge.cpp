#include "import/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "import/merge_fields.hpp"
#include "import/merge_machine.hpp"
#include "import/storage/settings.hpp"
#include "import/topology/pci_tree.hpp"

namespace gpupath::import {
namespace {

template <class T>
void append(std::vector<T>& list, std::vector<T>& more) {
  if (list.empty()) return list.swap(more);
  std::ranges::move(more, std::back_inserter(list));
}

/// Numbers the runs of `other` on from those of `report`.
void number_sweeps(const Report& report, Report& other) {
  std::size_t count = report.collective ? report.collective->sweeps.size() : 0;
  std::map<std::string, std::string> names;
  for (auto& sweep : other.collective->sweeps) {
    const std::string name = fmt::format("run {}", ++count);
    names[std::exchange(sweep.name, name)] = name;
  }
  for (auto& measurement : other.measurements) {
    if (measurement.test && names.contains(*measurement.test)) measurement.test = names[*measurement.test];
  }
}

/// A report has room for one volume, and the facts of two must not be mixed.
void keep_one_volume(Report& report, Report& other) {
  if (!report.storage || !report.storage->volume || !other.storage || !other.storage->volume) return;
  if (report.storage->volume->path == other.storage->volume->path) return;
  other.storage->volume.reset();
  report.capture->assumptions.emplace_back("The reports describe different files, and only one's mount is judged");
}

/// The parts of a report, beside the machine, that merge field by field.
struct Surroundings {
  std::optional<Storage> storage;
  std::optional<Collective> collective;
  std::optional<Logs> logs;

  static void fields(auto& self, auto&& field) {
    field("storage", self.storage);
    field("collective", self.collective);
    field("logs", self.logs);
  }
};

void renumber(Report& report, const std::map<int, int>& indices) {
  const auto move = [&](std::string& endpoint) {
    const auto found = indices.find(gpu_index(endpoint).value_or(-1));
    if (found != indices.end()) endpoint = gpu_endpoint(found->second);
  };
  for (auto& measurement : report.measurements) {
    move(measurement.from);
    move(measurement.to);
  }
  for (auto& probe : report.failed_probes) std::ranges::for_each(probe.subjects, move);
  if (report.soak) {
    for (auto& path : report.soak->paths) {
      move(path.from);
      move(path.to);
    }
  }
  if (!report.storage) return;
  for (auto& traffic : report.storage->traffic) move(traffic.subject);
}

void add_all_but_machine(Report& report, Report& other) {
  if (other.collective) number_sweeps(report, other);
  keep_one_volume(report, other);
  Surroundings kept{std::move(report.storage), std::move(report.collective), std::move(report.logs)};
  Surroundings more{std::move(other.storage), std::move(other.collective), std::move(other.logs)};
  FieldMerger(report.capture->conflicts).merge(kept, more);
  report.storage = std::move(kept.storage);
  report.collective = std::move(kept.collective);
  report.logs = std::move(kept.logs);
  if (other.hosts) append(report.hosts ? *report.hosts : report.hosts.emplace(), *other.hosts);
  report.run.expect_gpus = std::max(report.run.expect_gpus, other.run.expect_gpus);
  // Two soaks have different times, so one stands: one that found wrong bytes, or else the first.
  const auto spoiled = [](const SoakPath& path) { return path.damage.has_value(); };
  if (!report.soak || (other.soak && std::ranges::any_of(other.soak->paths, spoiled)))
    report.soak = std::move(other.soak);
  if (other.traces) append(report.traces ? *report.traces : report.traces.emplace(), *other.traces);
  append(report.measurements, other.measurements);
  append(report.failed_probes, other.failed_probes);
}

/// Least for the source that numbers the GPUs best. The file's name breaks ties, so its place among the others cannot.
auto precedence(const Piece& piece) {
  const bool saved = piece.source.format == Format::report;
  // The first saved report says which command is judged, so it is the one that measured most.
  return std::tuple{!saved,
                    !piece.links_are_final,
                    piece.numbering != Numbering::smi,
                    -std::ssize(piece.report.machine.gpus),
                    piece.source.format,
                    saved ? -std::ssize(piece.report.measurements) : 0,
                    std::string_view(piece.source.file)};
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

/// Several readers can each find something in one log.
void add_source(const Source& source, std::vector<Source>& sources) {
  const auto is_same = [&](const Source& other) { return other.format == source.format && other.file == source.file; };
  const bool adds_nothing =
      source.gaps.empty() && source.details.empty() && !sources.empty() && is_same(sources.back());
  if (!adds_nothing) sources.push_back(source);
}

Report merge_one_machine(std::vector<Piece> pieces) {
  std::ranges::stable_sort(pieces, {}, precedence);
  Capture capture;
  compare_counts(pieces, capture);
  for (const auto& piece : pieces) add_source(piece.source, capture.sources);
  for (auto& piece : pieces) {
    if (!piece.report.capture) continue;
    append(capture.sources, piece.report.capture->sources);
    append(capture.conflicts, piece.report.capture->conflicts);
    append(capture.assumptions, piece.report.capture->assumptions);
  }

  Piece whole = std::move(pieces[0]);
  if (whole.source.format != Format::report) whole.report.run.command = "explain";
  whole.report.capture = std::move(capture);
  MachineMerger machines(whole);
  for (Piece& piece : std::span(pieces).subspan(1)) {
    renumber(piece.report, machines.add(piece));
    add_all_but_machine(whole.report, piece.report);
  }
  // A pair of which nothing is known is still a pair.
  for (std::size_t a = 0, count = whole.report.machine.gpus.size(); a < count; ++a) {
    const auto& gpus = whole.report.machine.gpus;
    for (std::size_t b = a + 1; b < count; ++b) whole.pair(gpus[a].index, gpus[b].index);
  }
  if (!whole.links_are_final) link_pairs_by_nvlink(whole);
  settle_direct_paths(whole.report);
  return std::move(whole.report);
}

/// The traces of one job's hosts. The first host's machine stands for them all.
Report join_traces(std::vector<Piece> pieces) {
  Report report = std::move(pieces[0].report);
  // What differs between hosts is no conflict.
  const auto capture = std::exchange(report.capture, Capture{});
  for (Piece& piece : std::span(pieces).subspan(1)) {
    Report& other = piece.report;
    if (report.storage && report.storage->traced && other.storage && other.storage->traced) {
      TracedCommand& command = *report.storage->traced;
      if (command.exit_status == 0) command.exit_status = other.storage->traced->exit_status;
      command.observed = command.observed && other.storage->traced->observed;
    }
    add_all_but_machine(report, other);
  }
  report.capture = capture;
  return report;
}

}  // namespace

Report merge(std::vector<Piece> pieces) {
  if (pieces.size() == 1 && pieces[0].source.format == Format::report) return std::move(pieces[0].report);
  const auto is_trace = [](const Piece& piece) { return piece.report.traces.has_value(); };
  if (!pieces.empty() && std::ranges::all_of(pieces, is_trace)) return join_traces(std::move(pieces));
  std::set<std::string> names;
  for (const Piece& piece : pieces) names.insert(piece.host);
  names.erase("");
  if (names.size() < 2) return merge_one_machine(std::move(pieces));

  // A job spans the hosts, so what their logs say stays together.
  std::vector<Piece> shared;
  std::map<std::string, std::vector<Piece>> by_host;
  for (Piece& piece : pieces) {
    if (!piece.host.empty()) {
      Piece& rest = shared.emplace_back(piece.source.format);
      rest.source.file = piece.source.file;
      rest.report.logs = std::exchange(piece.report.logs, std::nullopt);
    }
    (piece.host.empty() ? shared : by_host[piece.host]).push_back(std::move(piece));
  }
  Report report = merge_one_machine(std::move(shared));
  auto& hosts = report.hosts ? *report.hosts : report.hosts.emplace();
  for (auto& [name, own] : by_host) {
    Report part = merge_one_machine(std::move(own));
    hosts.push_back({name, std::move(part.machine), std::move(part.measurements), std::move(part.storage),
                     std::move(part.capture)});
  }
  return report;
}

}  // namespace gpupath::import
