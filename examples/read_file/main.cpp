// Reads a file into GPU memory, or into host memory where there is no GPU, and prints the receipt.
#include <gpupath/file.hpp>
#include <iostream>
#include <vector>

#ifdef HAS_CUDA
#include <cuda_runtime.h>
#endif

int main(int count, char** arguments) try {
  if (count != 2) {
    std::cerr << "usage: read_file FILE\n";
    return 64;
  }
  const gpupath::File file(arguments[1]);
  void* buffer = nullptr;
#ifdef HAS_CUDA
  if (cudaMalloc(&buffer, file.size()) != cudaSuccess) buffer = nullptr;
#endif
  std::vector<char> on_host(buffer == nullptr ? file.size() : 0);

  const gpupath::Receipt receipt = file.read(buffer == nullptr ? on_host.data() : buffer, file.size());
  const gpupath::PathCounts& paths = receipt.requests;
  std::cout << receipt.bytes << " bytes by " << receipt.method << ": " << paths.nvfs + paths.p2pdma << " direct, "
            << paths.cufile_posix + paths.own_posix << " POSIX, " << paths.unknown << " unknown\n";
  if (!receipt.reason.empty()) std::cout << "not GDS, because " << receipt.reason << '\n';
} catch (const gpupath::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
