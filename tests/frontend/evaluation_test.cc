// When values are computed, which are stored, and when plans are reused.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <functional>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using Floats = std::vector<float>;

Tensor filled(int64_t count, float value) { return from_vector(Floats(count, value), {count}); }

TEST(Evaluation, RecordingComputesNothing) {
  const Tensor x = tensor({1.f, 2.f, 3.f});
  Tensor y;
  const Counters recording = cost_of([&] { y = (x * 2 + 1).flip(0); });
  EXPECT_TRUE(recording.kernels_launched == 0 && recording.bytes_allocated == 0 && !y.is_evaluated());
  EXPECT_EQ(cost_of([&] { y.eval().eval(); }).kernels_launched, 1);
  EXPECT_EQ(y.to_vector<float>(), (Floats{7, 5, 3}));
}

TEST(Evaluation, EvalTakesRepeatedStoredAndEmptyTensors) {
  const Tensor x = filled(100, 1);
  const Tensor y = x + 1;
  const Tensor z = y * 3;
  EXPECT_EQ(cost_of([&] { eval(z, y, y.flip(0), z, x, zeros({0}) + 1); }).kernels_launched, 1);
  EXPECT_TRUE(y.data<float>()[99] == 2 && z.data<float>()[99] == 6);
}

TEST(Evaluation, EqualValuesGetBuffersOfTheirOwn) {
  const Tensor x = filled(100, 1);
  const Tensor y = x + x;
  const Tensor z = x + x;
  eval(y, z);
  EXPECT_TRUE(!y.shares_storage_with(z) && equal(y, z));
}

TEST(Evaluation, ManyInputsAndManyParts) {
  Tensors parts;
  for (int i = 0; i < 150; ++i) parts.push_back(filled(1, static_cast<float>(i)));
  parts.insert(parts.end(), 150, parts[40]);
  const Floats values = concat(parts).to_vector<float>();
  for (int i = 0; i < 300; ++i) ASSERT_EQ(values[i], i < 150 ? i : 40);
}

TEST(Evaluation, RunningOutOfMemoryLosesNothing) {
  const Tensor x = filled(100, 1);
  const Tensor y = x + 1;
  const Tensor huge = y.expand({int64_t{1} << 50, 100}) * 2;
  EXPECT_THROW(eval(y, huge), MemoryError);
  EXPECT_FALSE(y.is_evaluated());
  EXPECT_EQ(y.to_vector<float>(), Floats(100, 2));
  EXPECT_EQ(huge[12345].to_vector<float>(), Floats(100, 4));
}

TEST(Storing, AHandleIsNoReason) {
  const Tensor x = filled(1000, 1);
  const Tensor doubled = x * 2;
  for (int round = 0; round < 3; ++round) {
    const Counters cost = cost_of([&] { (doubled + 1).eval(); });
    EXPECT_TRUE(cost.kernels_launched == 1 && cost.bytes_allocated == 4000 && !doubled.is_evaluated());
  }
}

TEST(Storing, AReductionThatStaysReachableIsStored) {
  const Tensor x = random_tensor({50, 200});
  const Tensor total = x.sum(1, keepdims);
  EXPECT_EQ(cost_of([&] { (x / total).eval(); }).kernels_launched, 1);
  EXPECT_TRUE(total.is_evaluated());

  const Tensor centered = x - x.mean(1, keepdims);
  (centered * 2).eval();
  EXPECT_FALSE(centered.is_evaluated());
  EXPECT_EQ(dump({centered}).find("reduce"), std::string::npos);
}

TEST(Storing, AProductOfHalvesIsStoredAsHalves) {
  const Tensor x = random_tensor({40, 24}, bf16), w = random_tensor({32, 24}, bf16),
               b = random_tensor({32}, bf16);
  for (const Tensor& y : {linear(x, w), linear(x, w, b)}) {
    const Tensor z = relu(y);
    EXPECT_EQ(dump({z}, Stage::schedules).find("f32[1280]"), std::string::npos);
    z.eval();
    EXPECT_TRUE(y.is_evaluated());
  }
}

TEST(Storing, ScansSortsAndUpdatesAreComputedOnce) {
  const Tensor x = filled(100, 1);
  Tensor updated = x;
  updated.set(3, 5);
  for (const Tensor& value : {cumsum(x, 0), argsort(x), updated}) {
    (value + 1).eval();
    EXPECT_TRUE(value.is_evaluated());
    EXPECT_EQ(cost_of([&] { (value + 2).eval(); }).kernels_launched, 1);
  }
}

