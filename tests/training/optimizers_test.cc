// One step at a time: the optimizers' arithmetic, clipping, and checkpoints.
#include <cmath>
#include <set>

#include "tests/frontend/costs.h"
#include "tests/frontend/files.h"

namespace plait {
namespace {

Tensor pair_of(double first, double second) { return vector_of({first, second}, f64); }

TEST(Sgd, FollowsTheGradientWithNoState) {
  Tensors parameters{pair_of(1, 2)}, state;
  sgd_step(parameters, state, {pair_of(4, -8)}, 0.25);
  EXPECT_TRUE(parameters[0].is_evaluated());
  EXPECT_TRUE(holds(parameters[0], {0, 4}));
}

TEST(Sgd, HasMomentumAndDecaysTheChosenParameters) {
  for (const bool nesterov : {false, true}) {
    Tensors parameters{pair_of(4, 8), pair_of(4, 8)};
    Tensors state = sgd_state(parameters);
    const SgdOptions options{
        .momentum = 0.5, .nesterov = nesterov, .weight_decay = 0.25, .decays = {true, false}};
    for (int step = 0; step < 2; ++step)
      sgd_step(parameters, state, {pair_of(1, 2), pair_of(1, 2)}, 1, options);
    EXPECT_TRUE(holds(parameters[0], nesterov ? Values{-1.375, -2.75} : Values{-0.5, -1}));
    EXPECT_TRUE(holds(parameters[1], nesterov ? Values{0.75, 1.5} : Values{1.5, 3}));
    EXPECT_TRUE(holds(state[1], {1.5, 3}));
  }
}

TEST(AdamW, CorrectsItsMomentsAndDecaysApartFromThem) {
  Tensors parameters{pair_of(8, 8), pair_of(8, 8)};
  Tensors state = adamw_state(parameters);
  const AdamWOptions options{
      .beta1 = 0.5, .beta2 = 0.75, .eps = 1, .weight_decay = 0.5, .decays = {true, false}};
  adamw_step(parameters, state, {pair_of(3, 0), pair_of(3, 0)}, tensor(0.5F), options);
  EXPECT_TRUE(is_near(parameters[0], {6 - 0.375, 6}, 4));
  EXPECT_TRUE(is_near(parameters[1], {8 - 0.375, 8}, 4));

  adamw_step(parameters, state, {pair_of(-1, 0), pair_of(-1, 0)}, tensor(0.5F), options);
  const double move = 0.5 * (0.25 / 0.75) / (std::sqrt(1.9375 / 0.4375) + 1);
  EXPECT_TRUE(is_near(parameters[0], {5.625 * 0.75 - move, 4.5}, 4));
  EXPECT_TRUE(is_near(parameters[1], {7.625 - move, 8}, 4));
  EXPECT_TRUE(holds(state[1], {0.25, 0}));
  EXPECT_TRUE(holds(state[3], {1.9375, 0}));
  EXPECT_TRUE(holds(state[4], i64, {2}));
}

TEST(AdamW, KeepsF32StateForHalfParameters) {
  Tensors parameters{vector_of({1}, f16), zeros({0}, bf16)};
  Tensors state = adamw_state(parameters);
  // The gradient's square is 0 in f16.
  adamw_step(parameters, state, {vector_of({0x1p-14}, f16), zeros({0}, bf16)}, 0.25,
             {.beta2 = 0.5, .eps = 0, .weight_decay = 0});
  EXPECT_TRUE(holds(parameters[0], f16, {0.75}));
  EXPECT_TRUE(holds(state[2], f32, {0x1p-29}));
}

TEST(Optimizers, UpdateInPlaceUnlessTheOldValueIsHeld) {
  constexpr int64_t kCount = 1 << 14;
  Tensors parameters{counting({kCount}), counting({2, kCount})};
  const Tensors gradients{counting({kCount}), counting({2, kCount})};
  Tensors velocities = sgd_state(parameters), moments = adamw_state(parameters);
  EXPECT_EQ(
      cost_of([&] { sgd_step(parameters, velocities, gradients, 0.5, {.momentum = 0.9}); }).bytes_allocated,
      0);
  const Tensor before = parameters[0];
  const Counters shared = cost_of([&] { adamw_step(parameters, moments, gradients, 0.5); });
  EXPECT_EQ(shared.bytes_allocated / before.nbytes(), 1);
  EXPECT_TRUE(equal(before, gradients[0] * 0.5));
  const Counters alone = cost_of([&] { adamw_step(parameters, moments, gradients, 0.5); });
  EXPECT_LT(alone.bytes_allocated, 1024);
  EXPECT_LE(alone.kernels_launched, 3);
}

TEST(Optimizers, WriteOverTheOldValuesAndNotOverTheGradients) {
  const Tensor x = counting({64, 64});
  Tensors parameters{counting({64, 64})}, gradients{matmul(x, x)};
  Tensors state = adamw_state(parameters);
  const auto addresses = [&] {
    return std::set{parameters[0].data<float>().data(), state[0].data<float>().data(),
                    state[1].data<float>().data()};
  };
  const auto before = addresses();
  clip_grad_norm(gradients, 1);
  adamw_step(parameters, state, std::move(gradients), 0.5);
  EXPECT_EQ(addresses(), before);
}

TEST(Optimizers, EvaluateOnceHoweverManyParametersThereAre) {
  Tensors parameters, gradients;
  for (int i = 0; i < 150; ++i) {
    parameters.push_back(counting({4}));
    gradients.push_back(counting({4}));
  }
  Tensors state = adamw_state(parameters);
  const Counters cost = cost_of([&] {
    clip_grad_norm(gradients, 1);
    adamw_step(parameters, state, std::move(gradients), 0.5, {.weight_decay = 0});
  });
  EXPECT_EQ(cost.plans_built, 1);
  EXPECT_TRUE(is_near(parameters.back(), {0, 0.5, 1.5, 2.5}, 4));
}

TEST(Optimizers, RefuseBadArgumentsAndChangeNothing) {
  Tensors parameters{pair_of(1, 2)}, integers{tensor({1})}, nothing;
  Tensors state = adamw_state(parameters), singles = sgd_state({ones({2})}),
          longer = sgd_state({ones({3}, f64)});
  const Tensors gradients{pair_of(1, 1)};
  EXPECT_REFUSED(Error, "there are no parameters", adamw_state(nothing));
  EXPECT_REFUSED(DTypeError, "parameter 0 is i32[1]", sgd_step(integers, nothing, integers, 1));
  EXPECT_REFUSED(Error, "0 gradients for 1 parameters", adamw_step(parameters, state, {}, 1));
  EXPECT_REFUSED(ShapeError, "gradient 0 is f32[1]", adamw_step(parameters, state, {ones({1})}, 1));
  EXPECT_REFUSED(Error, "not the 3 that adamw_state gives", adamw_step(parameters, nothing, gradients, 1));
  EXPECT_REFUSED(Error, "that sgd_state gives",
                 sgd_step(parameters, nothing, gradients, 1, {.momentum = 0.9}));
  EXPECT_REFUSED(DTypeError, "is f32[2], not f64[2]", sgd_step(parameters, singles, gradients, 1));
  EXPECT_REFUSED(ShapeError, "is f64[3], not f64[2]", sgd_step(parameters, longer, gradients, 1));
  EXPECT_REFUSED(Error, "the rate must be 0 or more", adamw_step(parameters, state, gradients, -1));
  EXPECT_REFUSED(ShapeError, "the rate must have rank 0",
                 adamw_step(parameters, state, gradients, ones({2})));
  EXPECT_REFUSED(Error, "below 1, not 1", adamw_step(parameters, state, gradients, 1, {.beta2 = 1}));
  EXPECT_REFUSED(Error, "decays has 2",
                 adamw_step(parameters, state, gradients, 1, {.decays = {true, true}}));
  EXPECT_REFUSED(Error, "nesterov needs", sgd_step(parameters, nothing, gradients, 1, {.nesterov = true}));
  EXPECT_REFUSED(Error, "max_norm must be", clip_grad_norm(parameters, kNan));
  EXPECT_REFUSED(DTypeError, "must be floats", clip_grad_norm(integers, 1));
  EXPECT_TRUE(holds(parameters[0], {1, 2}));
  EXPECT_TRUE(holds(state.back(), {0}));
}

TEST(Clipping, ScalesAllGradientsByTheirJointNorm) {
  Tensors gradients{pair_of(300, -400), vector_of({1200}, f16), zeros({0})};
  EXPECT_TRUE(holds(clip_grad_norm(gradients, 2000), f64, {1300}));
  EXPECT_TRUE(holds(gradients[0], {300, -400}));
  const Tensor norm = clip_grad_norm(gradients, 13);
  EXPECT_FALSE(norm.is_evaluated());
  const double scale = 13 / (1300 + 1e-6);
  EXPECT_TRUE(is_near(gradients[0], {300 * scale, -400 * scale}, 2));
  EXPECT_TRUE(holds(gradients[1], f16, {12}));
}

class Checkpoints : public FileTest {
 protected:
  Checkpoints() : FileTest("run.safetensors") {}
};

TEST_F(Checkpoints, ResumingGivesTheBitsOfNotStopping) {
  const auto train = [](Tensors& parameters, Tensors& state) {
    for (int step = 0; step < 3; ++step) {
      Tensors gradients = grad([](const Tensors& at) { return (sin(at[0]) * at[1]).sum(); }, parameters);
      clip_grad_norm(gradients, 1);
      adamw_step(parameters, state, std::move(gradients), 0.1);
    }
  };
  Tensors parameters{counting({100}), counting({1}, bf16) + 1}, resumed{zeros({100}), zeros({1}, bf16)};
  Tensors state = adamw_state(parameters), resumed_state = adamw_state(resumed);
  train(parameters, state);
  save_checkpoint(path(), parameters, state, {{"epoch", "1"}});
  train(parameters, state);

  EXPECT_EQ(load_checkpoint(path(), resumed, resumed_state), (Metadata{{"epoch", "1"}}));
  train(resumed, resumed_state);
  for (size_t i = 0; i < parameters.size(); ++i) EXPECT_TRUE(equal(resumed[i], parameters[i])) << i;
  for (size_t i = 0; i < state.size(); ++i) EXPECT_TRUE(equal(resumed_state[i], state[i])) << i;
  EXPECT_TRUE(holds(load_safetensors(path()).at("state.4"), {3}));
}

TEST_F(Checkpoints, OfAnotherModelAreRefusedAndChangeNothing) {
  save_checkpoint(path(), {pair_of(1, 2)}, {pair_of(3, 4)});
  Tensors parameters{pair_of(5, 6)}, nothing, single{ones({2})}, two{pair_of(0, 0), pair_of(0, 0)};
  EXPECT_REFUSED(FileError, "no place for its tensor state.0", load_checkpoint(path(), parameters, nothing));
  EXPECT_REFUSED(FileError, "state.0 is f64[2], not f32[2]", load_checkpoint(path(), parameters, single));
  EXPECT_REFUSED(FileError, "no tensor named state.1", load_checkpoint(path(), parameters, two));
  EXPECT_TRUE(holds(parameters[0], {5, 6}));
  EXPECT_REFUSED(FileError, "no tensor named parameters.1", load_checkpoint(path(), two));
  load_checkpoint(path(), parameters);
  EXPECT_TRUE(holds(parameters[0], {1, 2}));
}

}  // namespace
}  // namespace plait
