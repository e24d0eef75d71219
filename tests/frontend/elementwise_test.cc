#include <cmath>
#include <cstdint>
#include <utility>

#include "runtime/settings.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Elementwise, ArithmeticOnEveryDType) {
  for (const DType dtype : kNumberDTypes) {
    const Tensor a = vector_of({7, 9, 4}, dtype);
    const Tensor b = vector_of({2, 3, 4}, dtype);
    const Tensor all = concat({a + b, a - b, a * b, floor_divide(a, b), a % b, maximum(a, 8), minimum(a, 8),
                               square(b), fma(a, b, 1), abs(a), +a});
    EXPECT_TRUE(holds(all, dtype, {9, 12, 8, 5, 6, 0, 14, 27, 16, 3,  3, 1, 1, 0, 0, 8, 9,
                                   8, 7,  8, 4, 4, 9, 16, 15, 28, 17, 7, 9, 4, 7, 9, 4}));
  }
}

TEST(Elementwise, ComparisonsOnEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const Tensor a = vector_of({0, 1, 1}, dtype);
    const Tensor b = vector_of({1, 1, 0}, dtype);
    EXPECT_TRUE(holds(concat({a == b, a != b, (a < b), a <= b, (a > b), a >= b}), boolean,
                      {0, 1, 0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 1}));
  }
  const Tensor x = vector_of({kNan});
  EXPECT_TRUE(holds(concat({x == x, x != x, (x < 1), x <= 1, (x > 1), x >= 1}), {0, 1, 0, 0, 0, 0}));
}

TEST(Elementwise, BooleansAndBits) {
  const Tensor a = tensor({false, false, true, true});
  const Tensor b = tensor({false, true, false, true});
  EXPECT_TRUE(holds(concat({a + b, a * b, a ^ b, ~a, abs(a)}), boolean,
                    {0, 1, 1, 1, 0, 0, 0, 1, 0, 1, 1, 0, 1, 1, 0, 0, 0, 0, 1, 1}));
  const Tensor x = vector_of({0, -0.0, 0.5, kNan});
  EXPECT_TRUE(holds(concat({!x, logical_and(x, b), logical_or(x, 0), logical_xor(0.25, x)}), boolean,
                    {1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 0}));
  const Tensor bits = vector_of({12}, u8);
  EXPECT_TRUE(holds(concat({bits & 10, bits | 10, bits ^ 10, ~bits}), u8, {8, 14, 6, 243}));
}

TEST(Elementwise, Broadcasts) {
  EXPECT_TRUE(holds(counting({2, 1}) * 10 + counting({3}), {2, 3}, {0, 1, 2, 10, 11, 12}));
  EXPECT_TRUE(holds(where(tensor({{true}, {false}}), counting({2}), -1), {2, 2}, {0, 1, -1, -1}));
  EXPECT_TRUE(holds(ones({0, 1}) + ones({3}), {0, 3}, {}));
  EXPECT_EQ((ones({2, 1, 1, 1, 1, 1, 3}) + ones({4, 1})).shape(), Shape({2, 1, 1, 1, 1, 4, 3}));
}

TEST(Elementwise, IsNotSimplifiedByRulesOfRealNumbers) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({kInf, kNan, -2, -0.0}, dtype);
    EXPECT_TRUE(holds(x * 0, {kNan, kNan, -0.0, -0.0}));
    EXPECT_TRUE(holds(x * zeros({4}, dtype), {kNan, kNan, -0.0, -0.0}));
    EXPECT_TRUE(holds(x + zeros({4}, dtype), {kInf, kNan, -2, 0}));
    EXPECT_TRUE(holds(x - x, {kNan, kNan, 0, 0}));
    EXPECT_TRUE(holds(x / x, {kNan, kNan, 1, kNan}));
    EXPECT_TRUE(holds(log(exp(vector_of({1000}, dtype))), {kInf}));
    EXPECT_TRUE(holds(floor(vector_of({41, 82}, dtype) / 41), {1, 2}));
  }
  EXPECT_TRUE(holds(log(exp(vector_of({100}))), {kInf}));
  EXPECT_TRUE(holds((vector_of({1}) + 1e8) - 1e8, {0}));
  EXPECT_TRUE(holds(vector_of({0x1p-126}) * 0.5, {0x1p-127}));
}

