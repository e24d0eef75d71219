// Every op's first and second derivatives, by each of its float arguments, against finite differences. Then
// the op under each transformation, against itself.
#include <cmath>

#include <gmock/gmock.h>

#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

using Unary = Tensor (*)(Arg);
using Binary = Tensor (*)(Operand, Operand);

#define NAMED(function) {#function, function}

TEST(Derivatives, OfFunctionsOfOneTensor) {
  const auto check = [](const Tensor& x, std::initializer_list<std::pair<const char*, Unary>> functions) {
    for (const auto& entry : functions) EXPECT_DERIVATIVES({x}, entry.second(a)) << entry.first;
  };
  const Tensor x = random_tensor({19}, f64), above_half = random_tensor({19}, f64, 0, Elements::positive);
  check(x * 2, {NAMED(negative),  NAMED(positive),   NAMED(abs),   NAMED(square),  NAMED(sign), NAMED(floor),
                NAMED(ceil),      NAMED(round),      NAMED(trunc), NAMED(exp),     NAMED(exp2), NAMED(expm1),
                NAMED(sin),       NAMED(cos),        NAMED(atan),  NAMED(sinh),    NAMED(cosh), NAMED(tanh),
                NAMED(asinh),     NAMED(erf),        NAMED(relu),  NAMED(sigmoid), NAMED(silu), NAMED(gelu),
                NAMED(gelu_tanh), NAMED(contiguous), NAMED(copy)});
  check(above_half, {NAMED(reciprocal), NAMED(sqrt), NAMED(rsqrt), NAMED(log), NAMED(log2), NAMED(log10)});
  check(x * 0.45, {NAMED(tan), NAMED(asin), NAMED(acos), NAMED(atanh), NAMED(log1p)});
  check(above_half + 1, {NAMED(acosh)});
  check(x * 0.45, {NAMED(erfc), NAMED(erfinv)});
  check(arange(-9, 10) + 0.5 + x * 0.15, {NAMED(lgamma), NAMED(digamma)});
}

TEST(Derivatives, OfFunctionsOfTwoTensors) {
  const std::initializer_list<std::pair<const char*, Binary>> functions = {
      NAMED(add),     NAMED(subtract), NAMED(multiply), NAMED(divide), NAMED(floor_divide), NAMED(remainder),
      NAMED(maximum), NAMED(minimum),  NAMED(atan2),    NAMED(hypot),  NAMED(logaddexp),    NAMED(copysign)};
  for (const auto& entry : functions)
    EXPECT_DERIVATIVES(random_point({{3, 1}, {5}}), entry.second(a, b)) << entry.first;
  EXPECT_DERIVATIVES(random_point({{7}, {7}}, Elements::positive), pow(a, b - 1));
  EXPECT_DERIVATIVES(random_point({{7}}), nextafter(a, 9));
}

TEST(Derivatives, OfFunctionsWithPlainNumbers) {
  EXPECT_DERIVATIVES(random_point({{9}}), Tensors{pow(a, 0), pow(a, 1), pow(a, 2), pow(a, 3), pow(a, 17)});
  EXPECT_DERIVATIVES(random_point({{9}}, Elements::positive),
                     Tensors{pow(a, -1), pow(a, -2), pow(a, 0.5), pow(a, -1.5), pow(3, a)});
  EXPECT_DERIVATIVES(random_point({{9}}, Elements::positive), pow(-a, arange(9) - 4));
  EXPECT_DERIVATIVES(random_point({{9}}), Tensors{2 - a, 3 / a, a / 3, a % 0.7, 5 % a, a * arange(9)});
  EXPECT_DERIVATIVES(random_point({{9}}), Tensors{clip(a, -1, 0.5), clip(a, none, 0), clip(a, 1, -1)});
}

TEST(Derivatives, OfFunctionsOfThreeTensors) {
  const Tensors at = random_point({{4, 5}, {5}, {4, 1}});
  EXPECT_DERIVATIVES(at, fma(a, b, c));
  EXPECT_DERIVATIVES(at, clip(a, b, c));
  EXPECT_DERIVATIVES(at, where(a > 0, b, c));
}

