#pragma once
// The clean-up of pasted text, done once for all parsers.

#include <functional>
#include <string>
#include <string_view>

namespace gpupath::import {

struct Line {
  /// Without colour, quoting, launcher prefixes or Markdown, and with one space between words.
  std::string_view text;
  /// Without colour, quoting or launcher prefixes, but otherwise as written; for JSON and XML.
  std::string_view raw;
  /// No line break follows: the input ends here, or the line is so long that it comes in parts.
  bool open = false;
};

/// Cuts UTF-8 into clean lines, in bounded memory. LF, CRLF and a lone CR each end a line.
class LineSplitter {
 public:
  using Take = std::function<void(const Line&)>;
  explicit LineSplitter(Take take) : take_(std::move(take)) {}

  void feed(std::string_view text);
  void finish();

 private:
  void emit(std::string_view line, bool open);

  Take take_;
  std::string pending_;
  std::string plain_;
  std::string clean_;
  bool after_return_ = false;
  bool continuing_ = false;
};

}  // namespace gpupath::import
