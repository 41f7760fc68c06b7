#include "tree.hpp"

namespace gpupath::toolchain {
namespace {

class OpenCvSearch : public Tree {
 protected:
  void opencv(const std::string& prefix, const std::string& modules = "") const {
    file(prefix + "/include/opencv4/opencv2/opencv_modules.hpp", modules);
    library(prefix + "/lib/libopencv_core.so");
  }
};

TEST_F(OpenCvSearch, WithoutPkgConfig) {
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

TEST_F(OpenCvSearch, ABuildFolderIsUsedOrFailsTheSearch) {
  opencv("usr");
  const Words folders{at("my build"), at("source/modules/core/include")};
  file("my build/opencv2/opencv_modules.hpp");
  file("my build/OpenCVConfig.cmake", "set(__OpenCV_INCLUDE_DIRS \"" + folders[0] + "\" \"" + folders[1] + "\")\n");
  search.environment["OpenCV_DIR"] = at("my build");
  EXPECT_TRUE(holds(missing({"opencv"}), "source is gone"));
  file("source/modules/core/include/opencv2/core/version.hpp", "#define CV_VERSION_MAJOR 4\n");
  EXPECT_TRUE(holds(missing({"opencv"}), "cmake --build"));
  library("my build/lib/libopencv_core.so");
  const Build build = find({"opencv"});
  EXPECT_EQ(build.include_paths, folders);
  EXPECT_EQ(build.runtime_paths, Words{at("my build/lib")});
}

TEST_F(OpenCvSearch, AVariableThatNamesNoneIsTold) {
  opencv("usr");
  search.environment["OpenCV_DIR"] = at("gone");
  EXPECT_TRUE(holds(find({"opencv"}).unheeded.at(0), "OpenCV_DIR is " + at("gone")));
}

TEST_F(OpenCvSearch, CudaPrefersOneWithTheCudaModules) {
  toolkit("usr/local/cuda", 12060);
  opencv("usr/local", "#define HAVE_OPENCV_CORE\n");
  EXPECT_TRUE(holds(find_packages({"cuda", "opencv"}, search, machine).notes.back(), "no CUDA modules"));
  opencv("opt/opencv", "#define HAVE_OPENCV_CUDAARITHM\n");
  EXPECT_EQ(find({"opencv"}).packages.back().location, at("usr/local"));
  const Build build = find({"cuda", "opencv"});
  EXPECT_EQ(build.packages.back().location, at("opt/opencv"));
  EXPECT_EQ(build.passed_over.at(0).reason, "it has no CUDA modules");
  search.environment["OpenCV_DIR"] = at("usr/local");
  EXPECT_EQ(find({"cuda", "opencv"}).packages.back().location, at("usr/local"));
}

TEST_F(OpenCvSearch, AStaticOneIsCalledThat) {
  file("usr/local/include/opencv4/opencv2/core.hpp");
  file("usr/local/lib/libopencv_core.a");
  EXPECT_TRUE(holds(missing({"opencv"}), "it is static"));
  opencv("usr");
  EXPECT_TRUE(holds(find({"opencv"}).passed_over.at(0).reason, "it is static"));
}

}  // namespace
}  // namespace gpupath::toolchain
