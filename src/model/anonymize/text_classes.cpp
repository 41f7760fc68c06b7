#include "model/anonymize/text_classes.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace gpupath {
namespace {

struct ClassedKeys {
  std::string_view records;  ///< the keys under which the records stand
  TextClass kind;
  std::string_view keys;
};

// Every text of a report needs a place here. One that has none is hidden, and a test names it.
constexpr ClassedKeys classed_keys[] = {
    {"run", TextClass::open, "command version started ignore"},
    {"run", TextClass::argument, "arguments"},
    {"not_checked", TextClass::open, "what"},
    {"not_checked", TextClass::message, "why"},

    {"machine", TextClass::identity, "hostname"},
    {"machine", TextClass::open, "kernel cpu driver kernel_driver cuda"},
    {"machine", TextClass::message, "lost_gpus"},
    {"gpus", TextClass::identity, "uuid serial"},
    {"gpus", TextClass::open, "name pci cpus busy_with"},
    {"nvlinks", TextClass::open, "remote_pci"},
    {"nics drives", TextClass::open, "name pci"},
    {"kernel_events", TextClass::open, "pci"},
    {"network", TextClass::open, "driverless"},
    {"ports", TextClass::open, "name pci model card"},
    {"numa_nodes", TextClass::open, "cpus"},
    {"pci", TextClass::open, "address parent host_bridge id driver"},

    {"measurements paths standouts", TextClass::endpoint, "from to"},
    {"measurements", TextClass::open, "source method test type"},
    {"measurements", TextClass::message, "damage reason"},
    {"paths", TextClass::message, "damage"},
    {"expected", TextClass::evidence, "limited_by"},
    {"failed_probes", TextClass::open, "step"},
    {"failed_probes", TextClass::endpoint, "subjects"},
    {"failed_probes", TextClass::message, "detail"},

    {"storage", TextClass::evidence, "limiting_hop"},
    {"storage", TextClass::open, "fastest_cold fastest_warm"},
    {"volume", TextClass::file, "path mount_point"},
    {"volume", TextClass::device, "device"},
    {"volume", TextClass::options, "mount_options"},
    {"volume", TextClass::open, "file_system attributes"},
    {"cufile", TextClass::open, "version nvidia_fs_version"},
    {"cufile", TextClass::message, "open_error unsupported_gpus register_errors fallback_causes"},
    {"drivers", TextClass::open, "name"},
    {"settings variables details", TextClass::key, "name"},
    {"settings variables", TextClass::value, "value"},
    {"traffic", TextClass::open, "source"},
    {"traffic", TextClass::endpoint, "subject"},
    {"options", TextClass::open, "compat_mode"},
    {"traced", TextClass::secret, "command"},
    {"not_measured", TextClass::read, "name"},
    {"not_measured", TextClass::message, "value"},

    {"traces", TextClass::host, "host"},
    {"copies", TextClass::endpoint, "from to"},
    {"reads losses", TextClass::file, "file"},
    {"sites", TextClass::secret, "place"},
    {"losses", TextClass::secret, "site"},
    {"idle series", TextClass::secret, "process"},
    {"idle", TextClass::secret, "busiest_thread"},
    {"series", TextClass::secret, "communicator"},
    {"losses", TextClass::open, "what fix"},
    {"losses", TextClass::host, "hosts"},

    {"capture", TextClass::conflict, "conflicts"},
    {"capture", TextClass::open, "assumptions"},
    {"sources nodes unreadable skipped place", TextClass::file, "file"},
    {"sources", TextClass::message, "gaps"},
    {"details", TextClass::message, "value"},
    {"skipped", TextClass::message, "why"},
    {"hosts", TextClass::host, "name"},
    {"events", TextClass::open, "signature devices"},
    {"events", TextClass::host, "hosts"},
    {"events", TextClass::message, "text"},
    {"progress", TextClass::secret, "group"},
    {"progress", TextClass::open, "operation"},

    {"collective", TextClass::open, "gpu_model"},
    {"log", TextClass::open, "version algorithms"},
    {"log", TextClass::message, "warnings"},
    {"transports", TextClass::open, "name"},
    {"sweeps", TextClass::open, "name collective gpu_model"},
    {"sweeps", TextClass::message, "error"},
    {"sweeps results", TextClass::host, "hosts"},
    {"results", TextClass::open, "test"},
    {"results", TextClass::file, "file"},
    {"results", TextClass::message, "failure"},
    {"pair_tests", TextClass::host, "missing"},
    {"tested_nodes", TextClass::host, "name"},
    {"tested_nodes", TextClass::message, "lost unmeasured"},
    {"rails", TextClass::open, "cards"},
    {"predictions", TextClass::open, "algorithm limited_by method"},
    {"steps", TextClass::open, "phase action"},
    {"placement", TextClass::open, "cpus nics limited_by"},

    {"nodes", TextClass::host, "name"},
    {"nodes unreadable baseline", TextClass::host, "host"},
    {"nodes earlier baseline", TextClass::open, "started"},
    {"earlier baseline", TextClass::file, "file"},
    {"fleet", TextClass::host, "missing"},
    {"gaps shared_cards", TextClass::host, "hosts"},
    {"gaps", TextClass::open, "what"},
    {"gaps", TextClass::message, "why"},
    {"removed added", TextClass::identity, "uuid serial"},
    {"outliers outlier swaps", TextClass::host, "node"},
    {"outliers outlier", TextClass::open, "cause"},
    {"groups", TextClass::open, "hardware"},
    {"figures slow_paths", TextClass::open, "path"},
    {"differences settings", TextClass::open, "setting"},
    {"differences", TextClass::options, "value"},
    {"differences settings", TextClass::options, "typical"},
    {"unreadable", TextClass::message, "error"},

    {"paths standouts", TextClass::open, "route"},
    {"standouts latency_domains", TextClass::open, "method"},
    {"latency_domains", TextClass::open, "comment"},
    {"findings node_findings", TextClass::open, "id"},
    {"findings node_findings", TextClass::subject, "subjects"},
    {"findings node_findings", TextClass::advice, "cost fix"},
    {"findings", TextClass::evidence, "evidence"},
    // The facts that it quotes are in the node's report, and not in this one.
    {"node_findings", TextClass::message, "evidence"},
};

}  // namespace

std::optional<TextClass> text_class(std::string_view record, std::string_view key) {
  static const auto classes = [] {
    std::map<std::pair<std::string_view, std::string_view>, TextClass> all;
    for (const auto& row : classed_keys) {
      for (const auto outer : split(row.records, ' ')) {
        for (const auto inner : split(row.keys, ' ')) all[{outer, inner}] = row.kind;
      }
    }
    return all;
  }();
  const auto found = classes.find({record, key});
  return found == classes.end() ? std::nullopt : std::optional(found->second);
}

bool names_private_text(std::string_view key) {
  // Of a conflict's subject only the last key is known, and the names that can conflict are those of GPUs.
  return key != "name" && std::ranges::any_of(classed_keys, [&](const ClassedKeys& row) {
           return row.kind != TextClass::open && std::ranges::count(split(row.keys, ' '), key) > 0;
         });
}

}  // namespace gpupath
