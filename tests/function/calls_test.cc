// Calling a Function: what it costs, what it may overwrite, and what it refuses.
#include <numeric>
#include <thread>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/interpreter/interpreter.h"
#include "runtime/settings.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

template <class Action>
Counters cost_of(Action action) {
  const Counters before = counters();
  action();
  return counters() - before;
}

Function scaled_sum() {
  return trace([](const Tensors& in) { return Tensors{(in[0] * in[1]).sum(1)}; },
               {{f32, {"rows", 3}, cpu, "table"}, {f32, {"rows", 1}, cpu, "scale"}});
}

Function cache_writer() {
  const auto write = [](const Tensors& in) {
    Tensor cache = in[0];
    cache.set(Extent("position"), in[1]);
    return Tensors{cache};
  };
  return trace(write, {{f32, {128, 64}}, {f32, {64}}});
}

TEST(FunctionCalls, ServeNewSizesWithNoMoreWork) {
  int traces = 0;
  const Function norm =
      trace([&](const Tensors& in) { return ++traces, Tensors{layer_norm(in[0])}; }, {{f32, {"rows", 48}}});
  const Tensor table = random_tensor({200, 48});
  norm({table});
  const Counters cost = cost_of([&] {
    for (int rows = 1; rows <= 200; ++rows)
      EXPECT_EQ(norm({table.narrow(0, 0, rows)})[0].shape(), Shape({rows, 48}));
  });
  EXPECT_EQ(cost.kernels_launched, 200);
  EXPECT_EQ(cost.kernels_compiled + cost.plans_built, 0);
  EXPECT_EQ(traces, 1);
}

TEST(FunctionCalls, AreRightInEveryTierOfSizes) {
  const Function total =
      trace([](const Tensors& in) { return Tensors{in[0] + 1, in[0].sum()}; }, {{i32, {"n"}}});
  for (const int64_t n : {1000, 200001, (1 << 23) + 16, (1 << 23) + 3}) {
    const Tensors results = total({arange(n, i32)});
    EXPECT_EQ(results[1].item<int64_t>(), n * (n - 1) / 2);
    EXPECT_TRUE(equal(results[0], arange(1, n + 1, 1, i32)));
  }
}

TEST(FunctionCalls, TakeArgumentsInAnyLayout) {
  const Function f = scaled_sum();
  const Tensor table = tensor({{1.F, 4.F}, {2.F, 5.F}, {3.F, 6.F}}).t();
  const Tensor unaligned = random_tensor({2, 1}, f32, 0, Elements::few, {.misalignment = 1});
  EXPECT_THAT(f({table, ones({1}).expand({2, 1})})[0].to_vector<int>(), ElementsAre(6, 15));
  EXPECT_TRUE(equal(f({table + 0, unaligned})[0], (table * unaligned).sum(1)));
}

TEST(FunctionCalls, UpdateMovedInArgumentsInPlace) {
  const Function write = cache_writer();
  const Tensor row = ones({64}).eval();
  Tensors state = {from_vector(std::vector<float>(size_t{128} * 64), {128, 64})};
  const Counters cost = cost_of([&] {
    for (int position = 0; position < 5; ++position)
      state = write({std::move(state[0]), row}, {{"position", 2 * position}});
  });
  EXPECT_EQ(cost.bytes_allocated, 0);
  EXPECT_EQ(cost.kernels_launched, 5);
  EXPECT_THAT(state[0].sum(1).narrow(0, 7, 4).to_vector<int>(), ElementsAre(0, 64, 0, 0));

  const Function step =
      trace([](const Tensors& in) { return Tensors{in[0] * 2}; }, {{f32, {"rows", "columns"}}});
  EXPECT_EQ(cost_of([&] { state = step(std::move(state)); }).bytes_allocated, 0);
  EXPECT_EQ(state[0].sum().item<int>(), 2 * 5 * 64);
}