TEST(Elementwise, EachOpRoundsToItsDType) {
  EXPECT_TRUE(holds(vector_of({2049}).astype(f16).astype(f32), {2048}));
  EXPECT_TRUE(holds(vector_of({257}).astype(bf16).astype(f32), {256}));
  EXPECT_TRUE(holds(vector_of({2048}, f16) + 1 + 1, {2048}));
  EXPECT_TRUE(holds(vector_of({256}, bf16) + 1 + 1, {256}));
  const Tensor x = vector_of({1 + 0x1p-12});
  EXPECT_TRUE(holds(x * x - 1, {0x1p-11}));
  EXPECT_TRUE(holds(fma(x, x, -1), {0x1p-11 + 0x1p-24}));
}

TEST(Elementwise, FusedAndUnfusedAgreeAtEveryLength) {
  for (const DType dtype : kFloatDTypes) {
    for (const int length : {1, 17, 67}) {
      const Tensor x = linspace(-4, 4, length, dtype).eval();
      const auto program = [&] { return (gelu(x * 1.1 + 0.3) / (exp(x) + 3) - tanh(x)).eval(); };
      const Tensor fused = program();
      const runtime::ScopedSettings unfused({.fuse = false});
      EXPECT_EQ(program().to_bytes(), fused.to_bytes()) << dtype << " " << length;
    }
  }
}

TEST(Elementwise, ExtremaKeepNanAndOrderZeros) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor a = vector_of({kNan, 1, 0, -0.0}, dtype);
    const Tensor b = vector_of({1, kNan, -0.0, 0}, dtype);
    EXPECT_TRUE(holds(maximum(a, b), {kNan, kNan, 0, 0}));
    EXPECT_TRUE(holds(minimum(a, b), {kNan, kNan, -0.0, -0.0}));
    EXPECT_TRUE(holds(relu(vector_of({kNan, -1, 2, -kInf}, dtype)), {kNan, 0, 2, 0}));
  }
}

TEST(Elementwise, Clip) {
  const Tensor x = vector_of({0, 2, 5, kNan});
  EXPECT_TRUE(holds(clip(x, 1, 3), {1, 2, 3, kNan}));
  EXPECT_TRUE(holds(clip(x, 3, 1), {1, 1, 1, kNan}));
  EXPECT_TRUE(holds(clip(x, 1), {1, 2, 5, kNan}));
  EXPECT_TRUE(holds(clip(x, none, x * 0.5), {0, 1, 2.5, kNan}));
  EXPECT_TRUE(holds(clip(vector_of({0, 9}, u8), 0.5, 3), f32, {0.5, 3}));
}

TEST(Elementwise, Rounding) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({0.5, 1.5, 2.5, -0.5, -1.75}, dtype);
    EXPECT_TRUE(holds(round(x), dtype, {0, 2, 2, -0.0, -2}));
    EXPECT_TRUE(holds(concat({floor(x), ceil(x), trunc(x)}),
                      {0, 1, 2, -1, -2, 1, 2, 3, -0.0, -1, 0, 1, 2, -0.0, -1}));
  }
  EXPECT_TRUE(holds(floor(vector_of({16777217}, i32)), i32, {16777217}));
}

TEST(Elementwise, SignsAndClasses) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({-kInf, -2, -0.0, 3, kNan}, dtype);
    EXPECT_TRUE(holds(sign(x), dtype, {-1, -1, 0, 1, kNan}));
    EXPECT_TRUE(holds(copysign(2, x), dtype, {-2, -2, -2, 2, 2}));
    EXPECT_TRUE(holds(concat({isnan(x), isinf(x), isfinite(x), signbit(x)}), boolean,
                      {0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0}));
  }
  for (const DType dtype : kSignedDTypes)
    EXPECT_TRUE(holds(sign(vector_of({-kInf, 0, 7}, dtype)), dtype, {-1, 0, 1}));
  for (const DType dtype : kUnsignedDTypes)
    EXPECT_TRUE(holds(sign(vector_of({kInf, 0}, dtype)), dtype, {1, 0}));
  const Tensor n = vector_of({-1, 1}, i32);
  EXPECT_TRUE(holds(concat({isnan(n), isinf(n), isfinite(n), signbit(n)}), {0, 0, 0, 0, 1, 1, 1, 0}));
}

