#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fields.hpp"

namespace gpupath {

/// From worst to mildest.
enum class Severity { fault, warn, unknown, info };
constexpr auto names(Severity) { return name_list("fault", "warn", "unknown", "info"); }

enum class Who { user, administrator, provider };
constexpr auto names(Who) { return name_list("user", "administrator", "provider"); }

enum class Verdict { pass, warn, fault, unknown };
constexpr auto names(Verdict) { return name_list("pass", "warn", "fault", "unknown"); }

/// The two endpoints of a path.
struct Ends {
  std::string from;
  std::string to;
  auto operator<=>(const Ends&) const = default;

  static void fields(auto& self, auto&& field) {
    field("from", self.from);
    field("to", self.to);
  }
};

struct Finding {
  std::string id;
  Severity severity = Severity::unknown;
  std::vector<std::string> subjects;  ///< endpoint or node names
  std::string evidence;
  std::string cost;
  std::string fix;
  Who who = Who::user;
  bool leaves_unanswered = false;      ///< the command's main question stays open, so the verdict is at best "unknown"
  std::vector<Ends> paths;             ///< those that it slows or spoils
  std::optional<double> seconds_lost;  ///< of a traced program

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("severity", self.severity);
    field("subjects", self.subjects);
    field("evidence", self.evidence);
    field("cost", self.cost);
    field("fix", self.fix);
    field("who", self.who);
    field("leaves_unanswered", self.leaves_unanswered);
    field("paths", self.paths);
    field("seconds_lost", self.seconds_lost);
  }
};

using Findings = std::vector<Finding>;

/// Something that the verdict does not vouch for.
struct NotChecked {
  std::string what;
  std::string why;

  static void fields(auto& self, auto&& field) {
    field("what", self.what);
    field("why", self.why);
  }
};

}  // namespace gpupath
