#include "frontend/linalg/arguments.h"

#include "frontend/linalg/matrices.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {

const Tensor& check_matrices(const Call& call, const Tensor& x) {
  if (call.defined(x).ndim() < 2)
    call.fail<ShapeError>("expected a matrix or a batch of them, and got ", describe(x));
  return x;
}

const Tensor& check_square(const Call& call, const Tensor& x) {
  check_matrices(call, x);
  if (!call.agree(x.extent(-2), x.extent(-1)))
    call.fail<ShapeError>("the matrix must be square, and is ", describe(x));
  return x;
}

MatrixCall::MatrixCall(const Call& call, const Tensor& a, const Tensor& b, Takes takes)
    : promoted_(promote(call, (takes == Takes::square ? check_square : check_matrices)(call, a).dtype(),
                        call.defined(b).dtype())),
      has_vector_(b.ndim() == 1),
      a_(call, promoted(call, a, inexact_dtype(promoted_))),
      b_(&a == &b ? a_ : Term(call, promoted(call, b, inexact_dtype(promoted_)))) {}

MatrixCall::MatrixCall(std::string_view op, Arg a, Takes takes)
    : MatrixCall(Call{op, a.caller()}, a.tensor(), a.tensor(), takes) {}

MatrixCall::MatrixCall(std::string_view op, Arg a, const Tensor& b, Takes takes)
    : MatrixCall(Call{op, a.caller()}, a.tensor(), b, takes) {
  const Call& call = a_.call();
  call.check_same_device(a.tensor(), b);
  if (b.ndim() == 0 || !call.agree(a.tensor().extent(-2), b.extent(has_vector_ ? -1 : -2))) {
    call.fail<ShapeError>("the right-hand side must have as many rows as the matrix, and they are ",
                          describe(b), " and ", describe(a.tensor()));
  }
  if (has_vector_) b_ = as_column(b_);
  batch_extents(call, a.tensor(), has_vector_ ? b_.tensor() : b, 2);
}

Tensor MatrixCall::finish(const Term& result) const {
  return (ir::is_narrow_float(to_ir(promoted_)) && is_float(result.dtype()) ? result.cast(promoted_) : result)
      .tensor();
}

Tensor MatrixCall::finish_columns(const Term& result) const {
  return finish(has_vector_ ? as_vector(result) : result);
}

}  // namespace plait::detail
