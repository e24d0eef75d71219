#include "passes/nest/coalesce_loops.h"

#include <algorithm>

#include "passes/nest/interior.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

// Whether the two loops are always found together, with no loop between them.
bool are_inseparable(const Nest& nest, int a, int b) {
  const VariableSet pair = VariableSet::of(a) | VariableSet::of(b);
  const VariableSet between = VariableSet::below(pair.last()) - VariableSet::below(pair.first() + 1);
  const auto keeps_together = [&](VariableSet loops) {
    return !loops.intersects(pair) || (loops.includes(pair) && !loops.intersects(between));
  };
  return std::ranges::all_of(nest.stores, keeps_together, &Nest::Store::loops) &&
         std::ranges::all_of(nest.values, [&](const Nest::Value& value) {
           return !value.is_loop() ||
                  (keeps_together(value.reduction.loops) && keeps_together(value.variables));
         });
}

// Whether one step of `slow` moves every index as far as a whole run of `fast`.
bool walk_as_one(const Nest& nest, int slow, int fast, ir::SizeOracle& sizes, const Conditions& interior = {},
                 const Conditions& seams = {}) {
  bool as_one = true;
  nest.for_each_expr([&](const Expr& original) {
    if (!as_one || is_decided(original, interior) || is_decided(original, seams)) return;
    const Expr expr = index_given(original, interior);
    const std::optional<Expr> long_step = expr.coefficient(slow);
    const std::optional<Expr> short_step = expr.coefficient(fast);
    as_one = long_step && short_step && (long_step->variables() | short_step->variables()).empty() &&
             sizes.assume_equal(*long_step, *short_step * nest.extents[fast]);
  });
  return as_one;
}

// Indices are linear in both, so `fast` may simply run on past its extent while `slow` stays at 0.
Nest join(const Nest& nest, int slow, int fast, ir::SizeOracle& sizes) {
  auto [extents, renaming] = replace_variable(nest, slow, {}, 0);
  extents[renaming.loops[fast].first()] = nest.extents[slow] * nest.extents[fast];
  return rename(nest, std::move(extents), renaming, sizes);
}

std::optional<Nest> join_a_pair(const Nest& nest, ir::SizeOracle& sizes) {
  for (int outer = 0; outer < nest.variable_count(); ++outer) {
    for (int inner = outer + 1; inner < nest.variable_count(); ++inner) {
      if (!are_inseparable(nest, outer, inner)) continue;
      if (walk_as_one(nest, outer, inner, sizes)) return join(nest, outer, inner, sizes);
      if (walk_as_one(nest, inner, outer, sizes)) return join(nest, inner, outer, sizes);
    }
  }
  return std::nullopt;
}

}  // namespace

Nest coalesce_loops(Nest nest, ir::SizeOracle& sizes) {
  while (std::optional<Nest> joined = join_a_pair(nest, sizes)) nest = *std::move(joined);
  return nest;
}

Nest coalesce_padded_channels(Nest nest, ir::SizeOracle& sizes) {
  constexpr int64_t kMaxChannels = 8;
  constexpr double kMinRow = 512;
  const int fast = nest.variable_count() - 1;
  const int slow = fast - 1;
  if (slow < 0 || nest.extents[fast].as_constant().value_or(kMaxChannels + 1) > kMaxChannels ||
      !parallel_loops(nest).contains(fast) || !are_inseparable(nest, slow, fast) ||
      sizes.estimate(nest.extents[slow] * nest.extents[fast]) < kMinRow)
    return nest;
  const Conditions interior = find_interior(nest, slow, sizes);
  Conditions seams = find_seams(nest, slow, interior);
  std::erase_if(seams, [&](const Expr& seam) { return seam.variables().contains(fast); });
  if (!walk_as_one(nest, slow, fast, sizes, interior, seams)) return nest;
  const Expr joined = Expr::variable(slow);
  auto [extents, renaming] = replace_variable(nest, fast, {}, mod(joined, nest.extents[fast]));
  extents[slow] = nest.extents[slow] * nest.extents[fast];
  renaming.values[slow] = floor_div(joined, nest.extents[fast]);
  return rename(nest, std::move(extents), renaming, sizes);
}

}  // namespace plait::passes
