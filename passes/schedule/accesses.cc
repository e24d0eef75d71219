#include "passes/schedule/accesses.h"

#include <algorithm>

#include "ir/algebra/bounds.h"

namespace plait::passes {
namespace {

constexpr double kMinTileExtent = 8;
constexpr size_t kMaxTiledLoads = 4;

bool is_narrow(const Expr& expr, const ir::Bounds& bounds, ir::SizeOracle& sizes) {
  const std::optional<ir::Interval> range = bounds.interval(expr);
  if (!range || !sizes.is_at_most(range->high, kNarrowLimit) || !sizes.is_at_most(-range->low, kNarrowLimit))
    return false;
  return std::ranges::all_of(expr.terms(), [&](const ir::Term& term) {
    return std::ranges::all_of(term.factors, [&](const ir::Atom& atom) {
      return atom.is_leaf() ||
             (is_narrow(atom.left(), bounds, sizes) && is_narrow(atom.right(), bounds, sizes));
    });
  });
}

bool has_narrow_terms(const Expr& expr, const ir::Bounds& bounds, ir::SizeOracle& sizes) {
  Expr total = std::abs(expr.constant_term());
  for (const ir::Term& term : expr.terms()) {
    const std::optional<ir::Interval> range = bounds.interval(Expr(term));
    if (!range) return false;
    total = total + max(range->high, -range->low);
    for (const ir::Atom& atom : term.factors) {
      if (!atom.is_leaf() &&
          !(has_narrow_terms(atom.left(), bounds, sizes) && has_narrow_terms(atom.right(), bounds, sizes)))
        return false;
    }
  }
  return sizes.is_at_most(total, kNarrowLimit);
}

}  // namespace

std::optional<Tile> find_tile(const Nest& nest, const Estimates& estimates, VariableSet parallel, int along) {
  if (!parallel.contains(along) || estimates.extent(along) < kMinTileExtent) return std::nullopt;
  for (const int across : parallel - VariableSet::of(along)) {
    if (estimates.extent(across) < kMinTileExtent) continue;
    Tile tile{.across = across, .along = along};
    for (Nest::ValueId id = 0; id < nest.value_count() && tile.loads.size() < kMaxTiledLoads; ++id) {
      const Nest::Value& value = nest.values[id];
      if (value.kind == Nest::Value::Kind::load && parallel.includes(value.variables) &&
          value.index.variables().contains(along) && has_unit_stride(value.index, across) &&
          !has_unit_stride(value.index, along)) {
        tile.loads.push_back(id);
      }
    }
    if (!tile.loads.empty()) return tile;
  }
  return std::nullopt;
}

DType narrowest_index_dtype(const Nest& nest, ir::SizeOracle& sizes) {
  const ir::Bounds bounds(nest.extents, &sizes);
  bool narrow =
      std::ranges::all_of(nest.extents, [&](const Expr& extent) { return is_narrow(extent, bounds, sizes); });
  nest.for_each_expr([&](const Expr& expr) { narrow = narrow && is_narrow(expr, bounds, sizes); });
  return narrow ? DType::i32 : DType::i64;
}

bool has_narrow_terms(const Nest& nest, ir::SizeOracle& sizes) {
  const ir::Bounds bounds(nest.extents, &sizes);
  bool narrow = true;
  const auto consider = [&](const Expr& expr) { narrow = narrow && has_narrow_terms(expr, bounds, sizes); };
  std::ranges::for_each(nest.extents, consider);
  nest.for_each_expr(consider);
  return narrow;
}

bool is_aligned_along(const Expr& index, int variable, int64_t factor, ir::SizeOracle& sizes) {
  if (index.coefficient(variable) != Expr(1)) return false;
  Expr offset = index - Expr::variable(variable);
  for (const int other : offset.variables()) {
    const std::optional<Expr> stride = offset.coefficient(other);
    if (!stride || !stride->variables().empty()) return is_multiple_of(offset, factor);
    if (!is_multiple_of(*stride, factor) && !sizes.assume_divisible(*stride, factor)) return false;
    offset = offset - *stride * Expr::variable(other);
  }
  return is_multiple_of(offset, factor) || sizes.assume_divisible(offset, factor);
}

VariableSet computed_variables(const Nest& nest, const Nest::Value& read) {
  if (read.kind == Nest::Value::Kind::search) return read.variables;
  VariableSet variables;
  for (const Nest::ValueId operand : read.operands) variables |= nest.values[operand].variables;
  return variables;
}

bool keeps_alignment(const Nest& nest, const Nest::Value& read, int variable, int64_t factor,
                     ir::SizeOracle& sizes) {
  if (read.kind == Nest::Value::Kind::search || computed_variables(nest, read).contains(variable))
    return false;
  for (size_t k = 1; k < read.operands.size(); k += 2) {
    const Expr& stride = nest.values[read.operands[k]].index;
    if (!is_multiple_of(stride, factor) && !sizes.assume_divisible(stride, factor)) return false;
  }
  return true;
}

}  // namespace plait::passes
