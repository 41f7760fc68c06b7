#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/piece.hpp"

namespace gpupath::import {

/// Gathers the JSON objects that lie among other text, tells their format by their keys, and has them read.
/// Comments and trailing commas are dropped, and an object that is cut off is closed after its last whole value.
class JsonText : public Parser {
 public:
  using Parser::Parser;
  void feed(const Line& line) override;
  void finish() override;

  /// Whether the last line fed belongs to an object of a known format, and so is no other parser's business.
  bool claimed() const { return claimed_; }
  /// Whether the next line fed goes on with a long one.
  bool within_line() const { return mid_line_; }
  /// Why an object that looked like a report could not be read.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  struct Object {
    std::string text;
    std::string closers;  ///< of the brackets now open, outermost first
    std::size_t whole_length = 0;
    std::string whole_closers;
    std::size_t string_start = 0;
    std::optional<Format> format;
    bool in_string = false;
    bool escaped = false;
    bool in_comment = false;
    bool irregular = false;  ///< it has a block comment or a trailing comma
  };

  std::size_t take_string(std::string_view text);
  std::size_t take_token(std::string_view text);
  void mark_whole();
  void read(bool cut);

  std::optional<Object> object_;
  std::optional<Failure> failure_;
  bool claimed_ = false;
  bool mid_line_ = false;
};

}  // namespace gpupath::import
