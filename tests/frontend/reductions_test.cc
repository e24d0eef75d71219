#include <cmath>
#include <cstdint>
#include <numbers>

#include "runtime/settings.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Reductions, OnEveryDType) {
  for (const DType dtype : kNumberDTypes) {
    const Tensor x = vector_of({1, 9, 2, 3, 0, 3}, dtype).reshape({2, 3});
    const bool is_unsigned = dtype == u8 || dtype == u16 || dtype == u32 || dtype == u64;
    const DType total = dtype >= f16 ? dtype : (is_unsigned ? u64 : i64);
    EXPECT_TRUE(holds(concat({x.sum(1), x.prod(0)}), total, {12, 6, 3, 0, 6}));
    EXPECT_TRUE(holds(concat({x.max(1), x.min(0)}), dtype, {9, 3, 1, 0, 2}));
    EXPECT_TRUE(holds(concat({x.argmax(1), x.argmin(0)}), i64, {1, 0, 0, 1, 0}));
    EXPECT_TRUE(holds(concat({x.any(1), x.all(0)}), boolean, {1, 1, 1, 0, 1}));
    EXPECT_TRUE(holds(concat({x.mean(1), x.var(0), x.stddev(0)}), {4, 2, 1, 20.25, 0.25, 1, 4.5, 0.5}));
  }
  const Tensor mask = tensor({false, true, true, false});
  EXPECT_TRUE(holds(stack({mask.sum(), mask.prod(), mask.argmax(), mask.argmin()}), i64, {2, 0, 1, 0}));
  EXPECT_TRUE(holds(stack({mask.max(), mask.min()}), boolean, {1, 0}));
  EXPECT_TRUE(holds(mask.mean(), f32, {0.5}));
}

TEST(Reductions, TakeAllSomeOrNoAxes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_TRUE(holds(sum(x), Shape{}, {66}));
  EXPECT_TRUE(holds(sum(x, {-1, 0}), Shape{3}, {14, 22, 30}));
  EXPECT_TRUE(holds(max(x, {0, 2}, keepdims), {1, 3, 1}, {7, 9, 11}));
  EXPECT_TRUE(holds(argmax(x, {2, 0}), {3, 3, 3}));
  const Tensor y = vector_of({2, kInf});
  for (const Tensor& same : {y.sum({}), y.prod({}), y.mean({}), y.min({}), logsumexp(y, {})})
    EXPECT_TRUE(holds(same, {2, kInf}));
  EXPECT_TRUE(holds(y.argmax({}), i64, {0, 0}));
  EXPECT_TRUE(holds(y.var({}), {0, kNan}));
  EXPECT_TRUE(holds(tensor(3).sum(), i64, {3}));
  EXPECT_REFUSED(ShapeError, "sum: axis 3 is out of range for f32[2, 3, 2]", x.sum(3));
  EXPECT_REFUSED(ShapeError, "mean: axis 2 of f32[2, 3, 2] comes twice", x.mean({2, -1}));
}

TEST(Reductions, OfNoElements) {
  const Tensor x = zeros({2, 0});
  EXPECT_TRUE(holds(concat({x.sum(1), x.prod(1), x.mean(1), x.var(1), logsumexp(x, 1)}), f32,
                    {0, 0, 1, 1, kNan, kNan, kNan, kNan, -kInf, -kInf}));
  EXPECT_TRUE(holds(stack({x.any(), x.all()}), boolean, {0, 1}));
  EXPECT_TRUE(holds(zeros({0}, u8).sum(0, keepdims), u64, {0}));
  EXPECT_REFUSED(ShapeError, "max: axis 1 of f32[2, 0] has no elements", x.max(1));
  EXPECT_REFUSED(ShapeError, "min: axis 1", x.min());
  EXPECT_REFUSED(ShapeError, "argmax: axis 1", x.argmax(1));
  EXPECT_REFUSED(ShapeError, "argmin: axis 1", x.argmin());
  for (const Tensor& empty : {x.max(0), x.argmin(0), x.sum(0), x.var(0), zeros({0, 3}).max(1)})
    EXPECT_TRUE(holds(empty, Shape{0}, {}));
}