TEST(Derivatives, OfBroadcasts) {
  EXPECT_DERIVATIVES(random_point({{}, {2, 1, 3}, {1, 4, 1}}), a * b * c);
  EXPECT_DERIVATIVES(random_point({{1}, {1, 1, 1}}), a * b);
  EXPECT_DERIVATIVES(random_point({{3, 1}}), a.expand({2, -1, 4}));
  EXPECT_DERIVATIVES(random_point({{}, {3}}),
                     Tensors{full({2, 3}, a), full_like(b, a), broadcast_to(b, {1, 3})});
  EXPECT_DERIVATIVES(random_point({{3}, {4}}), meshgrid({a, b}));
}

TEST(Derivatives, OfSlices) {
  const Tensors at = random_point({{7, 8}});
  EXPECT_DERIVATIVES(at, a[{Slice(1, -2), Slice(3)}]);
  EXPECT_DERIVATIVES(at, a[{Slice(1, none, 2), Slice(none, 7, 3)}]);
  EXPECT_DERIVATIVES(at, a[{Slice(5, 0, -2), Slice(none, none, -3)}]);
  EXPECT_DERIVATIVES(at, Tensors{a[-1], a[{ellipsis, 2, newaxis}], a[{3, 4}], a.narrow(1, -3, 2)});
  EXPECT_DERIVATIVES(at, Tensors{a.slice(0, 2, 3, 9), a.slice(1, 5, 2), a.slice(1, 99, -99, -1)});
  EXPECT_DERIVATIVES(at, a[Slice(1)] * a[Slice(none, -1)]);
  EXPECT_DERIVATIVES(at, split(a, {1, 0, 4, 3}, 1));
  EXPECT_DERIVATIVES(at, split(a, 4, 1)[2]);
  EXPECT_DERIVATIVES(random_point({{3, 70}}), stack(unstack(sin(a), 1)));
}

TEST(Derivatives, OfRearrangements) {
  const Tensors at = random_point({{3, 4, 5}});
  EXPECT_DERIVATIVES(at, Tensors{a.flip({0, 2}), a.permute({2, 0, 1}), a.transpose(0, 1), a.t()});
  EXPECT_DERIVATIVES(at, Tensors{a.view({6, 10}), a.flatten(1), a.unsqueeze(1).squeeze({1})});
  EXPECT_DERIVATIVES(at, a.t().reshape({10, 6}).flip({1})[Slice(1, none, 3)]);
  EXPECT_DERIVATIVES(at, a[Slice(1, 2)].expand({2, 4, 5}).reshape({5, 8}));
  EXPECT_DERIVATIVES(at, Tensors{roll(a, 7), roll(a, -2, 1), roll(a, 5, 2)});
  EXPECT_DERIVATIVES(at, Tensors{repeat(a, 2), repeat(a, 3, 1)});
  EXPECT_DERIVATIVES(at, tile(a, {2, 1, 2, 3}));
  EXPECT_DERIVATIVES(at, Tensors{tril(a, 1), triu(a, -1)});
}

TEST(Derivatives, OfDiagonalsAndWindows) {
  const Tensors at = random_point({{3, 4, 11}});
  EXPECT_DERIVATIVES(at, Tensors{diagonal(a), diagonal(a, 9), diagonal(a, 20)});
  EXPECT_DERIVATIVES(at, diagonal(a, -1, 2, 0));
  for (const auto& window : {std::pair{3, 1}, {4, 2}, {5, 3}, {3, 3}, {2, 4}, {11, 1}, {1, 1}})
    EXPECT_DERIVATIVES(at, a.unfold(2, window.first, window.second)) << window.first << ", " << window.second;
  EXPECT_DERIVATIVES(at, a.unfold(1, 2, 1).unfold(2, 3, 2));
  EXPECT_DERIVATIVES(random_point({{90}}), a.unfold(0, 40, 3));
}

