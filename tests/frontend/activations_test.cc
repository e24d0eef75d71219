#include <cmath>
#include <numbers>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using Reference = long double (*)(long double);

void expect_accurate(Tensor (*activation)(Arg), Reference reference) {
  Values inputs = {-60000, -1000, -700, -100, -88, 88, 100, 1000, 60000};
  for (int i = -2000; i <= 2000; ++i) inputs.push_back(i * 0.00731);
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of(inputs, dtype);
    Values expected = x.to_vector<double>();
    for (double& value : expected) value = static_cast<double>(reference(value));
    // A half type rounds once, from f32.
    EXPECT_TRUE(is_near(activation(x), expected, dtype == f16 || dtype == bf16 ? 0.51 : 8));
  }
}

TEST(Activations, Sigmoid) {
  expect_accurate(sigmoid, [](long double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Activations, Silu) {
  expect_accurate(silu, [](long double x) { return x / (1 + std::exp(-x)); });
}

TEST(Activations, Gelu) {
  expect_accurate(gelu, [](long double x) { return x / 2 * std::erfc(-x / std::sqrt(2.0L)); });
}

TEST(Activations, GeluTanh) {
  expect_accurate(gelu_tanh, [](long double x) {
    return x / 2 *
           (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<long double>) * (x + 0.044715L * x * x * x)));
  });
}

TEST(Activations, HaveTheirLimitsAtTheEndsOfTheDType) {
  for (const auto& [dtype, largest] :
       {std::pair(f16, 65504.0), {bf16, 0x1.fep127}, {f32, 0x1.fffffep127}, {f64, 0x1.fffffffffffffp1023}}) {
    const Tensor x = vector_of({-kInf, -largest, largest, kInf, kNan}, dtype);
    EXPECT_TRUE(holds(sigmoid(x), {0, 0, 1, 1, kNan}));
    for (const Tensor& y : {silu(x), gelu(x), gelu_tanh(x)})
      EXPECT_TRUE(is_near(y, {0, 0, largest, kInf, kNan}, 0));
  }
}

TEST(Activations, Logaddexp) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor a = vector_of({1, 1000, -1000, kInf, -kInf, kInf, -kInf, kNan}, dtype);
    const Tensor b = vector_of({2, 1000, 0, kInf, -kInf, -kInf, 3, kInf}, dtype);
    EXPECT_TRUE(is_near(logaddexp(a, b),
                        {2.3132616875182228, 1000 + std::numbers::ln2, 0, kInf, -kInf, kInf, 3, kNan}, 2));
  }
}

}  // namespace
}  // namespace plait
