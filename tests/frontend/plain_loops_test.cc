// The engine finds the steps of a plain loop, and computes them piece by piece.
#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include <plait/binding.h>

#include "runtime/memory/allocator.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using Step = std::function<void(Tensors& state, int step)>;

Tensors run_lazily(const Step& step, Tensors state, int count) {
  for (int number = 0; number < count; ++number) step(state, number);
  eval(state);
  return state;
}

// No backlog builds up, so this finds no loop.
Tensors run_eagerly(const Step& step, Tensors state, int count) {
  for (int number = 0; number < count; ++number) {
    step(state, number);
    eval(state);
  }
  return state;
}

// The comparison is on the host, so that it compiles nothing.
testing::AssertionResult are_equal(const Tensors& got, const Tensors& expected) {
  for (size_t k = 0; k < expected.size(); ++k) {
    const size_t bytes = expected[k].nbytes();
    std::vector<std::byte> ours(bytes), theirs(bytes);
    const Strides strides = copy(expected[k]).strides();
    got[k].copy_to(ours.data(), expected[k].dtype(), strides);
    expected[k].copy_to(theirs.data(), expected[k].dtype(), strides);
    if (ours != theirs) return testing::AssertionFailure() << "state " << k << " differs";
  }
  return testing::AssertionSuccess();
}

void expect_one_set_of_plans(const Step& step, const Tensors& start) {
  eval(start);
  const Tensors result = run_lazily(step, start, 1000);
  for (const int count : {1000, 1001, 1002, 1003, 1010, 1023, 1037, 1500, 333, 100, 37, 10}) {
    EXPECT_EQ(cost_of([&] { run_lazily(step, start, count); }).kernels_compiled, 0) << count << " steps";
  }
  EXPECT_TRUE(are_equal(result, run_eagerly(step, start, 1000)));
  EXPECT_TRUE(are_equal(run_lazily(step, start, 37), run_eagerly(step, start, 37)));
}

void swing(Tensors& state, int /*step*/) {
  state[1] = state[1] + 0.01 * (-sin(state[0]) - 0.1 * state[1]);
  state[0] = state[0] + 0.01 * state[1];
}

TEST(PlainLoops, NoOtherCountCompiles) {
  for (const int64_t size : {3, 10000})
    expect_one_set_of_plans(swing, {counting({size}) / size, ones({size}, f32)});
}

TEST(PlainLoops, AStepMayCallAFunctionSeveralTimes) {
  const auto slope = [](const Tensor& s) {
    return stack({10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 2.5 * s[2]});
  };
  expect_one_set_of_plans(
      [&](Tensors& state, int /*step*/) {
        const Tensor first = slope(state[0]);
        const Tensor second = slope(state[0] + 0.002 * first);
        state[0] = state[0] + 0.002 * slope(state[0] + 0.001 * (first + second));
      },
      {vector_of({1, 2, 3}, f64)});
}

TEST(PlainLoops, StepsDifferInNumbersAndOffsets) {
  const Tensor x = counting({1500, 8});
  expect_one_set_of_plans(
      [&](Tensors& state, int step) {
        const Tensor y = 0.2 * x[step] + state[1];
        state[1] = 0.37 * y + state[2] + step;
        state[2] = x[step] - 0.2 * y;
        state[0].set(step, y);
      },
      {zeros({1500, 8}, f32), zeros({8}, f32), zeros({8}, f32)});
}

TEST(PlainLoops, StatesNeedNotDependOnOneAnother) {
  expect_one_set_of_plans(
      [](Tensors& state, int /*step*/) {
        state[0] = state[0] * 3 + 1;
        state[1] = state[1] ^ state[0];
        state[2] = state[2] + state[0].max();
        state[3] = state[3] - 7;
      },
      {counting({20000}, u32), counting({20000}, u32), zeros({}, u32), counting({5}, i32)});
}

TEST(PlainLoops, AShortInnerLoopIsPartOfTheStep) {
  const Step step = [](Tensors& state, int /*step*/) {
    for (int k = 0; k < 5; ++k) state[0] = state[0] * 5 + k;
    state[0] = state[0] - state[0].min();
  };
  expect_one_set_of_plans(step, {counting({50}, i32)});
  EXPECT_LT(cost_of([&] { run_lazily(step, {counting({50}, i32)}, 1000); }).kernels_launched, 1000);
}

