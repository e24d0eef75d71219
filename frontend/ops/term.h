// The notation that composite ops are written in. Terms do not promote, and their shapes must broadcast: the
// public op has seen to both. A plain number beside a term is one of the library's own constants.
#pragma once

#include <utility>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/record.h"
#include "ir/algebra/variable_set.h"
#include "ir/literal.h"
#include "ir/op.h"

namespace plait::detail {

class Term {
 public:
  Term(const Call& call, Tensor value) : call_(call), value_(std::move(value)) {}
  // The argument of a public op. Throws if it holds nothing.
  Term(std::string_view op, Arg x) : call_{op, x.caller()}, value_(call_.defined(x.tensor())) {}
  Term(const Call& call, const Operand& operand, const Common& common)
      : Term(call, *Converted(call, operand, common).get()) {}
  // i64[count]: 0, 1, 2, ...
  static Term iota(const Call& call, Extent count, Device device);

  const Call& call() const { return call_; }
  const Tensor& tensor() const& { return value_; }
  Tensor tensor() && { return std::move(value_); }
  const Shape& shape() const { return shape_of(value_); }
  DType dtype() const { return value_.dtype(); }

  // A number of this term's dtype at every position. A constant is compiled in, a scalar passed at launch.
  // It is of the default float if this term is.
  Term constant(double value, const Shape& shape = {}) const;
  Term constant(ir::Literal value, const Shape& shape = {}) const;
  Term scalar(double value) const;
  Term scalar(ir::Literal value) const;
  // A number of elements, less a correction, and no less than 0. The dtype is a float.
  Term count(Extent count, double less = 0) const;

  Term cast(DType dtype) const&;
  Term cast(DType dtype) && { return dtype == this->dtype() ? std::move(*this) : cast(dtype); }
  // For an f64 that was computed for this term: in this one's dtype, and of the default float if this is.
  Term rounded_alike(const Term& wide) const;
  Term bitcast(DType dtype) const;
  Term copy() const;
  Term reshape(const Shape& shape) const;
  Term apply(ir::Op op) const;
  Term apply(ir::Op op, const Term& second) const;
  Term apply(ir::Op op, const Term& second, const Term& third) const;
  // No reduced axis is always empty, and the dtype is not a half type. There may be no axes.
  Term reduce(ir::Combiner combiner, ir::VariableSet axes, KeepDims keep) const;

 private:
  Term number(ir::Literal exact, Passing passing, const Shape& shape) const;
  Term record(ir::Op op, DType dtype, const Shape& shape,
              std::initializer_list<const Tensor*> operands) const;

  Call call_;
  Tensor value_;
};

inline Term operator-(const Term& x) { return x.apply(ir::Op::neg); }
inline Term operator+(const Term& a, const Term& b) { return a.apply(ir::Op::add, b); }
inline Term operator-(const Term& a, const Term& b) { return a.apply(ir::Op::sub, b); }
inline Term operator*(const Term& a, const Term& b) { return a.apply(ir::Op::mul, b); }
inline Term operator/(const Term& a, const Term& b) { return a.apply(ir::Op::div, b); }
inline Term operator&(const Term& a, const Term& b) { return a.apply(ir::Op::bit_and, b); }
inline Term operator|(const Term& a, const Term& b) { return a.apply(ir::Op::bit_or, b); }
inline Term operator==(const Term& a, const Term& b) { return a.apply(ir::Op::equal, b); }
inline Term operator!=(const Term& a, const Term& b) { return a.apply(ir::Op::not_equal, b); }
inline Term operator<(const Term& a, const Term& b) { return a.apply(ir::Op::less, b); }
inline Term operator<=(const Term& a, const Term& b) { return a.apply(ir::Op::less_equal, b); }

inline Term operator+(const Term& a, double b) { return a + a.constant(b); }
inline Term operator*(const Term& a, double b) { return a * a.constant(b); }
inline Term operator/(double a, const Term& b) { return b.constant(a) / b; }
// An 8-bit float is widened first, as it may not hold the number: f8e4m3 has no infinity.
Term operator<(const Term& a, double b);
Term operator>(const Term& a, double b);

inline Term abs(const Term& x) { return x.apply(ir::Op::abs); }
inline Term exp(const Term& x) { return x.apply(ir::Op::exp); }
inline Term fma(const Term& a, const Term& b, const Term& c) { return a.apply(ir::Op::fma, b, c); }
inline Term where(const Term& condition, const Term& a, const Term& b) {
  return condition.apply(ir::Op::select, a, b);
}

// Of a real term these give itself, zeros and itself.
Term real(const Term& z);
Term imag(const Term& z);
Term conj(const Term& z);
// The parts are both f32 or both f64.
Term make_complex(const Term& re, const Term& im);

// The result of math on operands of that dtype, in its own. For integers that is the default float.
Tensor rounded_for(const Term& result, DType operands);

// The shape that a reduction gives.
Shape reduced_shape(const Shape& shape, ir::VariableSet axes, KeepDims keep);
// The number of elements that go into each of its results.
Extent reduced_count(const Shape& shape, ir::VariableSet axes);

}  // namespace plait::detail
