#include "onnx_import/problems.h"

#include <map>
#include <set>

namespace plait::onnx_import {

std::string Problems::report() const {
  constexpr size_t kMostPlaces = 8;
  std::vector<const std::string*> order;
  std::map<std::string, std::vector<std::string>> places;
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [problem, place] : found_) {
    if (!places.contains(problem)) order.push_back(&problem);
    if (seen.emplace(problem, place).second) places[problem].push_back(place);
  }
  std::string text;
  for (const std::string* problem : order) {
    const std::vector<std::string>& all = places[*problem];
    text += "\n  " + *problem + ": ";
    for (size_t index = 0; index < std::min(all.size(), kMostPlaces); ++index)
      text += (index == 0 ? "" : ", ") + all[index];
    if (all.size() > kMostPlaces) text += " and " + std::to_string(all.size() - kMostPlaces) + " more";
  }
  return text;
}

}  // namespace plait::onnx_import
