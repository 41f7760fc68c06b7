#include "tree.hpp"

namespace gpupath::toolchain {
namespace {

using Layout = Tree;

TEST_F(Layout, TargetsLinksStubsLastAndNeverLoadsThem) {
  toolkit("usr/local/cuda-12.6", 12060);
  const std::string target = "usr/local/cuda-12.6/targets/x86_64-linux";
  file(target + "/include/nvml.h");
  library(target + "/lib/stubs/libnvidia-ml.so");
  library("usr/lib/libnvidia-ml.so.1");
  const Build build = find({"nvml", "cuda"});
  EXPECT_EQ(cflags(build), Words{"-I" + at(target + "/include")});
  EXPECT_EQ(libs(build), (Words{"-L" + at(target + "/lib"), "-L" + at(target + "/lib/stubs"), "-Xlinker",
                                "-rpath=" + at(target + "/lib"), "-lnvidia-ml", "-lcudart"}));
  EXPECT_EQ(build.packages.at(0).version, "12.6");
}

TEST_F(Layout, AStubIsNoLibrary) {
  toolkit("usr/local/cuda", 11080);
  file("usr/local/cuda/targets/x86_64-linux/include/cublas_v2.h");
  library("usr/local/cuda/targets/x86_64-linux/lib/stubs/libcublas.so");
  EXPECT_TRUE(holds(missing({"cublas"}), "it has no libcublas.so"));
}

TEST_F(Layout, MultiarchNeedsNoPaths) {
  script("usr/bin/nvcc", "");
  headers("usr/include", 11050);
  library("usr/lib/" + std::string(native_processor()) + "-linux-gnu/libcudart.so");
  create_directories(Path(at("usr/lib/cuda/include")));
  search.environment["CUDA_HOME"] = at("usr/lib/cuda");
  const Build build = find();
  EXPECT_EQ(cflags(build), Words{});
  EXPECT_EQ(libs(build), Words{"-lcudart"});
  EXPECT_EQ(build.nvcc, at("usr/bin/nvcc"));
  EXPECT_TRUE(holds(build.passed_over.at(0).reason, "CUDA_HOME"));
}

TEST_F(Layout, CondaLoadsFromItsLibFolder) {
  toolkit("env", 12040);
  library("env/lib/libcudart.so.12");
  search.environment["CONDA_PREFIX"] = at("env");
  const Build build = find();
  EXPECT_EQ(build.include_paths, Words{at("env/targets/x86_64-linux/include")});
  EXPECT_EQ(build.library_paths, Words{at("env/targets/x86_64-linux/lib")});
  EXPECT_EQ(build.runtime_paths, Words{at("env/lib")});
  search = {.prefixes = {at("env")}, .system = search.system};
  EXPECT_EQ(find().runtime_paths, Words{at("env/lib")});
}

TEST_F(Layout, WheelsOfTwoVersionsStayApart) {
  const std::string site = "venv/lib/python3.12/site-packages/nvidia/";
  headers(site + "cu13/include", 13000);
  library(site + "cu13/lib/libcudart.so.13");
  headers(site + "cuda_runtime/include", 12080);
  library(site + "cuda_runtime/lib/libcudart.so.12");
  file(site + "cuda_nvcc/include/crt/host_config.h");
  file(site + "cublas/include/cublas_v2.h");
  library(site + "cublas/lib/libcublas.so.12");
  file(site + "nccl/include/nccl.h");
  library(site + "nccl/lib/libnccl.so.2");
  search.environment["VIRTUAL_ENV"] = at("venv");

  const Build newer = find({"cuda", "nccl"});
  EXPECT_EQ(newer.link_libraries, (Words{":libcudart.so.13", ":libnccl.so.2"}));
  EXPECT_EQ(newer.runtime_paths, (Words{at(site + "cu13/lib"), at(site + "nccl/lib")}));
  const Build older = find({"cublas"});
  EXPECT_EQ(older.link_libraries, (Words{":libcublas.so.12", ":libcudart.so.12"}));
  EXPECT_EQ(older.include_paths,
            (Words{at(site + "cublas/include"), at(site + "cuda_runtime/include"), at(site + "cuda_nvcc/include")}));
}

TEST_F(Layout, HpcSdkTakesLibrariesOfTheSameVersion) {
  const std::string sdk = "opt/nvidia/hpc_sdk/Linux_x86_64/24.5/";
  for (const auto& [name, version] : {std::pair<std::string, int>{"11.8", 11080}, {"12.4", 12040}}) {
    toolkit(sdk + "cuda/" + name, version);
    file(sdk + "math_libs/" + name + "/include/cublas_v2.h");
    library(sdk + "math_libs/" + name + "/lib64/libcublas.so");
    file(sdk + "comm_libs/" + name + "/nccl/include/nccl.h");
    library(sdk + "comm_libs/" + name + "/nccl/lib/libnccl.so");
  }
  const Words wanted{at(sdk + "math_libs/12.4/lib64"), at(sdk + "cuda/12.4/targets/x86_64-linux/lib"),
                     at(sdk + "comm_libs/12.4/nccl/lib")};
  EXPECT_EQ(find({"cublas", "nccl"}).library_paths, wanted);
  script(sdk + "compilers/bin/nvcc", "");
  search.environment["PATH"] = at(sdk + "compilers/bin");
  EXPECT_EQ(find({"cublas", "nccl"}).library_paths, wanted);
  EXPECT_EQ(find().packages.at(0).found_by, "PATH");
}

TEST_F(Layout, TheElfHeaderChoosesTheTarget) {
  for (const std::string target : {"x86_64-linux", "sbsa-linux"}) {
    toolkit("usr/local/cuda", 12020, target);
    library("usr/local/cuda/targets/" + target + "/lib/libcudart.so", true);
  }
  EXPECT_TRUE(holds(missing({"cuda"}), "and this machine is"));
  toolkit("usr/local/cuda", 12020, "aarch64-linux");
  EXPECT_EQ(find().library_paths, Words{at("usr/local/cuda/targets/aarch64-linux/lib")});
}

TEST_F(Layout, WslLinksTheDriverWithoutAnRpath) {
  toolkit("usr/local/cuda", 12020);
  library("usr/lib/wsl/lib/libcuda.so");
  library("usr/lib/wsl/lib/libcuda.so.1");
  EXPECT_EQ(libs(find({"driver"})), (Words{"-L" + at("usr/lib/wsl/lib"), "-lcuda"}));
}

TEST_F(Layout, NcclMayBeTheSystems) {
  toolkit("usr/local/cuda", 12020);
  EXPECT_TRUE(holds(missing({"nccl"}), "libnccl-dev"));
  file("usr/include/nccl.h");
  library("usr/lib/libnccl.so");
  const Build build = find({"nccl"});
  EXPECT_EQ(build.link_libraries, (Words{"cudart", "nccl"}));
  EXPECT_EQ(build.library_paths.size(), 1);
}

TEST_F(Layout, OpenCvWithoutPkgConfig) {
  file("built/include/opencv4/opencv2/core/version.hpp", "#define CV_VERSION_MAJOR 4\n#define CV_VERSION_MINOR 10\n");
  for (const std::string name : {"core.so", "core.so.410", "imgproc.so", "java4100.so"}) {
    library("built/lib64/libopencv_" + name);
  }
  file("built/lib64/cmake/opencv4/OpenCVConfig.cmake");
  EXPECT_TRUE(holds(missing({"opencv"}), "libopencv-dev"));
  search.environment["OpenCV_DIR"] = at("built/lib64/cmake/opencv4");
  const Build build = find({"opencv"});
  EXPECT_EQ(build.include_paths, Words{at("built/include/opencv4")});
  EXPECT_EQ(build.runtime_paths, Words{at("built/lib64")});
  EXPECT_EQ(build.link_libraries, (Words{"opencv_imgproc", "opencv_core"}));
  EXPECT_EQ(build.packages.at(0).version, "4.10.0");
}

}  // namespace
}  // namespace gpupath::toolchain
