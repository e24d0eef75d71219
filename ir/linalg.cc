#include "ir/linalg.h"

#include <initializer_list>
#include <utility>

#include "ir/check.h"

namespace plait::ir {

MatrixExtents matrix_extents(const Linalg& linalg, const Exprs& first, const Exprs& last) {
  const size_t batch_rank = first.size() - (linalg.is_complex ? 3 : 2);
  return {.batch = {first.begin(), first.begin() + batch_rank},
          .rows = first[batch_rank],
          .columns = first[batch_rank + 1],
          .right_columns = info(linalg.routine).arity == 2 ? last[batch_rank + 1] : 0};
}

std::vector<LinalgResult> linalg_results(const Linalg& linalg, const MatrixExtents& extents) {
  const auto result = [&](std::initializer_list<Expr> own, bool is_complex) {
    Exprs shape = extents.batch;
    shape.insert(shape.end(), own);
    if (is_complex) shape.emplace_back(2);
    return LinalgResult{std::move(shape), is_complex};
  };
  const auto as_operands = [&](std::initializer_list<Expr> own) { return result(own, linalg.is_complex); };
  const auto real = [&](std::initializer_list<Expr> own) { return result(own, false); };
  const auto complex = [&](std::initializer_list<Expr> own) { return result(own, true); };
  const Expr &m = extents.rows, &n = extents.columns;
  const Expr p = m == n ? m : min(m, n);
  switch (linalg.routine) {
    case LinalgRoutine::solve:
    case LinalgRoutine::solve_lower:
    case LinalgRoutine::solve_upper:
      return {as_operands({n, extents.right_columns})};
    case LinalgRoutine::inv:
    case LinalgRoutine::cholesky:
      return {as_operands({n, n})};
    case LinalgRoutine::det:
      return {as_operands({})};
    case LinalgRoutine::slogdet:
      return {as_operands({}), real({})};
    case LinalgRoutine::eigh:
      return {real({n}), as_operands({n, n})};
    case LinalgRoutine::eigvalsh:
      return {real({n})};
    case LinalgRoutine::eig:
      return {complex({n}), complex({n, n})};
    case LinalgRoutine::eigvals:
      return {complex({n})};
    case LinalgRoutine::qr:
      return {as_operands({m, p}), as_operands({p, n})};
    case LinalgRoutine::qr_complete:
      return {as_operands({m, m}), as_operands({m, n})};
    case LinalgRoutine::svd:
      return {as_operands({m, p}), real({p}), as_operands({p, n})};
    case LinalgRoutine::svd_complete:
      return {as_operands({m, m}), real({p}), as_operands({n, n})};
    case LinalgRoutine::svdvals:
      return {real({p})};
  }
  fail("a linalg node has one of the routines");
}

}  // namespace plait::ir
