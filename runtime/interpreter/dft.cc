#include "runtime/interpreter/dft.h"

#include <cmath>
#include <numbers>

#include "ir/graph/fourier.h"
#include "runtime/interpreter/arithmetic.h"

namespace plait::runtime::interpreter {
namespace {

using Kind = ir::Fourier::Kind;

// What is known of all the numbers of a signal.
struct Magnitudes {
  long double squares = 0;
  long double spreads = 0;  // the sum of how far each may be from its value
  bool are_finite = true;

  void add(const Estimate& number) {
    const Range range = number.range();
    are_finite = are_finite && !range.has_nan && std::isfinite(range.largest_magnitude());
    if (!are_finite) return;
    const long double value = number.value.to_double();
    squares += std::pow(static_cast<long double>(range.largest_magnitude()), 2);
    spreads += std::max(range.high - value, value - range.low);
  }
};

// A fast transform's error is small beside the norm of the whole spectrum, and not beside each element.
// Nothing, if it may meet an infinity or a NaN: what those spread to depends on the algorithm.
template <class Float>
std::optional<long double> error_bound(const Magnitudes& signal, int64_t length) {
  using Limits = std::numeric_limits<Float>;
  const auto count = static_cast<long double>(length);
  const long double norm = std::sqrt(count * signal.squares);
  if (!signal.are_finite || 8 * count * norm > Limits::max()) return std::nullopt;
  const long double roundings = 8 + 2 * std::log2(count);
  const long double underflow = norm == 0 ? 0 : roundings * count * count * Limits::denorm_min();
  return roundings * Limits::epsilon() * norm + signal.spreads + underflow;
}

}  // namespace

Dft::Dft(const ir::Fourier& fourier, ir::DType dtype) : fourier_(fourier), dtype_(dtype) {
  const int sign = fourier.kind == Kind::forward || fourier.kind == Kind::from_real ? -1 : 1;
  const long double step = sign * 2 * std::numbers::pi_v<long double> / fourier.length;
  for (int64_t k = 0; k < fourier.length; ++k) roots_.push_back(std::polar(1.0L, step * k));
}

// By the definition if the count is a prime, and else from the transforms of interleaved parts.
std::vector<Dft::Complex> Dft::transform(const std::vector<Complex>& signal, int64_t first,
                                         int64_t stride) const {
  const int64_t count = fourier_.length / stride;
  if (count == 1) return {signal[first]};
  int64_t parts = 2;
  while (count % parts != 0) ++parts;
  std::vector<Complex> sums(count);
  for (int64_t part = 0; part < parts; ++part) {
    const std::vector<Complex> own = transform(signal, first + part * stride, stride * parts);
    for (int64_t k = 0; k < count; ++k)
      sums[k] += own[k % std::ssize(own)] * roots_[part * k % count * stride];
  }
  return sums;
}

std::vector<Estimate> Dft::estimate(std::span<const Estimate> operand) const {
  const ir::FourierSide from = operand_side(fourier_);
  const int64_t length = fourier_.length;
  std::vector<Complex> signal;
  Magnitudes magnitudes;
  for (int64_t j = 0; j < length; ++j) {
    const bool is_mirrored = j >= from.extent;
    const Estimate* parts = &operand[(is_mirrored ? length - j : j) * from.parts()];
    magnitudes.add(parts[0]);
    Complex& element = signal.emplace_back(parts[0].value.to_double());
    if (!from.is_complex || (fourier_.kind == Kind::to_real && 2 * j % length == 0)) continue;
    magnitudes.add(parts[1]);
    element.imag((is_mirrored ? -1 : 1) * parts[1].value.to_double());
  }

  const std::optional<long double> error =
      (dtype_ == ir::DType::f32 ? error_bound<float> : error_bound<double>)(magnitudes, length);
  const std::vector<Complex> sums = transform(signal, 0, 1);
  const ir::FourierSide to = result_side(fourier_);
  std::vector<Estimate> result;
  for (int64_t number = 0; number < to.extent * to.parts(); ++number) {
    const Complex& sum = sums[number / to.parts()];
    const long double exact = number % to.parts() == 0 ? sum.real() : sum.imag();
    const auto value = ir::Literal::from_double(round_to(dtype_, exact), dtype_);
    if (!error) {
      result.push_back(Estimate::unknown(value));
      continue;
    }
    Range range{round_to(dtype_, exact - *error), round_to(dtype_, exact + *error)};
    // A zero may have either sign.
    if (range.low == 0) range.low = -0.0;
    if (range.high == 0) range.high = 0.0;
    result.push_back(Estimate::within(value, range));
  }
  return result;
}

}  // namespace plait::runtime::interpreter
