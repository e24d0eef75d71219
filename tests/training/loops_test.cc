// Whole training loops, which call no eval and read only their loss.
#include <gtest/gtest.h>

#include "tests/frontend/costs.h"
#include "tests/training/small_network.h"

namespace plait {
namespace {

constexpr int64_t kRows = 8;
constexpr int64_t kWidth = 512;  // so that a matrix is far larger than the scratch memory of the products
constexpr int64_t kMatrixBytes = kWidth * kWidth * sizeof(float);

using Update = std::function<void(Tensors& parameters, Tensors gradients, double rate)>;

// Gives the cost of a warm step.
Counters expect_steady_training(SmallNetwork& network, const Update& update, bool reads_first) {
  constexpr int kWarmSteps = 4;
  constexpr int kSteps = 100;
  std::vector<float> losses;
  Counters warm;
  for (int step = 0; step < kSteps && !testing::Test::HasFailure(); ++step) {
    const Counters cost = cost_of([&] {
      auto [loss, gradients] = network.loss_and_gradients(network.parameters);
      if (reads_first) losses.push_back(loss.item<float>());
      update(network.parameters, std::move(gradients), 0.02 * (kSteps - step) / kSteps);
      if (!reads_first) losses.push_back(loss.item<float>());
    });
    if (step <= kWarmSteps) warm = cost;
    if (step < kWarmSteps) continue;
    EXPECT_EQ(cost.plans_built, 0) << "at step " << step;
    EXPECT_EQ(cost.kernels_compiled, 0) << "at step " << step;
    EXPECT_EQ(cost.kernels_launched, warm.kernels_launched) << "at step " << step;
    EXPECT_EQ(cost.bytes_allocated, warm.bytes_allocated) << "at step " << step;
  }
  EXPECT_LT(losses.back(), losses.front() / 4);
  return warm;
}

// Whether the loss is read before the update, or after it.
class TrainingLoop : public testing::TestWithParam<bool> {
 protected:
  SmallNetwork network{kRows, kWidth};
};
INSTANTIATE_TEST_SUITE_P(, TrainingLoop, testing::Bool());

TEST_P(TrainingLoop, WithAdamWAllocatesOnlyTheGradients) {
  Tensors state = adamw_state(network.parameters);
  const auto update = [&](Tensors& parameters, Tensors gradients, double rate) {
    clip_grad_norm(gradients, 1);
    adamw_step(parameters, state, std::move(gradients), rate);
  };
  EXPECT_LT(expect_steady_training(network, update, GetParam()).bytes_allocated, 3 * kMatrixBytes);
}

TEST_P(TrainingLoop, WithSgdAllocatesOnlyTheGradients) {
  Tensors state = sgd_state(network.parameters);
  const auto update = [&](Tensors& parameters, Tensors gradients, double rate) {
    sgd_step(parameters, state, std::move(gradients), rate, {.momentum = 0.9});
  };
  EXPECT_LT(expect_steady_training(network, update, GetParam()).bytes_allocated, 3 * kMatrixBytes);
}

TEST_P(TrainingLoop, WrittenByHandIsSteady) {
  const auto update = [](Tensors& parameters, const Tensors& gradients, double rate) {
    for (size_t i = 0; i < parameters.size(); ++i) parameters[i] = parameters[i] - rate * gradients[i];
  };
  expect_steady_training(network, update, GetParam());
}

TEST(BadLabel, StopsAStepBeforeItWrites) {
  SmallNetwork network(kRows, kWidth);
  network.labels = (network.labels + kWidth).eval();
  const Tensor before = copy(network.parameters[1]);
  Tensors state;
  EXPECT_THROW(
      sgd_step(network.parameters, state, network.loss_and_gradients(network.parameters).second, 0.1),
      IndexError);
  EXPECT_TRUE(equal(network.parameters[1], before));
}

TEST(TracedStep, CountsItsStepsAndUpdatesInPlace) {
  SmallNetwork network(kRows, kWidth);
  const auto count = std::ssize(network.parameters);
  // From the parameters, the state and the rate, to the parameters, the state and the loss.
  const auto step = [&](const Tensors& in) {
    Tensors parameters(in.begin(), in.begin() + count), state(in.begin() + count, in.end() - 1);
    auto [loss, gradients] = network.loss_and_gradients(parameters);
    adamw_step(parameters, state, std::move(gradients), in.back(), {.eps = 1e-3});
    parameters.insert(parameters.end(), state.begin(), state.end());
    parameters.push_back(loss);
    return parameters;
  };
  Tensors eager = network.parameters, traced;
  for (const Tensor& zero : adamw_state(eager)) eager.push_back(zero);
  eager.push_back(tensor(0.F));
  std::vector<Spec> specs;
  for (const Tensor& x : eager) {
    specs.push_back({x.dtype(), x.shape()});
    traced.push_back(copy(x));
  }
  const Function function = trace(step, specs);

  for (const float rate : {0.01F, 0.02F, 0.005F}) {
    eager.back() = traced.back() = tensor(rate);
    eager = step(eager);
    EXPECT_LT(cost_of([&] { traced = function(std::move(traced)); }).bytes_allocated, 3 * kMatrixBytes);
  }
  for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(allclose(traced[i], eager[i], 1e-4, 1e-5)) << i;
  EXPECT_EQ(traced[3 * count].item<int>(), 3);
}

}  // namespace
}  // namespace plait
