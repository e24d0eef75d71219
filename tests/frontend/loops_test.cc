// Loops written with no thought for laziness: their work, their memory and their compilations stay bounded.
#include <pthread.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

Counters cost_on_small_stack(std::function<void()> action) {
  const auto body = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{256} << 10);
  const Counters cost = cost_of([&] {
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, &attributes, body, &action), 0);
    pthread_join(thread, nullptr);
  });
  pthread_attr_destroy(&attributes);
  return cost;
}

testing::AssertionResult compiles_at_most(const Counters& cost, int kernels, int plans) {
  return testing::AssertionResult(cost.kernels_compiled <= kernels && cost.plans_built <= plans)
         << cost.kernels_compiled << " kernels and " << cost.plans_built << " plans";
}

// Returns the number, from 1, of the first step that launches a kernel, or 0 if none does.
int first_step_that_launches(int count, const std::function<void()>& step) {
  int first = 0;
  cost_on_small_stack([&] {
    for (int number = 1; number <= count; ++number) {
      if (cost_of(step).kernels_launched > 0 && first == 0) first = number;
    }
  });
  return first;
}

TEST(Backlog, IsCutOnceItHasPassedItsLimitAndBeenWatched) {
  auto x = std::make_unique<Tensor>(counting({8}, i32));
  EXPECT_EQ(first_step_that_launches(5000, [&] { x = std::make_unique<Tensor>(*x + 1); }), 1024 + 512);
  EXPECT_EQ((*x)[0].item<int>(), 5000);
}

TEST(Backlog, AnUpdateWeighsEightOps) {
  Tensor x = counting({8}, i32);
  const Tensor value = counting({2}, i32);
  EXPECT_EQ(first_step_that_launches(400, [&] { x.set(Slice(2, 4), value); }), (1024 + 512) / 8);
  EXPECT_TRUE(holds(x, {0, 1, 0, 1, 4, 5, 6, 7}));
}

TEST(Backlog, AGradientHasAHigherLimit) {
  const auto launches_in_grad = [](int ops) {
    int64_t launched = 0;
    const Loss loss = [&](const Tensors& in) {
      Tensor total = in[0];
      launched = cost_of([&] {
                   for (int i = 0; i < ops; ++i) total = total + 1;
                 }).kernels_launched;
      return in[0].sum();
    };
    EXPECT_TRUE(holds(grad(loss, {vector_of({1})})[0], {1}));
    return launched;
  };
  EXPECT_EQ(launches_in_grad(32700), 0);
  EXPECT_GT(launches_in_grad(32800), 0);
}

TEST(Backlog, ATrainingLoopIsEvaluatedOnceAStep) {
  const Loss loss = [](const Tensors& in) { return in[0].sum(); };
  Tensor weights = counting({8});
  const auto step = [&] { weights = weights - grad(loss, {weights})[0]; };
  for (int i = 0; i < 3; ++i) step();
  for (int i = 3; i < 20; ++i) {
    const Counters cost = cost_of(step);
    ASSERT_EQ(cost.kernels_launched, 1);
    ASSERT_EQ(cost.plans_built, 0);
  }
  EXPECT_EQ(weights[0].item<int>(), -20);
}

TEST(Backlog, AnOrdinaryExpressionIsNeverCut) {
  const Counters cost = cost_on_small_stack([] {
    const Tensor large = from_vector(std::vector<float>(1 << 23), {1 << 23});
    Tensor shared = large;
    Tensor table = counting({1000, 1}) - counting({1000});
    for (int i = 0; i < 250; ++i) {
      shared = shared * shared + shared - large;
      table = table * table + i;
    }
  });
  EXPECT_EQ(cost.kernels_launched, 0);
}

TEST(Backlog, AMillionOpsReuseAFewKernels) {
  const Counters cost = cost_on_small_stack([] {
    Tensor x = zeros({8}, i32);
    for (int i = 0; i < 500000; ++i) x = x - 1 + 2;
    EXPECT_EQ(x[0].item<int>(), 500000);
  });
  EXPECT_TRUE(compiles_at_most(cost, 6, 6));
}

