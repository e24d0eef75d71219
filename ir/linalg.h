// The routines of Op::linalg, and every fact about them that a pass may use.
//
// A routine works on each matrix of a batch. Its first operand is a[batch..., m, n], and a solver's second is
// b[batch..., m, k], with the same batch. Operands and results have one dtype, f32 or f64. A complex one has
// a further, last axis of extent 2: the real and the imaginary part. Below, p is the lesser of m and n.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/algebra/expr.h"

namespace plait::ir {

enum class LinalgRoutine : uint8_t {
  // These take square matrices. The first five can fail: see Linalg::word.
  solve,        // x[n, k], by LU with partial pivoting. It fails if a pivot is 0
  solve_lower,  // x[n, k]. It reads only that triangle of a, and fails if the diagonal has a 0
  solve_upper,
  inv,       // [n, n]. It fails as solve does
  cholesky,  // l[n, n], with zeros above the diagonal. It fails if it would take the root of 0 or less
  det,       // []. It is 0 if a pivot is 0
  slogdet,   // sign[], and real log_abs[]. They are 0 and -inf if a pivot is 0
  eigh,      // real w[n], ascending, and v[n, n], whose columns are orthonormal eigenvectors
  eigvalsh,  // real w[n]. Like cholesky and eigh, it reads the lower triangle, and the diagonal's real part
  eig,       // complex w[n], and complex v[n, n], whose columns have length 1
  eigvals,   // complex w[n]

  qr,            // q[m, p], and r[p, n] with zeros below the diagonal, by LAPACK's Householder reflections
  qr_complete,   // q[m, m], r[m, n]
  svd,           // u[m, p], real s[p], descending, and vh[p, n]
  svd_complete,  // u[m, m], real s[p], vh[n, n]
  svdvals,       // real s[p]
};

struct LinalgInfo {
  LinalgRoutine routine;
  std::string_view name;
  int arity;
  bool is_square;
  int cost;                  // in additions, for each of m * n * p
  std::string_view failure;  // what the error says, or empty if it cannot fail
};

inline constexpr std::string_view kIsSingular = "the matrix is singular";

inline constexpr auto kLinalgRoutines = std::to_array<LinalgInfo>({
    {LinalgRoutine::solve, "solve", 2, true, 1, kIsSingular},
    {LinalgRoutine::solve_lower, "solve_lower", 2, true, 0, kIsSingular},
    {LinalgRoutine::solve_upper, "solve_upper", 2, true, 0, kIsSingular},
    {LinalgRoutine::inv, "inv", 1, true, 3, kIsSingular},
    {LinalgRoutine::cholesky, "cholesky", 1, true, 1, "the matrix is not positive definite"},
    {LinalgRoutine::det, "det", 1, true, 1, ""},
    {LinalgRoutine::slogdet, "slogdet", 1, true, 1, ""},
    {LinalgRoutine::eigh, "eigh", 1, true, 16, ""},
    {LinalgRoutine::eigvalsh, "eigvalsh", 1, true, 8, ""},
    {LinalgRoutine::eig, "eig", 1, true, 64, ""},
    {LinalgRoutine::eigvals, "eigvals", 1, true, 32, ""},
    {LinalgRoutine::qr, "qr", 1, false, 4, ""},
    {LinalgRoutine::qr_complete, "qr_complete", 1, false, 4, ""},
    {LinalgRoutine::svd, "svd", 1, false, 32, ""},
    {LinalgRoutine::svd_complete, "svd_complete", 1, false, 32, ""},
    {LinalgRoutine::svdvals, "svdvals", 1, false, 16, ""},
});

constexpr const LinalgInfo& info(LinalgRoutine routine) {
  return kLinalgRoutines[static_cast<size_t>(routine)];
}
constexpr std::string_view name(LinalgRoutine routine) { return info(routine).name; }
// Of the function that fails, for messages.
constexpr std::string_view public_name(LinalgRoutine routine) {
  const bool is_triangular = routine == LinalgRoutine::solve_lower || routine == LinalgRoutine::solve_upper;
  return is_triangular ? "solve_triangular" : name(routine);
}

// The attributes of a linalg node.
//
// A matrix that fails has results that are not all finite. NaN is no failure: it spreads to the results.
struct Linalg {
  LinalgRoutine routine = LinalgRoutine::solve;
  bool is_complex = false;  // of the operands
  // If there is one, a matrix that fails sets the run's status word of this number to 1. The words are
  // numbered together with those of IndexCheck.
  std::optional<int> word = {};

  bool operator==(const Linalg&) const = default;
};

// The extents of a linalg node's operands. Any of them may be 0 in a run.
struct MatrixExtents {
  Exprs batch;
  Expr rows;           // m
  Expr columns;        // n
  Expr right_columns;  // k, or 0 if there is one operand
};

// The shapes are those of the first and the last operand, which have the ranks that the routine takes.
MatrixExtents matrix_extents(const Linalg& linalg, const Exprs& first, const Exprs& last);

struct LinalgResult {
  Exprs shape;  // with the batch, and with the axis of the parts if it is complex
  bool is_complex = false;
};
std::vector<LinalgResult> linalg_results(const Linalg& linalg, const MatrixExtents& extents);

static_assert(
    [] {
      for (const LinalgInfo& row : kLinalgRoutines) {
        if (&info(row.routine) != &row) return false;
      }
      return true;
    }(),
    "a table's rows stand in the order of its enum");

}  // namespace plait::ir
