#pragma once
// Every finding that gpupath can give. `gpupath findings` prints it, and the tables of docs/findings/ are made from it.

#include <span>
#include <string_view>

#include "model/report.hpp"

namespace gpupath::judge {

enum class Area { gpu, link, peer, network, storage, collective, job, trace, capture, fleet, toolkit };
constexpr auto names(Area) {
  return name_list("gpu", "link", "peer", "network", "storage", "collective", "job", "trace", "capture", "fleet",
                   "toolkit");
}

/// Who can apply a fix.
enum class Owner {
  user,
  administrator,
  provider,
  hardware,  ///< the administrator, and in a VM the provider
  repair,    ///< the same, and it takes hands on the machine, so a tenant gets other advice
};

struct Rule {
  std::string_view id;
  /// Reads a report whose ranges are set and which holds the findings of the rows above. It leaves the id out, and
  /// gives a fix and its owner only where it knows better than the row. Null where `gpupath flags` does the checking,
  /// or only the signatures of model/signatures.hpp give it.
  Findings (*check)(const Report&);
  Area area;
  Owner owner;
  std::string_view meaning;
  std::string_view severity;  ///< when it is a fault, a warning, unknown or info
  std::string_view fix;

  Who who() const { return owner >= Owner::hardware ? Who::administrator : static_cast<Who>(owner); }
};

/// In the order in which the rules run.
std::span<const Rule> catalogue();

/// Gives a finding the rule's id, and its fix and owner unless it has its own.
void complete(const Rule& rule, const Machine& machine, Finding& finding);

/// Throws a usage Failure that gives the nearest ids.
const Rule& require_rule(std::string_view id);

}  // namespace gpupath::judge
