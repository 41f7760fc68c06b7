// Makes four requests of 64 KiB through one of cuFile's other interfaces, and prints how many failed.
//   requests FILE batch|stream|vector read|write
#include <cufile.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

namespace {

constexpr std::size_t request_size = 65536;
constexpr unsigned request_count = 4;
using Results = std::array<ssize_t, request_count>;

off_t offset_of(unsigned request) { return static_cast<off_t>(request * request_size); }

Results in_a_batch(CUfileHandle_t file, char* buffer, bool reading) {
  Results moved{};
  std::array<CUfileIOParams_t, request_count> requests{};
  for (unsigned i = 0; i < request_count; ++i) {
    requests[i] = {.mode = CUFILE_BATCH,
                   .u = {.batch = {buffer, offset_of(i), offset_of(i), request_size}},
                   .fh = file,
                   .opcode = reading ? CUFILE_READ : CUFILE_WRITE,
                   .cookie = &moved[i]};
  }
  CUfileBatchHandle_t batch = nullptr;
  cuFileBatchIOSetUp(&batch, request_count);
  if (cuFileBatchIOSubmit(batch, request_count, requests.data(), 0).err != CU_FILE_SUCCESS) return moved;
  for (unsigned ended = 0; ended < request_count;) {
    std::array<CUfileIOEvents_t, request_count> events{};
    unsigned size = request_count;
    if (cuFileBatchIOGetStatus(batch, 1, &size, events.data(), nullptr).err != CU_FILE_SUCCESS) break;
    for (unsigned i = 0; i < size; ++i) *static_cast<ssize_t*>(events[i].cookie) = static_cast<ssize_t>(events[i].ret);
    ended += size;
  }
  cuFileBatchIODestroy(batch);
  return moved;
}

Results in_a_stream(CUfileHandle_t file, char* buffer, bool reading) {
  Results moved{};
  CUstream stream = nullptr;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  for (unsigned i = 0; i < request_count; ++i) {
    std::size_t size = request_size;
    off_t offset = offset_of(i);
    off_t within = 0;
    (reading ? cuFileReadAsync : cuFileWriteAsync)(file, buffer, &size, &offset, &within, &moved[i], stream);
    cuStreamSynchronize(stream);
  }
  cuStreamDestroy(stream);
  return moved;
}

/// These are looked up, since cuFile has them only from 1.19 on. Its vector has the layout of an iovec.
Results as_vectors(CUfileHandle_t file, char* buffer, bool reading) {
  Results moved{};
  using Transfer = ssize_t (*)(CUfileHandle_t, const iovec*, std::size_t, off_t, unsigned);
  const auto transfer = reinterpret_cast<Transfer>(dlsym(RTLD_DEFAULT, reading ? "cuFileReadv" : "cuFileWritev"));
  if (transfer == nullptr) return moved;
  const std::array<iovec, 2> halves{{{buffer, request_size / 2}, {buffer + request_size, request_size / 2}}};
  for (unsigned i = 0; i < request_count; ++i) moved[i] = transfer(file, halves.data(), halves.size(), offset_of(i), 0);
  return moved;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  CUcontext context = nullptr;
  CUdeviceptr buffer = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&buffer, request_count * request_size);
  CUfileDescr_t description{.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle = {.fd = open(arguments[1], O_RDWR)}};
  CUfileHandle_t file = nullptr;
  if (cuFileHandleRegister(&file, &description).err != CU_FILE_SUCCESS) return 3;
  const std::string_view way = arguments[2];
  const auto transfer = way == "batch" ? in_a_batch : way == "stream" ? in_a_stream : as_vectors;
  const Results moved = transfer(file, reinterpret_cast<char*>(buffer), arguments[3] == std::string_view("read"));
  std::printf("%td failed\n", request_count - std::ranges::count(moved, static_cast<ssize_t>(request_size)));
}