TEST(Derivatives, OfPadsAndJoins) {
  const Tensors at = random_point({{3, 4}});
  EXPECT_DERIVATIVES(at, pad(a, {{1, 0}, {2, 3}}, 7));
  EXPECT_DERIVATIVES(random_point({{3, 4}, {}}), pad(a, {{1, 0}, {2, 3}}, b));
  for (const PadMode mode : {PadMode::edge, PadMode::reflect, PadMode::wrap, PadMode::symmetric}) {
    EXPECT_DERIVATIVES(at, pad(a, {{1, 0}, {2, 3}}, mode)) << static_cast<int>(mode);
    EXPECT_DERIVATIVES(random_point({{1, 3}}), pad(a, {{2, 1}, {8, 7}}, mode)) << static_cast<int>(mode);
  }
  EXPECT_DERIVATIVES(random_point({{3, 4}, {3, 0}, {3, 1}}), concat({a, b, c, ones({3, 2}), a}, 1));
  EXPECT_DERIVATIVES(random_point({{3, 4}, {3, 4}}), stack({a, b, a * b}, -1));
}

TEST(Derivatives, OfAssignments) {
  const Tensors at = random_point({{5, 6}, {3}});
  EXPECT_DERIVATIVES(at, with(a, {Slice(1, 3), Slice(2, 5)}, b));
  EXPECT_DERIVATIVES(at, with(a, {Slice(none, none, -2), Slice(1, none, 2)}, b));
  EXPECT_DERIVATIVES(at, with(with(a, {-1}, 4), {2, 3}, b[0]));
  EXPECT_DERIVATIVES(at, with(a, {newaxis, Slice(2), 0}, b));
  EXPECT_DERIVATIVES(at, with(a, {Slice(1)}, sin(a[Slice(none, -1)])));
  EXPECT_DERIVATIVES(at, with(a, {ellipsis}, b[1]));
  EXPECT_DERIVATIVES(at, with(zeros({4, 3}, f64), {2}, b));
  EXPECT_DERIVATIVES(random_point({{5, 6}, {6}}, Elements::positive), ((((a += b) *= b) -= 1) /= a[0]) %= b);
}

TEST(Derivatives, OfGathers) {
  const Tensors at = random_point({{4, 5, 3}});
  const Tensor repeated = tensor({{2, -1, 2}, {0, 2, 3}}), columns = tensor({1, 1, -2});
  EXPECT_DERIVATIVES(at, take(a, repeated));
  EXPECT_DERIVATIVES(at, Tensors{take(a, repeated, 1), take(a, tensor(1), -1), take(a, zeros({0}, i64))});
  EXPECT_DERIVATIVES(at, take_along_axis(a, repeated.unsqueeze(0), 1));
  EXPECT_DERIVATIVES(at, take_along_axis(a[Slice(none, 1)], repeated.unsqueeze(1), 1));
  EXPECT_DERIVATIVES(at, a[{repeated, Slice(1, none, 2), columns}]);
  EXPECT_DERIVATIVES(at, a[{Slice(), repeated, columns}]);
  EXPECT_DERIVATIVES(at, Tensors{a[a > 0], a[tensor({true, false, true, true})]});
  EXPECT_DERIVATIVES(random_point({{19, 40}}), take(a, random_tensor({600}, i32)));
}

