#include "trace/watch/places.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/os/files.hpp"
#include "base/text.hpp"

namespace gpupath::trace {
namespace {

/// Empty unless the file has them all.
template <class T>
std::vector<T> entries_at(const os::Descriptor& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<T> entries(count);
  const auto bytes = static_cast<ssize_t>(count * sizeof(T));
  return pread(file.get(), entries.data(), bytes, static_cast<off_t>(offset)) == bytes ? entries : std::vector<T>{};
}

/// The function at an offset in a program or library, by its symbol tables; empty if they have none.
std::string function_at(const std::string& path, std::uint64_t offset) {
  constexpr std::uint64_t at_a_time = 1 << 15;
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto header = entries_at<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
  std::uint64_t address = 0;
  for (const auto& part : entries_at<Elf64_Phdr>(file, header[0].e_phoff, header[0].e_phnum)) {
    if (part.p_type == PT_LOAD && offset - part.p_offset < part.p_filesz)
      address = offset - part.p_offset + part.p_vaddr;
  }
  const auto sections = entries_at<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum);
  for (const auto& table : sections) {
    if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) || table.sh_link >= sections.size()) continue;
    const std::uint64_t count = std::min<std::uint64_t>(table.sh_size / sizeof(Elf64_Sym), 1 << 24);
    for (std::uint64_t first = 0; first < count; first += at_a_time) {
      const std::uint64_t at = table.sh_offset + first * sizeof(Elf64_Sym);
      for (const auto& symbol : entries_at<Elf64_Sym>(file, at, std::min(at_a_time, count - first))) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || address - symbol.st_value >= symbol.st_size) continue;
        std::array<char, 1024> name{};
        const auto text = static_cast<off_t>(sections[table.sh_link].sh_offset + symbol.st_name);
        return pread(file.get(), name.data(), name.size() - 1, text) > 0 ? name.data() : "";
      }
    }
  }
  return {};
}

/// Without its parameters, template arguments and return type.
std::string readable(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                     std::free);
  std::string name = plain && symbol.starts_with("_Z") ? plain.get() : symbol;
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (auto at = name.find(unnamed); at != npos; at = name.find(unnamed)) name.erase(at, unnamed.size());
  std::string bare;
  int depth = 0;
  for (const char c : name) {
    const bool in_operator = depth == 0 && bare.find("operator") != npos;
    if (c == '(' && depth == 0) break;
    if (c == '<' && !in_operator) ++depth;
    if (depth == 0) bare += c;
    if (c == '>' && depth > 0) --depth;
    if (c == ' ' && depth == 0 && !in_operator) bare.clear();
  }
  return bare.substr(0, 120);
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

}  // namespace

std::string words_for(const python::Place& place) {
  static const std::string here = [] {
    std::error_code ignored;
    return (std::filesystem::current_path(ignored) / "").string();
  }();
  std::string_view file(place.file.data(), strnlen(place.file.data(), place.file.size()));
  if (here.size() > 1 && file.starts_with(here)) file.remove_prefix(here.size());
  return file.empty() ? "" : fmt::format("{}:{}", file, place.line);
}

const Symbols::Code* Symbols::code_at(std::uint64_t address) {
  const auto holds = [&](const Code& code) { return address >= code.start && address < code.end; };
  if (std::ranges::none_of(code_, holds)) {
    code_.clear();
    const std::string maps = os::read_file(fmt::format("/proc/{}/maps", pid_), 16 << 20).value_or("");
    for (const auto line : split(maps, '\n')) {
      const auto fields = split(line, ' ');
      if (fields.size() < 6 || fields[1].find('x') == npos || line.find('/') == npos) continue;
      const auto hex = [](std::string_view text) { return std::strtoull(std::string(text).c_str(), nullptr, 16); };
      code_.push_back({hex(fields[0]), hex(fields[0].substr(fields[0].find('-') + 1)), hex(fields[2]),
                       std::string(line.substr(line.find('/')))});
    }
  }
  const auto found = std::ranges::find_if(code_, holds);
  return found == code_.end() ? nullptr : &*found;
}

std::string Symbols::name_of(std::uint64_t address) {
  const Code* code = code_at(address);
  if (code == nullptr) return {};
  const std::string library = std::filesystem::path(code->file).filename();
  if (starts_with_any(library, {"libcuda.", "libcudart", "libcupti", "libgpupath-trace", "libc.so"})) return {};
  // A return address may lie just past its function.
  const std::uint64_t offset = address - 1 - code->start + code->offset;
  const std::string function = readable(function_at(code->file, offset));
  // CUDA's runtime is usually linked into the program, and so is a sanitizer's.
  if (starts_with_any(function,
                      {"cudaMemcpy", "libcudart_static", "__cudart", "cudart::", "__interceptor", "___interceptor"}))
    return {};
  return function.empty() ? fmt::format("{}+{:#x}", library, offset) : fmt::format("{} ({})", function, library);
}

std::string Symbols::caller_among(std::span<const std::uint64_t> return_addresses) {
  constexpr std::size_t most_names = 4096;
  for (const std::uint64_t address : return_addresses) {
    if (address == 0 || (names_.size() == most_names && !names_.contains(address))) break;
    const auto [entry, is_new] = names_.try_emplace(address);
    if (is_new) entry->second = name_of(address);
    if (!entry->second.empty()) return entry->second;
  }
  return {};
}

}  // namespace gpupath::trace
