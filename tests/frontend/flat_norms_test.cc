// Norms of elements that are equal, or nearly so beside their mean.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

constexpr double kEps = 1e-12;

// Each normalizes all of a vector together.
Tensors norms_of(const Tensor& x) {
  return {layer_norm(x, none, none, kEps), group_norm(x.reshape({1, 1, -1}), 1, none, none, kEps),
          batch_norm_training(x.reshape({-1, 1}), none, none, kEps).output};
}

Values normalized(Values x) {
  const auto count = static_cast<double>(x.size());
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
  for (double& each : x) each -= mean;
  const double deviation = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count + kEps);
  for (double& each : x) each /= deviation;
  return x;
}

TEST(FlatNorms, OfEqualElementsAreZero) {
  for (const auto& [length, dtype] :
       {std::pair(768, f32), {3, f32}, {300001, f32}, {771, f64}, {771, f16}, {771, bf16}}) {
    for (const double value : {3.3, -0.1, dtype == f16 ? 6e4 : 3e38}) {
      SCOPED_TRACE(testing::Message() << length << " of " << value);
      const Tensor x = full({length}, value, dtype).eval();
      for (const Tensor& norm : norms_of(x)) EXPECT_TRUE(holds(norm, Values(length)));
      EXPECT_TRUE(holds(stack({x.var(), x.stddev()}), {0, 0}));
    }
  }
}

TEST(FlatNorms, KeepAnEpsThatIsTooSmallForTheirDtype) {
  const Tensor x = full({2, 2}, 3.3).eval();
  EXPECT_TRUE(holds(layer_norm(x, none, none, 1e-50), Values(4)));
  EXPECT_TRUE(holds(rms_norm(x * 0, ones({2}), 1e-50), Values(4)));
  EXPECT_TRUE(holds(batch_norm(x, x[0], zeros({2}), none, none, 1e-50), Values(4)));
}

TEST(FlatNorms, OfWideIntegersSubtractBeforeTheyRound) {
  for (const DType dtype : {i32, u32, i64}) {
    const Tensor x = tensor({1'700'000'001, 1'700'000'003}).astype(dtype).eval();
    for (const Tensor& norm : norms_of(x)) {
      EXPECT_EQ(norm.dtype(), f32);
      EXPECT_TRUE(holds(norm, {-1, 1}));
    }
    EXPECT_EQ(batch_norm_training(x.reshape({2, 1})).variance.dtype(), f32);
    EXPECT_TRUE(is_near(softmax(x), {1 / (1 + std::exp(2)), 1 / (1 + std::exp(-2))}, 2));
  }
}

TEST(FlatNorms, GiveExactStatisticsThatBatchNormTakesBackOut) {
  const Tensor x = full({77, 2, 5}, 3.3).eval();
  const NormalizedBatch batch = batch_norm_training(x);
  EXPECT_TRUE(holds(batch.mean, {3.3F, 3.3F}));
  EXPECT_TRUE(holds(batch.variance, {0, 0}));
  EXPECT_TRUE(
      holds(batch_norm(x, batch.mean, batch.variance, none, full({2}, 0.25), kEps), Values(770, 0.25)));
}

TEST(FlatNorms, LoseNothingToAnOffsetOrAnOutlier) {
  for (const int length : {768, 300001}) {
    const Values noise = random_tensor({length}).to_vector<double>();
    Values offset = noise, first_apart = noise, one_step(length, 3.3F);
    for (double& each : offset) each += 1e6;
    first_apart[0] = 1e6;
    one_step[5] = std::nextafter(3.3F, 4.F);
    for (const Values& values : {offset, first_apart, one_step}) {
      const Tensor x = vector_of(values);
      const Values expected = normalized(x.to_vector<double>());
      for (const Tensor& norm : norms_of(x)) EXPECT_TRUE(is_near(norm, expected, 16)) << length;
    }
  }
}

// At equal elements, the gradient is the centered cotangent over the root of eps.
TEST(FlatNorms, HaveTheirGradients) {
  const Tensor x = full({768}, 3.3).eval(), cotangent = (counting({768}) % 3).eval();
  const Values expected = (cotangent - 1).to_vector<double>();
  for (size_t k = 0; k < 3; ++k) {
    const auto loss = [&](const Tensors& in) { return (norms_of(in[0])[k].flatten() * cotangent).sum(); };
    EXPECT_TRUE(is_near(grad(loss, {x})[0] * std::sqrt(kEps), expected, 8)) << k;
  }
  EXPECT_TRUE(
      is_near(grad([](const Tensors& in) { return in[0].var() + in[0].stddev(); }, {x})[0], Values(768), 0));
}

// A norm reads the first element of each row apart from the others.
TEST(FlatNorms, OverwriteTheirInputOnlyAfterTheyHaveReadIt) {
  for (const Shape& shape : {Shape{64, 768}, Shape{50, 37}, Shape{3, 771}}) {
    const Tensor given = random_tensor(shape);
    const Tensor expected = layer_norm(given).eval();
    Tensor x = copy(given).eval();
    x = layer_norm(x);
    EXPECT_EQ(cost_of([&] { x.eval(); }).bytes_allocated, 0) << shape;
    EXPECT_TRUE(equal(x, expected)) << shape;

    // With no reduction to wait for, a task might overwrite that element before another reads it.
    x = x - (x * 2).narrow(-1, 0, 1);
    EXPECT_GT(cost_of([&] { x.eval(); }).bytes_allocated, 0) << shape;
  }
}

TEST(FlatNorms, AreOneKernelAndTakeNamedExtents) {
  const Tensor x = full({64, 768}, 3.3).eval();
  EXPECT_THAT(layer_norm(x + x), RunsInKernels(1));
  EXPECT_THAT(layer_norm(gelu(tanh(pow(x, x)))), RunsInKernels(1));
  const Function traced =
      trace([](const Tensors& in) { return Tensors{layer_norm(in[0], none, none, kEps)}; },
            {{f32, {"rows", "width"}}});
  EXPECT_TRUE(holds(traced({x})[0], Values(x.numel())));
  EXPECT_EQ(traced({zeros({2, 0})})[0].shape(), (Shape{2, 0}));
}

}  // namespace
}  // namespace plait
