// Modules and launches.

#include "sim/cuda/kernel.hpp"

#include <algorithm>
#include <list>

using namespace gpupath::sim;

struct CUfunc_st {
  CUmodule module;
  const Twin* twin;
};

struct CUmod_st {
  std::list<CUfunc_st> functions;
};

namespace {

constexpr int blocks_per_multiprocessor = 2;

std::map<std::string, Twin>& twins() {
  static std::map<std::string, Twin> all;
  return all;
}

void count_spinner(CUcontext context, int change) {
  const auto held = lock();
  context->spinning_kernels += change;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream handle, void** arguments,
                bool cooperative) {
  CUcontext context = current();
  require(owner_of(function->module) == context, "a launch of another context's kernel");
  require(resolve(handle)->context == context, "a launch on another context's stream");
  require(blocks > 0 && threads > 0 && threads <= 1024, "a launch of an impossible shape");
  if (cooperative && blocks > 16 * blocks_per_multiprocessor) return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  const int spins = function->twin->spins ? 1 : 0;
  count_spinner(context, spins);
  if (spins > 0) held_gpus().insert(context);
  resolve(handle)->enqueue([=, run = function->twin->bind(arguments[0])](double& clock) {
    std::vector<Launch> parts;
    for (unsigned block = 0; block < (cooperative ? blocks : 1); ++block) {
      parts.push_back({context, block, blocks, cooperative, clock});
    }
    {
      std::vector<std::jthread> others;
      for (std::size_t i = 1; i < parts.size(); ++i) others.emplace_back(run, std::ref(parts[i]));
      run(parts[0]);
    }
    clock = std::ranges::max(parts, {}, &Launch::clock).clock;
    count_spinner(context, -spins);
  });
  return CUDA_SUCCESS;
}

}  // namespace

namespace gpupath::sim {

bool add_twin(const char* kernel, Twin twin) { return twins().emplace(kernel, std::move(twin)).second; }

CUcontext Launch::touch(const void* memory, std::size_t bytes) const {
  const auto held = lock();
  const auto found = block_at(memory, bytes);
  require(found.has_value(), "a kernel touches memory that is neither allocated nor pinned");
  require(found->on_device || !world().confidential, "a kernel touches host memory in confidential computing");
  if (!found->on_device) return nullptr;
  require(found->context == context || context->peers.contains(found->context),
          "a peer pointer used without peer access");
  return found->context;
}

}  // namespace gpupath::sim

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  constexpr std::uint32_t fat_binary = 0xba55ed50;
  require(std::memcmp(image, &fat_binary, sizeof fat_binary) == 0, "a module that is not a fat binary");
  require_no_spinning_kernel(current());
  if (world().module_error != 0) return static_cast<CUresult>(world().module_error);
  track(*module = new CUmod_st, "module");
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  forget(module);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  require_no_spinning_kernel(owner_of(module));
  const auto twin = twins().find(name);
  if (twin == twins().end()) return CUDA_ERROR_NOT_FOUND;
  *function = &module->functions.emplace_back(CUfunc_st{module, &twin->second});
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int /*threads*/,
                                                     size_t /*shared*/) {
  require(owner_of(function->module) == current(), "the occupancy of another context's kernel");
  *blocks = blocks_per_multiprocessor;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned /*shared*/, CUstream stream, void** arguments, void** /*extra*/) {
  return launch(function, gx * gy * gz, bx * by * bz, stream, arguments, false);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                   unsigned bz, unsigned /*shared*/, CUstream stream, void** arguments) {
  return launch(function, gx * gy * gz, bx * by * bz, stream, arguments, true);
}
