#include "trace/ledger/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace gpupath::trace {
namespace {

void add_scaled(Slice& sum, const Slice& more, double factor) {
  for (const auto part : {&Slice::kernels, &Slice::collectives, &Slice::copies, &Slice::reads})
    sum.*part += factor * more.*part;
}

}  // namespace

void Timeline::spread(Span span, const auto& add_part) {
  // Settling keeps up with the clock, so a time that far ahead is a wrong one.
  constexpr Nanos furthest = 600 * second;
  const Nanos end = std::min(span.end, first_bin_ + furthest);
  for (Nanos at = std::max(span.start, first_bin_); at < end;) {
    const auto index = static_cast<std::size_t>((at - first_bin_) / bin_width);
    if (index >= bins_.size()) bins_.resize(index + 1);
    const Nanos next = std::min(end, first_bin_ + static_cast<Nanos>(index + 1) * bin_width);
    add_part(bins_[index], next - at);
    at = next;
  }
}

void Timeline::add(int pid, const KernelsRan& kernels) {
  GpuUse& use = gpus_[pid];
  use.activity.add(kernels.span);
  use.kernels = {use.kernels.end == 0 ? kernels.span.start : std::min(use.kernels.start, kernels.span.start),
                 std::max(use.kernels.end, kernels.span.end)};
  std::uint32_t count = kernels.count;
  spread(kernels.span, [&](Bin& bin, Nanos part) {
    Kernels& own = bin.kernels[pid];
    (kernels.are_nccls ? own.nccl : own.compute) += part;
    own.count += std::exchange(count, 0);
  });
}

void Timeline::add(int pid, const KernelsUnseen& unseen) {
  gpus_[pid].activity.add(unseen.span);
  spread(unseen.span, [&](Bin& bin, Nanos part) { bin.kernels[pid].unseen += part; });
}

void Timeline::charge(Account& account, int pid, int thread, Span span) {
  spread(span, [&](Bin& bin, Nanos part) { bin.charges[{&account, pid, thread}] += part; });
}

void Timeline::settle(Nanos until, bool is_end, const OnBin& on_bin) {
  while (first_bin_ + (is_end ? 1 : bin_width) <= until) {
    if (bins_.empty()) bins_.emplace_back();
    settle(bins_.front(), {first_bin_, std::min(first_bin_ + bin_width, until)}, on_bin);
    bins_.pop_front();
    first_bin_ += bin_width;
  }
}

void Timeline::settle(Bin& bin, Span span, const OnBin& on_bin) {
  const Nanos width = span.length();
  Slice slice;
  Nanos busiest = 0;
  for (auto& [pid, use] : gpus_) {
    Kernels& own = bin.kernels[pid];
    const auto seen = static_cast<double>(std::max<Nanos>(0, width - own.unseen));
    const double kept = std::pow(0.5, seen / bin_width);
    use.recently_seen = use.recently_seen * kept + seen;
    use.recent_compute = use.recent_compute * kept + static_cast<double>(own.compute);
    use.recent_nccl = use.recent_nccl * kept + static_cast<double>(own.nccl);
    if (own.unseen > 0 && use.recently_seen > 0) {
      own.compute = std::llround(use.recent_compute / use.recently_seen * static_cast<double>(width));
      own.nccl = std::llround(use.recent_nccl / use.recently_seen * static_cast<double>(width));
    }
    // Kernels on several streams are added up, which errs towards a busy GPU.
    own.compute = std::min(own.compute, width);
    use.nccl += std::min(own.nccl, width);
    own.nccl = std::min(own.nccl, width - own.compute);
    use.nccl_alone += own.nccl;
    if (own.compute + own.nccl > slice.kernels + slice.collectives)
      slice = {static_cast<double>(own.compute), static_cast<double>(own.nccl)};
    busiest = std::max(busiest, own.compute);
  }

  std::map<Account*, Account> longest;
  for (const auto& [key, time] : bin.charges) {
    const auto& [account, pid, thread] = key;
    const auto use = gpus_.find(pid);
    const bool has_gpu = use != gpus_.end() && use->second.kernels.end > 0;
    const Kernels own = use != gpus_.end() ? bin.kernels[pid] : Kernels{};
    // A copy is blamed for no long gap, in which the host did something else.
    const Nanos free = account->kind == Account::Kind::reads ? width - (has_gpu ? own.compute : busiest)
                       : use != gpus_.end() ? use->second.activity.within(span) - own.compute - own.nccl
                                            : width;
    Account& most = longest[account];
    most.spent = std::max(most.spent, std::min(time, width));
    most.waited = std::max(most.waited, std::min(time, free));
  }
  for (const auto& [account, most] : longest) {
    account->spent += most.spent;
    account->waited += most.waited;
    double& part = account->kind == Account::Kind::reads ? slice.reads : slice.copies;
    part = std::max(part, static_cast<double>(most.waited));
  }

  on_bin(span, slice.reads / static_cast<double>(width));
  for (auto& [pid, use] : gpus_) {
    use.kernels_settled += bin.kernels[pid].count;
    use.activity.forget_before(span.end);
  }
  double left = static_cast<double>(width) - slice.kernels - slice.collectives;
  left -= slice.reads = std::min(slice.reads, left);
  slice.copies = std::min(slice.copies, left);
  add_slice(slice, width);
}

void Timeline::add_slice(const Slice& shares, Nanos length) {
  constexpr std::size_t most_slices = 128;
  if (slices_.size() == most_slices && slices_.back().second >= slice_width_) {
    for (std::size_t i = 0; i < most_slices / 2; ++i) {
      slices_[i] = slices_[2 * i];
      add_scaled(slices_[i].first, slices_[2 * i + 1].first, 1);
      slices_[i].second += slices_[2 * i + 1].second;
    }
    slices_.resize(most_slices / 2);
    slice_width_ *= 2;
  }
  if (slices_.empty() || slices_.back().second >= slice_width_) slices_.emplace_back();
  add_scaled(slices_.back().first, shares, 1);
  slices_.back().second += length;
}

std::vector<Slice> Timeline::slices() const {
  std::vector<Slice> all;
  for (const auto& [sums, length] : slices_) {
    add_scaled(all.emplace_back(), sums, 1 / static_cast<double>(length));
    Slice::fields(all.back(), [](const char*, double& share) { share = std::round(share * 1000) / 1000; });
  }
  return all;
}

}  // namespace gpupath::trace
