#pragma once
// The made-up machine that the simulated drivers play, read from the file that GPUPATH_SIM_MACHINE names.
// tests/sim/machines.py writes it. Rates are what a copy gets, in bytes a second.

#include <cstdint>
#include <string>
#include <vector>

#include <optional>
#include "base/fields.hpp"

namespace gpupath::sim {

enum class Fault { none, corrupt, drop, drop_messages, hang, crash };
constexpr auto names(Fault) { return name_list("none", "corrupt", "drop", "drop_messages", "hang", "crash"); }

/// How writes fare from one place to another.
struct Way {
  double rate = 0;
  double latency = 0;
  Fault fault = Fault::none;
  std::optional<double> crowded_rate;  ///< while other GPUs copy too

  static void fields(auto& self, auto&& field) {
    field("rate", self.rate);
    field("crowded_rate", self.crowded_rate);
    field("latency", self.latency);
    field("fault", self.fault);
  }
};

struct Peer {
  bool access = false;
  bool nvml_access = false;
  int ancestor = -1;  ///< an nvmlGpuTopologyLevel_t; negative where the driver does not answer
  Way way;

  static void fields(auto& self, auto&& field) {
    field("access", self.access);
    field("nvml_access", self.nvml_access);
    field("ancestor", self.ancestor);
    field("way", self.way);
  }
};

struct Link {
  bool active = true;
  std::string remote;
  int remote_type = 0;  ///< an nvmlIntNvLinkDeviceType_t

  static void fields(auto& self, auto&& field) {
    field("active", self.active);
    field("remote", self.remote);
    field("remote_type", self.remote_type);
  }
};

/// One of NVML's numbered fields. It grows by `step` at each reading; one that has links counts on link 0.
struct Field {
  unsigned id = 0;
  std::uint64_t value = 0;
  std::uint64_t step = 0;

  static void fields(auto& self, auto&& field) {
    field("id", self.id);
    field("value", self.value);
    field("step", self.step);
  }
};

/// What the driver keeps of a card's health. A card without one answers that none of it is supported.
struct Record {
  bool ecc = true;
  std::uint64_t corrected = 0;
  std::uint64_t uncorrected = 0;
  unsigned rows = 0;
  bool remap_pending = false;
  bool remap_failed = false;
  bool sram_exceeded = false;
  std::uint64_t slowdowns = 0;
  unsigned milliwatts = 700000;
  std::vector<Field> values;

  static void fields(auto& self, auto&& field) {
    field("ecc", self.ecc);
    field("corrected", self.corrected);
    field("uncorrected", self.uncorrected);
    field("rows", self.rows);
    field("remap_pending", self.remap_pending);
    field("remap_failed", self.remap_failed);
    field("sram_exceeded", self.sram_exceeded);
    field("slowdowns", self.slowdowns);
    field("milliwatts", self.milliwatts);
    field("values", self.values);
  }
};

/// What goes wrong with a card's large copies once it has been under a soak's load for a while.
struct Decline {
  double after = 0;  ///< seconds by the wall's clock, which is the one that ends a soak
  std::string way;   ///< "local", "to_host", "from_host" or "to_peers"; empty for all
  double share = 1;  ///< of the rate that is left
  Fault fault = Fault::none;
  std::uint64_t slowdowns = 0;  ///< NVML's reasons, from then until the load ends

  static void fields(auto& self, auto&& field) {
    field("after", self.after);
    field("way", self.way);
    field("share", self.share);
    field("fault", self.fault);
    field("slowdowns", self.slowdowns);
  }
};

struct Card {
  std::string name, uuid, pci;
  int cuda_rank = 0;  ///< CUDA lists the cards by rising rank
  int numa_node = 0;
  std::uint64_t memory = 0, used = 0;
  unsigned generation = 0, width = 0, best_generation = 0, best_width = 0;
  unsigned processes = 0, load = 0, fabric = 0, link_megabytes = 0, c2c_links = 0;
  bool mig = false;
  int handle_error = 0;  ///< an nvmlReturn_t
  bool integrated = false;
  bool bus_id = true;  ///< without one, as on a Jetson, NVML's UUID is not CUDA's either
  std::optional<Decline> decline;
  Way local, host;
  std::vector<Link> links;
  std::vector<Peer> peers;
  std::optional<Record> health;
  unsigned fabric_mask = 0;
  bool lost_later = false;              ///< it gives its handle, and is then lost
  std::optional<unsigned> mps_clients;  ///< where an MPS server runs

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("uuid", self.uuid);
    field("pci", self.pci);
    field("cuda_rank", self.cuda_rank);
    field("numa_node", self.numa_node);
    field("memory", self.memory);
    field("used", self.used);
    field("generation", self.generation);
    field("width", self.width);
    field("best_generation", self.best_generation);
    field("best_width", self.best_width);
    field("processes", self.processes);
    field("load", self.load);
    field("fabric", self.fabric);
    field("link_megabytes", self.link_megabytes);
    field("c2c_links", self.c2c_links);
    field("mig", self.mig);
    field("handle_error", self.handle_error);
    field("integrated", self.integrated);
    field("bus_id", self.bus_id);
    field("decline", self.decline);
    field("local", self.local);
    field("host", self.host);
    field("links", self.links);
    field("peers", self.peers);
    field("health", self.health);
    field("fabric_mask", self.fabric_mask);
    field("lost_later", self.lost_later);
    field("mps_clients", self.mps_clients);
  }
};

/// A network card, or with `partner` its way to one other node.
struct Nic {
  std::string name;
  Way way;
  std::optional<int> partner;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("way", self.way);
    field("partner", self.partner);
  }
};

struct World {
  std::vector<Card> cards;  ///< in nvidia-smi's order
  bool nvswitch = false;
  bool confidential = false;
  bool gpu_takes_host_pointers = true;
  int cuda_error = 0;    ///< what cuInit returns
  int module_error = 0;  ///< what loading kernels returns
  Fault nvml_fault = Fault::none;
  int nvml_error = 0;  ///< what nvmlInit returns
  int node = 0;        ///< which of a cluster's it is
  std::vector<Nic> nics;
  std::string transport;  ///< as NCCL's log names it

  static void fields(auto& self, auto&& field) {
    field("cards", self.cards);
    field("nvswitch", self.nvswitch);
    field("confidential", self.confidential);
    field("gpu_takes_host_pointers", self.gpu_takes_host_pointers);
    field("cuda_error", self.cuda_error);
    field("module_error", self.module_error);
    field("nvml_fault", self.nvml_fault);
    field("nvml_error", self.nvml_error);
    field("node", self.node);
    field("nics", self.nics);
    field("transport", self.transport);
  }
};

const World& world();

/// A file that exists while a card declines, so that NVML sees it from another process.
std::string decline_marker(int card);

/// Ends the process over a use that the vendor's documentation forbids.
[[noreturn]] void violation(const std::string& what);
inline void require(bool condition, const char* what) {
  if (!condition) violation(what);
}

/// Hangs or crashes, if that is the fault.
void suffer(Fault fault);

}  // namespace gpupath::sim
