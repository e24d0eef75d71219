// A bad index costs an update's target none of its data.
#include <plait/plait.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

constexpr const char* kOutOfRange = "out of range";

// Only a kernel can tell whether its positions, `last` - 1 and `last`, are good.
Tensor looked_up(int last) { return take(counting({5}), arange(2) + (last - 1)); }

TEST(GuardedUpdate, ChecksItsOwnIndexAtOnce) {
  Tensor x = counting({3});
  EXPECT_REFUSED(IndexError, kOutOfRange, x.set(tensor({0, 7}), 1));
  EXPECT_REFUSED(IndexError, kOutOfRange, x.set(arange(2) * 7, 1));
  EXPECT_REFUSED(IndexError, kOutOfRange, x.set(arange(100'000).eval(), 1));
  EXPECT_TRUE(holds(x, {0, 1, 2}));
}

TEST(GuardedUpdate, RunsNoKernelToCheckStoredIndices) {
  Tensor x = counting({3});
  const Tensor good = tensor({0, -1}), bad = tensor({0, 3});
  EXPECT_EQ(cost_of([&] { x.set(good, take(x, good) + 5); }).kernels_launched, 0);
  EXPECT_REFUSED(IndexError, kOutOfRange, x.set(good, take(x, bad)));
  EXPECT_REFUSED(IndexError, kOutOfRange, x += take(x, bad).sum());
  EXPECT_REFUSED(IndexError, kOutOfRange, x = scatter_add(x, bad, 1));
  EXPECT_TRUE(holds(x, {5, 1, 7}));
}

TEST(GuardedUpdate, StaysLazyAndKeepsTheLastGoodValue) {
  for (const bool is_evaluated : {false, true}) {
    Tensor x = counting({2});
    EXPECT_EQ(cost_of([&] { x += looked_up(4); }).kernels_launched, 0);
    x.eval();
    x.set(Slice(), looked_up(5));
    x *= 2;
    if (is_evaluated) x.eval();
    EXPECT_REFUSED(IndexError, kOutOfRange, x.to_bytes());
    EXPECT_TRUE(holds(last_good(x), {3, 5}));
    EXPECT_TRUE(holds(last_good(x[Slice(1)]), {5}));
    x.set(ellipsis, last_good(x));
    EXPECT_TRUE(holds(x, {3, 5}));
  }
}

TEST(GuardedUpdate, KeepsTheValueThatWasLastRead) {
  Tensor x = counting({20'000});
  x += looked_up(4).sum();
  EXPECT_EQ(x.to_vector<int>()[1], 8);
  x += looked_up(5).sum();
  EXPECT_EQ(last_good(x)[1].item<int>(), 8);
}

TEST(GuardedUpdate, HasNoLastGoodValueForAPlainResult) {
  EXPECT_REFUSED(IndexError, kOutOfRange, last_good(looked_up(5)));
  EXPECT_TRUE(holds(last_good(looked_up(4)), {3, 4}));
}

TEST(GuardedUpdate, OfAPartOfALargeTensorIsCheckedAndStaysInPlace) {
  Tensor cache = full({100'000, 2}, 5, f32).eval();
  EXPECT_REFUSED(IndexError, kOutOfRange, cache.set(3, looked_up(5)));
  const Counters cost = cost_of([&] {
    cache.set(3, looked_up(4));
    cache.eval();
  });
  EXPECT_LT(cost.bytes_allocated, 1000);
  EXPECT_TRUE(holds(cache[Slice(2, 4)], {5, 5, 3, 4}));
}

TEST(GuardedUpdate, AnOptimizerChecksBeforeItWrites) {
  for (const bool is_adamw : {false, true}) {
    Tensors parameters = {counting({2, 3}), counting({3})};
    Tensors state = is_adamw ? adamw_state(parameters) : sgd_state(parameters);
    const auto step = [&](const Tensor& labels) {
      const auto loss = [&](const Tensors& p) { return cross_entropy(p[0] + p[1], labels); };
      Tensors gradients = grad(loss, parameters);
      if (is_adamw) return adamw_step(parameters, state, std::move(gradients), 0.1);
      sgd_step(parameters, state, std::move(gradients), 0.1);
    };
    EXPECT_REFUSED(IndexError, "3", step(tensor({0, 3})));
    EXPECT_REFUSED(IndexError, "3", step(arange(2) + 2));
    EXPECT_TRUE(holds(parameters[1], {0, 1, 2}));
    for (const Tensor& each : state) EXPECT_FALSE(each.any().item<bool>());
    step(tensor({0, 2}));
    EXPECT_FALSE(equal(parameters[1], counting({3})));
  }
}

TEST(GuardedUpdate, ACallGivesBackTheArgumentsThatWereMovedIn) {
  const Function write = trace(
      [](const Tensors& in) {
        Tensor x = in[0] + 1;
        x.set(in[1], -1);
        return Tensors{x};
      },
      {{f32, {"n"}}, {i32, {1}}});
  try {
    write({counting({10'000}), tensor({10'000})});
    ADD_FAILURE();
  } catch (const IndexError& error) {
    EXPECT_TRUE(equal(error.arguments().at(0), counting({10'000})));
  }
  try {
    write({counting({10'000}), tensor({0, 1})});
    ADD_FAILURE();
  } catch (const ShapeError& error) {
    EXPECT_TRUE(equal(error.arguments().at(0), counting({10'000})));
  }
  Tensors arguments = {counting({10'000}), tensor({1})};
  Tensor result;
  EXPECT_LT(cost_of([&] { result = write(std::move(arguments))[0]; }).bytes_allocated, 1000);
  EXPECT_TRUE(holds(result[Slice(0, 3)], {1, -1, 3}));
}

}  // namespace
}  // namespace plait
