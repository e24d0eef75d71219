#include "runtime/cache/slot_pattern.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <absl/container/flat_hash_map.h>

namespace plait::runtime {

namespace {

// An expression has few distinct integers. A graph with more is likely the steps of a loop whose extents
// change.
constexpr size_t kMaxConstants = 32;
// In such a graph, an integer stays a constant if it occurs this many times more often than the typical one,
// since it is then probably the same in every step.
constexpr int kFixedRatio = 4;

}  // namespace

SlotPattern::SlotPattern(std::span<const int64_t> slots) : entries_(slots.begin(), slots.end()) {
  std::vector<int64_t> sorted = entries_;
  std::ranges::sort(sorted);
  const auto count_of = [&](int64_t value) { return std::ssize(std::ranges::equal_range(sorted, value)); };
  std::vector<int64_t> counts;
  for (int64_t first = 0; first < std::ssize(sorted); first += counts.back()) {
    counts.push_back(count_of(sorted[first]));
  }
  if (counts.size() <= kMaxConstants) return;

  std::ranges::sort(counts);
  const int64_t typical = counts[counts.size() / 2];
  std::unordered_map<int64_t, int64_t> parameters;
  for (int64_t& entry : entries_) {
    if (entry <= 1 || count_of(entry) > kFixedRatio * typical) continue;
    const int64_t next = std::ssize(parameters);
    entry = ~parameters.try_emplace(entry, next).first->second;
  }
}

SlotPattern SlotPattern::widened(std::span<const int64_t> slots) const {
  SlotPattern wider = *this;
  // Two slots share a parameter if they had the same entry before, and have the same value now.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> parameters;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (entries_[slot] == slots[slot]) continue;
    const int64_t next = std::ssize(parameters);
    wider.entries_[slot] = ~parameters.try_emplace({entries_[slot], slots[slot]}, next).first->second;
  }
  return wider;
}

bool SlotPattern::match(std::span<const int64_t> slots, std::vector<int64_t>& sizes) const {
  sizes.clear();
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const int64_t entry = entries_[slot];
    if (entry == slots[slot]) continue;
    if (entry >= 0) return false;
    if (~entry == std::ssize(sizes)) sizes.push_back(slots[slot]);
    if (sizes[~entry] != slots[slot]) return false;
  }
  return true;
}

std::vector<ir::Expr> SlotPattern::expressions() const {
  std::vector<ir::Expr> expressions;
  expressions.reserve(entries_.size());
  for (const int64_t entry : entries_) {
    expressions.push_back(entry >= 0 ? ir::Expr(entry) : ir::Expr::size(static_cast<int>(~entry)));
  }
  return expressions;
}

}  // namespace plait::runtime
