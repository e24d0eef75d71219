// QR by Householder's reflections, with the signs that LAPACK gives.
#include <algorithm>
#include <ranges>
#include <utility>

#include "passes/strategies/small_matrices/factorizations.h"

namespace plait::passes::small {
namespace {

// I - tau * v * conj(v), where v is 0 above row `first`, 1 there, and `tail` below.
struct Reflection {
  int first;
  Number tau;
  Row tail;
};

// To the columns from `first_column` on.
void reflect(const Reflection& reflection, const Number& tau, Matrix& a, int first_column) {
  const auto below = [&](int k) -> Row& { return a[reflection.first + 1 + k]; };
  for (int column = first_column; column < columns_of(a); ++column) {
    Number& top = a[reflection.first][column];
    Number overlap = top;
    for (int k = 0; k < std::ssize(reflection.tail); ++k)
      overlap = less_product(overlap, -conj(reflection.tail[k]), below(k)[column]);
    top = less_product(top, tau, overlap);
    overlap = tau * overlap;
    for (int k = 0; k < std::ssize(reflection.tail); ++k)
      below(k)[column] = less_product(below(k)[column], reflection.tail[k], overlap);
  }
}

// Leaves column k real on the diagonal and 0 below it. Returns the reflection whose adjoint does that.
Reflection clear_column(Matrix& a, int k) {
  Row x;
  for (const Row& row : std::views::drop(a, k)) x.push_back(row[k]);
  const Real zero = x[0].re.constant(0);
  Real largest_other = abs(x[0].im_or_zero());
  for (const Number& each : std::views::drop(x, 1))
    largest_other = maximum(largest_other, rough_magnitude(each));
  const Real is_clear = is_zero(largest_other);

  // Scaled, the squares neither overflow nor vanish.
  const Scale scale = scale_for(maximum(largest_other, abs(x[0].re)));
  Real squares = zero;
  for (Number& each : x) {
    each = each * Number{scale.down};
    squares = squares + squared_magnitude(each);
  }
  const Real beta = select(is_clear, zero.constant(1), -copysign(sqrt(squares), x[0].re));
  const Number pivot{x[0].re - beta, x[0].im};
  Reflection reflection{k, select(is_clear, Number{zero}, Divisor({beta}).divide(-pivot)), {}};
  const Divisor leading(select(is_clear, Number{beta}, pivot));
  for (const Number& each : std::views::drop(x, 1)) reflection.tail.push_back(leading.divide(each));

  a[k][k] = {select(is_clear, a[k][k].re, beta * scale.up)};
  for (Row& row : std::views::drop(a, k + 1)) row[k] = {zero};
  return reflection;
}

}  // namespace

Outcome qr(Matrix a, bool is_complete) {
  const int rows = rows_of(a), rank = std::min(rows, columns_of(a));
  std::vector<Reflection> reflections;
  // A real column that ends on the diagonal is clear already.
  for (int k = 0; k < rank && (k + 1 < rows || a[k][k].im); ++k) {
    const Reflection& reflection = reflections.emplace_back(clear_column(a, k));
    reflect(reflection, conj(reflection.tau), a, k + 1);
  }
  Matrix q = identity(rows, is_complete ? rows : rank, a[0][0].re);
  for (const Reflection& reflection : std::views::reverse(reflections))
    reflect(reflection, reflection.tau, q, reflection.first);
  if (!is_complete) a.erase(a.begin() + rank, a.end());
  return {{std::move(q), std::move(a)}};
}

}  // namespace plait::passes::small
