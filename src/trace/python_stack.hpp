#pragma once
// Finds the line that a CPython thread is on, without the interpreter's help or its lock. It reads through a function
// that can fail, so a stack that changes meanwhile gives a wrong or no line, and never a crash. It allocates nothing,
// and serves the traced process and gpupath alike.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "trace/python_layout.hpp"

namespace gpupath::trace::python {

struct Thread {
  std::uint64_t state;  ///< the address of its PyThreadState; 0 if it has none
  Build build;
};

struct Place {
  std::array<char, 400> file;  ///< empty if there is none
  int line;
  bool in_data_loader;
  bool warming_up;  ///< it imports or compiles
};

/// `Memory` is called as bool(address, into, size).
template <class Memory>
class Reader {
 public:
  Reader(const Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  /// The innermost line of the user's own; else the innermost outside Python and PyTorch; else the innermost.
  Place place_of(std::uint64_t state) const {
    constexpr int deepest = 100;
    constexpr int callers_of_the_user = 8;
    Place place{};
    std::uint64_t frame = word(state + layout_.frame);
    if (layout_.frame_within >= 0) frame = word(frame + layout_.frame_within);
    int best = 0;
    std::uint64_t best_frame = 0;
    for (int left = deepest; frame != 0 && left > 0; --left, frame = word(frame + layout_.caller)) {
      decltype(place.file) file{};
      read_text(word(code_of(frame) + layout_.file), file);
      const auto has = [&](const char* part) { return std::strstr(file.data(), part) != nullptr; };
      place.in_data_loader = place.in_data_loader || has("/torch/utils/data/");
      place.warming_up = place.warming_up || has("<frozen importlib") || has("/_dynamo/convert_frame") ||
                         has("/triton/compiler/") || has("/autotuner.py") || has("/jax/_src/compiler");
      const bool is_package = has("-packages/") || has("/torchinductor_");
      const bool is_basic = is_package ? has("/torch/") || has("/tqdm/") : has("/lib/python3") || has("<frozen ");
      const bool is_launcher = has("/bin/") && !has(".py");
      const int worth = file[0] == '\0' || has("<shim>") ? 0 : is_basic || is_launcher ? 1 : is_package ? 2 : 3;
      if (worth <= best) continue;
      best = worth;
      best_frame = frame;
      place.file = file;
      if (worth == 3) left = std::min(left, callers_of_the_user);
    }
    if (best_frame != 0) place.line = line_of(best_frame);
    return place;
  }

 private:
  template <class T = std::uint64_t>
  T word(std::uint64_t address) const {
    T value{};
    return memory_(address, &value, sizeof value) ? value : T{};
  }

  /// From 3.14 on, the low bits are tags.
  std::uint64_t code_of(std::uint64_t frame) const { return word(frame + layout_.code) & ~std::uint64_t{7}; }

  /// As UTF-8. Of a text that is too long, the end is kept.
  template <std::size_t Size>
  void read_text(std::uint64_t text, std::array<char, Size>& into) const {
    struct {
      std::uint64_t length, hash;
      std::uint32_t flags;
    } head{};
    constexpr std::uint32_t compact = 8;
    constexpr std::uint32_t ascii = 16;
    if (!memory_(text + layout_.header(), &head, sizeof head)) return;
    const std::uint32_t flags = head.flags >> layout_.text_kind;
    if ((flags & compact) == 0) return;
    if ((flags & ascii) != 0) {
      const std::uint64_t kept = std::min<std::uint64_t>(head.length, Size - 1);
      if (!memory_(text + layout_.ascii_text + head.length - kept, into.data(), kept)) into[0] = '\0';
      return;
    }
    const std::size_t width = std::min(flags & 7U, 4U);
    const std::uint64_t kept = std::min<std::uint64_t>(head.length, (Size - 1) / (width == 1 ? 2 : width == 2 ? 3 : 4));
    std::array<unsigned char, Size> units{};
    if (!memory_(text + layout_.wide_text + (head.length - kept) * width, units.data(), kept * width)) return;
    char* next = into.data();
    for (std::size_t i = 0; i < kept; ++i) {
      std::uint32_t point = 0;
      std::memcpy(&point, &units[i * width], width);
      const unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
      *next++ = static_cast<char>(more == 0 ? point : 0xff80U >> more | point >> (6 * more));
      for (unsigned k = more; k-- > 0;) *next++ = static_cast<char>(0x80U | (point >> (6 * k) & 0x3fU));
    }
  }

  /// The content of a bytes object, one by one; 0 after its end.
  class Bytes {
   public:
    Bytes(const Reader& reader, std::uint64_t object)
        : memory_(reader.memory_),
          start_(object + reader.layout_.header() + 16),
          size_(std::min<std::uint64_t>(reader.word(object + reader.layout_.header()), most)) {}

    bool ended() const { return next_ >= size_; }
    unsigned take() {
      if (ended()) return 0;
      const std::size_t within = next_ % part_.size();
      if (within == 0 && !memory_(start_ + next_, part_.data(), std::min<std::uint64_t>(part_.size(), size_ - next_)))
        size_ = 0;
      ++next_;
      return part_[within];
    }
    /// Six bits at a time, the lowest first.
    unsigned take_number() {
      unsigned value = 0;
      for (unsigned shift = 0, byte = 64; (byte & 64U) != 0 && shift < 30; shift += 6)
        value |= ((byte = take()) & 63U) << shift;
      return value;
    }

   private:
    static constexpr std::uint64_t most = 1 << 20;
    const Memory& memory_;
    std::uint64_t start_, size_, next_ = 0;
    std::array<unsigned char, 256> part_{};
  };

  std::uint64_t instructions_of(std::uint64_t frame) const {
    const std::uint64_t code = code_of(frame);
    if (layout_.copies == 0) return code + layout_.instructions;
    // The list starts with its length.
    return word(word(code + layout_.copies) + 8 * (std::uint64_t{1} + word<std::uint32_t>(frame + layout_.copy)));
  }

  int line_of(std::uint64_t frame) const {
    const std::uint64_t code = code_of(frame);
    Bytes table(*this, word(code + layout_.lines));
    const std::int64_t first = word<int>(code + layout_.first_line);
    const std::int64_t line =
        layout_.instructions == 0
            ? first + lines_by_pairs(table, std::int64_t{2} * word<int>(frame + layout_.instruction))
            : first + lines_by_locations(table, word(frame + layout_.instruction) - instructions_of(frame));
    return static_cast<int>(line);
  }

  /// Python 3.10: pairs of a count of bytes and a step in lines.
  static std::int64_t lines_by_pairs(Bytes& table, std::int64_t offset) {
    std::int64_t lines = 0;
    for (std::int64_t end = 0; end <= offset && !table.ended();) {
      end += table.take();
      const unsigned step = table.take();
      if (step != 0x80) lines += static_cast<std::int64_t>(step) - (step > 0x80 ? 0x100 : 0);
    }
    return lines;
  }

  /// Later: an entry's first byte holds its form and its count of instructions.
  static std::int64_t lines_by_locations(Bytes& table, std::uint64_t offset) {
    std::int64_t lines = 0;
    for (std::uint64_t end = 0; end <= offset && !table.ended();) {
      const unsigned first = table.take();
      const unsigned form = first >> 3U & 15U;
      end += 2 * ((first & 7U) + 1);
      if (form == 13 || form == 14) {
        const unsigned step = table.take_number();
        lines += (step & 1U) != 0 ? -static_cast<std::int64_t>(step / 2) : step / 2;
      } else if (form >= 10 && form <= 12) {
        lines += form - 10;
      }
      for (int columns = form == 14 ? 3 : 0; columns > 0; --columns) table.take_number();
      for (int bytes = form < 10 ? 1 : form <= 12 ? 2 : 0; bytes > 0; --bytes) table.take();
    }
    return lines;
  }

  const Memory& memory_;
  const Layout& layout_;
};

template <class Memory>
Place place_of(const Thread& thread, const Memory& memory) {
  const Layout* layout = layout_of(thread.build);
  if (thread.state == 0 || layout == nullptr) return {};
  return Reader(memory, *layout).place_of(thread.state);
}

}  // namespace gpupath::trace::python
