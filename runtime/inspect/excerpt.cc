#include "runtime/inspect/excerpt.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "runtime/inspect/printable.h"

namespace plait::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int kContextLines = 8;
constexpr uintmax_t kMaxFileBytes = uintmax_t{16} << 20;

bool is_local_source(const fs::path& resolved) {
  static constexpr auto kExtensions = std::to_array<std::string_view>(
      {".cc", ".cpp", ".cxx", ".cppm", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp"});
  std::error_code error;
  const fs::path here = fs::current_path(error);
  return !error && std::ranges::mismatch(here, resolved).in1 == here.end() &&
         std::ranges::count(kExtensions, resolved.extension().native()) > 0;
}

// Returns the trouble, if any.
const char* read_into(std::map<int, std::string>& lines, std::string_view path, const std::set<int>& wanted,
                      Provenance provenance) {
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  // The same words whether or not the file exists, so that the page does not tell.
  if (provenance == Provenance::graph_file && (error || !is_local_source(resolved)))
    return "Not shown: a graph file's sources are read only if they are C++ files inside the current folder.";
  if (error) return "Not shown: the file was not found.";
  if (!fs::is_regular_file(resolved, error) || fs::file_size(resolved, error) > kMaxFileBytes)
    return "Not shown: it is not a regular file of at most 16 MiB.";
  std::ifstream file(resolved, std::ios::binary);
  if (!file) return "Not shown: the file cannot be read.";

  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    const auto nearest = wanted.lower_bound(number - kContextLines);
    if (nearest == wanted.end()) break;
    if (*nearest - kContextLines > number) continue;
    if (text.ends_with('\r')) text.pop_back();
    lines[number] = printable(text);
  }
  const bool is_complete = std::ranges::all_of(wanted, [&](int number) { return lines.contains(number); });
  return is_complete ? "" : "The file has fewer lines than when it was compiled.";
}

}  // namespace

Excerpt excerpt(std::string_view path, const std::set<int>& wanted, Provenance provenance) {
  Excerpt result;
  result.trouble = read_into(result.lines, path, wanted, provenance);
  for (const int number : wanted) result.lines.try_emplace(number);
  return result;
}

}  // namespace plait::runtime