TEST(Reductions, SumsDoNotStallOrOverflow) {
  constexpr int64_t kLong = (1 << 24) + 1024;
  EXPECT_TRUE(holds(ones({kLong}).sum(), {16778240}));
  EXPECT_TRUE(holds(ones({kLong, 2}).sum(0), {16778240, 16778240}));
  EXPECT_TRUE(holds(ones({5000}, f16).sum(), f16, {5000}));
  EXPECT_TRUE(holds(ones({1024}, bf16).sum(), bf16, {1024}));
  EXPECT_TRUE(holds(full({100}, 60000, f16).mean(), f16, {60000}));
  EXPECT_TRUE(holds(full({300}, 127, i8).sum(), {38100}));
  EXPECT_TRUE(holds(vector_of({255, 255}, u8).prod(), {65025}));
}

TEST(Reductions, CountPastThirtyOneBits) {
  EXPECT_TRUE(holds(vector_of({1}, u8).broadcast_to({(1 << 30) + 1, 2}).flatten().sum(), u64, {2147483650}));
}

TEST(Reductions, IgnoreTheLanesPastTheEnd) {
  EXPECT_TRUE(holds(vector_of({9, 3, 7, 4, 6}, i8).min(), {3}));
  for (int length = 1; length <= 3 * 64; ++length) {
    Values values(length, 9);
    values[length * 2 / 3] = 3;
    ASSERT_TRUE(holds(vector_of(values, i8).min(), {3})) << length;
  }
  for (const int length : {1, 15, 17, 49}) {
    const Tensor x = vector_of(Values(length, -1));
    EXPECT_TRUE(holds(
        stack({x.max(), x.prod(), x.var(), (x < 0).all(), (x >= 0).any(), x.argmax(), exp(x + 1).mean()}),
        {-1, -1, 0, 1, 0, 0, 1}));
  }
}

TEST(Reductions, PositionsAreLogicalAndFirst) {
  EXPECT_TRUE(holds((tensor({{1.F, 9.F, 2.F}, {3.F, 4.F, 5.F}}).t() + 1).argmax(), {2}));
  EXPECT_TRUE(holds(vector_of({2, 7, 7, 1}).argmax(), {1}));
  EXPECT_TRUE(holds(vector_of({2, 7, 7, 1, 0}).flip(0).argmax(), {2}));
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({1, kNan, 5, kNan}, dtype);
    EXPECT_TRUE(holds(stack({x.argmax(), x.argmin()}), {1, 1}));
    EXPECT_TRUE(holds(stack({x.max(), x.min()}), {kNan, kNan}));
  }
  EXPECT_TRUE(holds(full({100}, -kInf).argmax(), {0}));
  EXPECT_TRUE(holds((arange(1000003) % 70001).argmax(), {70000}));
}

TEST(Reductions, VarianceDoesNotCancel) {
  const Tensor steps = arange(10000) % 4;
  EXPECT_TRUE(is_near((steps + 1e7).eval().var(), {1.25}, 64));
  EXPECT_TRUE(is_near((steps.astype(f64) + 1e15).eval().var(), {1.25}, 64));
  EXPECT_TRUE(is_near((steps + 1000000000000).var(), {1.25}, 64));
  EXPECT_TRUE(is_near((steps + 1e7).reshape({-1, 2}).var(0), {1, 1}, 64));
}

TEST(Reductions, VarianceTakesACorrection) {
  const Tensor x = vector_of({1, 3, 5});
  EXPECT_TRUE(is_near(x.var(0, {}, 1), {4}, 4));
  EXPECT_TRUE(is_near(stddev(x, 0, keepdims, 1), {2}, 4));
  EXPECT_TRUE(holds(x.var(0, {}, 4), {kInf}));
  EXPECT_TRUE(holds(vector_of({1}).var(0, {}, 1), {kNan}));
}

