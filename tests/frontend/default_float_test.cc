// A float that nobody gave a dtype brings no f32 rounding into an f64 program.
#include <cmath>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <plait/plait.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

Tensor one_double() { return tensor(1.); }

TEST(DefaultFloat, IsComputedInF64WhereItMeetsF64) {
  for (const bool is_read : {false, true}) {
    const auto met = [&](const Tensor& x) {
      EXPECT_EQ(x.dtype(), f32);
      return one_double() * (is_read ? x.eval() : x);
    };
    EXPECT_TRUE(holds(met(where(tensor({true, false}), 0.1, 0.2)), f64, {0.1, 0.2}));
    EXPECT_TRUE(holds(met(arange(3) * 0.1), f64, {0, 0.1, 0.2}));
    EXPECT_TRUE(holds(met(full({1}, 0.1)), f64, {0.1}));
    EXPECT_TRUE(holds(met(linspace(0.1, 0.7, 2).flip(0)), f64, {0.7, 0.1}));
    EXPECT_TRUE(holds(met(sqrt(tensor({2}))), f64, {std::sqrt(2.)}));
    EXPECT_TRUE(holds(met(pad(ones({1}) / 3, {{1, 0}}, 0.1)), f64, {0.1, 1. / 3}));
    EXPECT_TRUE(holds(met(tensor({16'777'217}) * 1.0), f64, {16'777'217}));
  }
}

TEST(DefaultFloat, GoesThroughNormsAndAttention) {
  const auto results_with = [](std::optional<DType> dtype) {
    const Tensor x = linspace(0, 1, 6, dtype).reshape({3, 2}), weight = full({2}, 0.3, dtype);
    const Tensor integers = counting({3, 2}, i32), doubles = tensor({0.1, 0.3}),
                 mask = tensor({0.1, 0.2, 0.7});
    return Tensors{batch_norm(x, doubles, doubles), attention(x, x, x, {.mask = mask}),
                   layer_norm(integers, weight),    rms_norm(integers, weight),
                   group_norm(integers, 1, weight), batch_norm_training(integers, weight).variance};
  };
  const Tensors by_default = results_with(none), wanted = results_with(f64);
  for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(allclose(by_default[i], wanted[i], 0, 1e-14)) << i;
}

TEST(DefaultFloat, IsNotTrainedInF32OnDoubles) {
  const auto loss = [](const Tensors& p) { return square(p[0] - tensor(0.1)).sum(); };
  Tensors parameters = {zeros({1})}, state;
  EXPECT_TRUE(holds(one_double() * grad(loss, parameters)[0], {-0.2}));
  EXPECT_REFUSED(DTypeError, "f64 would be rounded", sgd_step(parameters, state, {tensor({0.1})}, 1));
  sgd_step(parameters, state, grad(loss, parameters), 0.5);
  EXPECT_TRUE(holds(one_double() * parameters[0], {0.1}));
  const auto train = [&] {
    for (int step = 0; step < 300; ++step) sgd_step(parameters, state, grad(loss, parameters), 0.1);
  };
  EXPECT_REFUSED(DTypeError, "too far in f32", train());
}

TEST(DefaultFloat, EndsWhereAFloatsDTypeIsGiven) {
  for (const Tensor& x : {full({1}, 0.1, f32), full({1}, 0.1).astype(f32), tensor({1.f}) * full({1}, 0.1)})
    EXPECT_TRUE(holds(one_double() * x, f64, {0.1f}));
}

TEST(DefaultFloat, KeepsItsOwnValueAfterMeetingF64) {
  const Tensor x = full({1}, 0.1) + 0.2;
  EXPECT_TRUE(holds(one_double() * x, f64, {0.1 + 0.2}));
  EXPECT_TRUE(holds(x, f32, {0.1f + 0.2f}));
}

TEST(DefaultFloat, CostsAnF32ProgramNothing) {
  const auto cost_with = [](std::optional<DType> dtype) {
    return cost_of([&] {
      Tensor x = linspace(0, 1, 10'000, dtype).eval();
      for (int step = 0; step < 20; ++step) x = (x * 0.5 + 1).eval();
    });
  };
  const Counters asked = cost_with(f32), by_default = cost_with(none);
  EXPECT_EQ(by_default.kernels_launched, asked.kernels_launched);
  EXPECT_EQ(by_default.bytes_allocated, asked.bytes_allocated);
  EXPECT_EQ(by_default.kernels_compiled, 0);
}

TEST(DefaultFloat, IsComputedOnceForALoop) {
  const Tensor grid = sin(arange(10'000) * 0.1).eval();
  Tensor u = ones({10'000}, f64).eval();
  const auto step = [&] { (u += grid).eval(); };
  step();
  const Counters cost = cost_of(step);
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.bytes_allocated, 0);
}

TEST(DefaultFloat, IsRefusedOnceItsRecipeIsTooCostly) {
  const int line = __LINE__ + 1;
  Tensor long_loop = full({4}, 0.1);
  for (int step = 0; step < 300; ++step) long_loop = (long_loop + 1).eval();
  EXPECT_REFUSED(DTypeError, absl::StrCat("default_float_test.cc:", line, " and"), one_double() * long_loop);
  EXPECT_EQ((one_double() * long_loop.astype(f32)).dtype(), f64);

  const Tensor of_data = (counting({100'000}, i64) * 0.1).eval();
  EXPECT_REFUSED(DTypeError, "set_default_float", one_double() * of_data);
}

TEST(DefaultFloat, TakesNoF64ByAssignment) {
  Tensor x = zeros({2});
  EXPECT_REFUSED(DTypeError, "f64 would be rounded", x.set(0, one_double()));
  EXPECT_REFUSED(DTypeError, "f64 would be rounded", x += one_double());
  EXPECT_REFUSED(DTypeError, "f64 would be rounded", scatter_add(x, tensor({0}), one_double()));
  EXPECT_TRUE(holds(x, {0, 0}));

  Tensor u = zeros({2}, f64);
  u.set(1, full({}, 0.1));
  EXPECT_TRUE(holds(u, {0, 0.1}));
}

TEST(DefaultFloat, MayBeMetOnSeveralThreads) {
  const Tensor x = arange(1000) * 0.1;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      if (thread % 2 == 0) x.eval();
      EXPECT_EQ((one_double() * x)[3].item<double>(), 3 * 0.1);
    });
  }
}

TEST(DefaultFloat, CanBeF64) {
  set_default_float(f64);
  const absl::Cleanup restore = [] { set_default_float(f32); };
  for (const Tensor& x : {zeros({1}), full({1}, 0.5), arange(0, 1, 0.5), linspace(0, 1, 2), eye(1), rand({1}),
                          tensor({1}) / 2, exp(tensor({1})), tensor({true}).mean(), softmax(tensor({1}))})
    EXPECT_EQ(x.dtype(), f64);
  EXPECT_EQ((tensor({1.f}) * 0.5).dtype(), f32);
  EXPECT_REFUSED(DTypeError, "f32 or f64", set_default_float(f16));
}

}  // namespace
}  // namespace plait
