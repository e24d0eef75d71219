#include "codegen/llvm/lane_pattern.h"

#include <algorithm>

#include "ir/kernel/kernel.h"

namespace plait::codegen {
namespace {

// From the lowest offset upwards. The last window moves back to end on the highest.
std::vector<int64_t> cover(const std::vector<int64_t>& sorted, int width) {
  std::vector<int64_t> starts;
  for (const int64_t offset : sorted) {
    if (starts.empty() || offset >= starts.back() + width)
      starts.push_back(std::min(offset, sorted.back() - width + 1));
  }
  return starts;
}

}  // namespace

std::optional<LanePattern> find_lane_pattern(const ir::Expr& index, const ir::Conditions& conditions,
                                             int lanes, int max_width) {
  const ir::Expr first = index.substitute(ir::kLane, 0);
  std::vector<std::optional<int64_t>> offsets;
  std::vector<int64_t> active;
  for (int lane = 0; lane < lanes; ++lane) {
    std::optional<int64_t> offset = (index.substitute(ir::kLane, lane) - first).as_constant();
    if (!offset) return std::nullopt;
    for (const ir::Expr& condition : conditions) {
      const std::optional<int64_t> margin = condition.substitute(ir::kLane, lane).as_constant();
      if (!margin) return std::nullopt;
      if (*margin < 0) offset.reset();
    }
    offsets.push_back(offset);
    if (offset) active.push_back(*offset);
  }
  LanePattern pattern;
  if (active.empty()) return pattern;

  // The narrowest windows that are as few as any.
  std::ranges::sort(active);
  pattern.starts = cover(active, 1);
  for (int width = 2; width <= std::min<int64_t>(max_width, active.back() - active.front() + 1); width *= 2) {
    std::vector<int64_t> starts = cover(active, width);
    if (starts.size() < pattern.starts.size()) pattern = {width, std::move(starts), {}};
  }
  if (2 * std::ssize(pattern.starts) > lanes) return std::nullopt;
  for (const std::optional<int64_t> offset : offsets) {
    const auto window = std::ranges::find_if(
        pattern.starts, [&](int64_t start) { return offset && *offset < start + pattern.width; });
    pattern.places.push_back(
        offset ? static_cast<int>((window - pattern.starts.begin()) * pattern.width + *offset - *window)
               : LanePattern::kInactive);
  }
  return pattern;
}

}  // namespace plait::codegen