TEST(PlainLoops, APeriodMayBeSeveralSteps) {
  const Step step = [](Tensors& state, int number) {
    state[0] = number % 3 == 0 ? state[0] * 3 : state[0] + 1;
  };
  const Tensors start{counting({50}, u32)};
  EXPECT_TRUE(are_equal(run_lazily(step, start, 3000), run_eagerly(step, start, 3000)));
  for (const int count : {3003, 3030, 600})
    EXPECT_EQ(cost_of([&] { run_lazily(step, start, count); }).kernels_compiled, 0) << count;
}

TEST(PlainLoops, AStepThatIsTooLongToRecognizeIsCutAlikeEachTime) {
  const auto run = [](int count) {
    Tensor x = counting({4}, u32);
    uint32_t expected = 1;
    while (count-- > 0) {
      std::minstd_rand random(7);
      for (int op = 0; op < 700; ++op) {
        const bool adds = random() % 2 == 0;
        x = adds ? x + 3 : x * 5;
        expected = adds ? expected + 3 : expected * 5;
      }
    }
    EXPECT_EQ(x[1].item<uint32_t>(), expected);
  };
  EXPECT_LE(cost_of([&] { run(30); }).plans_built, 8);
  EXPECT_EQ(cost_of([&] { run(30); }).plans_built, 0);
}

TEST(PlainLoops, AnEliminationCompilesAFewKernels) {
  constexpr int kSize = 60;
  const Tensor matrix = (sin(counting({kSize, kSize}, f64)) + kSize * eye(kSize, f64)).eval();
  Tensor a = matrix;
  const Counters cost = cost_of([&] {
    const auto known = [&](int i, int j, int depth) {
      return a[{i, j}] - matmul(a[{i, Slice(0, depth)}], a[{Slice(0, depth), j}]);
    };
    for (int i = 0; i < kSize; ++i) {
      for (int j = 0; j < i; ++j) a.set({i, j}, known(i, j, j) / a[{j, j}]);
      for (int j = i; j < kSize; ++j) a.set({i, j}, known(i, j, i));
    }
    a.eval();
  });
  EXPECT_LE(cost.kernels_compiled, 30);
  EXPECT_LT(abs(matmul(tril(a, -1) + eye(kSize, f64), triu(a)) - matrix).max().item<double>(), 1e-12);
}

TEST(PlainLoops, CollectedStatesAreComputedOnce) {
  Tensors states{counting({100}, i32)};
  for (int step = 0; step < 3000; ++step) states.push_back(states.back() * 1 + 1);
  states.back().eval();
  const Counters cost = cost_of([&] {
    for (int step = 2; step <= 3000; ++step) ASSERT_EQ(states[step].data<int32_t>()[5], 5 + step);
  });
  EXPECT_EQ(cost.kernels_launched, 0);
}

TEST(PlainLoops, ALargeStateIsFusedAcrossStepsAndUpdatedInPlace) {
  constexpr int64_t kSize = 1 << 16;
  const Tensor start = counting({kSize}, i32);
  Tensor x = start;
  const Counters cost = cost_of([&] {
    for (int step = 0; step < 3000; ++step) x = x + 1;
    x.eval();
  });
  EXPECT_LT(cost.kernels_launched, 3000 / 32);
  EXPECT_EQ(cost.bytes_allocated, 4 * kSize);
  EXPECT_EQ(x[7].item<int>(), 3007);
  EXPECT_EQ(start[7].item<int>(), 7);
}

TEST(PlainLoops, AStateThatIsKeptOrViewedIsNotOverwritten) {
  Tensor x = counting({2000}, i32);
  Tensors kept;
  for (int step = 0; step < 2000; ++step) {
    if (step % 211 == 0) kept.push_back(step % 2 == 0 ? x : x.flip(0));
    x.set(step, x[step] + 1);
  }
  EXPECT_EQ((x - counting({2000}, i32)).sum().item<int>(), 2000);
  for (int k = 0; k < std::ssize(kept); ++k) EXPECT_EQ(kept[k].sum().item<int>(), 1999 * 1000 + 211 * k);
}