TEST(Storing, AnUnreachableReductionIsNot) {
  const Tensor x = random_tensor({50, 20});
  const Tensor y = x / x.sum(1, keepdims);
  EXPECT_EQ(cost_of([&] { y.eval(); }).bytes_allocated, 4000);
}

TEST(Storing, AnExpansionStaysPendingAndKeepsItsValue) {
  const Tensor distances =
      square(random_tensor({300, 1, 37}, f32, 1) - random_tensor({200, 37}, f32, 2)).sum(-1);
  const auto least = distances.min().item<float>();
  const Tensor column_minima = distances.min(0);
  EXPECT_LT(cost_of([&] { column_minima.eval(); }).bytes_allocated, 4 * 300 * 200);
  EXPECT_FALSE(distances.is_evaluated());
  EXPECT_TRUE((distances == least).any().item<bool>());
  EXPECT_TRUE(equal(distances.eval().min(0), column_minima));
}

TEST(Storing, AValueThatFreesItsInputIsStored) {
  const Tensor y = filled(1000, 1) * 2;
  EXPECT_EQ(cost_of([&] { EXPECT_EQ(y.sum().item<float>(), 2000); }).kernels_launched, 1);
  EXPECT_TRUE(y.is_evaluated());
}

TEST(Storing, ATinyValueIsStoredOnItsSecondUse) {
  const Tensor x = tensor({1.f, 2.f});
  const Tensor y = exp(x);
  (y + 1).eval();
  EXPECT_FALSE(y.is_evaluated());
  EXPECT_EQ(cost_of([&] { (y + 2).eval(); }).kernels_launched, 1);
  EXPECT_TRUE(y.is_evaluated());
}

TEST(Storing, ConstantsAndRangesNeverAre) {
  const Tensor constant = ones({4});
  const Tensor range = arange(4);
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ((constant + range).sum().item<int>(), 10);
    EXPECT_EQ(constant.to_vector<float>(), Floats(4, 1));
  }
  EXPECT_FALSE(constant.is_evaluated());
}

TEST(Storing, ALoopsGraphStaysBounded) {
  const std::function<float(const Tensor&)> readers[] = {
      [](const Tensor& state) { return state.max().item<float>(); },
      [](const Tensor& state) { return state[7].item<float>(); },
      [](const Tensor& state) { return state.to_vector<float>().back(); }};
  for (const auto& read : readers) {
    for (const bool through_a_view : {false, true}) {
      Tensor state = zeros({20000});
      const auto steps = [&](int first, int last) {
        for (int step = first; step <= last; ++step) {
          state = through_a_view ? (state + 1).flip(0) : state + 1;
          ASSERT_EQ(read(state), step);
        }
      };
      steps(1, 20);
      EXPECT_EQ(cost_of([&] { steps(21, 60); }).plans_built, 0);
    }
  }
}

TEST(Storing, StateThatOnlyTheNextStepHoldsIsStored) {
  Tensor weights = filled(100, 0);
  const auto steps = [&](int first, int last) {
    for (int step = first; step < last; ++step) {
      const Tensor loss = weights.sum();
      weights = weights + 1;
      ASSERT_EQ(loss.item<int>(), 100 * step);
    }
  };
  steps(0, 10);
  EXPECT_EQ(cost_of([&] { steps(10, 50); }).plans_built, 0);
}

TEST(Reading, ComputesStraightIntoTheDestinationOnlyOnce) {
  const Tensor x = filled(1000, 1);
  const Tensor y = x + 1;
  Floats values(1000);
  EXPECT_EQ(cost_of([&] { y.copy_to(std::span(values)); }).bytes_allocated, 0);
  EXPECT_TRUE(values == Floats(1000, 2) && !y.is_evaluated());
  y.copy_to(std::span(values));
  EXPECT_TRUE(y.is_evaluated());
}

TEST(Reading, AViewComputesOnlyItsElements) {
  const Tensor large = arange(int64_t{1} << 50) * 2;
  EXPECT_EQ(large[-1].item<int64_t>(), (int64_t{1} << 51) - 2);
  EXPECT_FALSE(large.is_evaluated());
}

