// Softmax and the norms. Each is plain primitives, which the fuser turns into one kernel.
#include <plait/reductions.h>

#include "frontend/engine/recipes.h"
#include "frontend/errors.h"
#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/moments.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/softmax.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Backward, detail::Term, detail::describe;
using ir::Combiner, ir::Op;

// With no elements, every term is empty, and only its shape matters.
Term reduced(Combiner combiner, const Term& x, int axis) {
  return detail::same(x.shape().extent(axis), 0) ? x
                                                 : x.reduce(combiner, ir::VariableSet::of(axis), keepdims);
}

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
    if (!detail::is_default_float(parameter) || detail::is_float(asked_)) asked_ = dtype_;
  }

  Term input() const { return working(x_.tensor()); }
  Term working(const Tensor& x) const { return {x_.call(), for_norm(x_.call(), x, x_.dtype(), dtype_)}; }
  Tensor finish(const Term& result) const { return rounded_for(result, asked_); }

  int axis() const { return axis_; }
  ir::VariableSet axes() const { return ir::VariableSet::of(axis_); }
  Term sum(const Term& x) const { return reduced(Combiner::sum, x, axis_); }
  Term below_max(const Term& x) const { return x - reduced(Combiner::max, x, axis_); }

 private:
  Term x_;
  int axis_;
  DType dtype_;
  DType asked_ = dtype_;  // stays an integer's while the parameters have the default float
};

// Of these two, the argument is the axis.

void softmax_rule(Backward& backward, detail::RuleArguments axis) {
  const Term g = backward.cotangent(), result = backward.output();
  backward.add(0, (g - reduced(Combiner::sum, g * result, static_cast<int>(axis[0]))) * result);
}

void log_softmax_rule(Backward& backward, detail::RuleArguments axis) {
  const Term g = backward.cotangent();
  backward.add(0, g - exp(backward.output()) * reduced(Combiner::sum, g, static_cast<int>(axis[0])));
}

bool fits_softmax(const detail::TapeEntry& entry, detail::RuleArguments axis) {
  return fits_unary(entry, {}) && detail::is_wide_float(entry.inputs.front()) && axis.size() == 1 &&
         detail::is_integer_in(axis[0], 0, entry.inputs.front().ndim());
}

}  // namespace

const detail::NamedRule detail::kSoftmaxRule{"softmax", softmax_rule, fits_softmax};
const detail::NamedRule detail::kLogSoftmaxRule{"log_softmax", log_softmax_rule, fits_softmax};

Term detail::as_softmax_of(const Term& scores, int axis, Term weights) {
  note_rule(kSoftmaxRule, {&scores.tensor()}, weights.tensor(), {static_cast<double>(axis)});
  return weights;
}

Tensor softmax(Arg x, Axis axis) {
  const Normalization rows("softmax", x, axis);
  const Term input = rows.input();
  const Term weights = exp(rows.below_max(input));
  return rows.finish(as_softmax_of(input, rows.axis(), weights * (1 / rows.sum(weights))));
}

Tensor log_softmax(Arg x, Axis axis) {
  const Normalization rows("log_softmax", x, axis);
  const Term input = rows.input();
  const Term shifted = rows.below_max(input);
  const Term result = shifted - rows.sum(exp(shifted)).apply(Op::log);
  note_rule(detail::kLogSoftmaxRule, {&input.tensor()}, result.tensor(), {static_cast<double>(rows.axis())});
  return rows.finish(result);
}

Tensor layer_norm(Arg x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double eps) {
  Normalization rows("layer_norm", x, -1);
  if (weight) rows.add_parameter("weight", *weight);
  if (bias) rows.add_parameter("bias", *bias);
  const Term input = rows.input();
  const Term normal = standardized(input, moments_along(input, rows.axes()), rows.axes(), eps);
  if (weight && bias) return rows.finish(fma(normal, rows.working(*weight), rows.working(*bias)));
  if (weight) return rows.finish(normal * rows.working(*weight));
  return rows.finish(bias ? normal + rows.working(*bias) : normal);
}

Tensor rms_norm(Arg x, const Tensor& weight, double eps) {
  Normalization rows("rms_norm", x, -1);
  rows.add_parameter("weight", weight);
  return rows.finish(with_unit_power(rows.input(), rows.axes(), eps) * rows.working(weight));
}

}  // namespace plait