TEST(Backlog, ALoopThatRebindsNothingIsBoundedToo) {
  const Counters cost = cost_on_small_stack([] {
    auto x = std::make_unique<Tensor>(counting({8}, i64));
    for (int i = 0; i < 100000; ++i) x = std::make_unique<Tensor>(*x + 1);
    EXPECT_LT(dump({*x}).size(), 500000U);
    EXPECT_EQ((*x)[1].item<int>(), 100001);
  });
  EXPECT_TRUE(compiles_at_most(cost, 6, 6));
}

TEST(Backlog, AMillionViews) {
  const Counters cost = cost_on_small_stack([] {
    Tensor x = counting({2, 2}) + 1;
    for (int i = 0; i <= 1000000; ++i) x = x.t();
    EXPECT_TRUE(holds(x, {1, 3, 2, 4}));
  });
  EXPECT_EQ(cost.kernels_launched, 1);
}

TEST(Backlog, AChainThatCannotBeStoredFailsOnlyWhenItIsRead) {
  cost_on_small_stack([] {
    Tensor x = arange(int64_t{1} << 55);
    for (int i = 0; i < 1000; ++i) x = (x + 1).flip(0);
    EXPECT_FALSE(x.is_evaluated());
    EXPECT_THROW(x.eval(), MemoryError);
  });
}

TEST(Backlog, NothingRecursesOverAChainThatIsDropped) {
  const Counters cost = cost_on_small_stack([] {
    Tensor x = arange(int64_t{1} << 55);
    for (int i = 0; i < 30000; ++i) x = x.flip(0);
    EXPECT_GT(dump({x}).size(), 300000U);
  });
  EXPECT_EQ(cost.kernels_launched, 0);
}

TEST(Backlog, SharedSubexpressionsCountOnce) {
  const Counters cost = cost_on_small_stack([] {
    Tensor x = vector_of({3}, u32);
    uint32_t expected = 3;
    for (int i = 0; i < 50000; ++i) {
      x = x * x - x * 2;
      expected = expected * expected - expected * 2;
    }
    EXPECT_EQ(x.item<uint32_t>(), expected);
  });
  EXPECT_TRUE(compiles_at_most(cost, 8, 6));
  EXPECT_LT(cost.kernels_launched, 3000);
}

TEST(Backlog, SeveralStates) {
  const Counters cost = cost_on_small_stack([] {
    Tensor a = vector_of({1}, u64), b = a, total = a, apart = a;
    uint64_t plain_a = 1, plain_b = 1, plain_total = 1;
    for (int i = 0; i < 30000; ++i) {
      total += a;
      a = std::exchange(b, a + b);
      apart += 2;
      plain_total += plain_a;
      plain_a = std::exchange(plain_b, plain_a + plain_b);
    }
    EXPECT_EQ(total.item<uint64_t>(), plain_total);
    EXPECT_EQ(apart.item<int>(), 60001);
  });
  EXPECT_LE(cost.plans_built, 10);
}

TEST(Backlog, BuffersThatALoopDropsAreReleased) {
  for (const auto& [elements, most_alive] : {std::pair(16, 2048), {1 << 18, 128}}) {
    const std::vector<float> memory(elements, 1);
    int alive = 0;
    int peak = 0;
    const Counters cost = cost_on_small_stack([&, elements = elements] {
      Tensor total = zeros({4});
      for (int i = 0; i < 10000; ++i) {
        peak = std::max(peak, ++alive);
        total += from_storage(Storage::borrow(memory.data(), 4 * memory.size(), [&] { --alive; }), f32,
                              {elements})[Slice(0, 4)];
      }
      EXPECT_EQ(total[3].item<int>(), 10000);
    });
    EXPECT_LE(peak, most_alive);
    EXPECT_TRUE(compiles_at_most(cost, 10, 6));
  }
}

