#include "import/text/lines.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "import/match.hpp"
#include "import/text/prefixes.hpp"

namespace gpupath::import {
namespace {

constexpr std::size_t longest_line = MiB;

/// Drops escape sequences: CSI (colour, cursor) and OSC (a prompt's window title).
std::string_view without_escapes(std::string_view line, std::string& plain) {
  auto escape = line.find('\x1b');
  if (escape == npos) return line;
  plain.clear();
  for (; escape != npos; escape = line.find('\x1b')) {
    plain += line.substr(0, escape);
    line.remove_prefix(escape + 1);
    std::size_t last = line.starts_with('(') ? 1 : 0;
    if (line.starts_with('[')) last = line.find_first_not_of("0123456789;:?", 1);
    if (line.starts_with(']')) last = line.find_first_of("\a\x1b");
    line.remove_prefix(last < line.size() ? last + 1 : line.size());
  }
  return plain += line;
}

/// The length of markup, or of a colour code that has lost its escape character, at the start of `text`.
std::size_t markup_length(std::string_view text) {
  std::size_t lead = 0;
  switch (text[0]) {
    case '`': return 1;
    case '*': return text.starts_with("**") ? 2 : 0;
    case '\\':
      if (text.starts_with("\\_") || text.starts_with("\\#")) return 1;
      lead = text.starts_with("\\x1b") || text.starts_with("\\033") ? 4 : 0;
      break;
    case '^': lead = text.starts_with("^[") ? 2 : 0; break;
    case '[': break;
    default: lead = text.starts_with("\xef\xbf\xbd") || text.starts_with("\xe2\x90\x9b") ? 3 : 0;
  }
  if (lead == text.size() || text[lead] != '[') return 0;
  std::size_t end = lead + 1;
  while (end < text.size() && end < 16 && (is_digit(text[end]) || text[end] == ';')) ++end;
  return end > lead + 1 && end < text.size() && text[end] == 'm' ? end + 1 : 0;
}

constexpr auto ordinary = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = '!'; c <= '~'; ++c) table[c] = true;
  for (const unsigned char c : std::string_view("`*\\^[|")) table[c] = false;
  return table;
}();

std::string_view as_words(std::string_view line, std::string& clean) {
  if (clean.size() < line.size()) clean.resize(line.size());
  char* const begin = clean.data();
  char* out = begin;
  for (std::size_t i = 0; i < line.size();) {
    if (!ordinary[static_cast<unsigned char>(line[i])]) {
      const auto space = line[i] == ' ' || line[i] == '|' ? 1 : space_length(line.substr(i));
      if (space > 0 && out != begin && out[-1] != ' ') *out++ = ' ';
      const auto skipped = space > 0 ? space : markup_length(line.substr(i));
      i += skipped;
      if (skipped > 0) continue;
    }
    *out++ = line[i++];
  }
  if (out != begin && out[-1] == ' ') --out;
  return {begin, out};
}

}  // namespace

void LineSplitter::emit(std::string_view text, bool open, std::uint64_t number) {
  Line line{.raw = without_escapes(text, plain_), .open = open, .number = number};
  if (!continuing_) take_prefixes(line, *layout_);
  line.text = as_words(line.raw, clean_);
  line.prefix = as_words(line.prefix, clean_prefix_);
  take_(line);
}

void LineSplitter::unwrap(std::string_view line, bool open) {
  if (!wrapped_.empty() && (line.empty() || start_alike(wrapped_, line) || wrapped_.size() > longest_line)) {
    lost_ends_ = true;
    emit(wrapped_, true, wrapped_number_);
    wrapped_.clear();
  }
  if (wrapped_.empty()) wrapped_number_ = number_;
  if (margin() > 0 && !open && columns_of(line) == margin()) {
    wrapped_ += line;
    return;
  }
  emit(wrapped_.empty() ? line : wrapped_ += line, open, wrapped_number_);
  wrapped_.clear();
  continuing_ = open;
}

void LineSplitter::feed(std::string_view text) {
  if (!layout_) layout_ = layout_of(text);
  // Each search resumes where its last hit was, so neither scans a byte twice.
  auto feed_at = text.find('\n');
  auto return_at = text.find('\r');
  std::size_t start = 0;
  for (auto end = std::min(feed_at, return_at); end != npos; end = std::min(feed_at, return_at)) {
    const std::string_view piece = text.substr(start, end - start);
    if (!pending_.empty()) {
      unwrap(pending_ += piece, false);
      pending_.clear();
    } else if (!piece.empty() || !after_return_) {
      unwrap(piece, false);
    }
    after_return_ = end == return_at;
    // As editors count, a progress bar that redraws itself is one line.
    number_ += after_return_ != layout_->line_feeds ? 1 : 0;
    start = end + 1;
    (after_return_ ? return_at : feed_at) = text.find(after_return_ ? '\r' : '\n', start);
  }
  pending_ += text.substr(start);
  if (pending_.size() > longest_line) finish();
}

void LineSplitter::finish() {
  if (!pending_.empty() || !wrapped_.empty()) unwrap(pending_, true);
  pending_.clear();
}

}  // namespace gpupath::import
