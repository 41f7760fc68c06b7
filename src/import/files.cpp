#include "import/files.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <set>

#include "import/merge.hpp"
#include "import/reader.hpp"

namespace gpupath::import {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = 256 * KiB;
constexpr const char* bytes_in_a_file = "bytes (2 GiB) in a file";

struct CloseFile {
  void operator()(gzFile file) const noexcept { gzclose(file); }
};

/// zlib passes a file through unchanged unless it is gzip.
std::vector<Piece> read_file(const std::string& path, const std::string& name) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw Failure(Exit::missing_input, "it is a folder; name the files in it");
  if (fs::is_regular_file(path, ignored)) check_limit(fs::file_size(path, ignored), limit::file_bytes, bytes_in_a_file);
  const std::unique_ptr<gzFile_s, CloseFile> file(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb")
                                                              : gzopen(path.c_str(), "rbe"));
  if (!file) throw Failure(Exit::missing_input, std::strerror(errno));
  gzbuffer(file.get(), block_bytes / 4);
  Reader reader(name);
  std::string block(block_bytes, 0);
  std::uint64_t total = 0;
  int error = Z_OK;
  while (true) {
    const int count = gzread(file.get(), block.data(), block_bytes);
    // From zlib 1.3.2 on, the next read forgets that the file was cut off.
    if (error == Z_OK || count < 0) gzerror(file.get(), &error);
    if (count <= 0) break;
    check_limit(total += count, limit::file_bytes, bytes_in_a_file);
    reader.feed(std::string_view(block).substr(0, count));
  }
  if (error == Z_ERRNO) throw Failure(Exit::io_error, std::strerror(errno));
  if (error != Z_OK && error != Z_BUF_ERROR) throw Failure(Exit::bad_input, "its gzip data is damaged");
  auto pieces = reader.finish();
  if (error == Z_BUF_ERROR) pieces.front().unfinished("its gzip file is cut off");
  return pieces;
}

Failure about(const std::string& name, const Failure& failure) {
  return {failure.status(), fmt::format("{}: {}", name, failure.what())};
}

void add_folder(const std::string& folder, std::vector<std::string>& files) {
  std::set<std::string> inside;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      inside.insert(entry->path());
      check_limit(inside.size(), limit::files, "files in a folder");
    }
  }
  if (error) throw Failure(Exit::io_error, "it cannot be listed: " + error.message());
  if (inside.empty()) throw Failure(Exit::missing_input, "the folder holds no file");
  files.insert(files.end(), inside.begin(), inside.end());
}

}  // namespace

std::vector<std::string> files_under(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const auto& path : paths) {
    try {
      std::error_code ignored;
      path != "-" && fs::is_directory(path, ignored) ? add_folder(path, files) : files.push_back(path);
    } catch (const Failure& failure) {
      throw about(path, failure);
    }
  }
  return files;
}

Report read_files(const std::vector<std::string>& paths) {
  std::vector<Piece> pieces;
  std::vector<SkippedFile> skipped;
  std::optional<Failure> first_failure;
  for (const auto& path : std::set(paths.begin(), paths.end())) {
    const std::string name = path == "-" ? "standard input" : path;
    try {
      std::ranges::move(read_file(path, name), std::back_inserter(pieces));
    } catch (const Failure& failure) {
      // A name that is mistyped is better mended than passed over.
      if (std::error_code ignored; path != "-" && !fs::exists(path, ignored)) throw about(name, failure);
      const auto* foreign = dynamic_cast<const Unrecognised*>(&failure);
      skipped.push_back({name, foreign != nullptr ? foreign->why() : failure.what(), foreign == nullptr});
      if (!first_failure) first_failure = about(name, failure);
    }
  }
  if (pieces.empty() && first_failure) throw Failure(*first_failure);
  Report report = merge(std::move(pieces));
  if (!skipped.empty()) (report.capture ? *report.capture : report.capture.emplace()).skipped = std::move(skipped);
  return report;
}

Report read_bytes(std::string_view bytes, const std::string& name) {
  try {
    Reader reader(name);
    for (std::size_t at = 0; at < bytes.size(); at += block_bytes) reader.feed(bytes.substr(at, block_bytes));
    return merge(reader.finish());
  } catch (const Failure& failure) {
    throw about(name, failure);
  }
}

}  // namespace gpupath::import