TEST(Derivatives, OfScatters) {
  const Tensor repeated = tensor({2, -1, 2, 0, 3, 2}), columns = tensor({1, 0, 1, 2, 0, 0});
  EXPECT_DERIVATIVES(random_point({{4, 3}, {6, 3}}), scatter_add(a, repeated, b));
  EXPECT_DERIVATIVES(random_point({{3, 4}, {6}}), scatter_add(a, repeated, b, 1));
  EXPECT_DERIVATIVES(random_point({{4, 3}, {}}), scatter_add(a, repeated.view({2, 3}), b));
  EXPECT_DERIVATIVES(random_point({{4, 3}, {6, 3}}),
                     Tensors{scatter_max(a, repeated, b), scatter_min(a, repeated, b)});
  EXPECT_DERIVATIVES(random_point({{4, 3}, {6, 3}}), with(a, {repeated}, b));
  EXPECT_DERIVATIVES(random_point({{4, 3}, {2}}), with(a, {repeated, Slice(1)}, b));
  EXPECT_DERIVATIVES(random_point({{4, 2, 3}, {6, 1}}), with(a, {repeated, Slice(), columns}, b));
  EXPECT_DERIVATIVES(random_point({{2, 4}, {2, 3, 2}}), with(a, {Slice(), repeated.view({3, 2})}, b));
  EXPECT_DERIVATIVES(random_point({{4, 3}, {}}), with(a, {a > 0}, b));
  EXPECT_DERIVATIVES(random_point({{4, 3}, {2, 3}}), with(a, {tensor({true, false, false, true})}, b));
}

TEST(Derivatives, OfStatistics) {
  const Tensors at = random_point({{3, 6}, {3, 6}});
  EXPECT_DERIVATIVES(at, Tensors{median(a, 0), quantile(a, sigmoid(b[0][Slice(4)]), 1)});
  EXPECT_DERIVATIVES(random_point({{70}}), median(a));
  const Tensor gaps = where(arange(6) == 2, std::nan(""), zeros({6}, f64));
  EXPECT_DERIVATIVES(at,
                     Tensors{nansum(a + gaps, 1), nanprod(a + gaps), nanmean(a + gaps), nanmax(a + gaps, 1),
                             nanstd(a + gaps, 1, KeepDims::no, 1), nanmedian(a + gaps, 1)});
  EXPECT_DERIVATIVES(at, histogram(a, 3, {.range = {{-1, 1}}, .weights = exp(b), .density = true}).counts);
  EXPECT_DERIVATIVES(at, Tensors{cov(a, {.aweights = exp(b[0])}), corrcoef(a, b[0])});
  EXPECT_DERIVATIVES(at, interp(a, arange(6) * 0.5 - 1 + 0.1 * b[0], b[1]));
}

TEST(Derivatives, OfResampling) {
  const Tensors at = random_point({{2, 4, 7}});
  EXPECT_DERIVATIVES(at, interpolate(a, {9, 3}));
  EXPECT_DERIVATIVES(at, interpolate(a, {9, 3}, Interpolation::bilinear));
  EXPECT_DERIVATIVES(at, interpolate(a, {12}, Interpolation::linear, true));
  EXPECT_DERIVATIVES(random_point({{2, 35}}),
                     interpolate(a, {3}, Interpolation::linear, {.antialias = true}));
}

TEST(Derivatives, OfSamplingAtAGrid) {
  EXPECT_DERIVATIVES(random_point({{1, 2, 3, 4}, {1, 2, 3}}),
                     grid_sample(a, affine_grid(b * 0.5, {1, 2, 2, 3})));
  EXPECT_DERIVATIVES(random_point({{1, 2, 5}, {1, 6, 1}}),
                     grid_sample(a, b, {Interpolation::cubic, GridPadding::reflection}));
}

TEST(Derivatives, OfAdaptivePoolsAndUnpooling) {
  const Tensors at = random_point({{2, 5, 8}});
  EXPECT_DERIVATIVES(at, adaptive_max_pool2d(a, {3}));
  EXPECT_DERIVATIVES(at,
                     max_unpool1d(a, max_pool1d_with_indices(a, 3, {.stride = 1, .padding = 1}).second, 1));
}

