// Convolutions, their transposes and their gradients, against plain loops. The sums are all exact.
#include <array>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr, testing::ThrowsMessage;

int64_t entry(const Shape& list, int axis) { return list[list.size() == 1 ? 0 : axis]; }

// The shapes of a convolution's input, weight and result. The padding is that in front of each axis.
struct Layer {
  Shape image, weight, response;
  ConvOptions options = {};

  int rank() const { return static_cast<int>(weight.size()) - 2; }
};

// Three tensors of a layer, and for each the sums of products of the other two.
struct PlainProducts {
  explicit PlainProducts(const Layer& layer)
      : image(random_tensor(layer.image, f32, 0, Elements::few)),
        weight(random_tensor(layer.weight, f32, 1, Elements::few)),
        response(random_tensor(layer.response, f32, 2, Elements::few)),
        for_image(image.numel()),
        for_weight(weight.numel()),
        for_response(response.numel()) {
    const Values x = image.to_vector<double>(), w = weight.to_vector<double>();
    const Values y = response.to_vector<double>();
    const int64_t terms = weight.numel() / layer.weight[0];
    for (int64_t at = 0; at < std::ssize(y); ++at) {
      for (int64_t term = 0; term < terms; ++term) {
        const auto [from, filter] = locate(layer, at, term);
        if (from < 0) continue;
        const int64_t tap = filter * terms + term;
        for_response[at] += x[from] * w[tap];
        for_image[from] += y[at] * w[tap];
        for_weight[tap] += y[at] * x[from];
      }
    }
  }

  // For a term of an element of the response: its element of the image, or -1, and its filter.
  static std::array<int64_t, 2> locate(const Layer& layer, int64_t at, int64_t term) {
    const ConvOptions& options = layer.options;
    int64_t from = 0, plane = 1;
    for (int k = layer.rank() - 1; k >= 0; --k) {
      const int64_t position = at % layer.response[2 + k] * entry(options.stride, k) +
                               term % layer.weight[2 + k] * entry(options.dilation, k) -
                               entry(options.padding.amounts, k);
      if (position < 0 || position >= layer.image[2 + k]) return {-1, 0};
      from += position * plane;
      plane *= layer.image[2 + k];
      at /= layer.response[2 + k];
      term /= layer.weight[2 + k];
    }
    const int64_t filter = at % layer.weight[0], batch = at / layer.weight[0];
    const int64_t channel = filter / (layer.weight[0] / options.groups) * layer.weight[1] + term;
    return {from + (batch * layer.image[1] + channel) * plane, filter};
  }

  Tensor image, weight, response;
  Values for_image, for_weight, for_response;
};

Tensor convolved(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return std::array{conv1d, conv2d, conv3d}[weight.ndim() - 3](x, weight, options);
}

// With the output padding that gives the layer's image.
Tensor transposed(const Tensor& y, const Tensor& weight, const Layer& layer) {
  const ConvOptions& options = layer.options;
  std::vector<int64_t> extra;
  for (int k = 0; k < layer.rank(); ++k) {
    extra.push_back(layer.image[2 + k] + 2 * entry(options.padding.amounts, k) - 1 -
                    (layer.response[2 + k] - 1) * entry(options.stride, k) -
                    (layer.weight[2 + k] - 1) * entry(options.dilation, k));
  }
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[layer.rank() - 1](
      y, weight, {options.stride, options.padding, extra, options.dilation, options.groups});
}

TEST(Convolution, DoesNotFlipItsKernel) {
  const Tensor x = counting({1, 5}), weight = vector_of({1, 0, -2}).reshape({1, 1, 3});
  EXPECT_TRUE(holds(conv1d(x, weight), {1, 3}, {-4, -5, -6}));
  EXPECT_TRUE(holds(conv1d(x.unsqueeze(0), weight, {.stride = {2}, .padding = {1}, .bias = vector_of({10})}),
                    {1, 1, 3}, {8, 5, 13}));
  EXPECT_TRUE(holds(conv1d(x, weight, {.dilation = {2}}), {1, 1}, {-8}));
}

