#include <cmath>
#include <limits>

#include <plait/elementwise.h>
#include <plait/linalg.h>

#include "frontend/gradients/named_rule.h"
#include "frontend/linalg/arguments.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "ir/float_environment.h"

namespace plait::linalg {
namespace {

using detail::Call, detail::Term, ir::Combiner, ir::Op, ir::VariableSet;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

Term magnitudes(const Term& x) { return {x.call(), abs({x.tensor(), x.call().caller})}; }

// A sum or a maximum of values that are not negative, so that of none is 0. It keeps its axes.
Term combined(const Term& x, Combiner combiner, VariableSet axes) {
  const Extent count = detail::reduced_count(x.shape(), axes);
  if (combiner == Combiner::min)
    x.call().require<ShapeError>(count - 1,
                                 [] { return std::string("there are no elements to take the smallest of"); });
  if (detail::same(count, 0)) return x.constant(0, detail::reduced_shape(x.shape(), axes, keepdims));
  const Term result = x.reduce(combiner, axes, keepdims);
  return combiner == Combiner::max && !count.is_number() ? where(result < 0, result.constant(0), result)
                                                         : result;
}

// As in PyTorch, the gradient at the origin is 0.
Term norm_of_vectors(const Term& x, double ord, VariableSet axes) {
  const ir::DefaultFloatEnvironment environment;
  if (std::isnan(ord)) x.call().fail<ShapeError>("the order must not be NaN");
  if (std::isinf(ord)) return combined(magnitudes(x), ord > 0 ? Combiner::max : Combiner::min, axes);
  if (ord == 1) return combined(magnitudes(x), Combiner::sum, axes);
  const Term re = real(x);
  if (ord == 0)
    return combined(where(x != x.constant(0), re.constant(1), re.constant(0)), Combiner::sum, axes);
  if (ord == 2) {
    const Term squares =
        combined(detail::is_complex(x.dtype()) ? re * re + imag(x) * imag(x) : x * x, Combiner::sum, axes);
    const Term length = squares.apply(Op::sqrt);
    note_rule(detail::kStddevRule, {&squares.tensor()}, length.tensor());
    return length;
  }
  const Term total = combined(magnitudes(x).apply(Op::pow, re.scalar(ord)), Combiner::sum, axes);
  if (ord < 0) return total.apply(Op::pow, re.scalar(1 / ord));
  const Term is_zero = total == total.constant(0);
  return where(is_zero, total.constant(0),
               where(is_zero, total.constant(1), total).apply(Op::pow, re.scalar(1 / ord)));
}

Term of_singular_values(const Term& x, Combiner combiner, int rows, int columns) {
  const VariableSet axes = VariableSet::of(rows) | VariableSet::of(columns);
  detail::ViewBuilder matrices(x.call(), x.tensor());
  for (const int axis : VariableSet::below(x.tensor().ndim()) - axes) matrices.keep(axis);
  matrices.keep(rows);
  matrices.keep(columns);
  const Term s = apply_routine(ir::LinalgRoutine::svdvals, Term(x.call(), matrices.finish())).front();
  const Term result = combined(s, combiner, VariableSet::of(s.tensor().ndim() - 1));
  return {x.call(), detail::record_reshape(result.tensor(), detail::reduced_shape(x.shape(), axes, keepdims),
                                           x.call().caller)};
}

Term norm_of_matrices(const Term& x, const NormOrder& ord, int rows, int columns) {
  if (const auto* name = std::get_if<NamedNorm>(&ord.value)) {
    return *name == NamedNorm::nuclear
               ? of_singular_values(x, Combiner::sum, rows, columns)
               : norm_of_vectors(x, 2, VariableSet::of(rows) | VariableSet::of(columns));
  }
  const double number = std::get<double>(ord.value), size = std::abs(number);
  const Combiner extreme = number > 0 ? Combiner::max : Combiner::min;
  if (size == 2) return of_singular_values(x, extreme, rows, columns);
  if (size != 1 && size != kUnbounded)
    x.call().fail<ShapeError>("a matrix has no norm of order ", number,
                              ": the orders are 1, 2, inf, their negatives, Frobenius and nuclear");
  const Term sums = norm_of_vectors(x, 1, VariableSet::of(size == 1 ? rows : columns));
  return combined(sums, extreme, VariableSet::of(size == 1 ? columns : rows));
}

// One call of a norm.
class Norm {
 public:
  Norm(std::string_view op, Arg x, const std::optional<Axes>& axes, KeepDims keep)
      : given_(op, x),
        x_(given_.cast(detail::inexact_dtype(given_.dtype()))),
        axes_(axes ? x_.call().axes(x.tensor(), *axes) : VariableSet::below(x.tensor().ndim())),
        keep_(keep) {}

  Tensor of_vectors(double ord) const { return finish(norm_of_vectors(x_, ord, axes_)); }
  Tensor of_matrices(const NormOrder& ord, int64_t rows, int64_t columns) const {
    return finish(
        norm_of_matrices(x_, ord, x_.call().axis(x_.tensor(), rows), x_.call().axis(x_.tensor(), columns)));
  }

 private:
  Tensor finish(const Term& kept) const {
    const Call& call = x_.call();
    const Term result(call, detail::record_reshape(
                                kept.tensor(), detail::reduced_shape(x_.shape(), axes_, keep_), call.caller));
    return (detail::is_float(given_.dtype()) ? result.cast(given_.dtype()) : result).tensor();
  }

  Term given_;
  Term x_;
  VariableSet axes_;
  KeepDims keep_;
};

}  // namespace

Tensor vector_norm(Arg x, double ord, const std::optional<Axes>& axes, KeepDims keep) {
  return Norm("vector_norm", x, axes, keep).of_vectors(ord);
}

Tensor matrix_norm(Arg x, NormOrder ord, KeepDims keep) {
  detail::check_matrices({"matrix_norm", x.caller()}, x.tensor());
  return Norm("matrix_norm", x, Axes{-2, -1}, keep).of_matrices(ord, -2, -1);
}

Tensor norm(Arg x, std::optional<NormOrder> ord, const std::optional<Axes>& axes, KeepDims keep) {
  const Call call{"norm", x.caller()};
  const Norm whole(call.op, x, axes, keep);
  const size_t count = axes ? axes->size() : x.tensor().ndim();
  if (!ord && (!axes || count == 1 || count == 2)) return whole.of_vectors(2);
  if (count == 2) return whole.of_matrices(*ord, axes ? axes->begin()[0] : 0, axes ? axes->begin()[1] : 1);
  if (count != 1)
    call.fail<ShapeError>("it takes one axis or two, and has ", count, ": vector_norm takes any");
  if (!std::holds_alternative<double>(ord->value))
    call.fail<ShapeError>("the order of a vector's norm must be a number");
  return whole.of_vectors(std::get<double>(ord->value));
}

}  // namespace plait::linalg
