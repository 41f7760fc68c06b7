#pragma once

namespace gpupath {

/// Adds counts of requests by path: a report's Requests, or the library's PathCounts.
template <class Counts>
  requires requires(Counts counts) { counts.own_posix; }
Counts& operator+=(Counts& sum, const Counts& more) {
  sum.nvfs += more.nvfs;
  sum.p2pdma += more.p2pdma;
  sum.cufile_posix += more.cufile_posix;
  sum.own_posix += more.own_posix;
  sum.unknown += more.unknown;
  return sum;
}

}  // namespace gpupath
