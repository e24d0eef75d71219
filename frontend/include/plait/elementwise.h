// Elementwise ops. Operands broadcast as in NumPy and promote as in PyTorch. A plain number takes the
// tensor's dtype unless it is of a higher kind (bool < integer < float < complex). Integers wrap.
#pragma once

#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// The dtype that tensors of these two meet in. Throws if there is none.
DType promote_types(DType a, DType b, Caller = Caller::current());

// Arithmetic. On booleans, add is "or" and multiply is "and". Dividing integers gives the default float.
[[nodiscard]] Tensor add(Operand a, Operand b);
[[nodiscard]] Tensor subtract(Operand a, Operand b);
[[nodiscard]] Tensor multiply(Operand a, Operand b);
[[nodiscard]] Tensor divide(Operand a, Operand b);
// As Python's // and %: the quotient is floored. For integers, a divisor that is the plain number 0 throws,
// and a tensor's element that is 0 gives 0.
[[nodiscard]] Tensor floor_divide(Operand a, Operand b);
[[nodiscard]] Tensor remainder(Operand a, Operand b);
// For integers, an exponent that is a negative plain number throws. A tensor's negative element gives 0,
// unless the base is 1 or -1.
[[nodiscard]] Tensor pow(Operand base, Operand exponent);
// a * b + c, rounded once.
[[nodiscard]] Tensor fma(Operand a, Operand b, Operand c);
[[nodiscard]] Tensor negative(Arg x);
[[nodiscard]] Tensor positive(Arg x);
[[nodiscard]] Tensor abs(Arg x);
[[nodiscard]] Tensor square(Arg x);
// -1, 0 or 1; NaN for NaN. Of a complex number that is not 0, x / abs(x).
[[nodiscard]] Tensor sign(Arg x);

// NaN wins, and +0 is above -0.
[[nodiscard]] Tensor maximum(Operand a, Operand b);
[[nodiscard]] Tensor minimum(Operand a, Operand b);
// minimum(maximum(x, low), high).
[[nodiscard]] Tensor clip(Arg x, std::optional<Operand> low, std::optional<Operand> high = none);
// The condition is boolean.
[[nodiscard]] Tensor where(Arg condition, Operand if_true, Operand if_false);

// These keep the dtype. round takes ties to even.
[[nodiscard]] Tensor floor(Arg x);
[[nodiscard]] Tensor ceil(Arg x);
[[nodiscard]] Tensor round(Arg x);
[[nodiscard]] Tensor trunc(Arg x);

// Math. Integers and booleans give the default float.
[[nodiscard]] Tensor reciprocal(Arg x);
[[nodiscard]] Tensor sqrt(Arg x);
[[nodiscard]] Tensor rsqrt(Arg x);
[[nodiscard]] Tensor exp(Arg x);
[[nodiscard]] Tensor exp2(Arg x);
[[nodiscard]] Tensor expm1(Arg x);
[[nodiscard]] Tensor log(Arg x);
[[nodiscard]] Tensor log2(Arg x);
[[nodiscard]] Tensor log10(Arg x);
[[nodiscard]] Tensor log1p(Arg x);
[[nodiscard]] Tensor sin(Arg x);
[[nodiscard]] Tensor cos(Arg x);
[[nodiscard]] Tensor tan(Arg x);
[[nodiscard]] Tensor asin(Arg x);
[[nodiscard]] Tensor acos(Arg x);
[[nodiscard]] Tensor atan(Arg x);
[[nodiscard]] Tensor sinh(Arg x);
[[nodiscard]] Tensor cosh(Arg x);
[[nodiscard]] Tensor tanh(Arg x);
[[nodiscard]] Tensor asinh(Arg x);
[[nodiscard]] Tensor acosh(Arg x);
[[nodiscard]] Tensor atanh(Arg x);
[[nodiscard]] Tensor erf(Arg x);
// 1 - erf(x), accurate where that is tiny.
[[nodiscard]] Tensor erfc(Arg x);
// The inverse of erf. It is infinite at -1 and 1, and NaN beyond.
[[nodiscard]] Tensor erfinv(Arg x);
// The logarithm of the magnitude of the gamma function, and its derivative.
[[nodiscard]] Tensor lgamma(Arg x);
[[nodiscard]] Tensor digamma(Arg x);
[[nodiscard]] Tensor atan2(Operand y, Operand x);
[[nodiscard]] Tensor hypot(Operand a, Operand b);
[[nodiscard]] Tensor logaddexp(Operand a, Operand b);
[[nodiscard]] Tensor copysign(Operand magnitude, Operand sign);
[[nodiscard]] Tensor nextafter(Operand from, Operand toward);