TEST(Backlog, CollectedReductionsDoNotRetainTheirInputs) {
  const std::vector<int32_t> memory(1 << 20, 3);
  int alive = 0;
  const auto collect = [&](int count) {
    Tensors results;
    for (int i = 0; i < count; ++i) {
      ++alive;
      const Storage batch = Storage::borrow(memory.data(), 4 * memory.size(), [&] { --alive; });
      results.push_back((from_storage(batch, i32, {8}) + i).max());
    }
    return results;
  };
  const Tensors results = collect(1000);
  EXPECT_LE(alive, 18);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(results[i].item<int>(), 3 + i);
  EXPECT_EQ(alive, 0);
  // Results that were read or dropped no longer count against their call site.
  for (int round = 0; round < 3; ++round) EXPECT_EQ(cost_of([&] { collect(12); }).kernels_launched, 0);
}

TEST(Backlog, ASumOfHeldBuffers) {
  Tensors parts;
  for (int i = 0; i < 10000; ++i) parts.push_back(vector_of({1, 2}, f64));
  const Counters cost = cost_on_small_stack([&] {
    Tensor total = parts[0] * 0;
    for (const Tensor& part : parts) total += part;
    EXPECT_TRUE(holds(total, {10000, 20000}));
  });
  EXPECT_TRUE(compiles_at_most(cost, 8, 6));
}

TEST(Backlog, AStencilReadOnlyAtTheEnd) {
  constexpr int kSteps = 10000;
  constexpr int kCells = 20000;
  const std::function<void(Tensor&)> steps[] = {
      [](Tensor& u) { u = maximum(roll(u, 1, 0), roll(u, -1, 0)) + 1; },
      [](Tensor& u) { u.set(Slice(1, -1), maximum(u[Slice(0, -2)], u[Slice(2)]) + 1); }};
  for (const auto& step : steps) {
    const Counters cost = cost_on_small_stack([&] {
      Tensor u = zeros({kCells});
      for (int i = 0; i < kSteps; ++i) step(u);
      EXPECT_EQ(u[kCells / 2].item<int>(), kSteps);
    });
    EXPECT_LE(cost.plans_built, 5);
    EXPECT_LE(cost.kernels_launched, 3 * kSteps);
    EXPECT_LT(cost.bytes_allocated, int64_t{4} * kCells * kSteps / 2);
  }
}

TEST(Backlog, ALoopStoresItsStateAndNotAnExpansion) {
  constexpr int kPoints = 200;
  const Counters cost = cost_on_small_stack([] {
    Tensor x = counting({kPoints});
    Tensor table;
    for (int i = 0; i < 1000; ++i) {
      table = x.unsqueeze(1) - x;
      x += table.max(1) * 0 + 1;
    }
    EXPECT_EQ(x[0].item<int>(), 1000);
  });
  EXPECT_LT(cost.bytes_allocated, 4 * kPoints * kPoints);
}

TEST(Loops, HoldingAndReadingEveryState) {
  for (const Tensor& first : {zeros({20000}), counting({100}) * 0}) {
    Tensors states{first};
    const auto steps = [&](int count) {
      while (count-- > 0) {
        states.push_back(states.back() + 1);
        ASSERT_EQ(states.back().max().item<size_t>(), states.size() - 1);
      }
    };
    steps(30);
    EXPECT_EQ(cost_of([&] { steps(100); }).plans_built, 0);
  }
}

TEST(Loops, StepsWithExtentsOfTheirOwnShareKernels) {
  constexpr int kSize = 100;
  Tensor x = copy(ones({kSize, kSize}, i32));
  const Counters cost = cost_of([&] {
    for (int k = 1; k < kSize; ++k) {
      x.set({Slice(k), Slice(k)}, x[{Slice(k), Slice(k)}] + x[{0, Slice(k)}]);
    }
    x.eval();
  });
  EXPECT_LE(cost.kernels_compiled, 25);
  EXPECT_TRUE(equal(x, minimum(arange(kSize, i32), arange(kSize, i32).unsqueeze(1)) + 1));
}

