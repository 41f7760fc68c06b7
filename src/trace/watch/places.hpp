#pragma once
// Words for a place in a traced program.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "trace/events.hpp"

namespace gpupath::trace {

/// "train.py:12"; empty if there is none. A file under the current folder is named from there.
std::string words_for(const python::Place& place);

/// Names one process's native code.
class Symbols {
 public:
  explicit Symbols(int pid) : pid_(pid) {}

  /// "load_batch (libdata.so)", for the innermost that is not CUDA's or ours; empty if there is none.
  std::string caller_among(std::span<const std::uint64_t> return_addresses);

 private:
  struct Code {
    std::uint64_t start, end, offset;
    std::string file;
  };

  const Code* code_at(std::uint64_t address);
  std::string name_of(std::uint64_t address);

  int pid_;
  std::vector<Code> code_;
  std::map<std::uint64_t, std::string> names_;
};

}  // namespace gpupath::trace
