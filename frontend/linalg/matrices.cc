#include "frontend/linalg/matrices.h"

#include <plait/contractions.h>

#include "frontend/ops/view_builder.h"
#include "frontend/transforms/subgraph.h"

namespace plait::detail {

Term transposed(const Term& a) {
  const int rank = a.tensor().ndim();
  ViewBuilder view(a.call(), a.tensor());
  view.keep(0, rank - 2);
  view.keep(rank - 1);
  view.keep(rank - 2);
  return {a.call(), view.finish()};
}

Term times(const Term& a, const Term& b) {
  return {a.call(), matmul({a.tensor(), a.call().caller}, b.tensor())};
}

Term times(const Term& a, const Term& b, const Term& c) {
  const auto guess = [](Extent extent) { return static_cast<double>(estimated_elements({extent})); };
  const double i = guess(rows_of(a)), j = guess(rows_of(b)), k = guess(rows_of(c)), l = guess(columns_of(c));
  return i * k * (j + l) <= j * l * (i + k) ? times(times(a, b), c) : times(a, times(b, c));
}

Term as_row(const Term& v) { return {v.call(), insert_axis(v.call(), v.tensor(), v.tensor().ndim() - 1)}; }
Term as_column(const Term& v) { return {v.call(), insert_axis(v.call(), v.tensor(), v.tensor().ndim())}; }

Term as_vector(const Term& column) {
  ViewBuilder view(column.call(), column.tensor());
  view.keep(0, column.tensor().ndim() - 1);
  return {column.call(), view.finish()};
}

Term columns_from(const Term& a, Extent first, Extent count) {
  if (same(count, columns_of(a))) return a;
  return {a.call(), narrow_view(a.call(), a.tensor(), a.tensor().ndim() - 1, first, count)};
}

Term rows_from(const Term& a, Extent first, Extent count) {
  if (same(count, rows_of(a))) return a;
  return {a.call(), narrow_view(a.call(), a.tensor(), a.tensor().ndim() - 2, first, count)};
}

Term depth_below_diagonal(const Term& a) {
  const Device device = a.tensor().device();
  return as_column(Term::iota(a.call(), rows_of(a), device)) - Term::iota(a.call(), columns_of(a), device);
}

Term is_on_diagonal(const Term& a) {
  const Term depth = depth_below_diagonal(a);
  return depth == depth.constant(0);
}

Term identity_like(const Term& a) { return only_where(is_on_diagonal(a), a.constant(1, a.shape())); }

}  // namespace plait::detail
