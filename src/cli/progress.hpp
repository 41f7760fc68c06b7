#pragma once

#include <string_view>

namespace gpupath::cli {

/// One line on standard error, drawn only on a terminal and wiped when the object goes.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `done` runs from 0 to 1.
  void show(std::string_view activity, double done) const;

 private:
  bool visible_;
};

}  // namespace gpupath::cli