TEST(FunctionCalls, OverwriteNothingThatCanBeSeen) {
  const Function write = cache_writer();
  const Tensor row = ones({64}).eval();
  const auto call = [&](Tensor cache) {
    EXPECT_EQ(write({std::move(cache), row}, {{"position", 3}})[0].sum().item<int>(), 64);
  };

  const Tensor held = zeros({128, 64}).eval();
  call(held);
  Tensor viewed = zeros({128, 64}).eval();
  const Tensor view = viewed[3];
  call(std::move(viewed));
  Tensor used = zeros({128, 64}).eval();
  const Tensor pending = used + 0;
  call(std::move(used));
  const std::vector<float> memory(size_t{128} * 64);
  call(from_storage(Storage::borrow(memory.data(), 4 * memory.size()), f32, {128, 64}));
  const std::initializer_list<Tensor> named = {zeros({128, 64}).eval(), row};
  write(named, {{"position", 3}});

  for (const Tensor& old : {held, view, pending, *named.begin()}) EXPECT_EQ(old.sum().item<int>(), 0);
  EXPECT_EQ(std::reduce(memory.begin(), memory.end()), 0);
}

TEST(FunctionCalls, KeepWhatWasCapturedAsConstants) {
  Tensor weights = tensor({{1.F, 2.F}, {3.F, 4.F}});
  const auto body = [&](const Tensors& in) {
    return Tensors{in[0] * exp2(weights).sum(0) + weights.t().flip(0)[Extent("row")], weights};
  };
  const Function f = trace(body, {{f32, {2}}});
  weights += 100;
  const Tensors results = f({tensor({1.F, 10.F})}, {{"row", 0}});
  EXPECT_THAT(results[0].to_vector<int>(), ElementsAre(12, 204));
  EXPECT_THAT(results[1].to_vector<int>(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(f.dump(), testing::Not(HasSubstr("exp2")));
}

TEST(FunctionCalls, RefuseWrongArgumentsByName) {
  const Function f = scaled_sum();
  const Tensor table = ones({4, 3}), scale = ones({4, 1});
  const auto says = [](const char* text) { return AllOf(HasSubstr("calls_test.cc:"), HasSubstr(text)); };
  EXPECT_THAT([&] { f({table}); }, ThrowsMessage<Error>(says("takes 2 arguments, not 1")));
  EXPECT_THAT([&] { f({table, Tensor()}); }, ThrowsMessage<Error>(says("argument 1 (scale) holds nothing")));
  EXPECT_THAT([&] { f({table.astype(f64), scale}); },
              ThrowsMessage<DTypeError>(says("(table) is f64[4, 3], and must be f32[rows, 3]")));
  EXPECT_THAT(
      [&] { f({table, ones({5, 1})}); },
      ThrowsMessage<ShapeError>(says("(scale) is f32[5, 1], and must be f32[rows, 1], with rows = 4")));
  EXPECT_THAT([&] { f({table[0], scale}); }, ThrowsMessage<ShapeError>(says("(table) is f32[3]")));
  EXPECT_THAT([&] { f({table, scale}, {{"rows", 2}}); }, ThrowsMessage<ShapeError>(says("with rows = 2")));
  EXPECT_THAT([&] { f({table, scale}, {{"row", 4}}); },
              ThrowsMessage<ShapeError>(says("no named extent 'row'. There are [rows]")));

  const Function write = cache_writer();
  const Tensors arguments = {zeros({128, 64}), ones({64})};
  EXPECT_THAT([&] { write(arguments); }, ThrowsMessage<ShapeError>(says("'position': pass it in sizes")));
  EXPECT_THAT([&] { write(arguments, {{"position", -1}}); },
              ThrowsMessage<ShapeError>(says("never negative")));
  EXPECT_THAT([&] { write(arguments, {{"position", 128}}); },
              ThrowsMessage<ShapeError>(
                  says("set: position is out of range for axis 0 of f32[128, 64], with position = 128")));

  const Function square = trace([](const Tensors&) { return Tensors{ones({"n", "n", "n"}).sum()}; }, {});
  EXPECT_THAT([&] { square({}, {{"n", int64_t{1} << 22}}); }, ThrowsMessage<ShapeError>(says("too large")));
}

TEST(FunctionCalls, AreHeldAgainstTheInterpreterIfAsked) {
  const runtime::ScopedSettings checked({.check = true});
  const int64_t before = runtime::check_totals().elements;
  scaled_sum()({random_tensor({9, 3}), random_tensor({9, 1})});
  EXPECT_EQ(runtime::check_totals().elements - before, 9);
}

TEST(FunctionCalls, ComeFromManyThreads) {
  const Function f = scaled_sum();
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([=] {
      for (int rows = 1; rows < 20; ++rows)
        EXPECT_EQ(f({ones({rows, 3}), full({rows, 1}, number, f32)})[0][-1].item<int>(), 3 * number);
    });
  }
}

}  // namespace
}  // namespace plait
