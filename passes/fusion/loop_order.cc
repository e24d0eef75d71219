#include "passes/fusion/loop_order.h"

#include <algorithm>

#include "ir/check.h"

namespace plait::passes {

LoopOrder::LoopOrder(const Exprs& shape, ir::SizeOracle& sizes) : sizes_(&sizes), bounds_(&sizes) {
  for (const Expr& extent : shape)
    root_index_.push_back(extent == 1 ? Expr(0) : Expr::variable(private_loop({}, extent)));
  roots_ = VariableSet::below(count());
  if (count() > 0 && is_tiny(loops_.back().extent)) unrolled_.insert(count() - 1);
}

double LoopOrder::iterations(VariableSet loops) const {
  double total = 1;
  for (const int variable : loops) total *= loops_[variable].iterations;
  return total;
}

VariableSet LoopOrder::fewest_around(VariableSet variables) const {
  VariableSet around;
  for (VariableSet found = variables - unrolled_; !found.empty();) {
    around |= found;
    VariableSet outside;
    for (const int variable : found) outside |= loops_[variable].outside;
    found = outside - around;
  }
  return around;
}

VariableSet LoopOrder::likely_around(VariableSet variables, VariableSet around_use) const {
  const VariableSet fewest = fewest_around(variables);
  VariableSet around = fewest;
  if (fewest.empty()) return around;
  for (const int variable : (around_use - unrolled_) & VariableSet::below(fewest.last())) {
    if (!fewest_around(VariableSet::of(variable)).includes(fewest)) around.insert(variable);
  }
  return around;
}

void LoopOrder::hoist(VariableSet around, VariableSet around_use) {
  // Root loops that the use has been hoisted out of may yet be shared with a reduction in this place.
  if (roots_.includes(around)) around_use |= roots_;
  for (const int variable : around_use - around - unrolled_) loops_[variable].outside |= around;
}

bool LoopOrder::has_extents(const std::vector<int>& loops, const Exprs& extents) const {
  return std::ranges::equal(loops, extents, {},
                            [&](int variable) -> const Expr& { return extent(variable); });
}

std::vector<int> LoopOrder::shared_loops(VariableSet around, const Exprs& extents) {
  std::vector<int> loops;
  if (roots_.includes(around)) {
    for (const int variable : roots_ - around - unrolled_) loops.push_back(variable);
    if (has_extents(loops, extents)) return loops;
  }
  for (const Band& band : bands_) {
    if (band.around == around && has_extents(band.loops, extents)) return band.loops;
  }
  loops.clear();
  for (const Expr& extent : extents) loops.push_back(private_loop(around, extent));
  bands_.push_back({around, loops});
  return loops;
}

int LoopOrder::private_loop(VariableSet around, const Expr& extent) {
  bounds_.set_range(count(), 0, extent);
  loops_.push_back({extent, sizes_->approximate(extent), around});
  return count() - 1;
}

int LoopOrder::unrolled_loop(const Expr& extent) {
  unrolled_.insert(count());
  return private_loop({}, extent);
}

std::vector<int> LoopOrder::nesting_order() const {
  std::vector<int> order;
  const VariableSet all = VariableSet::below(count());
  for (VariableSet placed; placed != all;) {
    int next = 0;
    while (next < count() && (placed.contains(next) || !placed.includes(loops_[next].outside))) ++next;
    ir::check(next < count(), "no loop is outside itself");
    placed.insert(next);
    order.push_back(next);
  }
  return order;
}

}  // namespace plait::passes
