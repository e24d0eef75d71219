#include <plait/ordering.h>

#include "frontend/ops/complex_products.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Term, detail::to_ir;
using ir::Combiner;

// Sums and products of integers widen, as those of sum and prod do.
DType result_dtype(Combiner combiner, DType dtype) {
  if (detail::is_inexact(dtype) || combiner == Combiner::max || combiner == Combiner::min) return dtype;
  return ir::is_unsigned(to_ir(dtype)) ? u64 : i64;
}

Tensor scan(std::string_view op, Combiner combiner, Arg x, int axis) {
  const Term input(op, x);
  const detail::Call& call = input.call();
  axis = call.axis(x.tensor(), axis);
  if (detail::is_complex(input.dtype()) && combiner == Combiner::prod)
    return running_complex_products(input, axis).tensor();
  if (combiner != Combiner::sum) call.real(x.tensor());
  const DType result = result_dtype(combiner, input.dtype());
  const Term operand = input.cast(ir::is_narrow_float(to_ir(result)) ? f32 : result);
  return Term(call, detail::record_scan(combiner, operand.tensor(), axis, call.caller)).cast(result).tensor();
}

}  // namespace

Tensor cumsum(Arg x, Axis axis) { return scan("cumsum", Combiner::sum, x, axis); }
Tensor cumprod(Arg x, Axis axis) { return scan("cumprod", Combiner::prod, x, axis); }
Tensor cummax(Arg x, Axis axis) { return scan("cummax", Combiner::max, x, axis); }
Tensor cummin(Arg x, Axis axis) { return scan("cummin", Combiner::min, x, axis); }

Tensor diff(Arg x, Axis axis, int64_t order) {
  Term rest("diff", x);
  const detail::Call call = rest.call();
  axis = call.axis(x.tensor(), axis);
  if (order < 0) call.fail<ShapeError>("the order ", order, " is negative");
  for (int64_t step = 0; step < order && !detail::same(rest.shape().extent(axis), 0); ++step) {
    const Term later(call, slice_axis(call, rest.tensor(), axis, Slice(1)));
    const Term earlier(call, slice_axis(call, rest.tensor(), axis, Slice(0, -1)));
    rest = rest.dtype() == boolean ? later != earlier : later - earlier;
  }
  return rest.tensor();
}

}  // namespace plait
