// The short spellings: what a user tries first must compile, and mean what it seems to.
#include <array>
#include <list>
#include <ranges>

#include <gmock/gmock.h>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using testing::HasSubstr;

// Text and bools are integers to C++, and no lengths.
static_assert(!std::convertible_to<std::string, Shape> && !std::convertible_to<const char (&)[5], Shape>);
static_assert(!std::convertible_to<bool, Shape> && !std::convertible_to<double, Shape>);
static_assert(!std::convertible_to<std::vector<float>, Shape> &&
              !std::convertible_to<std::vector<bool>, Shape>);

TEST(Spellings, AShapeIsALengthOrAnyRangeOfIntegers) {
  EXPECT_TRUE(holds(zeros(3), Shape{3}, {0, 0, 0}));
  EXPECT_TRUE(holds(tensor(std::vector{1.F, 2.F}), f32, {1, 2}));
  EXPECT_EQ(ones(counting({4, 2}).extent(0)).shape(), Shape{4});
  EXPECT_EQ(counting({2, 3}).reshape(-1).shape(), Shape{6});
  EXPECT_EQ(max_pool2d(counting({4, 6}), 2, {.stride = 2}).shape(), (Shape{2, 3}));
  const Shape wanted{2, 3};
  EXPECT_EQ(zeros(std::vector{2, 3}).shape(), wanted);
  EXPECT_EQ(zeros(std::vector<size_t>{2, 3}).shape(), wanted);
  EXPECT_EQ(zeros(std::array<int64_t, 2>{2, 3}).shape(), wanted);
  EXPECT_EQ(zeros(std::list<uint8_t>{2, 3}).shape(), wanted);
  EXPECT_EQ(zeros(std::vector<Extent>{2, 3}).shape(), wanted);
  EXPECT_EQ(zeros(std::views::iota(2, 4)).shape(), wanted);
  EXPECT_EQ(zeros(std::vector<int>()).shape(), Shape());
  EXPECT_THROW(zeros(std::vector<uint64_t>{UINT64_MAX}), ShapeError);
}

TEST(Spellings, SqueezeTakesEveryAxisOfLengthOne) {
  const Tensor x = counting({1, 2, 1, 3});
  EXPECT_EQ(x.squeeze().shape(), (Shape{2, 3}));
  EXPECT_EQ(squeeze(x[{0, Slice(0, 1), 0, Slice(0, 1)}]).shape(), Shape());
  EXPECT_EQ(x.squeeze({}).shape(), x.shape());
  EXPECT_REFUSED(ShapeError, "list the axes",
                 trace([](const Tensor& y) { return y.squeeze(); }, {{f32, {"n", 1}}}));
}

TEST(Spellings, OneAmountPadsEveryAxis) {
  const Tensor x = counting({1, 2}) + 1;
  EXPECT_TRUE(holds(pad(x, 1), Shape{3, 4}, {0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(pad(x[0], 1, 7), {7, 1, 2, 7}));
  EXPECT_TRUE(holds(pad(x[0], 3, PadMode::symmetric), {2, 2, 1, 1, 2, 2, 1, 1}));
}

TEST(Spellings, OneTensorIsExplainedAndDumped) {
  const Tensor y = exp(counting({4}));
  EXPECT_EQ(explain(y), explain({y}));
  EXPECT_EQ(dump(y), dump({y}));
  EXPECT_THAT(dump(y, Stage::kernels), HasSubstr("exp"));
}

Tensor squared_length(const Tensor& x) { return square(x).sum(); }

TEST(Spellings, GradientsOfPlainTensors) {
  const Tensor w = vector_of({1, 2}), b = vector_of({3, 4});
  EXPECT_TRUE(holds(grad([](Tensor x) { return (x * x).sum(); }, w), {2, 4}));
  EXPECT_TRUE(holds(grad(squared_length, w), {2, 4}));
  EXPECT_TRUE(holds(grad(squared_length, {w})[0], {2, 4}));

  const auto loss = [](const Tensor& x, const Tensor& y) { return (x * y).sum(); };
  const auto [by_w, by_b] = grad(loss, w, b);
  EXPECT_TRUE(holds(by_w, {3, 4}));
  EXPECT_TRUE(holds(by_b, {1, 2}));
  const auto [value, gradient] = value_and_grad(squared_length, b);
  EXPECT_TRUE(holds(value, {25}));
  EXPECT_TRUE(holds(gradient, {6, 8}));
  EXPECT_TRUE(holds(value_and_grad(loss, {w, b}).second[1], {1, 2}));

  // A generic lambda with a list still gets the list.
  EXPECT_TRUE(holds(grad([](const auto& list) { return square(list[0]).sum(); }, {w})[0], {2, 4}));
  EXPECT_REFUSED(Error, "the number of its parameters is 2, and not 1", grad(loss, Tensors{w}));
  EXPECT_REFUSED(ShapeError, "one element", grad([](const Tensor& x) { return x; }, w));
}

TEST(Spellings, PullbacksOfPlainTensors) {
  const Tensor x = vector_of({1, 2}), y = vector_of({3, 4});
  const auto product = [](const Tensor& a, const Tensor& b) { return a * b; };
  EXPECT_TRUE(holds(vjp(product, {x, y}).second({y})[0], {9, 16}));
  EXPECT_TRUE(holds(vjp(product, {x, y}, {x}).second[1], {1, 4}));
  EXPECT_REFUSED(ShapeError, ": grad: ", grad(product, x, y));

  std::vector<float> elements(2);
  (x + y).copy_to(elements);
  EXPECT_EQ(elements, (std::vector<float>{4, 6}));
}

TEST(Spellings, TracesOfPlainTensors) {
  const Spec vector{f32, {"n"}};
  const Tensor x = vector_of({1, 2}), y = vector_of({5, 7});
  EXPECT_TRUE(holds(trace([](Tensor a) { return a + 1; }, {vector})(x)[0], {2, 3}));
  EXPECT_TRUE(holds(trace(squared_length, {vector})(x)[0], {5}));
  EXPECT_TRUE(
      holds(trace([](const Tensors& in) { return in[0] - in[1]; }, {vector, vector})(x, y)[0], {-4, -5}));

  const Function both =
      trace([](const Tensor& a, const Tensor& b) { return std::pair(a + b, a * b); }, {vector, vector});
  EXPECT_TRUE(holds(both(x, y)[1], {5, 14}));
  EXPECT_REFUSED(Error, "the number of its parameters is 1, and not 2",
                 trace(squared_length, {vector, vector}));
  EXPECT_REFUSED(ShapeError, "", both(x, counting({3})));
}

TEST(Spellings, APlainArgumentThatIsMovedInIsUpdatedInPlace) {
  const Function step = trace([](const Tensor& a, const Tensor& b) { return std::pair(a + 1, b * 2); },
                              {{f32, 4096}, {f32, 4096}});
  Tensor a = zeros(4096, f32).eval(), b = ones(4096, f32).eval();
  const Counters before = counters();
  const Tensors results = step(std::move(a), std::move(b));
  EXPECT_EQ((counters() - before).bytes_allocated, 0);
  EXPECT_EQ((results[0] + results[1]).max().item<float>(), 3);
}

}  // namespace
}  // namespace plait
