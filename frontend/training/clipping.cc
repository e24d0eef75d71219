// Clipping gradients by their joint norm.
#include <plait/training.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"

namespace plait {

using detail::Term;
using ir::Op;

Tensor clip_grad_norm(Tensors& gradients, double max_norm, Caller caller) {
  constexpr double kNormOffset = 1e-6;  // keeps a norm of zero from being divided by
  const detail::Call call{"clip_grad_norm", caller};
  if (!(max_norm >= 0)) call.fail<Error>("max_norm must be 0 or more, not ", max_norm);
  DType dtype = f32;
  for (const Tensor& gradient : gradients) {
    call.check_same_device(gradients.front(), call.defined(gradient));
    if (!detail::is_float(gradient.dtype()))
      call.fail<DTypeError>("the gradients must be floats, not ", detail::describe(gradient));
    if (gradient.dtype() == f64) dtype = f64;
  }

  const detail::laziness::WholeExpression whole;
  const Device device = gradients.empty() ? cpu : gradients.front().device();
  Term squares(call, detail::record_constant(ir::Literal::from_double(0, detail::to_ir(dtype)), {}, device));
  for (const Tensor& gradient : gradients) {
    if (detail::same(detail::element_count(gradient.shape()), 0)) continue;
    const Term x(call, promoted(call, gradient, dtype));
    squares =
        squares + (x * x).reduce(ir::Combiner::sum, ir::VariableSet::below(gradient.ndim()), KeepDims::no);
  }
  const Term norm = squares.apply(Op::sqrt);
  const Term scale = (norm.scalar(max_norm) / (norm + kNormOffset)).apply(Op::minimum, norm.constant(1));

  Tensors clipped;
  for (const Tensor& gradient : gradients)
    clipped.push_back(
        Term(call, gradient).rounded_alike(Term(call, promoted(call, gradient, dtype)) * scale).tensor());
  gradients.swap(clipped);
  return norm.tensor();
}

}  // namespace plait
