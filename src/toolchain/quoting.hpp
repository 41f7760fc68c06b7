#pragma once
// Paths stay intact in each language that they are written in, or are refused by name with a bad-input Failure.

#include <string>
#include <string_view>

#include "toolchain/build.hpp"

namespace gpupath::toolchain {

/// With backslashes, as pkg-config writes them.
std::string for_shell(const Words& words);
/// One word of a command that advice holds. It refuses nothing.
std::string in_quotes(const std::string& word);
/// The value of a make variable that also survives being split into words and run by a shell.
std::string for_make(const Words& words);
/// Quoted arguments of a CMake command, each one list item.
std::string for_cmake(const Words& words);
/// The loader splits an rpath at colons, and expands a few names.
void check_runtime_paths(const Build& build);
/// CMake splits a linker's option at commas.
void check_cmake_runtime_paths(const Build& build);

/// Undoes a shell's quotes and backslashes, and expands nothing.
Words shell_words(std::string_view line);

}  // namespace gpupath::toolchain