TEST(Convolution, AgreesWithPlainLoopsInOneKernel) {
  for (const Layer& layer : {
           Layer{{2, 31, 9, 11}, {13, 31, 3, 3}, {2, 13, 9, 11}, {.padding = 1}},
           Layer{{1, 3, 41, 37}, {8, 3, 7, 5}, {1, 8, 21, 12}, {.stride = {2, 3}, .padding = {3, 1}}},
           Layer{{1, 12, 12, 12},
                 {18, 4, 2, 3},
                 {1, 18, 10, 10},
                 {.padding = {0, 2}, .dilation = {2, 3}, .groups = 3}},
           Layer{{2, 6, 14, 19}, {6, 1, 3, 3}, {2, 6, 14, 19}, {.padding = {1, 1}, .groups = 6}},
           Layer{{1, 40, 9, 9}, {24, 40, 1, 1}, {1, 24, 5, 5}, {.stride = 2}},
           Layer{{3, 16, 3, 3}, {16, 16, 3, 3}, {3, 16, 3, 3}, {.padding = {1}}},
           Layer{{2, 4, 5, 6, 7},
                 {10, 4, 3, 2, 3},
                 {2, 10, 3, 4, 7},
                 {.stride = {2, 1, 1}, .padding = {1, 0, 1}, .dilation = {1, 2, 1}}},
       }) {
    const PlainProducts plain(layer);
    const Tensor result = convolved(plain.image, plain.weight, layer.options);
    EXPECT_THAT(result, RunsInKernels(1)) << layer.weight;
    EXPECT_TRUE(holds(result, layer.response, plain.for_response)) << layer.weight;
  }
}

