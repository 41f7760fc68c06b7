#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace gpupath::cli {

/// A script that completes commands, options and their choices. `shell` is "bash", "zsh" or "fish".
std::string completion_script(const std::string& shell, const std::vector<NamedCommand>& commands);

}  // namespace gpupath::cli
