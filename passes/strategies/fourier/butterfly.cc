#include "passes/strategies/fourier/butterfly.h"

#include <cmath>
#include <numbers>

namespace plait::passes {

using ir::Op;

std::complex<double> root_of_unity(int64_t numerator, int64_t denominator) {
  // Whole quarter turns are taken out in integers, which leaves an angle of at most pi / 4.
  const int64_t quarters = (8 * numerator + denominator) / (2 * denominator);
  const long double angle =
      std::numbers::pi_v<long double> / 2 * (4 * numerator - quarters * denominator) / denominator;
  std::complex<double> root(static_cast<double>(std::cos(angle)), static_cast<double>(-std::sin(angle)));
  for (int64_t turn = 0; turn < quarters % 4; ++turn) root = {root.imag(), -root.real()};
  return root;
}

ComplexValue ComplexArithmetic::add(ComplexValue a, ComplexValue b) const {
  return {scope_.compute(Op::add, {a.real, b.real}), scope_.compute(Op::add, {a.imag, b.imag})};
}

ComplexValue ComplexArithmetic::subtract(ComplexValue a, ComplexValue b) const {
  return {scope_.compute(Op::sub, {a.real, b.real}), scope_.compute(Op::sub, {a.imag, b.imag})};
}

ValueId ComplexArithmetic::multiply_add(ValueId a, ValueId b, ValueId c) const {
  return scope_.target().has_fma ? scope_.compute(Op::fma, {a, b, c})
                                 : scope_.compute(Op::add, {scope_.compute(Op::mul, {a, b}), c});
}

ComplexValue ComplexArithmetic::multiply(ComplexValue a, ComplexValue b) const {
  return {multiply_add(a.real, b.real, negate(scope_.compute(Op::mul, {a.imag, b.imag}))),
          multiply_add(a.real, b.imag, scope_.compute(Op::mul, {a.imag, b.real}))};
}

ComplexValue ComplexArithmetic::scale(ComplexValue a, double factor) const {
  const ValueId constant = scope_.constant(factor, dtype_);
  return {scope_.compute(Op::mul, {a.real, constant}), scope_.compute(Op::mul, {a.imag, constant})};
}

ComplexValue ComplexArithmetic::add_scaled(ComplexValue total, ComplexValue a, double factor) const {
  const ValueId constant = scope_.constant(factor, dtype_);
  return {multiply_add(a.real, constant, total.real), multiply_add(a.imag, constant, total.imag)};
}

ComplexValue ComplexArithmetic::rotate(ComplexValue a, int numerator, int denominator) const {
  if (4 * numerator % denominator == 0) {
    for (int turn = 0; turn < 4 * numerator / denominator; ++turn) a = {a.imag, negate(a.real)};
    return a;
  }
  const std::complex<double> root = root_of_unity(numerator, denominator);
  return multiply(a, {scope_.constant(root.real(), dtype_), scope_.constant(root.imag(), dtype_)});
}

// Elements j and n - j meet the same cosines and opposite sines, and so do results k and n - k.
std::vector<ComplexValue> ComplexArithmetic::odd_prime_butterfly(const std::vector<ComplexValue>& x) const {
  const auto count = static_cast<int>(x.size());
  std::vector<ComplexValue> sums(count), differences(count), result = x;
  for (int j = 1; 2 * j < count; ++j) {
    sums[j] = add(x[j], x[count - j]);
    differences[j] = subtract(x[j], x[count - j]);
    result[0] = add(result[0], sums[j]);
  }
  for (int k = 1; 2 * k < count; ++k) {
    ComplexValue even = x[0];
    ComplexValue odd{};
    for (int j = 1; 2 * j < count; ++j) {
      const std::complex<double> root = root_of_unity(j * k % count, count);
      even = add_scaled(even, sums[j], root.real());
      odd = j == 1 ? scale(differences[j], -root.imag()) : add_scaled(odd, differences[j], -root.imag());
    }
    result[k] = add(even, rotate(odd, 1, 4));
    result[count - k] = subtract(even, rotate(odd, 1, 4));
  }
  return result;
}

std::vector<ComplexValue> ComplexArithmetic::butterfly(const std::vector<ComplexValue>& x) const {
  const auto count = static_cast<int>(x.size());
  if (count == 2) return {add(x[0], x[1]), subtract(x[0], x[1])};
  int parts = 2;
  while (count % parts != 0) ++parts;
  if (parts == count) return odd_prime_butterfly(x);

  // Cooley and Tukey's step, from the transforms of the interleaved parts.
  std::vector<std::vector<ComplexValue>> partial(parts);
  for (int j = 0; j < count; ++j) partial[j % parts].push_back(x[j]);
  for (std::vector<ComplexValue>& part : partial) part = butterfly(part);
  std::vector<ComplexValue> result(count);
  for (int k = 0; k < count / parts; ++k) {
    std::vector<ComplexValue> column(parts);
    for (int part = 0; part < parts; ++part) column[part] = rotate(partial[part][k], part * k, count);
    column = butterfly(column);
    for (int part = 0; part < parts; ++part) result[k + part * count / parts] = column[part];
  }
  return result;
}

}  // namespace plait::passes
