#include "import/reader.hpp"

#include "import/formats.hpp"

namespace gpupath::import {

Reader::Reader() : lines_([this](const Line& line) { take(line); }) {}

void Reader::take(const Line& line) {
  blank_ = blank_ && line.text.empty();
  json_.feed(line);
  if (json_.claimed() || line.text.empty()) return;
  for (const auto& parser : parsers_) parser->feed(line);
}

std::vector<Piece> Reader::finish() {
  lines_.finish();
  json_.finish();
  for (const auto& parser : parsers_) parser->finish();
  if (!pieces_.empty()) return pieces_.take();
  if (json_.failure()) throw Failure(*json_.failure());
  throw unrecognised(blank_ ? "it is empty" : "nothing in it is recognised");
}

}  // namespace gpupath::import
