// Softmax and the norms. Each is plain primitives, which the fuser turns into one kernel.
#include <plait/reductions.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Term, detail::describe;
using ir::Combiner, ir::Op;

// One call of a normalization along an axis. Parameters are added first, since they may widen the dtype.
class Normalization {
 public:
  Normalization(std::string_view op, Arg x, int axis)
      : x_(op, x), axis_(x_.call().axis(x.tensor(), axis)), dtype_(x_.dtype()) {}

  void add_parameter(const char* role, const Tensor& parameter) {
    const detail::Call& call = x_.call();
    call.check_same_device(x_.tensor(), call.defined(parameter));
    if (!broadcasts_to(call, parameter.shape(), x_.shape())) {
      call.fail<ShapeError>("cannot broadcast the ", role, " ", describe(parameter), " to ",
                            describe(x_.tensor()));
    }
    dtype_ = promote(call, dtype_, parameter.dtype());
  }

  Term input() const { return working(x_.tensor()); }
  Term working(const Tensor& x) const { return Term(x_.call(), x).cast(detail::working_dtype(dtype_)); }
  Tensor finish(const Term& result) const { return result.cast(detail::float_dtype(dtype_)).tensor(); }

  Term reduce(Combiner combiner, const Term& x) const {
    // With no elements, every term is empty, and only its shape matters.
    return detail::same(x.shape().extent(axis_), 0)
               ? x
               : x.reduce(combiner, ir::VariableSet::of(axis_), keepdims);
  }
  Term mean(const Term& x) const { return reduce(Combiner::sum, x) / x.count(x.shape().extent(axis_)); }
  Term below_max(const Term& x) const { return x - reduce(Combiner::max, x); }
  Term with_unit_power(const Term& x, double eps) const {
    return x * (mean(x * x) + x.scalar(eps)).apply(Op::rsqrt);
  }

 private:
  Term x_;
  int axis_;
  DType dtype_;
};

}  // namespace

Tensor softmax(Arg x, int axis) {
  const Normalization rows("softmax", x, axis);
  const Term weights = exp(rows.below_max(rows.input()));
  return rows.finish(weights * (1 / rows.reduce(Combiner::sum, weights)));
}

Tensor log_softmax(Arg x, int axis) {
  const Normalization rows("log_softmax", x, axis);
  const Term shifted = rows.below_max(rows.input());
  return rows.finish(shifted - rows.reduce(Combiner::sum, exp(shifted)).apply(Op::log));
}

Tensor layer_norm(Arg x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double eps) {
  Normalization rows("layer_norm", x, -1);
  if (weight) rows.add_parameter("weight", *weight);
  if (bias) rows.add_parameter("bias", *bias);
  const Term input = rows.input();
  const Term normal = rows.with_unit_power(input - rows.mean(input), eps);
  if (weight && bias) return rows.finish(fma(normal, rows.working(*weight), rows.working(*bias)));
  if (weight) return rows.finish(normal * rows.working(*weight));
  return rows.finish(bias ? normal + rows.working(*bias) : normal);
}

Tensor rms_norm(Arg x, const Tensor& weight, double eps) {
  Normalization rows("rms_norm", x, -1);
  rows.add_parameter("weight", weight);
  return rows.finish(rows.with_unit_power(rows.input(), eps) * rows.working(weight));
}

}  // namespace plait
