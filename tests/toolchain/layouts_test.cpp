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

TEST_F(Layout, NcclsWheelIsFoundForRunningThoughNothingBuildsWithIt) {
  const std::string folder = "venv/lib/python3.12/site-packages/nvidia/nccl/lib";
  library(folder + "/libnccl.so.2");
  EXPECT_EQ(nccl_wheel_folders(cuda_places(search)), Paths{});
  search.environment["VIRTUAL_ENV"] = at("venv");
  EXPECT_EQ(nccl_wheel_folders(cuda_places(search)), Paths{at(folder)});
  EXPECT_THROW(find({"nccl"}), Failure);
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
  file("etc/os-release", "ID=debian\n");
  EXPECT_TRUE(holds(missing({"nccl"}), "apt install libnccl-dev"));
  file("usr/include/nccl.h");
  library("usr/lib/libnccl.so");
  const Build build = find({"nccl"});
  EXPECT_EQ(build.link_libraries, (Words{"cudart", "nccl"}));
  EXPECT_EQ(build.library_paths.size(), 1);
}

TEST_F(Layout, AVariableThatNamesNoNcclIsTold) {
  toolkit("usr/local/cuda", 12020);
  file("usr/include/nccl.h");
  library("usr/lib/libnccl.so");
  search.environment["NCCL_HOME"] = at("gone");
  EXPECT_TRUE(holds(find({"nccl"}).unheeded.at(0), "NCCL_HOME is " + at("gone")));
}

TEST_F(Layout, ThrustHasAFolderOfItsOwnInCuda13) {
  toolkit("usr/local/cuda", 13000);
  const std::string include = "usr/local/cuda/targets/x86_64-linux/include";
  EXPECT_TRUE(holds(missing({"thrust"}), "cuda-cccl-13-0"));
  file(include + "/nv/target");
  for (const char* name :
       {"nv/target", "thrust/version.h", "thrust/host_vector.h", "cub/version.cuh", "cuda/std/type_traits"}) {
    file(include + "/cccl/" + name);
  }
  EXPECT_EQ(find().include_paths, (Words{at(include), at(include + "/cccl")}));
  const Build build = find({"thrust", "cub", "cccl"});
  EXPECT_EQ(build.include_paths, (Words{at(include + "/cccl"), at(include)}));
  EXPECT_EQ(build.link_libraries, Words{"cudart"});
}

TEST_F(Layout, ALibraryGetsTheHeadersThatItsOwnInclude) {
  headers("site/nvidia/cuda_runtime/include", 12080);
  library("site/nvidia/cuda_runtime/lib/libcudart.so.12");
  file("site/nvidia/cusolver/include/cusolverDn.h");
  library("site/nvidia/cusolver/lib/libcusolver.so.11");
  file("site/nvidia/cublas/include/cublas_v2.h");
  search.prefixes = {at("site")};
  EXPECT_EQ(find({"cusolver"}).include_paths.at(1), at("site/nvidia/cublas/include"));
}

TEST_F(Layout, NixPartsMakeOneInstall) {
  headers("store/cudart-dev/include", 12080);
  library("store/cudart-lib/lib/libcudart.so");
  file("store/cudart-static/lib/libcudadevrt.a");
  script("store/nvcc/bin/nvcc", "");
  file("store/nvcc/include/crt/host_config.h");
  file("store/nccl-dev/include/nccl.h");
  library("store/nccl-lib/lib/libnccl.so");
  library("run/opengl-driver/lib/libcuda.so");
  const Paths parts = expand(at("store"), {"*"});
  for (const Path& part : parts) search.environment["CUDAToolkit_ROOT"] += part.string() + ';';

  const Build listed = find({"cuda", "driver", "nccl"});
  EXPECT_EQ(listed.nvcc, at("store/nvcc/bin/nvcc"));
  EXPECT_EQ(listed.include_paths,
            (Words{at("store/cudart-dev/include"), at("store/nvcc/include"), at("store/nccl-dev/include")}));
  EXPECT_EQ(all_library_paths(listed), (Words{at("store/cudart-lib/lib"), at("store/cudart-static/lib"),
                                              at("store/nccl-lib/lib"), at("run/opengl-driver/lib")}));
  EXPECT_EQ(listed.runtime_paths,
            (Words{at("store/cudart-lib/lib"), at("run/opengl-driver/lib"), at("store/nccl-lib/lib")}));
  EXPECT_TRUE(listed.passed_over.empty());
  search = {.prefixes = parts, .system = search.system};
  EXPECT_EQ(libs(find({"cuda", "driver", "nccl"})), libs(listed));
  EXPECT_TRUE(find().passed_over.empty());
}

TEST_F(Layout, TwoToolkitsAreNoParts) {
  toolkit("a", 12080);
  toolkit("b", 13000);
  file("a/include/cufft.h");
  library("a/lib/libcufft.so");
  file("b/include/curand.h");
  library("b/lib/libcurand.so");
  search.prefixes = {at("a"), at("b")};
  EXPECT_EQ(find({"curand"}).cuda_root, at("b"));
  EXPECT_TRUE(holds(missing({"cufft", "curand"}), "it has no curand.h"));
}

TEST_F(Layout, FedoraOnceHadItsHeadersInIncludeCuda) {
  library("usr/lib64/libcudart.so");
  headers("usr/include/cuda", 11080);
  EXPECT_EQ(cflags(find()), Words{"-I" + at("usr/include/cuda")});
}

TEST_F(Layout, LibcudacxxsFolderStaysOffThePath) {
  library("usr/lib64/libcudart.so");
  headers("usr/include", 13000);
  file("usr/include/cuda/nv/target");
  file("usr/include/cccl/thrust/version.h");
  EXPECT_EQ(cflags(find()), Words{"-I" + at("usr/include/cccl")});
}

TEST_F(Layout, AdviceSuitsTheDistributionAndTheInstall) {
  toolkit("usr/local/cuda", 12060);
  for (const auto& [release, advice] :
       {std::pair{"ID=pop\nID_LIKE=\"ubuntu debian\"\n", "apt install libcufft-dev-12-6"},
        {"ID=\"rocky\"\nID_LIKE=\"rhel centos\"\n", "dnf install libcufft-devel-12-6"},
        {"ID=sles\nID_LIKE=suse\n", "zypper install libcufft-devel-12-6"},
        {"ID=arch\n", "pacman -S cuda"},
        {"ID=nixos\n", "cudaPackages"},
        {"ID=gentoo\n", "the system's package manager"}}) {
    file("etc/os-release", release);
    EXPECT_TRUE(holds(missing({"cufft"}), advice));
  }
  file("usr/local/cuda/conda-meta/history");
  EXPECT_TRUE(holds(missing({"cufft"}), "-c conda-forge libcufft-dev cuda-version=12.6"));
}

}  // namespace
}  // namespace gpupath::toolchain
