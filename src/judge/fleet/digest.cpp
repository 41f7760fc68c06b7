#include "judge/fleet/digest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gpupath::fleet {
namespace {

bool is_compared(const Measurement& m) {
  if (m.kind == Kind::latency) return m.method != method::copy && (gpu_index(m.from) || gpu_index(m.to));
  // A shared hop need not divide its rate the same way twice.
  return headline(m) && !m.crowd;
}

/// Each node reads a file of its own.
std::string source_of(const Measurement& m) { return m.kind == Kind::read ? "disk" : m.from; }

/// A bandwidth copy is long enough for its size not to matter, and its size follows the memory that is free.
std::uint64_t telling_size(const Measurement& m) {
  return m.kind == Kind::latency || is_collective(m.kind) ? m.bytes.value_or(0) : 0;
}

std::string key_of(const Measurement& m) {
  std::string key = source_of(m);
  for (const auto* word : {&m.to, &m.method, &m.source}) key.append(1, '\n').append(*word);
  if (m.collective) key += name_of(*m.collective);
  const std::array<std::int64_t, 6> numbers{
      m.numa_node.value_or(-1), m.to_numa_node.value_or(-1), m.bidirectional.value_or(false),
      m.cold.value_or(false),   m.ranks.value_or(0),         static_cast<std::int64_t>(telling_size(m))};
  return key.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
}

/// A measurement in the user's words: of these very ends, or with `general` of any GPUs.
std::string series_words(const Measurement& m, bool general) {
  const auto name = [&](const std::string& end) { return general && gpu_index(end) ? "GPU" : endpoint_label(end); };
  const std::string from = source_of(m);
  const bool both_ways = m.bidirectional.value_or(false);
  const bool own_memory = from == m.to && !both_ways && m.method != method::staged &&
                          (m.kind == Kind::bandwidth || m.method == method::pointer_chase);
  std::string route = fmt::format("{} {} {}", name(from), both_ways ? "↔" : "→", name(m.to));
  if (is_collective(m.kind)) {
    route = words_for(m.collective.value_or(Operation::all_reduce));
  } else if (own_memory) {
    route = fmt::format("{}{} memory {}", name(from), !general && gpu_index(from) ? "'s" : "", name_of(m.kind));
  } else if (from == m.to) {
    route = "within " + name(from);
  }
  std::vector<std::string> how;
  if (!own_memory || m.method != method::kernel)
    how.push_back(m.method == method::staged ? "through the host" : m.method);
  if (both_ways && from == m.to) how.emplace_back("both ways");
  if (m.cold.value_or(false)) how.emplace_back("cold");
  if (telling_size(m) > 0) how.push_back(format_size(telling_size(m)));
  if (!general && m.numa_node) {
    how.push_back(fmt::format("NUMA node {}", *m.numa_node));
    if (m.to_numa_node && m.to_numa_node != m.numa_node) how.back() += fmt::format(" to {}", *m.to_numa_node);
  }
  return how.empty() ? route : fmt::format("{} ({})", route, join(how, ", "));
}

Series series_of(const Measurement& m) {
  const bool one_way = !m.bidirectional.value_or(false);
  return {.label = series_words(m, false),
          .family = series_words(m, true),
          .kind = m.kind,
          .from = source_of(m),
          .to = m.to,
          .one_way = one_way,
          .firm = m.kind == Kind::bandwidth && (m.method == method::copy_engine || m.method == method::kernel),
          .main = one_way && m.method != method::memcpy && (m.method != method::kernel || m.from == m.to)};
}

/// `copied` holds the GPUs that have a copy's rate.
Coverage coverage_of(const Report& report, const Digest& node, const std::set<int>& copied) {
  const Machine& machine = report.machine;
  const Scope scope = scope_of(report.run);
  const bool unanswered = std::ranges::any_of(report.findings, &Finding::leaves_unanswered);
  if (scope != Scope::machine && scope != Scope::peers) {
    if (node.gpus == 0 && (scope == Scope::topology || scope == Scope::health)) return Coverage::no_gpu;
    if (unanswered) return Coverage::incomplete;
    return node.figures.empty() ? Coverage::not_asked : Coverage::measured;
  }
  if (machine.gpus.empty()) return Coverage::no_gpu;
  // GPUs that the user left out are missed only beside nodes that measured them, which compare() sees.
  const auto& chosen = report.run.gpus;
  const bool by_choice = chosen && report.run.gpus_named.value_or(false);
  bool lacks_some = false;
  for (const auto& gpu : machine.gpus) {
    if (copied.contains(gpu.index) || (by_choice && std::ranges::count(*chosen, gpu.index) == 0)) continue;
    if (gpu.busy.is(true)) return Coverage::busy;
    lacks_some = true;
  }
  if (lacks_some) return copied.empty() ? Coverage::failed : Coverage::partly;
  return unanswered ? Coverage::incomplete : Coverage::measured;
}

/// Gives the GPUs that have a copy's rate.
std::set<int> add_figures(Digest& node, const Report& report, Catalogue& catalogue) {
  std::set<int> busy;
  for (const auto& gpu : report.machine.gpus) {
    if (gpu.busy.is(true)) busy.insert(gpu.index);
  }
  std::set<int> copied;
  const auto numbers = catalogue.numbers_for(report.measurements);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const Measurement& m = report.measurements[i];
    const auto value = static_cast<float>(std::min(headline(m).value_or(0), 1e30));
    if (numbers[i] < 0 || !(value > 0)) continue;
    const std::array ends{gpu_index(m.from).value_or(-1), gpu_index(m.to).value_or(-1)};
    // A figure that was shared with another job says nothing of the hardware.
    if (busy.contains(ends[0]) || busy.contains(ends[1]) || (is_collective(m.kind) && !busy.empty())) continue;
    node.figures.push_back({numbers[i], value});
    if (m.kind == Kind::bandwidth) copied.insert(ends.begin(), ends.end());
  }
  copied.erase(-1);
  std::ranges::stable_sort(node.figures, {}, &Figure::series);
  const auto repeats = std::ranges::unique(node.figures, {}, &Figure::series);
  node.figures.erase(repeats.begin(), repeats.end());
  node.figures.shrink_to_fit();
  return copied;
}

}  // namespace