TEST(Convolution, TakesItsInputsCastAndItsResultsNormAlong) {
  const Tensor pixels = random_tensor({1, 10, 10, 5}, u8).permute({0, 3, 1, 2});
  const Tensor weight = random_tensor({8, 5, 3, 3}, f32, 1), scale = random_tensor({8, 1, 1}, f32, 2);
  EXPECT_THAT(relu(conv2d(pixels, weight, {.padding = {1}, .bias = counting({8})}) * scale),
              AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Convolution, PadsTheEndMoreForTheSameLength) {
  const Tensor x = vector_of({1, 2, 3, 4, 5, 6}).reshape({1, 6});
  const Tensor even = vector_of({1, 10, 100, 1000}).reshape({1, 1, 4});
  EXPECT_TRUE(holds(conv1d(x, even, {.padding = AutoPad::same}), {3210, 4321, 5432, 6543, 654, 65}));
  EXPECT_TRUE(holds(conv1d(x, even, {.padding = AutoPad::valid}), {4321, 5432, 6543}));
  EXPECT_TRUE(holds(conv1d(x, even, {.stride = 4, .padding = AutoPad::same}), {3210, 654}));
  EXPECT_TRUE(holds(conv1d(x, even, {.stride = 7, .padding = AutoPad::same}), {4321}));
  EXPECT_TRUE(holds(conv1d(x, even, {.stride = 3, .padding = AutoPad::same, .dilation = 3}), {410, 41}));
  EXPECT_EQ(conv1d(zeros({1, 0}), even, {.padding = AutoPad::same}).shape(), Shape({1, 0}));
}

TEST(Convolution, IsTracedWithNamedExtents) {
  const Tensor weight = random_tensor({7, 5, 3, 3}, f32, 1, Elements::few);
  const ConvOptions options{.stride = {1, 2}, .padding = {1, 0}};
  const Function convolve = trace([&](const Tensors& in) { return Tensors{conv2d(in[0], weight, options)}; },
                                  {{f32, {"n", 5, "h", "w"}}});
  for (const Shape& shape :
       {Shape{1, 5, 1, 3}, Shape{2, 5, 30, 41}, Shape{1, 5, 2, 700}, Shape{0, 5, 4, 4}}) {
    const Layer layer{shape, weight.shape(), {shape[0], 7, shape[2], (shape[3] - 1) / 2}, options};
    const PlainProducts plain(layer);
    EXPECT_TRUE(holds(convolve(plain.image)[0], layer.response, plain.for_response)) << shape;
  }
  EXPECT_THROW(convolve({zeros({1, 5, 4, 2})}), ShapeError);
}

TEST(Convolution, HasASamePaddingThatFollowsANamedLength) {
  const auto body = [](const Tensors& in) {
    return Tensors{conv1d(in[0], in[1], {.stride = 3, .padding = AutoPad::same})};
  };
  const Function convolve = Function::parse(trace(body, {{f32, {1, 2, "length"}}, {f32, {3, 2, 5}}}).dump());
  for (const auto& [length, before] : {std::pair(9, 1), std::pair(10, 2), std::pair(11, 1)}) {
    const Layer layer{{1, 2, length}, {3, 2, 5}, {1, 3, (length + 2) / 3}, {.stride = 3, .padding = before}};
    const PlainProducts plain(layer);
    EXPECT_TRUE(holds(convolve(plain.image, plain.weight)[0], layer.response, plain.for_response)) << length;
    const auto [results, gradients] =
        vjp([&](const Tensors& in) { return convolve(in); }, {plain.image, plain.weight}, {plain.response});
    EXPECT_TRUE(holds(gradients[0], layer.image, plain.for_image)) << length;
    EXPECT_TRUE(holds(gradients[1], layer.weight, plain.for_weight)) << length;
  }
}

TEST(Convolution, RefusesWhatDoesNotFit) {
  const Tensor x = zeros({1, 4, 5, 5}), weight = zeros({6, 4, 3, 3});
  EXPECT_REFUSED(ShapeError, "the input must be [batch, in, height, width]", conv2d(x[{0, 0}], weight));
  EXPECT_REFUSED(ShapeError, "the weight must be [out, in / groups, length]", conv1d(x[0], weight));
  EXPECT_REFUSED(ShapeError, "has 4 channels, and the weight f32[6, 4, 3, 3] in 2 groups takes 8",
                 conv2d(x, weight, {.groups = 2}));
  EXPECT_REFUSED(ShapeError, "does not divide into 0 groups", conv2d(x, weight, {.groups = 0}));
  EXPECT_REFUSED(ShapeError, "the stride [0, 1] must be at least 1", conv2d(x, weight, {.stride = {0, 1}}));
  EXPECT_REFUSED(ShapeError, "the padding [-1] must be at least 0", conv2d(x, weight, {.padding = {-1}}));
  EXPECT_REFUSED(ShapeError, "needs 1 or 2 entries", conv2d(x, weight, {.dilation = {1, 1, 1}}));
  EXPECT_REFUSED(ShapeError, "a window that spans 7 does not fit axis 2",
                 conv2d(x, weight, {.dilation = {3}}));
  EXPECT_REFUSED(ShapeError, "the bias f32[4] does not suit", conv2d(x, weight, {.bias = zeros({4})}));
  EXPECT_REFUSED(ShapeError, "the stride [2, 2] needs 1 or 3 entries",
                 conv3d(x.unsqueeze(2), zeros({6, 4, 1, 3, 3}), {.stride = {2, 2}}));
  EXPECT_REFUSED(ShapeError, "the window [0, 3] must be at least 1",
                 conv2d(x, zeros({6, 4, 0, 3}), {.padding = AutoPad::same}));
}

TEST(TransposedConvolution, AddsAMultipleOfItsKernelForEachElement) {
  const Tensor x = vector_of({1, 2}).reshape({1, 2}), weight = vector_of({1, 10, 100}).reshape({1, 1, 3});
  EXPECT_TRUE(holds(conv_transpose1d(x, weight), {1, 4}, {1, 12, 120, 200}));
  EXPECT_TRUE(holds(conv_transpose1d(x, weight, {.stride = 2, .padding = 1, .output_padding = 1}),
                    {10, 102, 20, 200}));
  EXPECT_TRUE(holds(conv_transpose1d(x, weight, {.stride = 2, .padding = AutoPad::same}), {1, 10, 102, 20}));
  EXPECT_TRUE(
      holds(conv_transpose1d(x, weight, {.stride = 4, .bias = vector_of({5})}), {6, 15, 105, 5, 7, 25, 205}));
  EXPECT_TRUE(holds(conv_transpose1d(x.astype(i8), weight.astype(i8)), i8, {1, 12, 120, -56}));
  // More output padding than a stride, and a stride that is never taken.
  EXPECT_TRUE(holds(conv_transpose1d(x, weight, {.padding = 1, .output_padding = 1, .dilation = 2}),
                    {2, 10, 20, 100, 200}));
  EXPECT_TRUE(holds(conv_transpose1d(x.narrow(1, 1, 1), weight, {.stride = int64_t{1} << 40}), {2, 20, 200}));
}

TEST(TransposedConvolution, AgreesWithPlainLoops) {
  for (const Layer& layer : {
           Layer{{2, 10, 12, 18}, {20, 10, 2, 2}, {2, 20, 6, 9}, {.stride = 2}},
           Layer{{1, 9, 9, 20}, {12, 9, 3, 4}, {1, 12, 5, 10}, {.stride = 2, .padding = 1}},
           Layer{{2, 12, 9, 11}, {14, 12, 3, 3}, {2, 14, 9, 11}, {.padding = 1}},
           Layer{{1, 4, 11, 13},
                 {6, 2, 3, 3},
                 {1, 6, 3, 4},
                 {.stride = {3, 4}, .padding = {0, 3}, .dilation = 2, .groups = 2}},
           Layer{{2, 3, 7, 8}, {3, 1, 1, 3}, {2, 3, 4, 6}, {.stride = 2, .padding = {0, 3}, .groups = 3}},
           Layer{{1, 3, 159}, {10, 3, 19}, {1, 10, 19}, {.stride = 8, .padding = 5}},
           Layer{{1, 2, 120}, {9, 2, 6}, {1, 9, 20}, {.stride = 6}},
           Layer{{1, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, {1, 3, 2, 2, 5}, {.stride = {2, 2, 1}}},
       }) {
    const PlainProducts plain(layer);
    EXPECT_TRUE(holds(transposed(plain.response, plain.weight, layer), layer.image, plain.for_image))
        << layer.weight;
  }
}

// A product with an inserted zero would give NaN.
TEST(TransposedConvolution, SpreadsAnInfinityNoFurtherThanItsKernel) {
  const Tensor x = vector_of({1, kInf, 1}).reshape({1, 3});
  EXPECT_TRUE(holds(conv_transpose1d(x, ones({1, 1, 3}), {.stride = 2}), {1, 1, kInf, kInf, kInf, 1, 1}));
}

TEST(TransposedConvolution, TakesEmptyBatchesAndChannels) {
  EXPECT_EQ(conv_transpose2d(zeros({0, 2, 3, 3}), zeros({2, 4, 2, 2}), {.stride = 2}).shape(),
            Shape({0, 4, 6, 6}));
  EXPECT_TRUE(holds(conv_transpose1d(zeros({0, 2}), zeros({0, 1, 2}), {.stride = 2, .bias = vector_of({3})}),
                    {1, 4}, {3, 3, 3, 3}));
}

TEST(TransposedConvolution, IsTracedWithNamedExtents) {
  const Tensor weight = random_tensor({4, 3, 3, 4}, f32, 1, Elements::few);
  const Function enlarge =
      trace([&](const Tensor& y) { return conv_transpose2d(y, weight, {.stride = 2, .padding = 1}); },
            {{f32, {"n", 4, "h", "w"}}});
  for (const Shape& shape : {Shape{1, 4, 1, 1}, Shape{2, 4, 3, 5}, Shape{0, 4, 2, 2}}) {
    const Layer layer{
        {shape[0], 3, 2 * shape[2] - 1, 2 * shape[3]}, weight.shape(), shape, {.stride = 2, .padding = 1}};
    const PlainProducts plain(layer);
    EXPECT_TRUE(holds(enlarge(plain.response)[0], layer.image, plain.for_image)) << shape;
  }
  EXPECT_THROW(enlarge(zeros({1, 4, 0, 2})), ShapeError);
}

// Otherwise the next convolution would gather each element from the phases once for each of its taps.
TEST(TransposedConvolution, IsInterleavedOnceForTheNextConvolution) {
  const Tensor large = conv_transpose2d(counting({1, 16, 32, 32}), counting({16, 16, 2, 2}), {.stride = 2});
  EXPECT_THAT(explain(conv2d(large, counting({16, 16, 3, 3}), {.padding = 1})),
              HasSubstr("its parts are interleaved"));
}

TEST(TransposedConvolution, RefusesWhatDoesNotFit) {
  const Tensor x = zeros({1, 4, 2, 2}), weight = zeros({4, 3, 3, 3});
  EXPECT_REFUSED(ShapeError, "the weight must be [in, out / groups, length]", conv_transpose1d(x[0], weight));
  EXPECT_REFUSED(ShapeError, "has 4 channels, and the weight f32[3, 4, 3, 3] takes 3",
                 conv_transpose2d(x, weight.transpose(0, 1)));
  EXPECT_REFUSED(ShapeError, "the bias f32[3] does not suit",
                 conv_transpose2d(x, weight, {.groups = 2, .bias = zeros({3})}));
  EXPECT_REFUSED(ShapeError, "the output_padding [2] must be less than the stride [2]",
                 conv_transpose2d(x, weight, {.stride = 2, .output_padding = 2}));
  EXPECT_REFUSED(ShapeError, "leaves no room for an output_padding",
                 conv_transpose2d(x, weight, {.stride = 2, .padding = AutoPad::same, .output_padding = 1}));
  EXPECT_REFUSED(ShapeError, "the padding [2] leaves nothing of an axis of 4",
                 conv_transpose2d(x, weight, {.padding = 2}));
  EXPECT_REFUSED(ShapeError, "has an empty spatial axis", conv_transpose2d(zeros({4, 0, 2}), weight));
}

// The first sums its weight's gradient in chunks of the batch, and the second in chunks of the length.
TEST(ConvolutionGradients, AgreeWithPlainLoops) {
  for (const Layer& layer : {
           Layer{{4, 6, 12, 14}, {18, 3, 3, 2}, {4, 18, 12, 15}, {.padding = 1, .groups = 2}},
           Layer{{1, 2, 1200}, {9, 2, 3}, {1, 9, 600}, {.stride = 2, .padding = 2, .dilation = 2}},
       }) {
    const PlainProducts plain(layer);
    const Tensors gradients =
        vjp([&](const Tensors& in) { return Tensors{convolved(in[0], in[1], layer.options)}; },
            {plain.image, plain.weight}, {plain.response})
            .second;
    EXPECT_TRUE(holds(gradients[0], layer.image, plain.for_image)) << layer.weight;
    EXPECT_TRUE(holds(gradients[1], layer.weight, plain.for_weight)) << layer.weight;
  }
}

// With no pipelines, a GPU would have to store a gradient for each element of each window.
TEST(ConvolutionGradients, OfAGraphFileNeedNoTemporaryForTheWindows) {
  const Tensor weight = counting({16, 16, 3, 3});
  const Spec image{f32, {2, 16, 12, 12}};
  const std::string file =
      trace([&](const Tensor& x) { return conv2d(x, weight, {.padding = 1}); }, {image}).dump();
  EXPECT_THAT(file, HasSubstr("gradient convolution [1, 1, 1, 1, 1, 1, 1]"));
  const Function loaded = Function::parse(file);
  const Tensor x = counting(image.shape);
  const Tensors gradients = vjp([&](const Tensors& in) { return loaded(in); }, {x}, {x}).second;
  const std::string plan = dump(gradients, Stage::plan, "sm_90");
  EXPECT_THAT(plan, testing::Not(HasSubstr("temporary")));
}

TEST(ConvolutionGradients, RefuseARuleThatDoesNotFit) {
  for (const char* rule :
       {"convolution [1, 1, 1] of %y by %x, %w", "convolution [1, 0, 1, 0] of %y by %x, %w",
        "convolution [2, 1, 1, 0] of %y by %x, %w", "convolution [1, 1, 1, 0] of %y by %x",
        "transposed_convolution [1, 1, 1, 0.5] of %y by %x, %w",
        "transposed_convolution [1, 1, 1, 0] of %y by %w, %x"}) {
    const Function f = Function::parse(
        std::string("plait 2\n%x: f32[2, 5] = input\n%w: f32[2, 2, 1] = input\n%y = neg %x\ngradient ") +
        rule + "\noutput %y");
    const auto total = [&](const Tensors& in) { return f(in)[0].sum(); };
    EXPECT_THAT([&] { (void)grad(total, {ones({2, 5}), ones({2, 2, 1})}); },
                ThrowsMessage<Error>(HasSubstr("does not fit")))
        << rule;
  }
}

}  // namespace
}  // namespace plait