TEST(Loops, ReadingAHistoryBackwards) {
  Tensors states{counting({100})};
  for (int i = 0; i < 500; ++i) states.push_back(states.back() + 1);
  const Counters cost = cost_of([&] {
    for (int i = 500; i > 40; --i) ASSERT_EQ(states[i][2].item<int>(), i + 2);
  });
  EXPECT_LE(cost.plans_built, 16);
}

TEST(Loops, RaggedBatchesStopCompiling) {
  const Tensor data = counting({500}, i64);
  Tensor total = zeros({}, i64);
  int64_t expected = 0;
  uint32_t random = 1;
  const auto steps = [&](int count, uint32_t lengths) {
    while (count-- > 0) {
      random = random * 1664525 + 1013904223;
      const int64_t length = 1 + (random >> 8) % lengths;
      total += data[Slice(0, length)].max();
      expected += length - 1;
    }
  };
  steps(1500, 500);
  EXPECT_EQ(cost_of([&] { steps(5000, 500); }).plans_built, 0);
  // Once the extents settle, the steps are fused again.
  steps(1500, 1);
  EXPECT_LT(cost_of([&] { steps(3000, 1); }).kernels_launched, 3000 / 10);
  EXPECT_EQ(total.item<int64_t>(), expected);
}

TEST(Loops, ReadingOnlyTheLoss) {
  const Tensor data = counting({50, 20}) / 1000;
  Tensor weights = zeros({20});
  float previous = 2;
  const auto steps = [&](int count) {
    while (count-- > 0) {
      const Tensor error = (data * weights).sum(1, keepdims) - 1;
      weights -= 1e-3 * (error * data).mean(0);
      const auto loss = square(error).mean().item<float>();
      ASSERT_LT(loss, previous);
      previous = loss;
    }
  };
  steps(10);
  const Counters cost = cost_of([&] { steps(200); });
  EXPECT_EQ(cost.plans_built, 0);
  EXPECT_LE(cost.kernels_launched, 4 * 200);
}

TEST(Loops, AKernelIsReusedWhateverSharesItsConstants) {
  const Tensor x = counting({8, 8}) / 64;
  const Tensor y = counting({14, 14}) / 196;
  eval({x, y});
  eval({softmax(x * 0.5), silu(y) * y});
  const Counters cost = cost_of([&] { eval({silu(y) * y, softmax(x * 0.5)}); });
  EXPECT_EQ(cost.plans_built, 1);
  EXPECT_EQ(cost.kernels_compiled, 0);
}

TEST(Loops, TheLengthOfAShortReductionChangesUnderLargeWork) {
  constexpr int kPoints = 1 << 16;
  constexpr int kCentroids = 64;
  for (const int features : {9, 16, 3, 12, 20, 16}) {
    const Tensor labels = arange(kPoints) % kCentroids;
    const Tensor centroids = counting({kCentroids, features}).eval();
    const Tensor points = (labels.unsqueeze(1) * features + counting({features}) + 0.25).eval();
    const Tensor nearest = square(points.unsqueeze(1) - centroids).sum(-1).argmin(1).eval();
    EXPECT_TRUE((nearest == labels).all().item<bool>()) << features;
  }
}

TEST(Loops, SlicesOfAStoredTensorShareAPlan) {
  const Tensor x = counting({300, 8});
  const Counters cost = cost_of([&] {
    for (int row = 0; row < 300; ++row) ASSERT_EQ((x[row] * row).max().item<int>(), (8 * row + 7) * row);
  });
  EXPECT_TRUE(compiles_at_most(cost, 1, 1));
}

}  // namespace
}  // namespace plait