TEST(PlainLoops, AStateThatAReadDoesNotNeedKeepsUp) {
  const Tensor start = counting({1 << 16}, i32);
  const auto run = [&](int count) {
    Tensor sum = zeros_like(start), term = start;
    for (int step = 1; step <= count; ++step) {
      sum = sum + term;
      term = term + 1;
      ASSERT_EQ(term.min().item<int>(), step);
    }
    EXPECT_LT(std::ranges::count(dump({sum}), '\n'), 20);
    EXPECT_EQ(sum.data<int32_t>()[0], count * (count - 1) / 2);
  };
  run(30);
  for (const int count : {30, 31, 32, 33, 100}) EXPECT_EQ(cost_of([&] { run(count); }).kernels_compiled, 0);
}

TEST(PlainLoops, AFilterOverItsTapsIsLeftToTheFuser) {
  const Tensor x = counting({100000});
  Tensor total = x[Slice(0, -149)] * 1;
  for (int tap = 1; tap < 150; ++tap) total += x[Slice(tap, 100000 - 149 + tap)] * 2;
  EXPECT_EQ(cost_of([&] { total.eval(); }).plans_built, 1);
}

TEST(PlainLoops, TheLayersOfANetworkAreOnePlan) {
  const Tensor weight = eye(64, f32).eval();
  Tensor x = counting({8, 64});
  for (int layer = 0; layer < 200; ++layer) x = abs(matmul(x, weight)) + 1;
  EXPECT_EQ(cost_of([&] { x.eval(); }).plans_built, 1);
  EXPECT_EQ(x[0][3].item<int>(), 203);
}

TEST(PlainLoops, AStepMayHoldALoopWithSeveralResults) {
  expect_one_set_of_plans(
      [](Tensors& state, int /*step*/) {
        const auto turn = [](const Tensor& /*i*/, Tensors pair) {
          return Tensors{pair[1], pair[0] + pair[1]};
        };
        state = fori_loop(0, 3, turn, Tensors{state[0] * 3, state[1] + 1});
      },
      {counting({4}, u32), counting({4}, u32)});
}

TEST(PlainLoops, AListOfTermsIsNotStoredBeforeItIsAddedUp) {
  constexpr int64_t kSize = 1 << 19;
  const Tensor x = counting({kSize}, i32);
  Tensor total = x;
  const Counters cost = cost_of([&] {
    Tensors terms;
    for (int k = 0; k < 600; ++k) terms.push_back(x + k);
    for (const Tensor& term : terms) total = total + term;
    terms.clear();
    total.eval();
  });
  EXPECT_LT(cost.bytes_allocated, 4 * kSize * 16);
  EXPECT_EQ(total[1].item<int>(), 601 + 599 * 300);
}

TEST(PlainLoops, AnExpansionFromBeforeALoopIsNotStoredForItsUseAfterIt) {
  constexpr int64_t kPoints = 2000;
  const Tensor points = counting({kPoints});
  const Counters cost = cost_of([&] {
    const Tensor table = exp(-square(points.unsqueeze(1) - points));
    Tensor scale = counting({3});
    for (int step = 0; step < 500; ++step) scale = scale + 1;
    EXPECT_EQ((table * scale[0]).max().item<float>(), 500);
  });
  EXPECT_LT(cost.bytes_allocated, kPoints * kPoints / 10);
}

TEST(PlainLoops, ABadIndexSpoilsOnlyWhatFollowsFromIt) {
  const Tensor table = counting({900}, i64);
  Tensor position = zeros({1}, i64), total = position;
  Tensors totals;
  for (int step = 0; step < 2000; ++step) {
    position = position + 1;
    total = total + take(table, position, 0);
    totals.push_back(total);
  }
  EXPECT_REFUSED(IndexError, "900", total.item<int>());
  EXPECT_REFUSED(IndexError, "900", totals[899].item<int>());
  EXPECT_EQ(totals[898].item<int>(), 899 * 450);
  EXPECT_EQ(position.item<int>(), 2000);
}

// Some of its pieces overwrite the start in place, and others allocate.
Tensor pending_loops() {
  Tensor x = copy(counting({1 << 18}, i32));
  for (int step = 0; step < 540; ++step) x = x + 1;
  for (int step = 0; step < 270; ++step) x = x.flip(0) * 1 - 2;
  return x;
}

TEST(PlainLoops, RunningOutOfMemoryBetweenPiecesLosesNothing) {
  pending_loops().eval();
  int failures = 0;
  for (const int first : {0, 1, 2, 5}) {
    const Tensor x = pending_loops();
    try {
      const runtime::AllocationFailures all(first, std::numeric_limits<int64_t>::max() / 2);
      x.eval();
    } catch (const MemoryError&) {
      ++failures;
    }
    EXPECT_EQ(x[300].item<int>(), 300) << first;
  }
  EXPECT_GT(failures, 0);
}

