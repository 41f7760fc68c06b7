#pragma once
// What comparing many nodes' reports brings out.

#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/measurement.hpp"

namespace gpupath {

struct FleetNode {
  std::string name;  ///< its host name, else its file's name
  std::string file;
  int group = 0;  ///< an index into Fleet::groups
  Verdict verdict = Verdict::unknown;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("file", self.file);
    field("group", self.group);
    field("verdict", self.verdict);
  }
};

/// How one kind of path fares across a group, taking each node's worst such path.
struct FleetFigure {
  std::string path;
  Kind kind = Kind::bandwidth;
  double worst = 0;
  double median = 0;
  double best = 0;
  std::vector<int> histogram;  ///< nodes in equal steps from the lowest figure to the highest

  static void fields(auto& self, auto&& field) {
    field("path", self.path);
    field("kind", self.kind);
    field("worst", self.worst);
    field("median", self.median);
    field("best", self.best);
    field("histogram", self.histogram);
  }
};

/// Nodes with the same GPUs and CPU.
struct FleetGroup {
  std::string hardware;
  int nodes = 0;
  std::vector<FleetFigure> figures;

  static void fields(auto& self, auto&& field) {
    field("hardware", self.hardware);
    field("nodes", self.nodes);
    field("figures", self.figures);
  }
};

/// A figure of one node beside what the others give; in a before-and-after, beside the first report's.
struct Deviation {
  std::string path;
  Kind kind = Kind::bandwidth;
  double value = 0;
  double typical = 0;

  /// How much worse it is, as a share of the typical figure.
  double loss() const { return typical <= 0 ? 0 : kind == Kind::latency ? value / typical - 1 : 1 - value / typical; }

  static void fields(auto& self, auto&& field) {
    field("path", self.path);
    field("kind", self.kind);
    field("value", self.value);
    field("typical", self.typical);
  }
};

struct Difference {
  std::string setting;
  std::string value;
  std::string typical;

  static void fields(auto& self, auto&& field) {
    field("setting", self.setting);
    field("value", self.value);
    field("typical", self.typical);
  }
};

/// A node that is slower than its group, or lacks GPUs that the group has, or is only set up differently.
struct Outlier {
  std::string node;
  Severity severity = Severity::info;
  std::vector<Deviation> slow_paths;  ///< direct copies first, then the worst first
  std::vector<Difference> differences;

  static void fields(auto& self, auto&& field) {
    field("node", self.node);
    field("severity", self.severity);
    field("slow_paths", self.slow_paths);
    field("differences", self.differences);
  }
};

struct UnreadableFile {
  std::string file;
  std::string error;

  static void fields(auto& self, auto&& field) {
    field("file", self.file);
    field("error", self.error);
  }
};

struct BeforeAndAfter {
  std::vector<Deviation> figures;
  std::vector<Difference> settings;

  static void fields(auto& self, auto&& field) {
    field("figures", self.figures);
    field("settings", self.settings);
  }
};

struct Fleet {
  std::vector<FleetNode> nodes;
  std::vector<FleetGroup> groups;
  std::vector<Outlier> outliers;
  Findings node_findings;  ///< the nodes' own, each with the names of all that have it as its subjects
  std::vector<UnreadableFile> unreadable;
  std::optional<BeforeAndAfter> change;  ///< where there are exactly two reports

  static void fields(auto& self, auto&& field) {
    field("nodes", self.nodes);
    field("groups", self.groups);
    field("outliers", self.outliers);
    field("node_findings", self.node_findings);
    field("unreadable", self.unreadable);
    field("change", self.change);
  }
};

}  // namespace gpupath
