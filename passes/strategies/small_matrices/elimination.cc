// LU with partial pivoting, Cholesky's factorization, and what follows from them.
#include <limits>
#include <ranges>
#include <utility>

#include "passes/lower/scaled_product.h"
#include "passes/strategies/small_matrices/factorizations.h"

namespace plait::passes::small {
namespace {

using ir::Op;

// Two rows change places in the lanes where the condition holds.
struct Swap {
  int upper;
  int lower;
  Real condition;
};

struct Lu {
  Matrix factors;  // U, and below the diagonal L, whose own diagonal is ones
  std::vector<Swap> swaps;
};

void swap_rows(Matrix& a, const Swap& swap) {
  for (int column = 0; column < columns_of(a); ++column)
    swap_where(swap.condition, a[swap.upper][column], a[swap.lower][column]);
}

// Each row that has a larger candidate changes places with the pivot's, so no row is chosen by its number.
Lu factor(Matrix a) {
  std::vector<Swap> swaps;
  for (int k = 0; k < rows_of(a); ++k) {
    Real best = rough_magnitude(a[k][k]);
    for (int row = k + 1; row < rows_of(a); ++row) {
      const Real size = rough_magnitude(a[row][k]);
      // NaN wins, or a pivot of 0 above it would count as a failure.
      swaps.push_back({k, row, (best < size) | is_nan(size)});
      best = select(swaps.back().condition, size, best);
      swap_rows(a, swaps.back());
    }
    // Below a pivot of 0 there is nothing to eliminate.
    const Divisor pivot(select(is_zero(best), Number{best.constant(1)}, a[k][k]));
    for (int row = k + 1; row < rows_of(a); ++row) {
      a[row][k] = pivot.divide(a[row][k]);
      for (int column = k + 1; column < rows_of(a); ++column)
        a[row][column] = less_product(a[row][column], a[row][k], a[k][column]);
    }
  }
  return {std::move(a), std::move(swaps)};
}

Real sign_of_swaps(const Lu& lu) {
  Real sign = lu.factors[0][0].re.constant(1);
  for (const Swap& swap : lu.swaps) sign = select(swap.condition, -sign, sign);
  return sign;
}

Real has_zero_on_diagonal(const Matrix& a) {
  Real found = is_zero(a[0][0]);
  for (int k = 1; k < rows_of(a); ++k) found = found | is_zero(a[k][k]);
  return found;
}

// Takes the solved row `known` out of b's row `row`, in its first `columns`.
void eliminate(const Matrix& a, Matrix& b, int row, int known, int columns) {
  for (int column = 0; column < columns; ++column)
    b[row][column] = less_product(b[row][column], a[row][known], b[known][column]);
}

}  // namespace

Outcome solve_triangular(const Matrix& a, Matrix b, bool is_upper) {
  const auto row_of = [&](int step) { return is_upper ? rows_of(a) - 1 - step : step; };
  for (int step = 0; step < rows_of(a); ++step) {
    const int row = row_of(step);
    for (int earlier = 0; earlier < step; ++earlier) eliminate(a, b, row, row_of(earlier), columns_of(b));
    const Divisor diagonal(a[row][row]);
    for (Number& x : b[row]) x = diagonal.divide(x);
  }
  return {{std::move(b)}, has_zero_on_diagonal(a)};
}

Outcome solve(Matrix a, Matrix b) {
  const auto [lu, swaps] = factor(std::move(a));
  for (const Swap& swap : swaps) swap_rows(b, swap);
  for (int row = 1; row < rows_of(lu); ++row) {
    for (int known = 0; known < row; ++known) eliminate(lu, b, row, known, columns_of(b));
  }
  return solve_triangular(lu, std::move(b), /*is_upper=*/true);
}

// It solves for the identity, whose zeros need no work, and then applies the swaps to the columns.
Outcome inverse(Matrix a) {
  const int n = rows_of(a);
  const auto [lu, swaps] = factor(std::move(a));
  Matrix x = identity(n, n, lu[0][0].re);
  for (int row = 1; row < n; ++row) {
    for (int known = 0; known < row; ++known) eliminate(lu, x, row, known, known + 1);
  }
  for (int row = n - 1; row >= 0; --row) {
    for (int known = n - 1; known > row; --known) eliminate(lu, x, row, known, n);
    const Number reciprocal = Divisor(lu[row][row]).divide({lu[0][0].re.constant(1)});
    for (Number& each : x[row]) each = each * reciprocal;
  }
  for (const Swap& swap : std::views::reverse(swaps)) {
    for (Row& row : x) swap_where(swap.condition, row[swap.upper], row[swap.lower]);
  }
  return {{std::move(x)}, has_zero_on_diagonal(lu)};
}

// The pivots' exponents are added apart, so that only the result can leave the dtype's range.
Outcome determinant(Matrix a) {
  const Lu lu = factor(std::move(a));
  Number product{sign_of_swaps(lu)};
  std::optional<Real> exponent;
  for (int k = 0; k < rows_of(lu.factors); ++k) {
    const Scale scale = scale_for(rough_magnitude(lu.factors[k][k]));
    product = product * (lu.factors[k][k] * Number{scale.down});
    exponent = exponent ? *exponent + scale.exponent : scale.exponent;
  }
  const auto rescaled = [&](Real part) {
    Scope& scope = *part.writer().scope;
    // Adding 0 makes the determinant of a singular matrix +0.
    return Real(part.writer(), from_scaled(scope, normalized(scope, {part.id(), exponent.value().id()}))) +
           part.constant(0);
  };
  Number result{rescaled(product.re)};
  if (product.im) result.im = rescaled(*product.im);
  return {{Matrix{Row{result}}}};
}

Outcome sign_and_log_of_determinant(Matrix a) {
  const Lu lu = factor(std::move(a));
  Number sign{sign_of_swaps(lu)};
  Real logarithm = sign.re.constant(0);
  for (int k = 0; k < rows_of(lu.factors); ++k) {
    const Number& pivot = lu.factors[k][k];
    const Real size = magnitude(pivot);
    sign = sign * (pivot.im ? Divisor({size}).divide(pivot) : Number{copysign(size.constant(1), pivot.re)});
    logarithm = logarithm + size.apply(Op::log);
  }
  const Number unless_singular =
      select(has_zero_on_diagonal(lu.factors), Number{logarithm.constant(0)}, sign);
  return {
      {Matrix{Row{select(is_nan(logarithm), Number{logarithm}, unless_singular)}}, Matrix{Row{{logarithm}}}}};
}

Outcome cholesky(Matrix a) {
  const Real zero = a[0][0].re.constant(0), nan = zero.constant(std::numeric_limits<double>::quiet_NaN());
  std::optional<Real> fails;
  for (int k = 0; k < rows_of(a); ++k) {
    const Real has_no_root = a[k][k].re.apply(Op::less_equal, {zero});
    fails = fails ? *fails | has_no_root : has_no_root;
    a[k][k] = {sqrt(select(has_no_root, nan, a[k][k].re))};
    const Divisor diagonal(a[k][k]);
    for (int row = k + 1; row < rows_of(a); ++row) {
      a[k][row] = {zero};
      a[row][k] = diagonal.divide(a[row][k]);
      for (int column = k + 1; column <= row; ++column)
        a[row][column] = less_product(a[row][column], a[row][k], conj(a[column][k]));
    }
  }
  return {{std::move(a)}, fails};
}

}  // namespace plait::passes::small
