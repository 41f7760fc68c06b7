#pragma once

#include <string>
#include <string_view>

namespace gpupath::import {

/// Turns a file's bytes into UTF-8, a block at a time. The first block decides the encoding.
class Decoder {
 public:
  /// The result lasts until the next call. Throws a bad-input Failure if the file is not text.
  std::string_view decode(std::string_view block);

 private:
  enum class Encoding { undecided, utf8, utf16_little, utf16_big };
  void decide(std::string_view& block);
  void take_unit(char32_t unit);

  Encoding encoding_ = Encoding::undecided;
  std::string text_;
  int first_byte_ = -1;
  char32_t high_surrogate_ = 0;
};

}  // namespace gpupath::import
