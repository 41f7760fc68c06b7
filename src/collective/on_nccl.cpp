#include "collective/on_nccl.hpp"

#include <thread>

namespace gpupath::collective {

using nvidia::Nccl;

class NcclRank::Run : public Executor {
 public:
  Run(const NcclRank& rank, Buffer buffer)
      : rank_(rank),
        card_(rank.card_),
        buffer_(buffer),
        input_(card_.context(), buffer.bytes()),
        output_(card_.context(), buffer.bytes()),
        vote_(card_.context(), sizeof(double)) {}

  void fill(std::uint32_t seed) override { card_.fill(pattern(seed)); }
  std::optional<std::string> check(std::uint32_t seed) override { return card_.check(pattern(seed)); }

  double run(int times) override {
    const auto element = buffer_.type == Type::f32   ? Nccl::Element::f32
                         : buffer_.type == Type::f16 ? Nccl::Element::f16
                                                     : Nccl::Element::bf16;
    const nvidia::Current current(card_.context());
    card_.start_clock();
    for (int i = 0; i < times; ++i) {
      rank_.nccl_.run(buffer_.operation,
                      {input_.address(), output_.address(), buffer_.elements, element, card_.stream()});
    }
    card_.stop_clock();
    rank_.finish();
    return card_.clocked_seconds();
  }

  double agree(double value) override { return vote(value, Nccl::Vote::largest); }

  /// Ranks leave a broadcast or a reduce at different times, and nccl-tests gives their mean.
  double agree_on_time(double seconds) override {
    return buffer_.operation == Operation::all_reduce ? agree(seconds) : vote(seconds, Nccl::Vote::sum) / rank_.ranks_;
  }

 private:
  double vote(double value, Nccl::Vote kind) {
    const nvidia::Current current(card_.context());
    card_.upload(vote_, &value);
    rank_.nccl_.vote(vote_.address(), kind, card_.stream());
    rank_.finish();
    card_.download(&value, vote_);
    return value;
  }

  Pattern pattern(std::uint32_t seed) const {
    return {pointer_to(input_),
            pointer_to(output_),
            buffer_.elements,
            buffer_.type,
            rank_.rank_,
            rank_.ranks_,
            seed,
            static_cast<Outcome>(buffer_.operation)};
  }

  const NcclRank& rank_;
  const Card& card_;
  Buffer buffer_;
  nvidia::DeviceMemory input_;
  nvidia::DeviceMemory output_;
  nvidia::DeviceMemory vote_;
};

NcclRank::NcclRank(const nvidia::Driver& driver, CUdevice device, const std::vector<std::string>& library_folders,
                   const std::string& id, int rank, int ranks)
    : card_(driver, device), nccl_(library_folders), rank_(rank), ranks_(ranks) {
  const nvidia::Current current(card_.context());
  nccl_.join(id, rank, ranks);
}

std::unique_ptr<Executor> NcclRank::executor(Buffer buffer) const { return std::make_unique<Run>(*this, buffer); }

void NcclRank::leave() {
  const nvidia::Current current(card_.context());
  nccl_.leave();
}

void NcclRank::finish() const {
  const auto& query = card_.context().driver->stream_query;
  CUresult state = CUDA_SUCCESS;
  while ((state = query.unchecked(card_.stream())) == CUDA_ERROR_NOT_READY) {
    try {
      nccl_.check_health();
    } catch (const std::runtime_error&) {
      // Freeing a buffer would wait for the kernel that is stuck.
      nccl_.abort();
      throw;
    }
    std::this_thread::yield();
  }
  query.check(state);
}

std::vector<std::string> settings_for_shared_gpu(int rank) {
  return {"NCCL_HOSTID=gpupath-rank-" + std::to_string(rank),
          "NCCL_SOCKET_IFNAME=lo",
          "NCCL_SOCKET_FAMILY=AF_INET",
          "NCCL_NET=Socket",
          "NCCL_IB_DISABLE=1",
          "NCCL_NET_PLUGIN=none",
          "NCCL_NVLS_ENABLE=0",
          "NCCL_RAS_ENABLE=0",
          "NCCL_COMM_ID"};
}

}  // namespace gpupath::collective
