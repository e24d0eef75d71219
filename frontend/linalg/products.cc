// The functions that factor nothing.
#include <optional>

#include <plait/elementwise.h>
#include <plait/linalg.h>
#include <plait/manipulation.h>
#include <plait/reductions.h>

#include "frontend/linalg/arguments.h"
#include "frontend/linalg/matrices.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"

namespace plait {

Tensor outer(Arg a, const Tensor& b) {
  const detail::Call call{"outer", a.caller()};
  call.check_same_device(call.defined(a.tensor()), call.defined(b));
  const auto flat = [&](const Tensor& x) {
    return detail::Term(call, detail::record_reshape(x, {detail::element_count(x.shape())}, call.caller));
  };
  return multiply({as_column(flat(a.tensor())).tensor(), call.caller}, flat(b).tensor());
}

Tensor cross(Arg a, const Tensor& b, Axis axis) {
  using detail::Term;
  const detail::Call call{"cross", a.caller()};
  detail::ContractionTypes types(call, a.tensor());
  types.add(b);
  const auto vectors_of = [&](const Tensor& x) {
    const int own = call.axis(x, axis);
    call.require_equal<ShapeError>(x.extent(own), 3, [&] {
      return absl::StrCat("axis ", own, " of ", detail::describe(x), " must have 3 elements");
    });
    return Term(call, moveaxis({types.working(x).tensor(), call.caller}, own, -1));
  };
  const Term u = vectors_of(a.tensor()), v = vectors_of(b);
  detail::batch_extents(call, u.tensor(), v.tensor(), 1);
  const auto at = [&](const Term& x, int position) {
    return Term(call, detail::narrow_view(call, x.tensor(), x.tensor().ndim() - 1, position % 3, 1));
  };
  Tensors parts;
  for (int k = 0; k < 3; ++k)
    parts.push_back((at(u, k + 1) * at(v, k + 2) - at(u, k + 2) * at(v, k + 1)).tensor());
  return types.finish({call, moveaxis({concat(parts, -1, call.caller), call.caller}, -1, axis)});
}

Tensor linalg::outer(Arg a, const Tensor& b) {
  const detail::Call call{"outer", a.caller()};
  if (call.defined(a.tensor()).ndim() != 1 || call.defined(b).ndim() != 1)
    call.fail<ShapeError>("expected two vectors, and got ", detail::describe(a.tensor()), " and ",
                          detail::describe(b));
  return plait::outer(a, b);
}

Tensor linalg::matrix_transpose(Arg a) {
  const detail::Call call{"matrix_transpose", a.caller()};
  return transposed(detail::Term(call, check_matrices(call, a.tensor()))).tensor();
}

Tensor linalg::trace(Arg a, int64_t offset, std::optional<DType> dtype) {
  const detail::Call call{"trace", a.caller()};
  check_matrices(call, a.tensor());
  const Tensor elements = diagonal(a, offset);
  if (!dtype) return sum({elements, call.caller}, -1);
  return astype({sum({astype({elements, call.caller}, *dtype), call.caller}, -1), call.caller}, *dtype);
}

Tensor linalg::matrix_power(Arg a, int64_t power) {
  using detail::Term;
  const detail::Call call{"matrix_power", a.caller()};
  check_square(call, a.tensor());
  detail::ContractionTypes types(call, a.tensor());
  if (power < 0 && !detail::is_inexact(a.tensor().dtype())) types.make_float();
  Term square = types.working(a.tensor());
  if (power == 0) return types.finish(identity_like(square));
  if (power == 1) return types.finish(square.copy());
  if (power < 0) square = Term(call, inv({square.tensor(), call.caller}));
  std::optional<Term> product;
  for (uint64_t rest = power < 0 ? -static_cast<uint64_t>(power) : power; rest != 0; rest /= 2) {
    if (rest % 2 == 1) product = product ? times(*product, square) : square;
    if (rest > 1) square = times(square, square);
  }
  return types.finish(*product);
}

}  // namespace plait