TEST(Elementwise, Nextafter) {
  const Tensor from = vector_of({1, 1, -1, 0, 0, 0x1p-149, kInf, 0, kNan, 1});
  const Tensor toward = vector_of({2, 0, 0, 1, -1, -1, 0, -0.0, 1, kNan});
  EXPECT_TRUE(holds(nextafter(from, toward), {1 + 0x1p-23, 1 - 0x1p-24, -1 + 0x1p-24, 0x1p-149, -0x1p-149, 0,
                                              0x1.fffffep127, -0.0, kNan, kNan}));
  EXPECT_TRUE(holds(nextafter(vector_of({1, 65504}, f16), kInf), {1 + 0x1p-10, kInf}));
  EXPECT_TRUE(holds(nextafter(vector_of({1}, bf16), 2), {1 + 0x1p-7}));
  EXPECT_TRUE(holds(nextafter(vector_of({1}, f64), 2), {1 + 0x1p-52}));
}

TEST(Elementwise, IntegersWrapAndDivideByFlooring) {
  for (const DType dtype : kSignedDTypes) {
    const double lowest = vector_of({-kInf}, dtype).item<double>();
    const Tensor a = vector_of({-7, 7, -7, 5, lowest}, dtype);
    const Tensor b = vector_of({2, -2, -2, 0, -1}, dtype);
    EXPECT_TRUE(holds(floor_divide(a, b), dtype, {-4, -4, 3, 0, lowest}));
    EXPECT_TRUE(holds(a % b, dtype, {1, -1, -1, 0, 0}));
    EXPECT_TRUE(holds(concat({vector_of({kInf}, dtype) + 1, -a[Slice(4)], abs(a[Slice(4)])}),
                      {lowest, lowest, lowest}));
  }
  for (const DType dtype : kUnsignedDTypes) {
    const Tensor highest = vector_of({kInf}, dtype);
    const Tensor zero = zeros({1}, dtype);
    EXPECT_TRUE(
        holds(concat({highest + 1, -highest, floor_divide(highest, zero), highest % zero}), {0, 1, 0, 0}));
    EXPECT_REFUSED(ShapeError, "divided by 0", floor_divide(highest, 0));
    EXPECT_REFUSED(ShapeError, "divided by 0", highest % 0);
  }
  EXPECT_TRUE(holds(vector_of({-7, 7.5}) % vector_of({2, -2}), {1, -0.5}));
}

TEST(Elementwise, ShiftsPastTheWidth) {
  for (const DType dtype : kSignedDTypes) {
    const auto width = static_cast<double>(8 * ones({}, dtype).nbytes());
    const Tensor counts = vector_of({1, width, width + 1, -1}, dtype);
    EXPECT_TRUE(holds(concat({6 << counts, 6 >> counts, -6 >> counts}), dtype,
                      {12, 0, 0, 0, 3, 0, 0, 0, -3, -1, -1, -1}));
  }
  for (const DType dtype : kUnsignedDTypes) {
    const auto width = static_cast<double>(8 * ones({}, dtype).nbytes());
    EXPECT_TRUE(holds(vector_of({kInf}, dtype) >> vector_of({width - 1, width}, dtype), {1, 0}));
  }
}

TEST(Elementwise, CastsTruncateAndSaturate) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({-1.75, 1.75, 512, -512, kNan, kInf}, dtype);
    EXPECT_TRUE(holds(x.astype(i8), {-1, 1, 127, -128, 0, 127}));
    EXPECT_TRUE(holds(x.astype(u8), {0, 1, 255, 0, 0, 255}));
    EXPECT_TRUE(holds(x.astype(i32), {-1, 1, 512, -512, 0, INT32_MAX}));
    EXPECT_EQ(x.astype(u64).to_vector<uint64_t>(), std::vector<uint64_t>({0, 1, 512, 0, 0, UINT64_MAX}));
    EXPECT_TRUE(holds(x.astype(boolean), {1, 1, 1, 1, 1, 1}));
  }
  EXPECT_TRUE(holds(vector_of({256, -1}, i32).astype(u8), {0, 255}));
  EXPECT_TRUE(holds(bitcast(vector_of({1}), u32), u32, {0x3f800000}));
  EXPECT_TRUE(holds(bitcast(vector_of({0x3c00}, u16), f16), f16, {1}));
}

