#pragma once
// One row of nccl-tests' table, in any of its layouts.

#include "import/nccl/run.hpp"

namespace gpupath::import::nccl_tests {

/// A line's words without the launcher's tags, which can land inside a row since it is written in three pieces.
std::vector<std::string> row_words(std::string_view text);
/// Where "size count type" begins, if anywhere.
std::optional<std::size_t> row_start(const std::vector<std::string>& words);
/// Whether the words could be the rest of a torn row.
bool continues_row(const std::vector<std::string>& words);

/// Takes the words from a row's start. None unless its figures agree: algorithm bandwidth is size over time.
/// `counts_wrong` is false where the header names the last column "error".
std::optional<Row> read_row(const std::vector<std::string>& words, bool counts_wrong);

}  // namespace gpupath::import::nccl_tests
