// The functions that are one routine each.
#include <vector>

#include <plait/linalg.h>

#include "frontend/linalg/arguments.h"
#include "frontend/linalg/matrices.h"
#include "frontend/linalg/routines.h"

namespace plait::linalg {
namespace {

using detail::Checked, detail::MatrixCall, ir::LinalgRoutine;
using Takes = MatrixCall::Takes;

Tensors results_of(std::string_view op, LinalgRoutine routine, Arg a, Checked checked = Checked::no) {
  const MatrixCall call(op, a, info(routine).is_square ? Takes::square : Takes::any);
  Tensors results;
  for (const detail::Term& result : apply_routine(routine, call.a(), checked))
    results.push_back(call.finish(result));
  return results;
}

Tensor solution_of(std::string_view op, LinalgRoutine routine, Arg a, const Tensor& b) {
  const MatrixCall call(op, a, b, Takes::square);
  return call.finish_columns(apply_solver(routine, call.a(), call.b(), Checked::yes));
}

}  // namespace

Tensor solve(Arg a, const Tensor& b) { return solution_of("solve", LinalgRoutine::solve, a, b); }

Tensor solve_triangular(Arg a, const Tensor& b, Triangle triangle) {
  return solution_of("solve_triangular",
                     triangle == Triangle::upper ? LinalgRoutine::solve_upper : LinalgRoutine::solve_lower, a,
                     b);
}

Tensor inv(Arg a) { return results_of("inv", LinalgRoutine::inv, a, Checked::yes).front(); }

// The transpose of a Hermitian matrix is its conjugate, so the transpose of that one's factor is the upper
// factor.
Tensor cholesky(Arg a, Triangle triangle) {
  if (triangle == Triangle::lower)
    return results_of("cholesky", LinalgRoutine::cholesky, a, Checked::yes).front();
  const MatrixCall call("cholesky", a, Takes::square);
  return call.finish(
      transposed(apply_routine(LinalgRoutine::cholesky, transposed(call.a()), Checked::yes).front()));
}

Tensor det(Arg a) { return results_of("det", LinalgRoutine::det, a).front(); }

SignAndLog slogdet(Arg a) {
  const Tensors results = results_of("slogdet", LinalgRoutine::slogdet, a);
  return {results[0], results[1]};
}

Eigensystem eigh(Arg a) {
  const Tensors results = results_of("eigh", LinalgRoutine::eigh, a);
  return {results[0], results[1]};
}

Tensor eigvalsh(Arg a) { return results_of("eigvalsh", LinalgRoutine::eigvalsh, a).front(); }

Eigensystem eig(Arg a) {
  const Tensors results = results_of("eig", LinalgRoutine::eig, a);
  return {results[0], results[1]};
}

Tensor eigvals(Arg a) { return results_of("eigvals", LinalgRoutine::eigvals, a).front(); }

Qr qr(Arg a, Factors factors) {
  const Tensors results =
      results_of("qr", factors == Factors::complete ? LinalgRoutine::qr_complete : LinalgRoutine::qr, a);
  return {results[0], results[1]};
}

Svd svd(Arg a, Factors factors) {
  const Tensors results =
      results_of("svd", factors == Factors::complete ? LinalgRoutine::svd_complete : LinalgRoutine::svd, a);
  return {results[0], results[1], results[2]};
}

Tensor svdvals(Arg a) { return results_of("svdvals", LinalgRoutine::svdvals, a).front(); }

}  // namespace plait::linalg
