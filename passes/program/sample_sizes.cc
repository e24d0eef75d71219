#include "passes/program/sample_sizes.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "ir/graph/graph_verifier.h"
#include "ir/plan/steps.h"

namespace plait::passes {
namespace {

using ir::Expr;
using Sizes = std::vector<int64_t>;

constexpr int64_t kUnit = 16;
constexpr int64_t kLargestSample = int64_t{1} << 30;

// Requirements, and that no extent is 0 or, which would make a plan for that case alone, 1.
struct Wishes {
  ir::Conditions needed;
  ir::Conditions preferred;
  std::vector<Expr> bounded;

  explicit Wishes(const ir::Program& program) : bounded(bounded_expressions(program)) {
    for (const ir::Program::Requirement& requirement : program.requirements)
      needed.push_back(requirement.nonnegative);
    absl::flat_hash_set<Expr> seen;
    for (const ir::Node& node : program.graph.nodes) {
      for (const Expr& extent : node.shape) {
        if (extent.is_constant() || !seen.insert(extent).second) continue;
        needed.push_back(extent - 1);
        preferred.push_back(extent - 2);
      }
    }
  }

  // Lower is better.
  std::pair<int64_t, int64_t> unmet(const Sizes& sizes) const {
    const auto count = [&](const ir::Conditions& conditions) {
      return std::ranges::count_if(conditions, [&](const Expr& each) { return each.evaluate(sizes) < 0; });
    };
    const auto is_too_large = [&](const Expr& each) {
      return !each.evaluate_within(sizes, ir::kMaxMagnitude);
    };
    if (std::ranges::any_of(bounded, is_too_large)) return {std::ssize(needed) + 1, 0};
    return {count(needed), count(preferred)};
  }
};

Sizes spread(const ir::Program& program, int64_t least, Parity parity) {
  Sizes sizes;
  for (const ir::Program::Size& size : program.sizes) {
    const int64_t round = size.typical.value_or(least + kUnit * std::ssize(sizes));
    sizes.push_back(parity == Parity::odd ? round | 1 : round);
  }
  return sizes;
}

// The nearest first, in ratio. A requirement's own constant is likely a limit, or the one value that it
// allows.
Sizes alternatives(const Sizes& sizes, size_t which, const Wishes& wishes) {
  Sizes values;
  for (int64_t ratio = 2; ratio <= kLargestSample; ratio *= 2) {
    if (sizes[which] / ratio > 0) values.push_back(sizes[which] / ratio);
    if (sizes[which] < kLargestSample / ratio) values.push_back(sizes[which] * ratio);
  }
  for (const int64_t factor : {3, 5, 7}) values.push_back(std::min(sizes[which], kLargestSample) * factor);
  Sizes without = sizes;
  without[which] = 0;
  for (const Expr& condition : wishes.needed) {
    const int64_t rest = condition.evaluate(without);
    if (rest > -kLargestSample && rest < kLargestSample) values.push_back(std::abs(rest));
  }
  // It may have to match another axis, as a mask's length does that of a cache and its new entries.
  for (const Expr& extent : wishes.preferred) {
    const int64_t length = extent.evaluate(without) + 2;
    if (length > 1 && length < kLargestSample) values.push_back(length);
  }
  return values;
}

// Moves one size at a time, for as long as that meets more wishes.
Sizes mend(Sizes sizes, const Wishes& wishes) {
  auto unmet = wishes.unmet(sizes);
  for (bool improved = true; improved && unmet != decltype(unmet){};) {
    improved = false;
    for (size_t which = sizes.size(); which-- > 0;) {
      Sizes moved = sizes;
      absl::flat_hash_set<int64_t> tried;
      for (const int64_t value : alternatives(sizes, which, wishes)) {
        if (!tried.insert(value).second) continue;
        moved[which] = value;
        const auto left = wishes.unmet(moved);
        if (left >= unmet) continue;
        unmet = left;
        sizes = moved;
        improved = true;
      }
    }
  }
  return sizes;
}

}  // namespace

Expr most_elements(const ir::Graph& graph) {
  Expr most = 0;
  absl::flat_hash_set<Expr> seen;
  const int given = graph.size_count - measured_size_count(graph);
  for (const ir::Node& node : graph.nodes) {
    const Expr elements = product(node.shape);
    if (last_size_in(elements) >= given) continue;  // No guard can speak of it.
    if (!elements.is_constant() && seen.insert(elements).second)
      most = most == 0 ? elements : max(most, elements);
  }
  return most;
}

std::optional<Sizes> sample_sizes(const ir::Program& program, double elements, Parity parity) {
  const Expr largest = most_elements(program.graph);
  const auto count_at = [&](int64_t least) {
    return largest.evaluate_within(spread(program, least, parity), ir::kMaxMagnitude)
        .value_or(ir::kMaxMagnitude);
  };
  int64_t least = kUnit;
  while (least < kLargestSample && static_cast<double>(count_at(least)) < elements &&
         count_at(2 * least) > count_at(least))
    least *= 2;

  Wishes wishes(program);
  // A typical size of 1 is the caller's to choose.
  const Sizes wanted = spread(program, least, parity);
  const bool has_typical =
      std::ranges::any_of(program.sizes, [](const auto& size) { return size.typical.has_value(); });
  if (has_typical && wishes.unmet(wanted).first == 0) return wanted;
  Sizes sizes = mend(wanted, wishes);
  if (wishes.unmet(sizes).first != 0) return std::nullopt;
  return sizes;
}

}  // namespace plait::passes