TEST(PlainLoops, AnInterruptBetweenPiecesLosesNothing) {
  pending_loops().eval();
  static int polls_left = 0;
  for (const int polls : {1, 2, 4}) {
    const Tensor x = pending_loops();
    polls_left = polls;
    detail::set_interrupt_source(
        [] { return polls_left-- > 0 ? detail::Interrupt::not_yet : detail::Interrupt::now; });
    EXPECT_THROW(x.eval(), detail::Interrupted);
    detail::set_interrupt_source([] { return detail::Interrupt::impossible; });
    EXPECT_EQ(x[300].item<int>(), 300) << polls;
  }
}

TEST(PlainLoops, DroppingALoopAtAnyStepFreesItsInputs) {
  const std::vector<float> memory(8);
  for (int count = 1000; count < 1700; count += 70) {
    bool is_alive = true;
    {
      Tensor x = from_storage(Storage::borrow(memory.data(), 32, [&] { is_alive = false; }), f32, {8});
      for (int step = 0; step < count; ++step) x = x + 1;
    }
    EXPECT_FALSE(is_alive) << count;
  }
}

TEST(PlainLoops, ThreadsTakeTurnsAtOneLoopAndShareItsStates) {
  Tensor x = counting({8}, i32);
  for (int turn = 1; turn <= 8; ++turn) {
    std::vector<std::jthread> threads;
    Tensors results(3);
    for (Tensor& result : results) {
      threads.emplace_back([&result, own = x] {
        result = own;
        for (int step = 0; step < 650; ++step) result = result * 1 + 1;
      });
    }
    threads.clear();
    x = results[0] + results[1] - results[2];
  }
  EXPECT_EQ(x[1].item<int>(), 1 + 8 * 650);
}

// A statement of a random step, on integer matrices of one shape. Each case has call sites of its own.
void apply_statement(Tensors& state, int step, const std::array<uint32_t, 4>& choices) {
  Tensor& target = state[choices[1] % state.size()];
  const Tensor a = state[choices[2] % state.size()], b = state[choices[3] % state.size()];
  const int64_t rows = a.shape()[0], row = step % rows;
  const std::function<void()> statements[] = {
      [&] { target = a * 3 + b + step; },
      [&] { target = a.flip(0) ^ b; },
      [&] { target = a.t(); },
      [&] { target = a - b.max(1, keepdims); },
      [&] { target = matmul(a, b) + 1; },
      [&] { target.set(row, a[rows - 1 - row] + 1); },
      [&] { target.set(Slice(1), a[Slice(0, -1)] - b[Slice(1)]); },
      [&] { target = a + b[Slice(0, row + 1)].min(); },
      [&] { target = take(a, b[0] % rows, 0) + arange(rows, i32); },
      [&] { target = step % 2 == 0 ? a + 1 : b; },
      [&] { target = (a.reshape({-1}) + 1).reshape(a.shape()); },
      [&] { target = a[0].unsqueeze(1) * b[1] + 1; },
  };
  statements[choices[0] % std::size(statements)]();
}

TEST(PlainLoops, RandomStepsAgreeWithEagerOnes) {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::array<uint32_t, 4>> body(1 + random() % 5);
    for (auto& choices : body)
      std::ranges::generate(choices, [&] { return static_cast<uint32_t>(random()); });
    const int kept_every = 1 + static_cast<int>(random() % 200);
    const int64_t rows = std::array{4, 40, 150}[seed % 3];
    const int count = 200 + static_cast<int>(random() % 400);
    const auto run = [&](auto runner) {
      Tensors kept;
      const Step step = [&](Tensors& state, int number) {
        for (const auto& choices : body) apply_statement(state, number, choices);
        if (number % kept_every == 0) kept.push_back(state[0]);
      };
      const Tensor first = counting({rows, rows}, i32);
      Tensors results = runner(step, {first, copy(first * 7), ones({rows, rows}, i32)}, count);
      results.insert(results.end(), kept.begin(), kept.end());
      return results;
    };
    ASSERT_TRUE(are_equal(run(run_lazily), run(run_eagerly))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace plait
