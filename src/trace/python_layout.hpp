#pragma once
// Where each build of CPython keeps what leads from a thread to its line. The offsets are from its headers.

#include <algorithm>
#include <array>

namespace gpupath::trace::python {

struct Build {
  int minor_version;  ///< 0 in a program that is not Python
  bool free_threaded;

  bool operator==(const Build&) const = default;
};

struct Layout {
  Build build;
  int frame, frame_within;                    ///< in the thread's state, and if not negative, in what that points to
  int caller, code, instruction;              ///< in a frame
  int first_line, file, lines, instructions;  ///< in a code object
  int ascii_text, wide_text;
  int text_kind = 2;  ///< the first of its three bits; those for compact and for ASCII follow
  /// Where each thread runs a copy of the instructions: the code object's list of them, and the frame's place in it.
  int copies = 0, copy = 0;

  /// What every object starts with.
  constexpr int header() const { return build.free_threaded ? 32 : 16; }
};

inline constexpr std::array<Layout, 9> layouts{{
    {{10, false}, 24, -1, 24, 32, 96, 40, 104, 120, 0, 48, 72},
    {{11, false}, 56, 8, 48, 32, 56, 72, 112, 136, 184, 48, 72},
    {{12, false}, 56, 0, 8, 0, 56, 68, 112, 136, 192, 40, 56},
    {{13, false}, 72, -1, 8, 0, 56, 68, 112, 136, 200, 40, 56},
    {{14, false}, 72, -1, 8, 0, 56, 68, 112, 136, 208, 40, 56},
    {{15, false}, 72, -1, 8, 0, 56, 68, 112, 136, 208, 40, 56},
    {{13, true}, 72, -1, 8, 0, 56, 84, 128, 152, 216, 56, 72},
    {{14, true}, 72, -1, 8, 0, 56, 84, 128, 152, 232, 56, 72, 8, 224, 72},
    {{15, true}, 72, -1, 8, 0, 56, 84, 128, 152, 232, 56, 72, 8, 224, 72},
}};

/// Null for a build that is not known.
inline const Layout* layout_of(Build build) {
  const auto* found = std::ranges::find(layouts, build, &Layout::build);
  return found == layouts.end() ? nullptr : found;
}

}  // namespace gpupath::trace::python