// Complex numbers. A real number is its own real part and conjugate, and its imaginary part is 0.
[[nodiscard]] Tensor real(Arg z);
[[nodiscard]] Tensor imag(Arg z);
[[nodiscard]] Tensor conj(Arg z);
// In radians, from -pi to pi.
[[nodiscard]] Tensor angle(Arg z);
// From two real parts, exactly: re + im * i would make NaN of an infinite part.
[[nodiscard]] Tensor make_complex(Operand re, Operand im);

// Activations. relu keeps the dtype. gelu is x times the normal distribution function, and gelu_tanh is its
// usual approximation.
[[nodiscard]] Tensor relu(Arg x);
[[nodiscard]] Tensor sigmoid(Arg x);
[[nodiscard]] Tensor silu(Arg x);
[[nodiscard]] Tensor gelu(Arg x);
[[nodiscard]] Tensor gelu_tanh(Arg x);

// Tests, which give booleans. An integer is compared with a float exactly. Elementwise equality is ==, since
// equal() compares whole tensors.
[[nodiscard]] Tensor not_equal(Operand a, Operand b);
[[nodiscard]] Tensor less(Operand a, Operand b);
[[nodiscard]] Tensor less_equal(Operand a, Operand b);
[[nodiscard]] Tensor greater(Operand a, Operand b);
[[nodiscard]] Tensor greater_equal(Operand a, Operand b);
[[nodiscard]] Tensor isnan(Arg x);
[[nodiscard]] Tensor isinf(Arg x);
[[nodiscard]] Tensor isfinite(Arg x);
[[nodiscard]] Tensor signbit(Arg x);

// Anything but zero counts as true.
[[nodiscard]] Tensor logical_and(Operand a, Operand b);
[[nodiscard]] Tensor logical_or(Operand a, Operand b);
[[nodiscard]] Tensor logical_xor(Operand a, Operand b);
[[nodiscard]] Tensor logical_not(Arg x);

// On integers and booleans.
[[nodiscard]] Tensor bitwise_and(Operand a, Operand b);
[[nodiscard]] Tensor bitwise_or(Operand a, Operand b);
[[nodiscard]] Tensor bitwise_xor(Operand a, Operand b);
[[nodiscard]] Tensor bitwise_invert(Arg x);
// A count outside [0, width) shifts every bit out.
[[nodiscard]] Tensor bitwise_left_shift(Operand a, Operand b);
[[nodiscard]] Tensor bitwise_right_shift(Operand a, Operand b);
// The same bits as another dtype of the same size. Neither may be boolean.
[[nodiscard]] Tensor bitcast(Arg x, DType dtype);

[[nodiscard]] inline Tensor operator+(Operand a, Operand b) { return add(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator-(Operand a, Operand b) { return subtract(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator*(Operand a, Operand b) { return multiply(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator/(Operand a, Operand b) { return divide(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator%(Operand a, Operand b) { return remainder(a.lend(), b.lend()); }
template <class = void>  // as for ==
[[nodiscard]] Tensor operator!=(Operand a, Operand b) {
  return not_equal(a.lend(), b.lend());
}
[[nodiscard]] inline Tensor operator<(Operand a, Operand b) { return less(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator<=(Operand a, Operand b) { return less_equal(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator>(Operand a, Operand b) { return greater(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator>=(Operand a, Operand b) { return greater_equal(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator&(Operand a, Operand b) { return bitwise_and(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator|(Operand a, Operand b) { return bitwise_or(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator^(Operand a, Operand b) { return bitwise_xor(a.lend(), b.lend()); }
[[nodiscard]] inline Tensor operator<<(Operand a, Operand b) {
  return bitwise_left_shift(a.lend(), b.lend());
}
[[nodiscard]] inline Tensor operator>>(Operand a, Operand b) {
  return bitwise_right_shift(a.lend(), b.lend());
}
namespace detail {
[[nodiscard]] Tensor equal_elements(Operand a, Operand b);
}  // namespace detail
template <class = void>  // so that two extents prefer their own operator
[[nodiscard]] Tensor operator==(Operand a, Operand b) {
  return detail::equal_elements(a.lend(), b.lend());
}
[[nodiscard]] inline Tensor operator-(Arg x) { return negative(x); }
[[nodiscard]] inline Tensor operator+(Arg x) { return positive(x); }
[[nodiscard]] inline Tensor operator~(Arg x) { return bitwise_invert(x); }
// It takes the tensor itself, as a conversion to Arg would tie with the one to bool.
[[nodiscard]] inline Tensor operator!(const Tensor& x) { return logical_not({x, Caller()}); }

}  // namespace plait
#pragma GCC visibility pop
