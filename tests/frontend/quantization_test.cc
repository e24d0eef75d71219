#include <algorithm>
#include <cmath>

#include "ir/literal.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"

namespace plait {
namespace {

// Multiples of a quarter, so that there are ties of both kinds: between magnitudes, and between codes.
Values quarters(int64_t count) {
  Values values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(static_cast<double>((i * i * 7 + i * 3) % 129 - 64) / 4);
  return values;
}

struct PlainQuantized {
  Values codes, scales, values;
};

PlainQuantized quantize_plainly(const Values& x, int bits, size_t group) {
  PlainQuantized result;
  for (auto first = x.begin(); first != x.end(); first += static_cast<int64_t>(group)) {
    const std::span elements(first, group);
    const auto extreme = static_cast<float>(
        *std::ranges::max_element(elements, {}, [](double each) { return std::abs(each); }));
    const float scale = bits == 8 ? std::abs(extreme) / 127 : extreme / -8;
    result.scales.push_back(ir::Literal::from_double(scale, ir::DType::f16).to_double());
    std::vector<int> codes;
    for (const double element : elements) {
      const volatile float exact = scale == 0 ? 0 : static_cast<float>(element) * (1 / scale);  // never fused
      codes.push_back(bits == 8 ? static_cast<int>(std::lround(exact))
                                : std::min(static_cast<int>(exact + 8.5F), 15) - 8);
      result.values.push_back(codes.back() * result.scales.back());
    }
    for (size_t i = 0; i < group * bits / 8; ++i)
      result.codes.push_back(bits == 8 ? codes[i] : codes[i] + 8 + 16 * (codes[i + group / 2] + 8));
  }
  return result;
}

TEST(Quantize, FollowsTheRulesOfGguf) {
  Values x = quarters(5 * 64);
  std::fill_n(x.begin(), 32, 0);
  std::ranges::copy(Values{127, 0.5, -0.5, 2.5, 0x1.fffffep-2}, x.begin() + 32);
  std::ranges::copy(Values{-32, 32, 2, -2, 6}, x.begin() + 64);
  std::ranges::copy(Values{32, -32}, x.begin() + 96);
  const Tensor input = vector_of(x).reshape({5, 64});
  for (const int bits : {8, 4}) {
    const PlainQuantized expected = quantize_plainly(x, bits, 32);
    const auto [codes, scales] = quantize(input, {.bits = bits});
    EXPECT_EQ(codes.dtype(), bits == 8 ? i8 : u8);
    EXPECT_EQ(scales.dtype(), f16);
    EXPECT_TRUE(holds(codes, {5, 8 * bits}, expected.codes));
    EXPECT_TRUE(holds(scales, {5, 2}, expected.scales));
    EXPECT_TRUE(holds(dequantize(codes, scales, {.bits = bits}), {5, 64}, expected.values));
    EXPECT_TRUE(holds(fake_quantize(input, {.bits = bits}), {5, 64}, expected.values));
  }
}

TEST(Quantize, TakesAnyAxisAndWholeRows) {
  const Values x = quarters(3 * 6);
  const PlainQuantized expected = quantize_plainly(x, 4, 6);
  const QuantizationOptions options{.bits = 4, .group = none, .axis = 0};
  const auto [codes, scales] = quantize(vector_of(x, bf16).reshape({3, 6}).t(), options);
  EXPECT_TRUE(holds(codes.t(), {3, 3}, expected.codes));
  EXPECT_TRUE(holds(scales, {1, 3}, expected.scales));
  EXPECT_TRUE(holds(dequantize(codes, scales, options).t(), {3, 6}, expected.values));
  for (const Shape& empty : {Shape{0, 4}, Shape{4, 0}}) {
    const Quantized nothing = quantize(zeros(empty), options);
    EXPECT_EQ(dequantize(nothing.codes, nothing.scales, options).eval().shape(), empty);
  }
}

TEST(Quantize, GivesNanForAGroupThatItCannotHold) {
  const Tensor x = vector_of({1, kNan, -kInf, 1, 1e9, 1, 0, 0, 0x1p-140, 0});
  EXPECT_TRUE(holds(fake_quantize(x, {.group = 2}), {kNan, kNan, kNan, kNan, kNan, kNan, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(isnan(fake_quantize(x, {.bits = 4, .group = 2}, f32)), {1, 1, 1, 1, 0, 0, 0, 0, 0, 0}));
}

TEST(Quantize, RefusesBadArguments) {
  const Tensor x = zeros({2, 48}), codes = zeros({2, 64}, i8), scales = zeros({2, 2}, f16);
  EXPECT_REFUSED(ShapeError, "groups of 32 do not divide the 48 elements along axis 1", quantize(x));
  EXPECT_REFUSED(ShapeError, "groups of 0 do not divide", fake_quantize(x, {.group = 0}));
  EXPECT_REFUSED(ShapeError, "a group cannot have 3", quantize(x, {.bits = 4, .group = 3}));
  EXPECT_REFUSED(Error, "bits must be 8 or 4, not 5", quantize(x, {.bits = 5}));
  EXPECT_REFUSED(DTypeError, "it takes floats", quantize(codes));
  EXPECT_REFUSED(DTypeError, "the scales must be f16, bf16 or f32", quantize(x, {.group = 16}, i8));
  EXPECT_REFUSED(DTypeError, "with 4 bits the codes must be u8", dequantize(codes, scales, {.bits = 4}));
  EXPECT_REFUSED(DTypeError, "the scales must be floats", dequantize(codes, scales.astype(i8)));
  EXPECT_REFUSED(ShapeError, "need scales of shape [2, 4]", dequantize(codes, scales, {.group = 16}));
  EXPECT_REFUSED(ShapeError, "need scales of shape [2, 2]", dequantize(codes, scales[0]));
}

TEST(FakeQuantize, PassesGradientsStraightThrough) {
  const Tensor x = vector_of(quarters(4)), weights = vector_of({1, 2, 3, 4});
  const QuantizationOptions options{.bits = 4, .group = 2};
  const auto rounded = [&](const Tensor& each) { return fake_quantize(each, options); };
  const Function traced = Function::parse(trace(rounded, {{f32, {"n"}}}).dump());
  EXPECT_REFUSED(ShapeError, "groups of 2 do not divide", traced(x[Slice(1)]));
  EXPECT_TRUE(holds(traced(x)[0], quantize_plainly(quarters(4), 4, 2).values));
  EXPECT_TRUE(
      holds(grad([&](const Tensor& each) { return (traced(each)[0] * weights).sum(); }, x), {1, 2, 3, 4}));
  EXPECT_TRUE(holds(grad([&](const Tensor& each) { return (rounded(each) * weights).sum(); }, x.astype(bf16)),
                    bf16, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(jvp(rounded, {x}, {weights}).second[0], {1, 2, 3, 4}));
  const auto slope = [&](const Tensor& at) {
    return grad([&](const Tensor& each) { return square(rounded(each)).sum(); }, at).sum();
  };
  EXPECT_TRUE(holds(grad(slope, x), {2, 2, 2, 2}));
}

TEST(Dequantize, HasAGradientForItsScales) {
  const Tensor codes = vector_of({1, 2, -3, 7}, i8);
  const auto loss = [&](const Tensor& scales) { return dequantize(codes, scales, {.group = 2}).sum(); };
  EXPECT_TRUE(holds(grad(loss, vector_of({1, 1})), {3, 4}));
}

constexpr int64_t kPackedWidth = 512;

TEST(Dequantize, StoresItsCodesAndLetsGoOfWhatWasQuantized) {
  bool is_released = false;
  const std::vector<float> original(kPackedWidth * kPackedWidth, 127);
  Tensor w;
  {
    const auto [codes, scales] = quantize(borrow(original.data(), f32, {kPackedWidth, kPackedWidth},
                                                 {kPackedWidth, 1}, [&] { is_released = true; }));
    w = dequantize(codes, scales);
  }
  const Tensor x = ones({kPackedWidth}).eval();
  EXPECT_TRUE(holds(linear(x, w).eval()[0], {127 * kPackedWidth}));
  EXPECT_TRUE(is_released);
  EXPECT_FALSE(w.is_evaluated());
  EXPECT_THAT(linear(x, w), RunsInKernels(1));
}

// Such a loop is cut into pieces, and each of them stores what the next ones need.
TEST(Dequantize, StaysPackedInALoopThatReadsNothing) {
  const auto [codes, scales] = quantize(eye(kPackedWidth), {.bits = 4});
  eval(codes, scales);
  // The rows are put in another order and back, which no strides can express.
  const Tensor shuffled =
      dequantize(codes, scales, {.bits = 4}).reshape({2, -1, kPackedWidth}).transpose(0, 1).flatten(0, 1);
  const Tensor w = shuffled.reshape({-1, 2, kPackedWidth}).transpose(0, 1).flatten(0, 1);
  Tensor x = zeros({kPackedWidth}).eval();
  const Counters cost = cost_of([&] {
    for (int step = 0; step < 400; ++step) x = abs(abs(linear(x, w) + 1));
    x.eval();
  });
  EXPECT_TRUE(holds(x[5], {400}));
  // A step takes its result and a little scratch memory.
  const int64_t of_a_step = cost_of([&] { linear(x, w).eval(); }).bytes_allocated;
  EXPECT_LT(of_a_step, w.nbytes() / 32);
  EXPECT_LT(cost.bytes_allocated, 400 * of_a_step + w.nbytes() / 4);
  EXPECT_FALSE(w.is_evaluated() || shuffled.is_evaluated());
}

}  // namespace
}  // namespace plait
