// `nvidia-smi nvlink -s` and `-R`.
#include <fmt/core.h>

#include <algorithm>

#include "import/formats.hpp"
#include "import/match.hpp"

namespace gpupath::import {
namespace {

class NvLinkStatus : public PieceParser {
 public:
  explicit NvLinkStatus(Pieces& pieces) : PieceParser(pieces, Format::nvlink_status) {}

  void feed(const Line& line) override {
    if (const auto title = search(line.text, "GPU {d}: {*}(UUID: ")) {
      if (started() && title->integer(0) <= current_) finish();
      current_ = title->integer(0);
      Gpu& gpu = piece().gpu(current_);
      gpu.name = title->text(1);
      const auto uuid = title->rest.substr(0, title->rest.find(')'));
      if (uuid.size() == 40 && uuid.starts_with("GPU-")) gpu.uuid = std::string(uuid);
    } else if (!started()) {
      return;
    } else if (const auto link = search(line.text, "Link {d}:")) {
      take_link(link->integer(0), link->rest);
    } else if (contains(line.text, "all links are inActive") || contains(line.text, "not have or support Nvlink")) {
      piece().gpu(current_).nvlinks = std::vector<NvLink>{};
    }
  }

 private:
  void take_link(int index, std::string_view state) {
    NvLink link{.index = index, .active = true};
    if (const auto rate = match(state, "{f} GB/s")) {
      link.bytes_per_second = rate->figure(0) * 1e9;
    } else if (const auto remote = match(state, "Remote Device {x}:{x}:{x}.{x}")) {
      if (remote->hex(0) < 0xffffffff) {
        link.remote_pci = fmt::format("{:04x}:{:02x}:{:02x}.0", remote->hex(0), remote->hex(1), remote->hex(2));
      }
    } else if (contains(state, "inactive")) {
      link.active = false;
    } else {
      if (state.size() < 12) unreadable_.push_back(current_);  // longer ones are counters or capabilities
      check_limit(unreadable_.size(), limit::gpus * limit::nvlinks, "NVLinks");
      return;
    }
    auto& links = piece().gpu(current_).nvlinks;
    if (!links.known()) links = std::vector<NvLink>{};
    if (std::ranges::count(*links, index, &NvLink::index) == 0) links->push_back(link);
    check_limit(links->size(), limit::nvlinks, "NVLinks on a GPU");
  }

  bool complete() override {
    auto& gpus = piece().report.machine.gpus;
    const bool any = std::ranges::any_of(gpus, [](const Gpu& gpu) { return gpu.nvlinks.known(); });
    // The last GPU's list is cut if it stops short of the link numbers that its twin before it has.
    if (gpus.size() > 1) {
      const Gpu& last = gpus.back();
      const Gpu& before = gpus[gpus.size() - 2];
      const auto end_of = [](const Gpu& gpu) { return gpu.nvlinks->empty() ? -1 : gpu.nvlinks->back().index; };
      if (before.nvlinks.known() && before.name.is(*last.name) &&
          (!last.nvlinks.known() || (!last.nvlinks->empty() && end_of(last) < end_of(before)))) {
        unreadable_.push_back(last.index);
      }
    }
    for (const int index : unreadable_) {
      piece().gpu(index).nvlinks = Unknown{Why::not_captured, "its list of links is cut"};
      piece().gap(fmt::format("GPU{}'s list of links is cut", index));
    }
    unreadable_.clear();
    return any;
  }

  int current_ = 0;
  std::vector<int> unreadable_;
};

}  // namespace

std::unique_ptr<Parser> make_nvlink_parser(Pieces& pieces) { return std::make_unique<NvLinkStatus>(pieces); }

}  // namespace gpupath::import
