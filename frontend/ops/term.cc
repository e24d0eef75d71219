#include "frontend/ops/term.h"

#include <bit>

#include "frontend/engine/recipes.h"
#include "frontend/ops/promotion.h"
#include "ir/check.h"
#include "ir/float_environment.h"

namespace plait::detail {
namespace {

ir::Literal as_f64(double value) { return {ir::DType::f64, std::bit_cast<uint64_t>(value)}; }

// Whether the library's numbers beside x must leave the choice of precision to x.
bool has_default_numbers(const Tensor& x) { return is_default_float(x) || may_stand_for_default_float(x); }

Shape broadcast_checked_earlier(const Call& call, const Shape& a, const Shape& b) {
  std::optional<Shape> shape = broadcast(call, a, b);
  if (!shape) ir::fail("the terms of a formula do not broadcast");
  return *std::move(shape);
}

}  // namespace

Term Term::iota(const Call& call, Extent count, Device device) {
  call.check_shape({count}, i64);
  return {call, record_iota(count, device, call.caller)};
}

Term Term::number(ir::Literal exact, Passing passing, const Shape& shape) const {
  call_.check_shape(shape, dtype());
  const ir::Literal rounded = exact.cast(to_ir(dtype()));
  return {call_, record_default_float(rounded, exact, passing, shape, value_.device())};
}

Term Term::constant(double value, const Shape& shape) const {
  if (has_default_numbers(value_)) return number(as_f64(value), Passing::compiled_in, shape);
  return constant(ir::Literal::from_double(value, to_ir(dtype())), shape);
}

Term Term::constant(ir::Literal value, const Shape& shape) const {
  if (has_default_numbers(value_) && value.dtype == to_ir(dtype()))
    return number(value, Passing::compiled_in, shape);
  call_.check_shape(shape, from_ir(value.dtype));
  return {call_, record_constant(value, shape, value_.device())};
}

Term Term::scalar(double value) const {
  if (has_default_numbers(value_)) return number(as_f64(value), Passing::at_launch, {});
  return scalar(ir::Literal::from_double(value, to_ir(dtype())));
}

Term Term::scalar(ir::Literal value) const {
  if (has_default_numbers(value_) && value.dtype == to_ir(dtype()))
    return number(value, Passing::at_launch, {});
  return {call_, record_scalar(value, {}, value_.device())};
}

Term Term::count(Extent count, double less) const {
  const ir::DefaultFloatEnvironment environment;
  if (count.is_number()) return scalar(std::max(static_cast<double>(count.value()) - less, 0.0));
  const Term exact(call_, filled_with(call_, {count, call_.caller}, f64, {}, value_.device()));
  return rounded_alike(less == 0 ? exact : (exact + -less).apply(ir::Op::maximum, exact.constant(0)));
}

Term Term::cast(DType dtype) const& { return {call_, detail::cast(call_, value_, dtype)}; }
Term Term::rounded_alike(const Term& wide) const {
  if (!is_default_float(value_)) return wide.cast(dtype());
  return {call_, defaulted(detail::cast(call_, wide.value_, dtype()), call_.caller)};
}
Term Term::bitcast(DType dtype) const { return record(ir::Op::bitcast, dtype, shape(), {&value_}); }
Term Term::copy() const { return {call_, record_copy(value_, call_.caller)}; }
Term Term::reshape(const Shape& shape) const {
  call_.check_shape(shape, dtype());
  return {call_, record_reshape(value_, shape, call_.caller)};
}

Term Term::apply(ir::Op op) const {
  return record(op, takes_a_part(op) ? part_dtype(dtype()) : dtype(), shape(), {&value_});
}

Term Term::apply(ir::Op op, const Term& second) const {
  const DType result = ir::info(op).typing == ir::Typing::compare ? boolean
                       : op == ir::Op::make_complex               ? complex_dtype(dtype())
                                                                  : dtype();
  return record(op, result, broadcast_checked_earlier(call_, shape(), second.shape()),
                {&value_, &second.value_});
}

Term Term::apply(ir::Op op, const Term& second, const Term& third) const {
  const Shape result = broadcast_checked_earlier(
      call_, broadcast_checked_earlier(call_, shape(), second.shape()), third.shape());
  return record(op, third.dtype(), result, {&value_, &second.value_, &third.value_});
}

Term Term::reduce(ir::Combiner combiner, ir::VariableSet axes, KeepDims keep) const {
  if (!accepts(combiner, ir::DType::c64)) call_.real(value_);
  if (ir::finds_position(combiner)) call_.check_shape(reduced_shape(shape(), axes, keep), i64);
  if (!axes.empty()) return {call_, record_reduce(combiner, value_, axes, keep, call_.caller)};
  if (ir::finds_position(combiner)) return constant(ir::Literal{ir::DType::i64, 0}, shape());
  if (combiner == ir::Combiner::squared_deviations) return apply(ir::Op::sub, *this);
  return copy();
}

Term Term::record(ir::Op op, DType dtype, const Shape& shape,
                  std::initializer_list<const Tensor*> operands) const {
  call_.check_shape(shape, dtype);
  if (!accepts(op, ir::DType::c64)) call_.real(value_);
  return {call_, record_elementwise(op, dtype, shape, operands, call_.caller)};
}

Term operator<(const Term& a, double b) {
  return ir::is_float8(to_ir(a.dtype())) ? a.cast(f32) < b : a < a.constant(b);
}
Term operator>(const Term& a, double b) {
  return ir::is_float8(to_ir(a.dtype())) ? a.cast(f32) > b : a.constant(b) < a;
}

Term real(const Term& z) { return is_complex(z.dtype()) ? z.apply(ir::Op::real) : z; }
Term imag(const Term& z) { return is_complex(z.dtype()) ? z.apply(ir::Op::imag) : z.constant(0, z.shape()); }
Term conj(const Term& z) { return is_complex(z.dtype()) ? z.apply(ir::Op::conj) : z; }
Term make_complex(const Term& re, const Term& im) { return re.apply(ir::Op::make_complex, im); }

Tensor rounded_for(const Term& result, DType operands) {
  const DType dtype = float_dtype(operands);
  if (is_float(operands) || result.dtype() == dtype) return result.cast(dtype).tensor();
  return defaulted(cast(result.call(), result.tensor(), dtype), result.call().caller);
}

Shape reduced_shape(const Shape& shape, ir::VariableSet axes, KeepDims keep) {
  ExtentList extents;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!axes.contains(axis)) {
      extents.push_back(shape.extent(axis));
    } else if (keep == KeepDims::yes) {
      extents.push_back(1);
    }
  }
  return Shape(extents);
}

Extent reduced_count(const Shape& shape, ir::VariableSet axes) {
  Extent count = 1;
  for (const int axis : axes) count = count * shape.extent(axis);
  return count;
}

}  // namespace plait::detail
