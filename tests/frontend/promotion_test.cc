#include <cstdint>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Promotion, OfEveryPairOfDTypes) {
  constexpr std::optional<DType> kNo;
  const std::array<std::array<std::optional<DType>, 13>, 13> table = {{
      {boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64},
      {u8, u8, i16, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64},
      {i8, i16, i8, i32, i16, i64, i32, kNo, i64, f16, bf16, f32, f64},
      {u16, u16, i32, u16, i32, u32, i32, u64, i64, f16, bf16, f32, f64},
      {i16, i16, i16, i32, i16, i64, i32, kNo, i64, f16, bf16, f32, f64},
      {u32, u32, i64, u32, i64, u32, i64, u64, i64, f16, bf16, f32, f64},
      {i32, i32, i32, i32, i32, i64, i32, kNo, i64, f16, bf16, f32, f64},
      {u64, u64, kNo, u64, kNo, u64, kNo, u64, kNo, f16, bf16, f32, f64},
      {i64, i64, i64, i64, i64, i64, i64, kNo, i64, f16, bf16, f32, f64},
      {f16, f16, f16, f16, f16, f16, f16, f16, f16, f16, f32, f32, f64},
      {bf16, bf16, bf16, bf16, bf16, bf16, bf16, bf16, bf16, f32, bf16, f32, f64},
      {f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f64},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64},
  }};
  for (size_t row = 0; row < table.size(); ++row) {
    for (size_t column = 0; column < table.size(); ++column) {
      const Tensor a = ones({2}, kAllDTypes[row]);
      const Tensor b = ones({}, kAllDTypes[column]);
      if (table[row][column]) {
        EXPECT_EQ((a + b).dtype(), *table[row][column]) << a.dtype() << " + " << b.dtype();
        EXPECT_EQ(concat({a, b.unsqueeze(0)}).dtype(), *table[row][column]);
      } else {
        EXPECT_REFUSED(DTypeError, "add: no dtype holds both u64 and i", a + b);
      }
    }
  }
}

TEST(Promotion, KeepsValuesAcrossSigns) {
  EXPECT_TRUE(holds(vector_of({255}, u8) + vector_of({-128}, i8), i16, {127}));
  EXPECT_TRUE(holds(vector_of({4294967295}, u32) > vector_of({-1}, i32), boolean, {1}));
}

TEST(Promotion, ANumberFollowsATensorOfItsKindOrAbove) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = ones({2}, dtype);
    EXPECT_EQ((x * true).dtype(), dtype);
    EXPECT_EQ((2 * x).dtype(), dtype == boolean ? i64 : dtype);
    EXPECT_EQ((x * x.extent(0)).dtype(), dtype == boolean ? i64 : dtype);
    EXPECT_EQ((x * 0.5).dtype(), dtype >= f16 ? dtype : f32);
  }
  EXPECT_TRUE(holds(vector_of({1}, f64) * 0.1, f64, {0.1}));
  EXPECT_TRUE(holds(vector_of({1}, f32) * 0.1, f32, {0.1F}));
  EXPECT_TRUE(holds(vector_of({3}, i32) * 0.5, f32, {1.5}));
}

TEST(Promotion, AnIntegerMustFit) {
  EXPECT_TRUE(holds(zeros({1}, u8) + 255, u8, {255}));
  EXPECT_TRUE(holds(zeros({1}, i8) + -128, i8, {-128}));
  EXPECT_EQ((zeros({}, u64) + UINT64_MAX).item<uint64_t>(), UINT64_MAX);
  EXPECT_EQ((zeros({}, i64) + INT64_MIN).item<int64_t>(), INT64_MIN);
  EXPECT_REFUSED(DTypeError, "add: the number 256 does not fit in u8", zeros({1}, u8) + 256);
  EXPECT_REFUSED(DTypeError, "-129 does not fit in i8", zeros({1}, i8) < -129);
  EXPECT_REFUSED(DTypeError, "does not fit in i64", zeros({1}, i64) + UINT64_MAX);
  EXPECT_REFUSED(DTypeError, "does not fit in f16", full({1}, 100000, f16));
  for (const DType dtype : kUnsignedDTypes)
    EXPECT_REFUSED(DTypeError, "-1 does not fit", zeros({1}, dtype) * -1);
}

TEST(Promotion, NumbersAloneTakeTheDefaults) {
  const Tensor mask = tensor({true, false});
  EXPECT_TRUE(holds(where(mask, 1, 2), i64, {1, 2}));
  EXPECT_TRUE(holds(where(mask, 1, 2.5), f32, {1, 2.5}));
  EXPECT_TRUE(holds(where(mask, false, true), boolean, {0, 1}));
  EXPECT_TRUE(holds(maximum(1, 2), Shape{}, {2}));
}

TEST(Promotion, WideIntegersKeepTheirDigits) {
  EXPECT_TRUE(holds(tensor({999'999'999, 1'000'000'000}) < 1e9, {1, 0}));
  EXPECT_TRUE(holds(tensor({16'777'217}) == tensor({16'777'216.F}), {0}));
  EXPECT_TRUE(holds(tensor({INT64_MAX}) < tensor({0x1p63}), {1}));
  EXPECT_TRUE(holds(tensor({1'700'000'001, 1'700'000'004}).mean(), {1'700'000'002.5}));
  EXPECT_REFUSED(DTypeError, "infinite in f32", tensor({1.F}) * 1e39);
  EXPECT_TRUE(holds(where(tensor({true, false}), tensor({1.F}), -1e39), {1, -kInf}));
}

TEST(Promotion, MathOnIntegersGivesF32) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = ones({2}, dtype);
    for (const Tensor& result : {x / x, exp(x), sqrt(x), reciprocal(x), atan2(x, x), gelu(x), logaddexp(x, x),
                                 logsumexp(x), softmax(x), layer_norm(x)}) {
      EXPECT_EQ(result.dtype(), dtype >= f16 ? dtype : f32);
    }
    for (const Tensor& result : {x.mean(), x.var(), x.stddev()})
      EXPECT_EQ(result.dtype(), dtype >= f16 ? dtype : dtype >= u32 ? f64 : f32);
  }
  EXPECT_TRUE(holds(vector_of({128}, u8) / 256, f32, {0.5}));
}

TEST(Promotion, RefusesDTypesThatAnOpDoesNotTake) {
  const Tensor mask = tensor({true});
  const Tensor x = ones({1});
  EXPECT_REFUSED(DTypeError, "subtract: does not take bool", mask - mask);
  EXPECT_REFUSED(DTypeError, "negative: does not take bool", -mask);
  EXPECT_REFUSED(DTypeError, "pow: does not take bool", pow(mask, true));
  EXPECT_REFUSED(DTypeError, "bitwise_and: does not take f32", x & x);
  EXPECT_REFUSED(DTypeError, "bitwise_invert: does not take f32", ~x);
  EXPECT_REFUSED(DTypeError, "bitwise_left_shift: does not take f32", x << 1);
  EXPECT_REFUSED(DTypeError, "where: the condition is f32[1]", where(x, 1, 2));
  EXPECT_REFUSED(DTypeError, "bitcast: cannot read f32[1] as i64", bitcast(x, i64));
  EXPECT_REFUSED(DTypeError, "bitcast: cannot read bool[1] as u8", bitcast(mask, u8));
}

}  // namespace
}  // namespace plait
