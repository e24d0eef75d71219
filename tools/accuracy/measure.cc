#include "tools/accuracy/measure.h"

#include <random>
#include <vector>

#include "tools/accuracy/reference.h"

namespace accuracy {
namespace {

constexpr uint64_t kBlock = 1 << 14;  // elements, so that a block stays in cache
constexpr uint32_t kSignBit = 0x80000000;

template <class Float>
plait::Tensor as_tensor(const std::vector<Float>& values) {
  return plait::from_vector(values, {values.size()});
}

template <class Float, class Wide>
Error error_at(const Function& function, Float x, Float actual, Wide exact) {
  if (function.magnitude_if_negative == nullptr || !(x < 0) || !std::isfinite(static_cast<Float>(exact)) ||
      !std::isfinite(actual))
    return error_of(actual, exact);
  const auto units = static_cast<double>(std::abs(actual - exact) / function.magnitude_if_negative(x) /
                                         std::numeric_limits<Float>::epsilon());
  return {units, std::ceil(units)};
}

// A correctly rounded result needs no closer look, and the fast reference nominates the worst of the rest.
void compare_block(const Function& function, const std::vector<float>& inputs,
                   std::span<const double> reference, WorstError& worst) {
  const plait::Tensor x = as_tensor(inputs);
  const plait::Tensor result = function.compute(x, x);
  const std::span<const float> actual = result.data<float>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (bits_of(actual[i]) == bits_of(static_cast<float>(reference[i]))) continue;
    if (!worst.is_exceeded_by(error_at(function, inputs[i], actual[i], reference[i]))) continue;
    worst.include(error_at(function, inputs[i], actual[i], function.in_long_double(inputs[i], 0)), inputs[i]);
  }
}

// A quarter are any bits at all. The rest are spread evenly over ranges around zero, from about 1/16 to 1024.
template <class Float>
std::vector<Float> random_block(std::mt19937_64& random) {
  std::vector<Float> values(kBlock);
  for (Float& value : values) {
    const auto bits = static_cast<decltype(bits_of(value))>(random());
    const int scale = static_cast<int>(random() % 20) - 4;
    const Float unit = std::uniform_real_distribution<Float>(-1, 1)(random);
    // The product fills the low bits, which a uniform draw leaves at zero in small values.
    value = scale > 10 ? std::bit_cast<Float>(bits) : std::ldexp(unit * static_cast<Float>(1.1), scale);
  }
  return values;
}

}  // namespace

WorstError sweep_f32(const Function& function, uint32_t stride) {
  WorstError worst;
  std::vector<float> inputs;
  std::vector<double> reference;
  for (uint64_t first = 0; first < kSignBit; first += kBlock * stride) {
    inputs.resize(std::min(kBlock, (kSignBit - first + stride - 1) / stride));
    reference.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(first + i * stride));
    compute_reference(function, inputs, reference);
    compare_block(function, inputs, reference, worst);

    for (float& input : inputs) input = -input;
    if (function.symmetry == Symmetry::none) compute_reference(function, inputs, reference);
    if (function.symmetry == Symmetry::odd) {
      for (double& value : reference) value = -value;
    }
    compare_block(function, inputs, reference, worst);
  }
  return worst;
}

template <class Float>
WorstError sample(const Function& function, int64_t count) {
  WorstError worst;
  std::mt19937_64 random;
  for (int64_t done = 0; done < count; done += kBlock) {
    const std::vector<Float> x = random_block<Float>(random);
    const std::vector<Float> y = function.arity == 2 ? random_block<Float>(random) : x;
    const plait::Tensor result = function.compute(as_tensor(x), as_tensor(y));
    const std::span<const Float> actual = result.data<Float>();
    for (size_t i = 0; i < kBlock; ++i)
      worst.include(error_at(function, x[i], actual[i], function.in_long_double(x[i], y[i])), x[i], y[i]);
  }
  return worst;
}

template WorstError sample<float>(const Function&, int64_t);
template WorstError sample<double>(const Function&, int64_t);

}  // namespace accuracy