std::vector<int> Catalogue::numbers_for(const std::vector<Measurement>& measurements) {
  std::vector<std::string> keys;
  for (const auto& m : measurements) keys.push_back(is_compared(m) ? key_of(m) : "");
  std::vector<int> numbers(keys.size(), -1);
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].empty()) continue;
    const auto [entry, added] = numbers_.try_emplace(std::move(keys[i]), static_cast<int>(series_.size()));
    if (added) series_.push_back(series_of(measurements[i]));
    numbers[i] = entry->second;
  }
  return numbers;
}

Digest digest(const Report& report, const std::string& file, Catalogue& catalogue) {
  const Machine& machine = report.machine;
  std::set<std::string> models;
  for (const auto& gpu : machine.gpus) models.insert(gpu.name.value_or("GPU"));
  const std::string host = machine.hostname.value_or("");
  Digest node{.name = host.empty() ? std::filesystem::path(file).stem().string() : host,
              .named = !host.empty(),
              .file = file,
              .started = report.run.started,
              .verdict = report.verdict,
              .simulated = machine.simulated,
              .is_trace = report.traces.has_value(),
              .virtual_machine = machine.virtual_machine.is(true),
              .models = join({models.begin(), models.end()}, " + "),
              .gpus = static_cast<int>(machine.gpus.size()),
              .cpu = machine.cpu.value_or(""),
              .settings = settings_of(report),
              .findings = report.findings,
              .not_checked = report.not_checked};
  // Only a fault or a warning can explain a slow path.
  for (auto& finding : node.findings) {
    if (finding.severity > Severity::warn) finding.paths = std::vector<Ends>();
  }
  node.cards.reserve(machine.gpus.size());
  for (const auto& gpu : machine.gpus) node.cards.push_back({gpu.index, gpu.uuid, gpu.serial});

  const auto copied = add_figures(node, report, catalogue);
  const Scope scope = scope_of(report.run);
  node.timed = !node.figures.empty() || (scope != Scope::topology && scope != Scope::health && scope != Scope::capture);
  node.gpus_measured = static_cast<int>(copied.size());
  node.coverage = coverage_of(report, node, copied);
  return node;
}

}  // namespace gpupath::fleet
