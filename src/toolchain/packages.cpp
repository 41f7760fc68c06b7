#include "toolchain/packages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace gpupath::toolchain {
namespace {

using enum Supplier;

// clang-format off
const std::vector<Package> packages{
    {"cuda", toolkit, {"cuda_runtime.h", "cuda_runtime_api.h", "cuda.h"}, {"cudart"}, "cudaRuntimeGetVersion",
     "cuda-toolkit", "nvcc,cudart,cccl", {"crt/host_config.h", "nv/target", "thrust/version.h"}},
    {"opencv", opencv, {"opencv2/core.hpp"}, {"opencv_core"}, "cv::getTickCount"},
    {"nccl", add_on, {"nccl.h"}, {"nccl"}, "ncclGetVersion", "libnccl-dev"},
    {"cudnn", add_on, {"cudnn.h"}, {"cudnn"}, "cudnnGetVersion", "libcudnn9-dev-cuda"},
    {"cufile", toolkit, {"cufile.h"}, {"cufile"}, "cuFileDriverOpen", "libcufile-dev", "cufile"},
    {"nvml", driver, {"nvml.h"}, {"nvidia-ml"}, "nvmlErrorString", "cuda-nvml-dev", "nvml"},
    {"driver", driver, {"cuda.h"}, {"cuda"}, "cuDriverGetVersion", "cuda-driver-dev", "cudart"},
    {"cublas", toolkit, {"cublas_v2.h", "cublas.h"}, {"cublas"}, "cublasGetProperty", "libcublas-dev", "cublas"},
    {"cublaslt", toolkit, {"cublasLt.h"}, {"cublasLt"}, "cublasLtGetVersion", "libcublas-dev", "cublas"},
    {"cufft", toolkit, {"cufft.h"}, {"cufft"}, "cufftGetVersion", "libcufft-dev", "cufft"},
    {"cufftw", toolkit, {"cufftw.h"}, {"cufftw", "cufft"}, "fftw_execute", "libcufft-dev", "cufft"},
    {"curand", toolkit, {"curand.h"}, {"curand"}, "curandGetVersion", "libcurand-dev", "curand"},
    {"cusolver", toolkit, {"cusolverDn.h"}, {"cusolver"}, "cusolverDnCreate", "libcusolver-dev", "cusolver",
     {"cublas_v2.h", "cusparse.h"}},
    {"cusparse", toolkit, {"cusparse.h"}, {"cusparse"}, "cusparseCreate", "libcusparse-dev", "cusparse"},
    {"cupti", toolkit, {"cupti.h"}, {"cupti"}, "cuptiGetVersion", "cuda-cupti-dev", "cupti"},
    {"npp", toolkit, {"npp.h"},
     {"nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu", "nppitc", "npps", "nppc"},
     "nppGetLibVersion", "libnpp-dev", "npp"},
    {"nvjitlink", toolkit, {"nvJitLink.h"}, {"nvJitLink"}, "nvJitLinkCreate", "libnvjitlink-dev", "nvjitlink"},
    {"nvjpeg", toolkit, {"nvjpeg.h"}, {"nvjpeg"}, "nvjpegGetProperty", "libnvjpeg-dev", "nvjpeg"},
    {"nvrtc", toolkit, {"nvrtc.h"}, {"nvrtc"}, "nvrtcVersion", "cuda-nvrtc-dev", "nvrtc"},
    {"cccl", toolkit, {"cuda/std/type_traits"}, {}, "", "cuda-cccl", "cccl"},
    {"thrust", toolkit, {"thrust/host_vector.h"}, {}, "", "cuda-cccl", "cccl"},
    {"cub", toolkit, {"cub/version.cuh"}, {}, "", "cuda-cccl", "cccl"},
};
// clang-format on

const std::map<std::string, std::string> other_names{
    {"cudart", "cuda"}, {"opencv4", "opencv"}, {"nvidia-ml", "nvml"}, {"libcuda", "driver"}, {"cuda_driver", "driver"}};

}  // namespace

const Package& package_named(std::string_view name) {
  std::string key = lower(name);
  if (const auto other = other_names.find(key); other != other_names.end()) key = other->second;
  const auto found = std::ranges::find(packages, key, &Package::name);
  if (found != packages.end()) return *found;
  throw Failure(Exit::usage,
                fmt::format("there is no package '{}'; choose from {}", name, join(package_names(), ", ")));
}

std::vector<std::string> package_names() {
  std::vector<std::string> all;
  for (const Package& package : packages) all.emplace_back(package.name);
  return all;
}

}  // namespace gpupath::toolchain
