#include "nvidia/nccl.hpp"

#include <fmt/core.h>
#include <nccl.h>

#include <array>
#include <utility>

#include "nvidia/library.hpp"

#define GPUPATH_NCCL_CALL(member, function) \
  decltype(::function)* member = library.require<decltype(::function)>(#function)

namespace gpupath::nvidia {
namespace {

Library open_nccl(const std::vector<std::string>& folders) {
  const std::string soname = "libnccl.so.2";
  try {
    return Library(soname.c_str());
  } catch (const Unavailable&) {
    for (const auto& folder : folders) {
      try {
        return Library((folder + '/' + soname).c_str());
      } catch (const Unavailable&) {
        continue;
      }
    }
    throw;
  }
}

}  // namespace

struct Nccl::State {
  Library library;
  GPUPATH_NCCL_CALL(make_id, ncclGetUniqueId);
  GPUPATH_NCCL_CALL(join, ncclCommInitRank);
  GPUPATH_NCCL_CALL(all_reduce, ncclAllReduce);
  GPUPATH_NCCL_CALL(background_error, ncclCommGetAsyncError);
  GPUPATH_NCCL_CALL(destroy, ncclCommDestroy);
  GPUPATH_NCCL_CALL(abort, ncclCommAbort);
  GPUPATH_NCCL_CALL(error_text, ncclGetErrorString);
  decltype(::ncclGetLastError)* last_error = library.find<decltype(::ncclGetLastError)>("ncclGetLastError");
  ncclComm_t communicator = nullptr;

  void check(const char* call, ncclResult_t result) const {
    if (result == ncclSuccess) return;
    const std::string detail = last_error == nullptr ? "" : last_error(nullptr);
    throw std::runtime_error(fmt::format("{}: {}{}{}", call, error_text(result), detail.empty() ? "" : ": ", detail));
  }
};

Nccl::Nccl(const std::vector<std::string>& folders) : state_(new State{open_nccl(folders)}) {}

Nccl::~Nccl() { abort(); }

void Nccl::abort() const {
  if (state_->communicator != nullptr) state_->abort(std::exchange(state_->communicator, nullptr));
}

std::string Nccl::make_id() const {
  ncclUniqueId id{};
  state_->check("ncclGetUniqueId", state_->make_id(&id));
  std::string text;
  for (const char byte : id.internal) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

void Nccl::join(const std::string& id, int rank, int ranks) {
  ncclUniqueId bytes{};
  for (std::size_t i = 0; i < sizeof bytes.internal; ++i) {
    bytes.internal[i] = static_cast<char>(std::stoi(id.substr(2 * i, 2), nullptr, 16));
  }
  ncclComm_t joined = nullptr;
  state_->check("ncclCommInitRank", state_->join(&joined, ranks, bytes, rank));
  state_->communicator = joined;
}

void Nccl::all_reduce(CUdeviceptr from, CUdeviceptr to, std::uint64_t count, Element element, Reduction reduction,
                      CUstream stream) const {
  constexpr std::array types{ncclFloat32, ncclFloat16, ncclBfloat16, ncclFloat64};
  state_->check("ncclAllReduce",
                state_->all_reduce(reinterpret_cast<const void*>(from), reinterpret_cast<void*>(to), count,
                                   types.at(static_cast<std::size_t>(element)),
                                   reduction == Reduction::sum ? ncclSum : ncclMax, state_->communicator, stream));
}

void Nccl::check_health() const {
  ncclResult_t error = ncclSuccess;
  state_->check("ncclCommGetAsyncError", state_->background_error(state_->communicator, &error));
  state_->check("NCCL", error);
}

void Nccl::leave() { state_->check("ncclCommDestroy", state_->destroy(std::exchange(state_->communicator, nullptr))); }

}  // namespace gpupath::nvidia