TEST(Derivatives, OfReductions) {
  const Tensors at = random_point({{3, 4, 5}});
  EXPECT_DERIVATIVES(at, Tensors{a.sum(), a.sum({0, 2}), a.sum(1, keepdims), a.sum({})});
  EXPECT_DERIVATIVES(at, Tensors{a.mean(), a.mean(-1)});
  EXPECT_DERIVATIVES(at, Tensors{a.max(), a.max({0, 2}), a.min(1, keepdims)});
  EXPECT_DERIVATIVES(at, a.prod(1));
  EXPECT_DERIVATIVES(at, Tensors{a.prod({0, 2}, keepdims), a[0].prod(), a.prod({})});
  EXPECT_DERIVATIVES(at, Tensors{a.var(), a.var({0, 2}, keepdims, 1)});
  EXPECT_DERIVATIVES(at, Tensors{a.stddev(), a.stddev(1, {}, 1)});
  EXPECT_DERIVATIVES(at, Tensors{logsumexp(a), logsumexp(a, {0, 2}), logsumexp(a, 1, keepdims)});
  EXPECT_DERIVATIVES(random_point({{}}), Tensors{a.sum(), a.prod(), a.max(), a.var(), logsumexp(a)});
}

TEST(Derivatives, OfProductsWithZeros) {
  const Tensor x = tensor({{2., 0., 3., -1.5}, {0., 2., 0., 3.}, {0., 0., 0., 2.}, {1.5, 2., -1., 0.}});
  EXPECT_DERIVATIVES({x}, a.prod(1));
  EXPECT_DERIVATIVES({x}, a[Slice(none, none, 3)].prod());
  EXPECT_DERIVATIVES({x}, cumprod(a, 1));
}

TEST(Derivatives, OfFourierTransforms) {
  const Tensors at = random_point({{6, 5}, {6, 5}});
  EXPECT_DERIVATIVES(at, imag(fft::ifft(make_complex(a, b)) * fft::fft(b, none, 0)));
  EXPECT_DERIVATIVES(at, Tensors{imag(fft::rfft(a)), real(fft::rfft(b, none, 0))});
  EXPECT_DERIVATIVES(at, Tensors{fft::irfft(make_complex(a, b)), fft::irfft(make_complex(a, b), 7)});
  EXPECT_DERIVATIVES(random_point({{14}, {4}}), fft::istft(square(fft::stft(a, 4, {.window = b})), 4));
  // Long hops, with more frames than each has samples and with fewer.
  for (const int64_t samples : {165, 230}) {
    EXPECT_DERIVATIVES(random_point({{samples}}),
                       fft::istft(square(fft::stft(a, 18, {.hop_length = 10})), 18, {.hop_length = 10}));
  }
}

TEST(Derivatives, OfScansAndSorts) {
  const Tensors at = random_point({{4, 7}});
  EXPECT_DERIVATIVES(at, Tensors{cumsum(a, 0), cumsum(a, -1)});
  EXPECT_DERIVATIVES(at, cumprod(a, 0));
  EXPECT_DERIVATIVES(at, Tensors{cummax(a, 1), cummin(a, 0)});
  EXPECT_DERIVATIVES(at, Tensors{sort(a), sort(a, 0, descending)});
  EXPECT_DERIVATIVES(at, Tensors{topk(a, 3).first, topk(a, 1, 0, ascending).first});
  EXPECT_DERIVATIVES(random_point({{700}}), topk(a, 5).first);
}

TEST(Derivatives, OfSoftmaxAndTheNorms) {
  EXPECT_DERIVATIVES(random_point({{3, 19}}), Tensors{softmax(a), softmax(a, 0)});
  EXPECT_DERIVATIVES(random_point({{3, 19}}), Tensors{log_softmax(a), log_softmax(a, 0)});
  EXPECT_DERIVATIVES(random_point({{2, 3, 19}, {19}, {19}}), layer_norm(a, b, c, 0.1));
  EXPECT_DERIVATIVES(random_point({{19}, {19}}), Tensors{layer_norm(a), layer_norm(a, none, b)});
  EXPECT_DERIVATIVES(random_point({{3, 19}, {19}}), rms_norm(a, b, 0.1));
  EXPECT_DERIVATIVES(random_point({{2, 4, 3}, {4}, {4}, {4}, {4}}), batch_norm(a, b, c + 3, d, e, 0.1));
  EXPECT_DERIVATIVES(random_point({{2, 4, 3}, {4}, {4}}), group_norm(a, 2, b, c, 0.1));
  EXPECT_DERIVATIVES(random_point({{2, 4, 3}, {4}, {4}}), [&] {
    const NormalizedBatch batch = batch_norm_training(a, b, c, 0.1);
    return Tensors{batch.output, batch.mean, batch.variance};
  }());
}

