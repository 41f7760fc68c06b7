#include "import/files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>

#include "import/merge.hpp"
#include "import/reader.hpp"

namespace gpupath::import {
namespace {

constexpr std::size_t block_bytes = 256 * KiB;

struct CloseFile {
  void operator()(std::FILE* file) const noexcept {
    if (file != stdin) std::fclose(file);
  }
};

void feed_file(const std::string& path, Reader& reader) {
  const std::unique_ptr<std::FILE, CloseFile> file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw Failure(Exit::missing_input, std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw Failure(Exit::missing_input, "it is a folder; name the files in it");
  if (S_ISREG(status.st_mode)) check_limit(status.st_size, limit::file_bytes, "bytes (2 GiB) in a file");
  std::string block(block_bytes, 0);
  std::uint64_t total = 0;
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_limit(total += count, limit::file_bytes, "bytes (2 GiB) in a file");
    reader.feed(std::string_view(block).substr(0, count));
  }
  if (std::ferror(file.get()) != 0) throw Failure(Exit::io_error, std::strerror(errno));
}

void add_pieces(const std::string& name, const std::function<void(Reader&)>& feed, std::vector<Piece>& pieces) {
  try {
    Reader reader;
    feed(reader);
    for (Piece& piece : reader.finish()) {
      piece.source.file = name;
      pieces.push_back(std::move(piece));
    }
  } catch (const Failure& failure) {
    throw Failure(failure.status(), fmt::format("{}: {}", name, failure.what()));
  }
}

}  // namespace

Report read_files(const std::vector<std::string>& paths) {
  std::vector<Piece> pieces;
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    if (std::find(paths.begin(), path, *path) != path) continue;
    add_pieces(*path == "-" ? "standard input" : *path, [&](Reader& reader) { feed_file(*path, reader); }, pieces);
  }
  return merge(std::move(pieces));
}

Report read_bytes(std::string_view bytes, const std::string& name) {
  std::vector<Piece> pieces;
  const auto feed = [&](Reader& reader) {
    for (std::size_t at = 0; at < bytes.size(); at += block_bytes) reader.feed(bytes.substr(at, block_bytes));
  };
  add_pieces(name, feed, pieces);
  return merge(std::move(pieces));
}

}  // namespace gpupath::import
