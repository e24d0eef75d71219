// What finite differences cannot judge: ties and kinks, extreme values, narrow dtypes and empty tensors.
#include <algorithm>
#include <cmath>

#include "tests/frontend/expectations.h"
#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

// Of the sum of the function's first result.
Tensors gradients(const TensorFunction& function, const Tensors& at) {
  return grad([&](const Tensors& in) { return function(in)[0].sum(); }, at);
}

// By each argument, at f32 vectors. The signs of zeros do not count.
testing::AssertionResult has_gradients(const TensorFunction& function, const std::vector<Values>& at,
                                       const std::vector<Values>& expected, double epsilons = 0) {
  Tensors arguments;
  for (const Values& values : at) arguments.push_back(vector_of(values));
  const Tensors actual = gradients(function, arguments);
  eval(actual);
  for (size_t k = 0; k < expected.size(); ++k) {
    if (testing::AssertionResult result = is_near(actual[k], expected[k], epsilons); !result)
      return result << ", by argument " << k;
  }
  return testing::AssertionSuccess();
}

TEST(Ties, SplitAMaximumEvenly) {
  const std::vector<Values> at = {{1, 2, 3, 0, kInf}, {1, 3, 2, -0., kInf}};
  EXPECT_TRUE(has_gradients(FUNCTION(maximum(a, b)), at, {{.5, 0, 1, .5, .5}, {.5, 1, 0, .5, .5}}));
  EXPECT_TRUE(has_gradients(FUNCTION(minimum(a, b)), at, {{.5, 1, 0, .5, .5}, {.5, 0, 1, .5, .5}}));
  EXPECT_TRUE(has_gradients(FUNCTION(maximum(a, 2)), {{1, 2, 3}}, {{0, .5, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(a.max()), {{3, 3, 1, 3, 3}}, {{.25, .25, 0, .25, .25}}));
  EXPECT_TRUE(has_gradients(FUNCTION(a.max()), {{-kInf, -kInf}}, {{.5, .5}}));
  EXPECT_TRUE(has_gradients(FUNCTION(a.view({2, 2}).min(1)), {{1, 1, 2, 0}}, {{.5, .5, 0, 1}}));
}

TEST(Ties, GoToOneElementOfAnOrder) {
  EXPECT_TRUE(has_gradients(FUNCTION(sort(a) * arange(4)), {{2, 1, 2, 1}}, {{2, 0, 3, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(topk(a, 1).first), {{1, 2, 2}}, {{0, 1, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(cummax(a, 0)), {{1, 3, 3, 2, 3, 5}}, {{1, 1, 2, 0, 1, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(cummin(a, 0)), {{1, kNan, 0, kNan, 0}}, {{1, 2, 0, 2, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool1d(a, {2})), {{1, 1, 0, 0}}, {{1, 0, 1, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool2d(a.view({2, 2}), {2})), {{0, 1, 1, 1}}, {{0, 1, 0, 0}}));
}

TEST(Kinks, HaveOneSlopeEach) {
  const Values x = {-1, -0., 0, 1};
  EXPECT_TRUE(has_gradients(FUNCTION(abs(a)), {x}, {{-1, 0, 0, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(relu(a)), {x}, {{0, 0, 0, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(copysign(a, -1)), {x}, {{1, 0, 0, -1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(clip(a, 1, 3)), {{0, 1, 2, 3, 4}}, {{0, 1, 1, 1, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(clip(a, 0)), {x}, {{0, 1, 1, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(clip(a, none, 0)), {x}, {{1, 1, 1, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(clip(a, b, c)), {{0, 1, 3, 4, 2}, {1, 1, 1, 1, 3}, {3, 3, 3, 3, 1}},
                            {{0, 1, 1, 0, 0}, {1, 0, 0, 0, 0}, {0, 0, 0, 1, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(a.stddev()), {{2, 2, 2}}, {{0, 0, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(atan2(a, b)), {{0}, {0}}, {{0}, {0}}));
}

TEST(Kinks, OfPowersAtZero) {
  EXPECT_TRUE(has_gradients(FUNCTION(pow(a, b)), {{0, 0, 0, 0, 1}, {0, 1, 2, 0.5, 0}},
                            {{0, 1, 0, kInf, 0}, {0, 0, 0, 0, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(pow(a, 0)), {{0, kInf}}, {{0, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(pow(0, a)), {{0, 1, 2}}, {{0, 0, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(sqrt(a)), {{0}}, {{kInf}}));
  EXPECT_DERIVATIVES({tensor({0.})}, Tensors{pow(a, 0), pow(a, 1), pow(a, 2), pow(a, 3), pow(a, tensor(1.))});
  EXPECT_DERIVATIVES(Tensors({tensor({2.}), tensor({0.})}), pow(a, b));
}

// These are computed by cases, which must not show in their derivatives.
TEST(SmoothFunctions, HaveNoKinkAtZeroOrAtATie) {
  EXPECT_DERIVATIVES({tensor({0., -0.})}, Tensors{sigmoid(a), silu(a), gelu(a), gelu_tanh(a), tanh(a)});
  EXPECT_DERIVATIVES(Tensors({tensor({0., 2.}), tensor({0., 2.})}), logaddexp(a, b));
  EXPECT_DERIVATIVES(Tensors({tensor({0., 2., 1.}), tensor({1., 2., 0.})}),
                     Tensors{hypot(a, b), atan2(a, b)});
  EXPECT_DERIVATIVES({tensor({1., 1., 0.})}, Tensors{softmax(a), log_softmax(a), logsumexp(a)});
}

TEST(ExtremeValues, SaturateActivations) {
  const Values x = {-3e38, -1e4, -100, 100, 1e4, 3e38};
  const auto slope = [](const TensorFunction& function) -> TensorFunction {
    return [function](const Tensors& in) { return gradients(function, in); };
  };
  for (const auto activation : {sigmoid, static_cast<Tensor (*)(Arg)>(tanh)}) {
    EXPECT_TRUE(has_gradients(FUNCTION(activation(a)), {x}, {Values(6)}, 1));
    EXPECT_TRUE(has_gradients(slope(FUNCTION(activation(a))), {x}, {Values(6)}, 1));
  }
  for (const auto activation : {silu, gelu, gelu_tanh}) {
    EXPECT_TRUE(has_gradients(FUNCTION(activation(a)), {x}, {{0, 0, 0, 1, 1, 1}}, 1));
    EXPECT_TRUE(has_gradients(slope(FUNCTION(activation(a))), {{-1e4, 1e4}}, {{0, 0}}, 1));
  }
}

TEST(ExtremeValues, KeepTheWeightsOfExponentials) {
  const Values x = {1e4, -1e4, 1e4, -kInf};
  EXPECT_TRUE(has_gradients(FUNCTION(logsumexp(a)), {x}, {{.5, 0, .5, 0}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(logsumexp(a)), {{-1e4, -1e4}}, {{.5, .5}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(softmax(a)[0]), {x}, {{.25, 0, -.25, 0}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(log_softmax(a)[1]), {x}, {{-.5, 1, -.5, 0}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(logaddexp(a, b)),
                            {{1e4, -1e4, 1e4, -kInf, kInf}, {1e4, -1e4, -1e4, 0, 0}},
                            {{.5, .5, 1, 0, 1}, {.5, .5, 0, 1, 0}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(attention(ones({1, 1}), a.view({2, 1}), b.view({2, 1}))),
                            {{1e4, 1e4}, {1, 3}}, {{-.5, .5}, {.5, .5}}, 4));
}

// The gradient of the squares of the gradients, which takes second derivatives.
TensorFunction squared_slope(const TensorFunction& function) {
  return [function](const Tensors& in) { return Tensors{square(gradients(function, in)[0])}; };
}

TEST(Infinities, GiveAnImpossiblePathNoGradient) {
  const TensorFunction paths = FUNCTION(logaddexp(logsumexp(a[Slice(0, 2)]), a[2]));
  EXPECT_TRUE(has_gradients(paths, {{-kInf, -kInf, 2}}, {{0, 0, 1}}));
  EXPECT_TRUE(has_gradients(squared_slope(paths), {{-kInf, -kInf, 2}}, {{0, 0, 0}}));
  const TensorFunction rows = FUNCTION(logsumexp(a.view({-1, 3}), 1));
  const Values x = {-kInf, -kInf, -kInf, kInf, 1, kInf, 0, -kInf, 0};
  EXPECT_TRUE(has_gradients(rows, {x}, {{0, 0, 0, .5, 0, .5, .5, 0, .5}}, 2));
  EXPECT_TRUE(has_gradients(squared_slope(rows), {x}, {Values(9)}, 2));
  EXPECT_TRUE(has_gradients(rows, {{kNan, 1, kInf}}, {{kNan, kNan, kNan}}));
  EXPECT_TRUE(has_gradients(FUNCTION(logaddexp(a, b)), {{-kInf, kInf}, {-kInf, kInf}}, {{0, .5}, {0, .5}}));
}

TEST(Infinities, InRowsThatAreLeftOutReachNoDerivative) {
  const TensorFunction loss = FUNCTION(cross_entropy(a.view({2, 3}), tensor({-1, 0}), {.ignored_label = -1}));
  const Values logits = {-kInf, -kInf, -kInf, 0, -kInf, 0};
  EXPECT_TRUE(has_gradients(loss, {logits}, {{0, 0, 0, -.5, 0, .5}}, 2));
  EXPECT_TRUE(has_gradients(squared_slope(loss), {logits}, {{0, 0, 0, -.5, 0, .5}}, 2));
  const Tensor hidden = full({1, 2}, -kInf);
  const TensorFunction blind =
      FUNCTION(attention(a.view({1, 1}), b.view({2, 1}), b.view({2, 1}), {.mask = hidden}));
  EXPECT_TRUE(has_gradients(blind, {{1}, {2, 3}}, {{0}, {0, 0}}));
  EXPECT_TRUE(has_gradients(squared_slope(blind), {{1}, {2, 3}}, {{0}, {0, 0}}));
}

TEST(Infinities, DoNotSendAPoolsGradientToItsPadding) {
  const Values x(4, -kInf);
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool1d(a, {2}, {.padding = {1}})), {x}, {{1, 1, 0, 1}}));
  EXPECT_TRUE(
      has_gradients(FUNCTION(max_pool1d(a, {2}, {.padding = {1}})), {{-kInf, 1, 2, -kInf}}, {{1, 0, 1, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool1d(a, {3}, {.stride = {2}, .padding = {1}, .ceil_mode = true})),
                            {x}, {{1, 1, 0, 1}}));
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool1d(a, {2}, {.stride = {1}, .padding = {1}, .dilation = {2}})),
                            {x}, {{1, 2, 1, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(max_pool2d(a.view({2, 2}), {2}, {.stride = {1}, .padding = {1}})), {x},
                            {{4, 2, 2, 1}}));
}

TEST(ExtremeValues, LeaveEachFactorTheProductOfTheOthers) {
  constexpr double kBig = 0x1p100, kSmall = 0x1p-100;
  const Tensor x = vector_of({kBig, kBig, 2,    1, kSmall, kSmall, 2, 1, 0,    kBig,   kBig, 1,
                              0,    kBig, kBig, 0, kInf,   2,      3, 1, kBig, kSmall, kBig, kSmall})
                       .view({-1, 4});
  const Values expected = {2 * kBig, 2 * kBig, kInf, kInf, 2 * kSmall, 2 * kSmall, 0,      0,
                           kInf,     0,        0,    0,    0,          0,          0,      0,
                           6,        kInf,     kInf, kInf, kSmall,     kBig,       kSmall, kBig};
  const TensorFunction slopes = [](const Tensors& in) { return gradients(FUNCTION(a.prod(1)), in); };
  EXPECT_TRUE(holds(slopes({x})[0], expected));
  EXPECT_TRUE(holds(trace(slopes, {{f32, {"rows", "columns"}}})({x})[0], expected));

  const Tensor edges = vector_of({0, kInf, 1, 0x1p-130, 2, 1, 0x1p-5, 0x1p-145, 0x1p20}).view({-1, 3});
  EXPECT_TRUE(holds(slopes({edges})[0], {kInf, 0, NAN, 2, 0x1p-130, 0x1p-129, 0x1p-125, 0x1p15, 0}));
  EXPECT_TRUE(holds(gradients(FUNCTION(a.prod()), {vector_of({NAN, 0, 3})})[0], {0, NAN, NAN}));

  Values early(58);
  early[0] = 24;
  EXPECT_TRUE(holds(gradients(FUNCTION(cumprod(a, 0)[4]), {counting({58})})[0], early));
}

// Each gradient is scaled to be near 1.
TEST(ExtremeValues, OverflowNoIntermediate) {
  EXPECT_TRUE(has_gradients(FUNCTION(hypot(a, b)), {{3e30, 3e-30}, {4e30, 4e-30}}, {{.6, .6}, {.8, .8}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(a / b * 1e30), {{1e30}, {1e30}}, {{1}, {-1}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(asinh(a) * 1e30), {{1e30}}, {{1}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(acosh(a) * 1e30), {{1e30}}, {{1}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(expm1(a) * std::exp(30.)), {{-30}}, {{1}}, 4));
  EXPECT_TRUE(has_gradients(FUNCTION(a.var()), {{1e6 - 1, 1e6 + 1}}, {{-1, 1}}, 4));
}

TEST(ExtremeValues, ReachNoGradientOfWhatIsLeftOut) {
  EXPECT_TRUE(has_gradients(FUNCTION(where(a > 0, a, 0) * b), {{1, -1}, {2, kInf}}, {{2, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(relu(a) * b), {{1, -1}, {2, kInf}}, {{2, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(with(a, {1}, 0) * b), {{1, -1}, {2, kInf}}, {{2, 0}}));
  EXPECT_TRUE(has_gradients(FUNCTION(sqrt(pad(a, {{1, 1}}))), {{4}}, {{.25}}));
  EXPECT_TRUE(has_gradients(FUNCTION(sqrt(floor(a))), {{0.5}}, {{0}}));
}

// The arguments are [2, 6, 8], [8, 8] and [8].
std::vector<TensorFunction> layers() {
  return {FUNCTION(gelu(a) * c + silu(a)),
          FUNCTION(layer_norm(a, c, b[0])),
          FUNCTION(log_softmax(a) * softmax(a, 1) + a.stddev(0) + logsumexp(b, 0)),
          FUNCTION(tanh(linear(a * 0.25, b, c))),
          FUNCTION(conv1d(a.t(), b.view({4, 8, 2}))),
          FUNCTION(attention(a, a * 0.5, b.view({2, 8, 4}).narrow(1, 0, 6), {.causal = true})),
          FUNCTION(cumsum(take(b, tensor({1, 1, 5})), 1) + cumprod(c, 0))};
}

TEST(HalfTypes, GiveTheGradientsOfDoublesRounded) {
  for (int layer = 0; const TensorFunction& function : layers()) {
    const DType dtype = layer++ % 2 == 0 ? f16 : bf16;
    const Tensors narrow = random_point({{2, 6, 8}, {8, 8}, {8}}, Elements::ordinary, dtype);
    Tensors wide;
    for (const Tensor& x : narrow) wide.push_back(from_vector(x.to_vector<double>(), x.shape()));
    const Tensors actual = gradients(function, narrow), expected = gradients(function, wide);
    eval(actual);
    eval(expected);
    for (size_t k = 0; k < actual.size(); ++k) {
      const Values values = expected[k].to_vector<double>();
      const double scale = std::max({1., std::ranges::max(values), -std::ranges::min(values)});
      EXPECT_EQ(actual[k].dtype(), dtype);
      EXPECT_TRUE(is_near(actual[k], values, 4 * scale)) << "layer " << layer << ", argument " << k;
    }
  }
}

// A sum of ones in bf16 would stop at 256.
TEST(HalfTypes, SumManyCotangentsInF32) {
  const Tensor x = ones({1}, bf16);
  EXPECT_TRUE(holds(gradients(FUNCTION(a + zeros({1024}, bf16)), {x})[0], bf16, {1024}));
  EXPECT_TRUE(holds(gradients(FUNCTION(take(a, zeros({1024}, i64))), {x})[0], bf16, {1024}));
  EXPECT_TRUE(holds(gradients(FUNCTION(pad(a, {{0, 1023}}, PadMode::edge)), {x})[0], bf16, {1024}));
  EXPECT_TRUE(holds(gradients(FUNCTION(a.expand({1024}).max()), {x})[0], bf16, {1}));
  EXPECT_TRUE(holds(gradients(FUNCTION(a.mean()), {ones({1 << 17}, f16)})[0][0], f16, {0x1p-17}));
}

TEST(MixedTypes, GiveEachArgumentItsOwn) {
  const Tensors at = {vector_of({1, 2}, f16), vector_of({3, 4}, f64), vector_of({5, 6}, bf16)};
  const Tensors sums = gradients(FUNCTION(matmul(a, b) + with(concat({a, c}), {0}, b[1]).sum()), at);
  EXPECT_TRUE(holds(sums[0], f16, {3, 5}));
  EXPECT_TRUE(holds(sums[1], f64, {1, 3}));
  EXPECT_TRUE(holds(sums[2], bf16, {1, 1}));
  EXPECT_TRUE(has_gradients(FUNCTION(a.astype(f16) * a.astype(i32)), {{2.5}}, {{2}}));
}

TEST(EmptyTensors, HaveEmptyGradientsAndGiveZeros) {
  const Tensors at = random_point({{0, 4}, {4}, {4, 4}});
  EXPECT_DERIVATIVES(at,
                     Tensors{a * b, a.sum(0), a.prod(0), a.max(1), a.var(1), a.reshape({4, 0}), a.flip({0})});
  EXPECT_DERIVATIVES(at, Tensors{layer_norm(a, b, b), rms_norm(a, b), softmax(a, 0), log_softmax(a)});
  EXPECT_DERIVATIVES(at, Tensors{linear(a, c, b), matmul(a.t(), a), attention(a, c, c), attention(c, a, a)});
  EXPECT_DERIVATIVES(at, Tensors{cumsum(a, 0), cumprod(a, 0), cummax(a, 0), sort(a, 0), topk(c, 0).first});
  EXPECT_DERIVATIVES(at, Tensors{pad(a, {{1, 1}, {0, 0}}, b[0]), concat({a, c}), with(c, {Slice(2, 2)}, a),
                                 scatter_add(c, zeros({0}, i64), a), with(c, {zeros({0}, i64)}, b)});
  EXPECT_DERIVATIVES(
      at, Tensors{conv1d(a.unsqueeze(1), c.unsqueeze(1)), max_pool1d(a, {2}), a.unfold(1, 2, 1), diagonal(a),
                  take(a, tensor({1, 1}), 1), repeat(c, 0), tile(c, {0, 2})});
}

}  // namespace
}  // namespace plait
