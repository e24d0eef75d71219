#include "tests/frontend/expectations.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "frontend/errors.h"
#include "frontend/io/elements.h"

namespace plait {
namespace {

testing::AssertionResult compare(const Tensor& x, const Values& expected,
                                 const std::function<bool(double, double)>& agree) {
  const Values actual = x.to_vector<double>();
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the shape is " << x.shape();
  for (size_t i = 0; i < actual.size(); ++i) {
    if ((std::isnan(actual[i]) && std::isnan(expected[i])) || agree(actual[i], expected[i])) continue;
    return testing::AssertionFailure() << "element " << i << " of " << x.dtype() << x.shape() << " is "
                                       << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

double epsilon_of(DType dtype) {
  if (dtype == f16) return 0x1p-10;
  if (dtype == bf16) return 0x1p-7;
  return dtype == f32 ? 0x1p-23 : 0x1p-52;
}

}  // namespace

Tensor vector_of(const Values& values, DType dtype) {
  std::vector<std::byte> bytes(values.size() * ir::byte_size(detail::to_ir(dtype)));
  for (size_t i = 0; i < values.size(); ++i) {
    detail::store_element(bytes.data(), i, ir::Literal::from_double(values[i], detail::to_ir(dtype)));
  }
  return from_bytes(bytes, {values.size()}, dtype);
}

Tensor counting(const Shape& shape, DType dtype) {
  Values values(zeros(shape).numel());
  std::iota(values.begin(), values.end(), 0);
  return from_bytes(vector_of(values, dtype).to_bytes(), shape, dtype);
}

testing::AssertionResult holds(const Tensor& x, const Values& values) {
  return compare(x, values, [](double a, double b) { return a == b && std::signbit(a) == std::signbit(b); });
}

testing::AssertionResult holds(const Tensor& x, DType dtype, const Values& values) {
  if (x.dtype() != dtype)
    return testing::AssertionFailure() << "the dtype is " << x.dtype() << ", not " << dtype;
  return holds(x, values);
}

testing::AssertionResult holds(const Tensor& x, const Shape& shape, const Values& values) {
  if (x.shape() != shape)
    return testing::AssertionFailure() << "the shape is " << x.shape() << ", not " << shape;
  return holds(x, values);
}

testing::AssertionResult is_near(const Tensor& x, const Values& values, double epsilons) {
  const double tolerance = epsilons * epsilon_of(x.dtype());
  return compare(x, values, [&](double a, double b) {
    return a == b || (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b)));
  });
}

testing::AssertionResult is_refused(const std::function<void()>& call, const std::type_info& type,
                                    std::string_view text, std::string_view file) {
  try {
    call();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (typeid(error) == type && message.find(text) != std::string_view::npos &&
        message.starts_with(std::filesystem::path(file).filename().string())) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it threw " << typeid(error).name() << ": " << message;
  }
  return testing::AssertionFailure() << "it did not throw";
}

}  // namespace plait
