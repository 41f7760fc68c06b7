#include "render/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/fleet_summary.hpp"

namespace gpupath::render {
namespace {

using Paths = std::vector<const Path*>;

/// Host memory's own speed has no range to meet, and is worth a line only where nothing else was measured.
Paths paths_to_show(const Report& report) {
  Paths paths;
  for (const auto& path : report.analysis.paths) {
    const bool within_host = path.from == host_endpoint && path.to == host_endpoint;
    if (!within_host || path.status != PathStatus::unknown || report.machine.gpus.empty()) paths.push_back(&path);
  }
  return paths;
}

/// What a path shares with those that it may be grouped with: everything but which GPUs it joins.
std::string shape_of(const Path& path) {
  if (gpu_index(path.from) && path.from == path.to) return "within";
  return (gpu_index(path.from) ? "" : path.from) + '>' + (gpu_index(path.to) ? "" : path.to);
}

std::string pairs_label(const Paths& paths, const std::vector<int>& from, const std::vector<int>& to) {
  if (from == to && paths.size() == from.size() * (from.size() - 1)) {
    return from.size() == 2 ? fmt::format("GPU{} ↔ GPU{}", from[0], from[1]) : "among " + gpu_group(from);
  }
  if (paths.size() == from.size() * to.size()) return gpu_group(from) + " → " + gpu_group(to);
  if (from == to) {
    for (const int hub : from) {
      const auto name = gpu_endpoint(hub);
      if (paths.size() != 2 * (from.size() - 1) ||
          !std::ranges::all_of(paths, [&](const Path* path) { return path->from == name || path->to == name; })) {
        continue;
      }
      auto others = from;
      std::erase(others, hub);
      return fmt::format("GPU{} ↔ {}", hub, gpu_group(others));
    }
  }
  return fmt::format("GPU{} → GPU{} and {} more", *gpu_index(paths[0]->from), *gpu_index(paths[0]->to),
                     paths.size() - 1);
}

std::string label_of(const Paths& paths) {
  std::set<int> sources;
  std::set<int> targets;
  for (const Path* path : paths) {
    if (const auto index = gpu_index(path->from)) sources.insert(*index);
    if (const auto index = gpu_index(path->to)) targets.insert(*index);
  }
  const std::vector from(sources.begin(), sources.end());
  const std::vector to(targets.begin(), targets.end());
  if (shape_of(*paths[0]) == "within") return "memory of " + gpu_group(from);
  if (!from.empty() && !to.empty()) return pairs_label(paths, from, to);
  return (from.empty() ? paths[0]->from : gpu_group(from)) + " → " + (to.empty() ? paths[0]->to : gpu_group(to));
}

/// One figure where they are within 3% of each other, else the span.
std::string span_of(const Paths& paths, std::optional<double> Path::* member, std::string (*format)(double)) {
  std::vector<double> values;
  for (const Path* path : paths) {
    if (path->*member) values.push_back(*(path->*member));
  }
  if (values.empty()) return {};
  const auto [least, most] = std::ranges::minmax(values);
  const std::string low = format(least);
  const std::string high = format(most);
  if (most <= least * 1.03) return format(median_of(values));
  const bool same_unit = low.substr(low.find(' ')) == high.substr(high.find(' '));
  return (same_unit ? low.substr(0, low.find(' ')) : low) + "–" + high;
}

}  // namespace

std::string gpu_group(const std::vector<int>& indices) { return "GPU" + format_ranges(indices); }

std::string_view verdict_word(Verdict verdict) {
  return name_list("PASS", "WARN", "FAULT", "UNKNOWN").at(static_cast<std::size_t>(verdict));
}

std::string_view status_word(PathStatus status) {
  return status == PathStatus::unknown ? "not judged" : name_of(status);
}

std::string rate_range(const Expected& expected) {
  return format_number(expected.low / 1e9) + "–" + format_number(expected.high / 1e9);
}

std::string outcome(const Report& report) {
  if (report.fleet) return fleet_outcome(report);
  if (report.pair_tests && report.verdict == Verdict::pass)
    return fmt::format("no pair of {} stands out", counted(hosts_in(*report.pair_tests).size(), "node"));
  const Paths paths = paths_to_show(report);
  const auto count = [&](PathStatus status) { return std::ranges::count(paths, status, &Path::status); };
  const auto findings = [&](Severity severity) {
    return std::ranges::count(report.findings, severity, &Finding::severity);
  };
  const auto of_paths = [&](std::size_t some, std::string_view state) {
    return fmt::format("{} of {} {} {}", some, counted(paths.size(), "path"), some == 1 ? "is" : "are", state);
  };
  if (report.verdict == Verdict::fault) {
    const auto bad = count(PathStatus::fault);
    return bad > 0 ? of_paths(bad, "slow or broken") : counted(findings(Severity::fault), "fault");
  }
  if (report.verdict == Verdict::unknown) {
    const auto open = std::ranges::find_if(report.findings, &Finding::leaves_unanswered);
    return open == report.findings.end() ? "could not tell" : "could not tell: " + open->id;
  }
  if (report.verdict == Verdict::warn && !report.findings.empty() && report.findings[0].seconds_lost)
    return fmt::format("{} loses {}", report.findings[0].id, report.findings[0].cost);
  if (report.verdict == Verdict::pass && report.traces) return "no large loss found";
  if (report.verdict == Verdict::warn) return "no fault, " + counted(findings(Severity::warn), "warning");
  return count(PathStatus::ok) == 0 ? "no fault found" : of_paths(count(PathStatus::ok), "as fast as expected");
}

std::vector<std::string> run_words(const Report& report) {
  std::vector<std::string> words;
  if (report.machine.hostname.known()) words.push_back(*report.machine.hostname);
  if (report.run.started) words.push_back(*report.run.started);
  return words;
}

std::string gpus_measured(const Report& report) {
  const Scope scope = scope_of(report.run);
  std::set<int> measured;
  for (const auto& m : report.measurements) {
    if (const auto index = gpu_index(m.to)) measured.insert(*index);
  }
  const std::size_t all = report.machine.gpus.size();
  if ((scope != Scope::machine && scope != Scope::peers) || measured.size() >= all) return "";
  return fmt::format("{} of {} measured", measured.size(), counted(all, "GPU"));
}

std::string not_checked_line(const Report& report) {
  std::vector<std::string> gaps;
  for (const auto& gap : report.not_checked) gaps.push_back(gap.what);
  return gaps.empty() ? "" : "Not checked: " + join(gaps, ", ") + '.';
}

std::vector<std::string> machine_words(const Machine& machine) {
  std::map<std::string, int> models;
  for (const auto& gpu : machine.gpus) {
    const std::string name = gpu.name.value_or("GPU");
    ++models[name.starts_with("NVIDIA ") ? name.substr(7) : name];
  }
  std::vector<std::string> words;
  for (const auto& [name, count] : models) words.push_back(fmt::format("{} × {}", count, name));
  if (machine.driver.known()) words.push_back("driver " + *machine.driver);
  if (machine.simulated) words.emplace_back("SIMULATED, no real figures");
  return words;
}

std::vector<PathGroup> group_paths(const Report& report) {
  std::map<std::string, std::size_t> places;
  std::vector<Paths> groups;
  for (const Path* shown : paths_to_show(report)) {
    const Path& path = *shown;
    const auto key = fmt::format("{} {} {} {}", shape_of(path), path.route, name_of(path.status),
                                 path.expected ? rate_range(*path.expected) : "");
    const auto [place, added] = places.try_emplace(key, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(&path);
  }
  std::vector<PathGroup> rows;
  for (const auto& group : groups) {
    const Path& first = *group[0];
    rows.push_back({.label = label_of(group),
                    .route = first.route,
                    .bandwidth = span_of(group, &Path::bytes_per_second, format_rate),
                    .expected = first.expected ? rate_range(*first.expected) : "",
                    .latency = span_of(group, &Path::latency_seconds, format_time),
                    .status = first.status,
                    .paths = group});
  }
  return rows;
}

}  // namespace gpupath::render
