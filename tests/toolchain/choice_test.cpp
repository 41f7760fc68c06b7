#include "tree.hpp"

namespace gpupath::toolchain {
namespace {

class Choice : public Tree {
 protected:
  Choice() {
    toolkit("usr/local/cuda-12.4", 12040);
    toolkit("usr/local/cuda-12.10", 12100);
    toolkit("elsewhere/eleven", 11080);
  }
  void gpu(const char* driver, int capability) {
    machine = {.cuda = driver, .gpus = {{.compute_capability = capability}}};
  }
};

TEST_F(Choice, VariablesBeatPathWhichBeatsTheNewest) {
  EXPECT_EQ(find().cuda_root, at("usr/local/cuda-12.10"));
  EXPECT_EQ(find().passed_over.at(0).reason, "it is older");
  search.environment["PATH"] = at("usr/local/cuda-12.4/bin");
  EXPECT_EQ(find().cuda_root, at("usr/local/cuda-12.4"));
  search.environment["CUDA_PATH"] = at("elsewhere/eleven/");
  const Build build = find();
  EXPECT_EQ(build.nvcc, at("elsewhere/eleven/bin/nvcc"));
  ASSERT_EQ(build.passed_over.size(), 2);
  EXPECT_EQ(build.passed_over[0].reason, "CUDA_PATH chooses another");
}

TEST_F(Choice, LinksAndWrappersLeadToOneInstall) {
  create_directory_symlink(Path("cuda-12.4"), at("usr/local/cuda"));
  script("usr/bin/nvcc", "exec " + at("usr/local/cuda-12.4/bin/nvcc") + " \"$@\"");
  search.environment["PATH"] = at("usr/bin");
  EXPECT_EQ(find().cuda_root, at("usr/local/cuda-12.4"));
  EXPECT_EQ(find().passed_over.size(), 1);
}

TEST_F(Choice, APrefixShutsOutTheRest) {
  search.environment["CUDA_HOME"] = at("usr/local/cuda-12.4");
  search.prefixes = {at("elsewhere/eleven")};
  EXPECT_EQ(find().cuda_root, at("elsewhere/eleven"));
  EXPECT_TRUE(find().passed_over.empty());
  search.prefixes = {at("usr/local/cuda-12.4/bin")};
  EXPECT_TRUE(holds(missing({"cuda"}), "searched " + at("usr/local/cuda-12.4/bin")));
}

TEST_F(Choice, InstallsAreNeverMixed) {
  file("usr/local/cuda-12.4/targets/x86_64-linux/include/cufft.h");
  library("usr/local/cuda-12.4/targets/x86_64-linux/lib/libcufft.so");
  EXPECT_EQ(find({"cuda", "cufft"}).library_paths, Words{at("usr/local/cuda-12.4/targets/x86_64-linux/lib")});
  search.environment["CUDA_HOME"] = at("usr/local/cuda-12.10");
  EXPECT_TRUE(holds(missing({"cuda", "cufft"}), "cuda-12.4: it would do"));
}

TEST_F(Choice, AToolkitNewerThanTheDriverIsAMismatch) {
  toolkit("usr/local/cuda-13.0", 13000);
  EXPECT_TRUE(find().findings.empty());
  gpu("13.0", 90);
  EXPECT_TRUE(find().findings.empty());
  EXPECT_EQ(nvccflags(find()).at(0), "-gencode=arch=compute_90,code=sm_90");

  gpu("12.4", 90);
  EXPECT_EQ(find().cuda_root, at("usr/local/cuda-12.10"));
  EXPECT_EQ(verdict_of(find()), Verdict::warn);
  search.environment["CUDA_HOME"] = at("usr/local/cuda-13.0");
  const Finding finding = find().findings.at(0);
  EXPECT_EQ(finding.id, "toolkit-mismatch");
  EXPECT_EQ(finding.severity, Severity::fault);
  EXPECT_TRUE(holds(finding.fix, "CUDA_HOME=" + at("usr/local/cuda-12.10")));
  library("usr/lib/wsl/lib/libcuda.so.1");
  EXPECT_TRUE(holds(find().findings.at(0).fix, "in Windows"));
}

TEST_F(Choice, AGpuOutsideTheToolkitsRangeIsAMismatch) {
  toolkit("new", 13000);
  search.environment["CUDA_HOME"] = at("new");
  gpu("13.0", 70);
  EXPECT_EQ(verdict_of(find()), Verdict::fault);
  EXPECT_EQ(find().architectures, Words{});
  search.environment["CUDA_HOME"] = at("usr/local/cuda-12.4");
  gpu("13.0", 120);
  EXPECT_EQ(find().architectures, Words{"90-virtual"});
  EXPECT_TRUE(holds(find().findings.at(0).fix, "12.8"));
}

TEST_F(Choice, AHostCompilerNewerThanTheToolkitIsAMismatch) {
  script("tools/gcc", "echo 'gcc (Ubuntu 13.2.0-23ubuntu4) 13.2.0'");
  script("tools/g++-11", "echo 'g++-11 (Ubuntu 11.4.0-9ubuntu1) 11.4.0'");
  search.environment = {{"PATH", at("tools")}, {"CUDA_HOME", at("usr/local/cuda-12.4")}};
  EXPECT_TRUE(find().findings.empty());
  file("usr/local/cuda-12.4/targets/x86_64-linux/include/crt/host_config.h", "#if __GNUC__ > 12\n");
  EXPECT_EQ(find().findings.size(), 1);
  search.environment["CUDA_HOME"] = at("elsewhere/eleven");
  EXPECT_EQ(find().findings.at(0).fix, "set NVCC_CCBIN=" + at("tools/g++-11"));
  search.environment["NVCC_CCBIN"] = "g++-11";
  EXPECT_TRUE(find().findings.empty());
  EXPECT_EQ(nvccflags(find()).at(1), at("tools/g++-11"));
}

TEST_F(Choice, ACcbinInNvccsOwnVariablesIsTheHostCompiler) {
  script("tools/gcc", "echo 'gcc (GCC) 15.1.0'");
  script("tools/g++-12", "echo 'g++-12 (GCC) 12.2.0'");
  script("old/gcc", "echo 'gcc (GCC) 12.2.0'");
  const std::map<std::string, std::string> base{
      {"PATH", at("tools")}, {"CXX", "gcc"}, {"CUDA_HOME", at("usr/local/cuda-12.4")}};
  for (const char* variable : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    for (const auto& flags : Words{"-O2 -ccbin g++-12", "-ccbin gcc -ccbin=g++-12", "--compiler-bindir=" + at("old")}) {
      search.environment = base;
      search.environment[variable] = flags;
      const Build build = find();
      EXPECT_TRUE(build.findings.empty()) << flags;
      EXPECT_EQ(nvccflags(build), cflags(build));
    }
  }
  search.environment["NVCC_PREPEND_FLAGS"] = "-ccbin g++-12";
  search.environment["NVCC_APPEND_FLAGS"] = "-ccbin gcc";
  EXPECT_EQ(find().findings.at(0).fix, "set -ccbin " + at("tools/g++-12") + " in NVCC_APPEND_FLAGS");
  search.environment["NVCC_PREPEND_FLAGS"] = "--allow-unsupported-compiler";
  EXPECT_TRUE(find().findings.empty());
}

TEST_F(Choice, AGlibcNewerThanTheToolkitsHeaderIsAMismatch) {
  search.environment["PATH"] = at("tools");
  const auto findings = [&](int minor, const std::string& header) {
    script("tools/gcc",
           "echo 'gcc (GCC) 12.2.0\n#define __GLIBC__ 2\n#define __GLIBC_MINOR__ " + std::to_string(minor) + "'");
    file("usr/local/cuda-12.10/targets/x86_64-linux/include/crt/math_functions.h", header);
    return find().findings;
  };
  const std::string bare = "double cospi(double x);\ndouble rsqrt(double x);\n";
  const std::string patched = "double cospi(double x) noexcept(true);\ndouble rsqrt(double x);\n";
  EXPECT_TRUE(findings(40, bare).empty());
  EXPECT_TRUE(holds(findings(41, bare).at(0).fix, "CUDA 13.0 or newer"));
  EXPECT_TRUE(findings(41, patched).empty());
  EXPECT_TRUE(holds(findings(42, patched).at(0).fix, "CUDA 13.2 or newer"));
}

TEST_F(Choice, ACompilerThatHangsIsGivenUp) {
  script("tools/gcc", "/bin/sleep 60");
  search.environment["PATH"] = at("tools");
  EXPECT_TRUE(find().findings.empty());
}

TEST_F(Choice, ASlowDriverLeavesTheArchitectureToNvcc) {
  machine.cuda = Unknown{Why::timed_out};
  EXPECT_EQ(nvccflags(find()).at(0), "-arch=native");
}

}  // namespace
}  // namespace gpupath::toolchain
