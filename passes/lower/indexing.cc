#include "passes/lower/indexing.h"

#include "ir/algebra/bounds.h"
#include "passes/nest/accesses.h"

namespace plait::passes {
namespace {

constexpr int64_t kNarrowLimit = int64_t{1} << 30;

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

// Whether no sum of some of the terms overflows an i32. In CUDA C++ none may wrap around.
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

DType narrowest_index_dtype(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  const ir::Bounds bounds(nest.extents, &sizes);
  bool narrow = true;
  const auto consider = [&](const Expr& expr) {
    narrow = narrow && is_narrow(expr, bounds, sizes) &&
             (!target.is_gpu() || has_narrow_terms(expr, bounds, sizes));
  };
  std::ranges::for_each(nest.extents, consider);
  nest.for_each_expr(consider);
  // A GPU fuses loops, which may then run far longer than any index reaches.
  for (const Nest::Value& value : nest.values) {
    if (target.is_gpu() && value.reduction.loops.size() > 1 && is_contraction(value.reduction.combiner))
      consider(iterations_of(nest, value.reduction.loops));
  }
  return narrow ? DType::i32 : DType::i64;
}

bool is_aligned(const ir::Access& access, int lanes, const ir::Kernel& kernel, ir::SizeOracle* sizes) {
  const ir::Memory& memory = kernel.memories[access.memory];
  const int elements = aligned_elements(lanes, memory.dtype);
  return lanes > 1 && memory.alignment >= elements * byte_size(memory.dtype) &&
         is_aligned_along(access.index, ir::kLane, elements, sizes);
}

}  // namespace plait::passes
