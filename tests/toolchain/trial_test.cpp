#include "tree.hpp"

namespace gpupath::toolchain {
namespace {

const std::string packages_folder = "venv/lib/python3.12/site-packages/";
const std::string cu13 = packages_folder + "nvidia/cu13/";
/// What a made-up nvcc does when asked for "SOURCE -o PROGRAM".
const std::string builds = R"(: > "$3")";
std::string fails(const std::string& message) { return "echo '" + message + "'; exit 1"; }

class WheelMix : public Tree {
 protected:
  WheelMix() {
    search.prefixes = {at("venv")};
    file("venv/bin/python3");
    file(packages_folder + "pip/__init__.py");
    library(cu13 + "lib/libcudart.so.13");
    for (const char* name : {"nvvm/bin/cicc", "include/crt/host_config.h", "include/cccl/cuda/std/type_traits"})
      file(cu13 + name);
  }

  /// The minor versions within CUDA 13.
  Build mix(int nvcc, int nvvm, int crt, int runtime, const std::string& compiling,
            Trial trial = Trial::build_only) const {
    for (const Path& record : expand(at(packages_folder), {"nvidia_*"})) remove_all(record);
    file(packages_folder + "nvidia_nvvm-13." + std::to_string(nvvm) + ".1.dist-info/METADATA");
    file(packages_folder + "nvidia_cuda_crt-13." + std::to_string(crt) + ".1.dist-info/METADATA");
    headers(cu13 + "include", 13000 + 10 * runtime);
    script(cu13 + "bin/nvcc",
           "[ $1 = --version ] && echo 'release 13." + std::to_string(nvcc) + "' && exit\n" + compiling);
    return find({"cuda"}, trial);
  }
};

TEST_F(WheelMix, OneCommandPinsTheOlderRelease) {
  const Build build =
      mix(0, 5, 5, 5, fails("ptxas a.ptx, line 9; fatal   : Unsupported .version 9.5\nptxas fatal   : aborted"));
  ASSERT_EQ(build.findings.size(), 1);
  EXPECT_TRUE(holds(build.findings[0].evidence, "nvcc 13.0, nvvm 13.5, crt 13.5, runtime 13.5"));
  EXPECT_EQ(build.findings[0].fix, "run `" + at("venv/bin/python3") +
                                       " -m pip install 'nvidia-cuda-nvcc==13.0.*' 'nvidia-nvvm==13.0.*' "
                                       "'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-runtime==13.0.*'`");
  EXPECT_TRUE(holds(build.verification.value_or(Verification{}).detail, "Unsupported .version 9.5"));
  EXPECT_TRUE(holds(mix(2, 2, 2, 0, fails("error: no")).findings.at(0).fix, "'nvidia-cuda-crt==13.0.*'`"));
}

TEST_F(WheelMix, ARuntimeThatAnotherPackagePinsStays) {
  file(packages_folder + "torch-3.dist-info/METADATA", "Name: torch\nRequires-Dist: nvidia-cuda-runtime==13.2.1\n");
  EXPECT_TRUE(holds(mix(0, 0, 0, 2, fails("error: no")).findings.at(0).fix, "'nvidia-cuda-crt==13.2.*'`"));
}

TEST_F(WheelMix, AMixThatBuildsIsNoFault) {
  for (const Trial trial : {Trial::build_only, Trial::build_if_in_doubt}) {
    const Build build = mix(2, 1, 5, 0, builds, trial);
    EXPECT_EQ(verdict_of(build), Verdict::pass);
    EXPECT_TRUE(holds(build.notes.back(), "built all the same"));
  }
}

TEST_F(WheelMix, AMixThatMayBuildIsBlamedOnlyForItsOwnErrors) {
  EXPECT_EQ(mix(2, 2, 0, 2, fails("a.cudafe1.stub.c:13: error: macro")).findings.at(0).id, "toolkit-mismatch");
  EXPECT_EQ(mix(2, 2, 1, 2, fails("ld: cannot find -lz")).findings.at(0).id, "verify-failed");
}

TEST_F(WheelMix, AMissingCcclIsAddedToTheCommand) {
  remove_all(Path(at(cu13 + "include/cccl")));
  const Build build = mix(0, 0, 0, 0, fails("fatal error: cuda/std/type_traits: No such file"));
  EXPECT_TRUE(holds(build.findings.at(0).fix, "'cuda-toolkit[cccl]==13.0.*'"));
}

TEST_F(WheelMix, FlagsForABuildAreTriedOnlyInDoubt) {
  script("tools/gcc", "echo 'gcc (GCC) 12.2.0'");
  search.environment["PATH"] = at("tools");
  EXPECT_FALSE(mix(0, 0, 0, 0, fails("error: damaged"), Trial::build_if_in_doubt).verification);
  EXPECT_TRUE(holds(mix(0, 0, 0, 0, fails("error: damaged")).findings.at(0).evidence, "error: damaged"));
}

TEST_F(WheelMix, AFullDiskIsNoFaultOfTheToolkit) {
  const Build build = mix(0, 0, 0, 0, fails("fatal error: No space left on device"));
  EXPECT_TRUE(build.findings.empty());
  EXPECT_TRUE(holds(build.notes.back(), "not checked"));
}

TEST_F(WheelMix, NvccNeverGetsAPathThatItsShellWouldSplit) {
  for (const std::string name : {"c,d", "$(true)", "two words"}) {
    toolkit(name, 13000);
    script(name + "/bin/nvcc", builds);
    search.prefixes = {at(name)};
    const Build build = find({"cuda"}, Trial::build_only);
    EXPECT_TRUE(holds(build.findings.at(0).fix, "symbolic link"));
    EXPECT_FALSE(build.verification);
  }
}

}  // namespace
}  // namespace gpupath::toolchain