TEST(Derivatives, OfCrossEntropyAndDropout) {
  const Tensors at = random_point({{2, 3, 7}});
  const Tensor labels = tensor({{6, 0, -1}, {2, 2, 5}});
  EXPECT_DERIVATIVES(at, cross_entropy(a, abs(labels)));
  EXPECT_DERIVATIVES(at, cross_entropy(a, labels, {LossReduction::none, -1, 0.2}));
  EXPECT_DERIVATIVES(at, dropout(random_key(1), a, 0.3));
}

TEST(Derivatives, OfProducts) {
  const std::vector<std::vector<Shape>> shapes = {
      {{3, 4}, {4, 5}},          {{4}, {4}},          {{4}, {2, 4, 5}}, {{2, 3, 4}, {4}},
      {{2, 1, 3, 4}, {3, 4, 2}}, {{3, 4}, {2, 4, 1}}, {{3, 1}, {1, 5}}, {{2, 19, 40}, {40, 33}}};
  for (const std::vector<Shape>& pair : shapes)
    EXPECT_DERIVATIVES(random_point(pair), matmul(a, b)) << pair[0] << pair[1];
  EXPECT_DERIVATIVES(random_point({{3, 4}}), matmul(a.t(), a));
  EXPECT_DERIVATIVES(random_point({{2, 3, 4}, {5, 4}, {5}}), linear(a, b, c));
  EXPECT_DERIVATIVES(random_point({{4}, {5, 4}, {}}), linear(a, b, c));
}

TEST(Derivatives, OfEinsum) {
  EXPECT_DERIVATIVES(random_point({{3, 3}}),
                     Tensors{einsum("ii", {a}), einsum("ii->i", {a}), einsum("ij->j", {a})});
  EXPECT_DERIVATIVES(random_point({{3, 3, 4}, {4, 2, 4}}), einsum("iij,jkj->ki", {a, b}));
  EXPECT_DERIVATIVES(random_point({{2, 1, 4}, {3, 4}}), einsum("...i,...i", {a, b}));
  EXPECT_DERIVATIVES(random_point({{3, 1}, {4, 2}}), einsum("ij,jk", {a, b}));
  EXPECT_DERIVATIVES(random_point({{3, 4}, {5, 2}}), einsum("ij,kl->ki", {a, b}));
  EXPECT_DERIVATIVES(random_point({{3, 4}, {4, 5}, {5, 3}}), einsum("ij,jk,ki->j", {a, b, c}));
}

TEST(Derivatives, OfConvolutions) {
  EXPECT_DERIVATIVES(random_point({{2, 3, 7}, {4, 3, 3}, {4}}), conv1d(a, b, {.bias = c}));
  EXPECT_DERIVATIVES(random_point({{4, 12}, {6, 2, 3}}),
                     conv1d(a, b, {.stride = {3}, .padding = {4}, .dilation = {2}, .groups = 2}));
  EXPECT_DERIVATIVES(random_point({{2, 3, 9}, {3, 1, 2}}), conv1d(a, b, {.stride = {3}, .groups = 3}));
  EXPECT_DERIVATIVES(
      random_point({{2, 4, 7, 8}, {6, 2, 3, 2}, {6}}),
      conv2d(a, b, {.stride = {2, 1}, .padding = {1, 3}, .dilation = {1, 2}, .groups = 2, .bias = c}));
  EXPECT_DERIVATIVES(random_point({{3, 6, 5}, {2, 3, 1, 1}}), conv2d(a, b, {.stride = {2}}));
  EXPECT_DERIVATIVES(random_point({{2, 8, 9, 10}, {20, 8, 3, 3}}), conv2d(a, b, {.padding = {1}}));
  // Long enough for the weight's gradient to be summed in chunks.
  EXPECT_DERIVATIVES(random_point({{1, 512}, {9, 1, 2}}), conv1d(a, b, {.padding = AutoPad::same}));
}

