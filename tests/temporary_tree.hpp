#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace gpupath {

/// A fixture with a folder of its own, for made-up file systems.
class TemporaryTree : public testing::Test {
 protected:
  TemporaryTree() {
    std::string name = testing::TempDir() + "gpupath-XXXXXX";
    root = std::filesystem::canonical(mkdtemp(name.data()));
  }
  ~TemporaryTree() override { std::filesystem::remove_all(root); }

  void file(const std::string& path, const std::string& content = "") const {
    create_directories((root / path).parent_path());
    std::ofstream(root / path) << content;
  }

  std::filesystem::path root;
};

}  // namespace gpupath
