#include "toolchain/quoting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace gpupath::toolchain {
namespace {

bool among(char letter, std::string_view set) { return set.find(letter) != std::string_view::npos; }

bool is_plain(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || std::isalnum(code) != 0 || among(letter, "/._-+=:,@%");
}

[[noreturn]] void refuse(const std::string& path, std::string_view piece, std::string_view reader) {
  throw Failure(Exit::bad_input,
                fmt::format("the path '{}' holds '{}', which {} cannot take; make a symbolic link with a plain name to "
                            "the install, and pass it as --prefix",
                            path, piece, reader));
}

std::string escape(const Words& words, std::string_view reader, const auto& refused, const auto& escaped,
                   std::string_view quote = {}) {
  Words written;
  for (const auto& word : words) {
    std::string text(quote);
    for (const char letter : word) {
      if (std::iscntrl(static_cast<unsigned char>(letter)) != 0 || refused(letter)) refuse(word, {&letter, 1}, reader);
      if (escaped(letter)) text += '\\';
      text += letter;
    }
    written.push_back(text.append(quote));
  }
  return join(written, " ");
}

}  // namespace

std::string for_shell(const Words& words) {
  return escape(words, "a line of flags", [](char) { return false; }, [](char letter) { return !is_plain(letter); });
}

std::string in_quotes(const std::string& word) {
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + '\'';
}

std::string for_make(const Words& words) {
  return escape(
      words, "make", [](char letter) { return !is_plain(letter) && !among(letter, "#~"); },
      [](char letter) { return letter == '#'; });
}

std::string for_cmake(const Words& words) {
  return escape(
      words, "CMake", [](char letter) { return among(letter, ";[]\\$"); }, [](char letter) { return letter == '"'; },
      "\"");
}

void check_runtime_paths(const Build& build) {
  for (const auto& path : build.runtime_paths) {
    for (const char* piece : {":", "$ORIGIN", "$LIB", "$PLATFORM", "${"}) {
      if (path.find(piece) != std::string::npos) refuse(path, piece, "an rpath");
    }
  }
}

void check_cmake_runtime_paths(const Build& build) {
  for (const auto& path : build.runtime_paths) {
    if (path.find(',') != std::string::npos) refuse(path, ",", "CMake's linker options");
  }
}

Words shell_words(std::string_view line) {
  Words words;
  bool in_word = false;
  char quote = '\0';
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (quote == '\0' && among(letter, " \t\r\n")) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (letter == '\\' && quote != '\'' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote == '\0' ? among(letter, "'\"") : letter == quote) {
      quote = quote == '\0' ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  return words;
}

}  // namespace gpupath::toolchain