TEST(Derivatives, OfTransposedConvolutions) {
  EXPECT_DERIVATIVES(
      random_point({{2, 4, 3}, {4, 3, 3}, {6}}),
      conv_transpose1d(a, b, {.stride = 2, .padding = 1, .output_padding = 1, .groups = 2, .bias = c}));
}

TEST(Derivatives, OfPooling) {
  const Tensors at = random_point({{2, 7, 8}});
  EXPECT_DERIVATIVES(at, max_pool2d(a, {2}));
  EXPECT_DERIVATIVES(at, max_pool2d(a, {3, 2}, {.stride = {2, 1}, .padding = {1}, .ceil_mode = true}));
  EXPECT_DERIVATIVES(at, max_pool1d(a, {3}, {.stride = {1}, .dilation = {2}}));
  EXPECT_DERIVATIVES(at, avg_pool1d(a, {3}, {.padding = {1}, .ceil_mode = true}));
  EXPECT_DERIVATIVES(at, avg_pool2d(a, {3}, {.stride = {2}, .padding = {1}, .count_include_pad = false}));
}

TEST(Derivatives, OfAttention) {
  EXPECT_DERIVATIVES(random_point({{3, 4}, {5, 4}, {5, 2}}), attention(a, b, c, {.scale = 0.7}));
  EXPECT_DERIVATIVES(random_point({{2, 4, 3, 4}, {2, 2, 5, 4}, {2, 2, 5, 3}, {4, 1, 5}}),
                     attention(a, b, c, {.causal = true, .mask = d}));
  EXPECT_DERIVATIVES(random_point({{2, 2, 3, 4}, {1, 1, 5, 4}, {1, 1, 5, 3}}), attention(a, b, c));
  EXPECT_DERIVATIVES(random_point({{2, 35, 16}}), attention(a, a, a, {.causal = true}));
}

TEST(Derivatives, OfAttentionWhereAQuerySeesNothing) {
  const Tensors at = random_point({{4, 3}, {2, 3}, {2, 3}});
  const Tensor visible = tensor({{true, true}, {false, false}, {false, true}, {true, true}});
  EXPECT_DERIVATIVES(at, attention(a, b, c, {.causal = true}));
  EXPECT_DERIVATIVES(at, attention(a, b, c, {.mask = visible}));
  EXPECT_DERIVATIVES(at, attention(a, b, c, {.mask = where(visible, 0.5, -INFINITY)}));
}

// The second derivatives of a gradient.
TEST(Derivatives, OfTheThirdOrder) {
  const Loss loss = [](const Tensors& in) {
    const Tensor features = gelu(conv1d(layer_norm(in[0]), in[1], {.stride = {2}}));
    return logsumexp(attention(features, features, features)) + sigmoid(in[0].unfold(1, 3, 1)).prod(-1).sum();
  };
  EXPECT_DERIVATIVES(random_point({{2, 7}, {2, 2, 3}}), grad(loss, {a, b}));
}

TEST(FiniteDifferences, FindWrongRulesAndKinks) {
  using enum Verdict::Kind;
  const Tensors at = random_point({{9}});
  EXPECT_EQ(check_derivatives(FUNCTION(a + 1e-4 * stop_gradient(a)), at).kind, differs);
  const TensorFunction right_only_once = custom_gradient(
      FUNCTION(sin(a)), [](const Tensors& in, const Tensors& /*out*/, const Tensors& cotangents) {
        return Tensors{cotangents[0] * stop_gradient(cos(in[0]))};
      });
  EXPECT_THAT(check_derivatives(right_only_once, at).reason, testing::HasSubstr("second derivative"));
  EXPECT_EQ(check_derivatives(FUNCTION(relu(a)), {tensor({0.})}).kind, on_a_kink);
  EXPECT_EQ(check_derivatives(FUNCTION(sqrt(a)), {tensor({0.})}).kind, not_finite);
}

}  // namespace
}  // namespace plait