TEST(Elementwise, Powers) {
  const Values bases = {-2, 0.5, -0.0, kInf, kNan};
  for (const DType dtype : kFloatDTypes) {
    for (int exponent = -3; exponent <= 5; ++exponent) {
      Values expected;
      for (const double base : bases) expected.push_back(std::pow(base, exponent));
      EXPECT_TRUE(is_near(pow(vector_of(bases, dtype), exponent), expected, 4)) << exponent;
    }
  }
  EXPECT_TRUE(holds(pow(vector_of({0x1p70}), -2), {0x1p-140}));
  EXPECT_TRUE(holds(pow(vector_of({-0.0, -kInf}), 0.5), {0, kInf}));
  EXPECT_TRUE(holds(pow(vector_of({3, 7}, u8), 3), u8, {27, 87}));
  EXPECT_TRUE(holds(pow(vector_of({2, 1, -1}, i32), tensor(-1)), i32, {0, 1, -1}));
  EXPECT_REFUSED(ShapeError, "negative power", pow(vector_of({2}, i32), -1));
  EXPECT_TRUE(holds(pow(2, vector_of({0, 10}, i32)), i32, {1, 1024}));
  EXPECT_TRUE(holds(pow(vector_of({3}, i32), 2.0), f32, {9}));
}

TEST(Elementwise, EachMathFunctionIsTheOneItIsNamedFor) {
  const Tensor x = vector_of({0.5}, f64);
  const std::vector<std::pair<Tensor, double>> cases = {{sqrt(x), std::sqrt(0.5)},
                                                        {rsqrt(x), std::sqrt(2.0)},
                                                        {reciprocal(x), 2},
                                                        {exp(x), std::exp(0.5)},
                                                        {exp2(x), std::exp2(0.5)},
                                                        {expm1(x), std::expm1(0.5)},
                                                        {log(x), std::log(0.5)},
                                                        {log2(x), -1},
                                                        {log10(x), std::log10(0.5)},
                                                        {log1p(x), std::log1p(0.5)},
                                                        {sin(x), std::sin(0.5)},
                                                        {cos(x), std::cos(0.5)},
                                                        {tan(x), std::tan(0.5)},
                                                        {asin(x), std::asin(0.5)},
                                                        {acos(x), std::acos(0.5)},
                                                        {atan(x), std::atan(0.5)},
                                                        {sinh(x), std::sinh(0.5)},
                                                        {cosh(x), std::cosh(0.5)},
                                                        {tanh(x), std::tanh(0.5)},
                                                        {asinh(x), std::asinh(0.5)},
                                                        {acosh(x + 1), std::acosh(1.5)},
                                                        {atanh(x), std::atanh(0.5)},
                                                        {erf(x), std::erf(0.5)},
                                                        {atan2(x, -2), std::atan2(0.5, -2)},
                                                        {hypot(x, 1.2), 1.3}};
  for (const auto& [result, expected] : cases) EXPECT_TRUE(is_near(result, {expected}, 4));
}

TEST(Elementwise, ResultsNeverShareStorageWithOperands) {
  const Tensor x = counting({2, 2}, i32);
  for (const Tensor& result :
       {+x, floor(x), pow(x, 1), clip(x, none), bitcast(x, i32), x.sum({}), x.max({}), roll(x, 2, 0),
        roll(x, 4), repeat(x, 1), tile(x, {1}), pad(x, {{0, 0}, {0, 0}}), concat({x}), full({2, 2}, x)}) {
    EXPECT_FALSE(result.shares_storage_with(x));
    EXPECT_TRUE(result.is_contiguous());
    EXPECT_TRUE(holds(result, {0, 1, 2, 3}));
  }
  EXPECT_TRUE(x.astype(i32).shares_storage_with(x));
  EXPECT_TRUE(x.contiguous().shares_storage_with(x));
}

}  // namespace
}  // namespace plait
