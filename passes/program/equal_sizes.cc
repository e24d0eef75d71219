#include "passes/program/equal_sizes.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "ir/algebra/bounds.h"
#include "ir/graph/graph_exprs.h"

namespace plait::passes {
namespace {

using ir::Expr;
using Pair = std::pair<int, int>;

// Both are multiples of the usual divisors, so that only their order can matter.
constexpr int64_t kLower = 192;
constexpr int64_t kHigher = 384;

Expr merged(const Expr& expr, const std::vector<int>& firsts) {
  const Expr replaced = expr.replace([&](const ir::Atom& leaf) {
    const bool is_given = leaf.kind == ir::Atom::Kind::size && leaf.id < std::ssize(firsts);
    return is_given ? Expr::size(firsts[leaf.id]) : Expr(leaf);
  });
  return replaced == expr ? expr : ir::Bounds().simplify(replaced);
}

// The sizes of a requirement, if it has just two and a call gives both.
std::optional<Pair> two_sizes_of(const Expr& expr, const ir::Program& program) {
  std::set<int> sizes;
  expr.replace([&](const ir::Atom& leaf) {
    sizes.insert(leaf.id);
    return Expr(leaf);
  });
  if (sizes.size() != 2 || *sizes.rbegin() >= std::ssize(program.sizes) ||
      program.sizes[*sizes.rbegin()].is_measured)
    return std::nullopt;
  return Pair(*sizes.begin(), *sizes.rbegin());
}

std::optional<Pair> find_pair(const ir::Program& program, const std::vector<int>& firsts) {
  std::set<Pair> is_at_most;
  std::vector<int64_t> sizes(firsts.size());
  for (const ir::Program::Requirement& requirement : program.requirements) {
    const Expr condition = merged(requirement.nonnegative, firsts);
    const std::optional<Pair> pair = two_sizes_of(condition, program);
    if (!pair) continue;
    const auto holds = [&](int64_t first, int64_t second) {
      sizes[pair->first] = first;
      sizes[pair->second] = second;
      return condition.evaluate_within(sizes, ir::kMaxMagnitude).value_or(-1) >= 0;
    };
    if (!holds(kLower, kLower)) continue;
    const Pair reversed(pair->second, pair->first);
    if (!holds(kHigher, kLower)) is_at_most.insert(*pair);
    if (!holds(kLower, kHigher)) is_at_most.insert(reversed);
    if (is_at_most.contains(*pair) && is_at_most.contains(reversed)) return pair;
  }
  return std::nullopt;
}

}  // namespace

std::vector<int> find_equal_sizes(const ir::Program& program) {
  std::vector<int> firsts(program.sizes.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  while (const std::optional<Pair> pair = find_pair(program, firsts))
    std::ranges::replace(firsts, pair->second, pair->first);
  return firsts;
}

ir::Program merge_sizes(ir::Program program, const std::vector<int>& firsts) {
  for_each_expr(program.graph, [&](Expr& expr) { expr = merged(expr, firsts); });
  for (ir::Program::Requirement& requirement : program.requirements)
    requirement.nonnegative = merged(requirement.nonnegative, firsts);
  for (size_t size = 0; size < firsts.size(); ++size) {
    std::optional<int64_t>& typical = program.sizes[firsts[size]].typical;
    if (!typical) typical = program.sizes[size].typical;
  }
  return program;
}

}  // namespace plait::passes
