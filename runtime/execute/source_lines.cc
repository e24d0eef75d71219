#include "runtime/execute/source_lines.h"

#include <set>
#include <tuple>

#include <absl/strings/str_cat.h>

namespace plait::runtime {

std::string short_name(const ir::SourceLine& line) {
  if (!line.name.empty()) return line.name;
  return line.line == 0 ? ""
                        : absl::StrCat(line.file.substr(line.file.find_last_of('/') + 1), ":", line.line);
}

std::vector<std::string> short_names(SourceLines lines, std::span<const int32_t> origins) {
  std::set<std::tuple<std::string, int, std::string>> known;
  for (const int32_t origin : origins) {
    if (static_cast<size_t>(origin) < lines.size() && lines[origin].line != 0)
      known.emplace(lines[origin].file, lines[origin].line, lines[origin].name);
  }
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& [file, line, name] : known) names.push_back(short_name({file, line, name}));
  return names;
}

}  // namespace plait::runtime