TEST(Reductions, LogsumexpDoesNotOverflow) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x =
        vector_of({1000, 1000, -1000, -1000, -kInf, -kInf, -kInf, 2, kInf, kInf, kNan, kInf}, dtype);
    EXPECT_TRUE(is_near(logsumexp(x.reshape({-1, 2}), 1),
                        {1000 + std::numbers::ln2, -1000 + std::numbers::ln2, -kInf, 2, kInf, kNan}, 4));
  }
}

TEST(Reductions, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Tensor x = sin(arange(600000, f32)).reshape({-1, 3}).eval();
  const auto with_threads = [&](int threads) {
    const runtime::ScopedSettings scope({.threads = threads});
    return concat({x.sum(0), x.var(0), x.sum().flatten(), logsumexp(x).flatten()}).to_bytes();
  };
  EXPECT_EQ(with_threads(1), with_threads(2));
  EXPECT_EQ(with_threads(1), with_threads(5));
}

TEST(Reductions, HaveOneValueForLife) {
  const Tensor x = sin(arange(37 * 1001, f32)).reshape({37, 1001}).eval();
  for (const int axis : {0, 1}) {
    const Tensor sums = x.sum(axis);
    const auto best = sums.max().item<float>();
    EXPECT_TRUE((sums == best).any().item<bool>());
  }
}

TEST(Normalization, Softmax) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({1000, 1000, -kInf, 3, 0, 1}, dtype).reshape({3, 2});
    EXPECT_TRUE(is_near(softmax(x), {0.5, 0.5, 0, 1, 0.2689414213699951, 0.7310585786300049}, 2));
    EXPECT_TRUE(is_near(softmax(x, 0), {1, 1, 0, 0, 0, 0}, 2));
    EXPECT_TRUE(is_near(
        log_softmax(x),
        {-std::numbers::ln2, -std::numbers::ln2, -kInf, 0, -1.3132616875182228, -0.3132616875182228}, 2));
  }
  EXPECT_TRUE(holds(softmax(zeros({2, 0})), {2, 0}, {}));
  EXPECT_TRUE(holds(log_softmax(zeros({0, 2})), {0, 2}, {}));
  EXPECT_REFUSED(ShapeError, "softmax: axis -1 is out of range for f32[]", softmax(zeros({})));
}

TEST(Normalization, Norms) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({1, 7, 1000, 1000}, dtype).reshape({2, 2});
    const Tensor weight = vector_of({5, 10}, dtype);
    EXPECT_TRUE(is_near(layer_norm(x, none, none, 16), {-0.6, 0.6, 0, 0}, 4));
    EXPECT_TRUE(is_near(layer_norm(x, weight, none, 16), {-3, 6, 0, 0}, 4));
    EXPECT_TRUE(is_near(layer_norm(x, none, weight, 16), {4.4, 10.6, 5, 10}, 4));
    EXPECT_TRUE(is_near(layer_norm(x, weight, weight, 16), {2, 16, 5, 10}, 4));
    EXPECT_TRUE(is_near(rms_norm(x, weight, 0), {1, 14, 5, 10}, 4));
  }
  EXPECT_EQ(rms_norm(ones({2}, f16), ones({2}, f32)).dtype(), f32);
  EXPECT_TRUE(holds(layer_norm(zeros({2, 0})), {2, 0}, {}));
  EXPECT_REFUSED(ShapeError, "layer_norm: cannot broadcast the bias f32[2] to f32[2, 3]",
                 layer_norm(ones({2, 3}), none, ones({2})));
  EXPECT_REFUSED(ShapeError, "rms_norm: cannot broadcast the weight", rms_norm(ones({3}), ones({2, 3})));
}

TEST(Reductions, LongOnesWithNothingAdjacentToReadHaveAShortLastChunk) {
  constexpr int64_t kCount = (16 << 15) - 5;
  EXPECT_EQ(arange(kCount).sum().item<int64_t>(), kCount * (kCount - 1) / 2);
  EXPECT_EQ(ones({8 * kCount}, u8).eval()[Slice(none, none, 8)].sum().item<int64_t>(), kCount);
}

}  // namespace
}  // namespace plait