TEST(Reading, TheDestinationMayOverlapAnInput) {
  for (const int count : {5, 10001}) {
    for (const bool pending : {false, true}) {
      Floats values = arange(count, f32).to_vector<float>();
      const Floats reversed(values.rbegin(), values.rend());
      const Tensor x = from_storage(Storage::borrow(values.data(), 4 * values.size()), f32, {count}).flip(0);
      (pending ? x + 0 : x).copy_to(std::span(values));
      EXPECT_TRUE(values == reversed) << count;
    }
  }
}

TEST(Reuse, ChangingScalarsBuildNothing) {
  const Tensor x = tensor({1.f, 2.f, 4.f});
  const auto scaled_sum = [&](int k) { ASSERT_EQ((x * k).sum().item<int>(), 7 * k); };
  scaled_sum(1);
  EXPECT_EQ(cost_of([&] {
              for (int k = 2; k < 50; ++k) scaled_sum(k);
            }).plans_built,
            0);
}

TEST(Reuse, ChangingExtentsAndOffsetsBuildFewPlans) {
  const Tensor stored = filled(600, 1);
  const Tensor pending = arange(600);
  const Counters extents = cost_of([&] {
    for (int n = 1; n <= 600; ++n) ASSERT_EQ((stored[Slice(0, n)] + 1).sum().item<int>(), 2 * n);
  });
  const Counters offsets = cost_of([&] {
    for (int n = 0; n < 590; ++n) ASSERT_EQ(pending.narrow(0, n, 3).sum().item<int>(), 3 * n + 3);
  });
  EXPECT_LE(extents.plans_built, 8);
  EXPECT_LE(offsets.plans_built, 3);
}

TEST(Reuse, EveryFormIsRightWithSizeParameters) {
  const runtime::ScopedSettings checked({.check = true});
  for (const auto& [rows, columns] : {std::pair(3, 3), {4, 4}, {5, 2}, {1, 7}, {6, 1}, {3, 3}, {40, 19}}) {
    const Tensor x = random_tensor({rows, columns}, i32);
    const Tensor joined = concat({x + 1, x.flip(1)[{Slice(), Slice(0, none, 2)}]}, 1);
    const Tensor mixed = (joined * x.sum(1, keepdims)).t().reshape({-1});
    const Tensor padded = pad(x, {{rows, 1}, {2, columns}}, PadMode::reflect) +
                          pad(x, {{1, rows}, {columns, 2}}, PadMode::wrap) +
                          pad(x, {{1, rows}, {2, columns}}, 5);
    EXPECT_NO_THROW(eval(mixed, padded)) << rows << " by " << columns;
  }
}

TEST(Threads, ShareOverlappingPendingGraphs) {
  constexpr int kThreads = 4;
  const Tensor x = filled(64, 1);
  Tensors shared;
  int round = 0;
  std::barrier next_round(kThreads, [&]() noexcept {
    const Tensor y = x * ++round;
    const Tensor total = y.sum();
    shared = {y, total, (y + total).flip(0), total - y};
  });
  const auto work = [&](int thread) {
    for (int k = 1; k <= 300; ++k) {
      next_round.arrive_and_wait();
      const int expected[] = {k, 64 * k, 65 * k, 63 * k};
      const int own = (thread + k) % kThreads;
      const Tensor value = std::move(shared[own]);
      EXPECT_EQ((k % 2 == 0 ? value.eval() : value).to_vector<int>().back(), expected[own]);
    }
  };
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
}

TEST(Threads, AForkedChildFinishesWhatAnotherThreadHadClaimed) {
  const Tensor x = filled(1 << 20, 1);
  const auto record = [&] { return (x + x).sum(); };
  record().eval();
  Tensors totals(50);
  for (Tensor& total : totals) total = record();
  std::atomic<bool> started = false;
  const std::jthread evaluator([&] {
    for (const Tensor& total : totals) started = total.eval().defined();
  });
  while (!started) std::this_thread::yield();

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const runtime::ScopedSettings alone({.threads = 1});
    _exit(std::ranges::all_of(totals, [](const Tensor& total) { return total.item<int>() == 1 << 21; }) ? 0
                                                                                                        : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Threads, TensorsWorkInThreadLocalDestructors) {
  struct Reader {
    float* result;
    Tensor x = tensor({1.f, 2.f});
    ~Reader() { *result = (x + x).sum().item<float>(); }
  };
  float result = 0;
  std::thread([&] {
    thread_local const Reader reader{&result};
    reader.x.sum().eval();
  }).join();
  EXPECT_EQ(result, 6);
}

}  // namespace
}  // namespace plait
