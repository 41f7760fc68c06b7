#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpupath::toolchain {

struct Outcome {
  int status = -1;     ///< -1 if it did not start, was killed, or ran out of time
  std::string output;  ///< both streams, then the reason for a status of -1
};

/// Runs a program by its path, with no shell and no input. At the deadline it and its children are killed.
Outcome run_program(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                    double seconds);

/// What a program that should answer at once is given. A busy machine must not change the answer.
inline constexpr double seconds_for_a_query = 2;

}  // namespace gpupath::toolchain
