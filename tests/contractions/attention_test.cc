#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/contractions/plain_attention.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;

TEST(Attention, WeighsValuesByTheSoftmaxOfTheScores) {
  const Tensor q = vector_of({std::log(3.0), 0}).reshape({2, 1}), k = vector_of({0, 1}).reshape({2, 1});
  const Tensor v = vector_of({4, 8}).reshape({2, 1});
  EXPECT_TRUE(is_near(attention(q, k, v), {7, 6}, 4));
  EXPECT_TRUE(is_near(attention(q, k, v, {.causal = true}), {4, 6}, 4));
  EXPECT_TRUE(is_near(attention(q, k, v, {.scale = 2}), {7.6, 6}, 4));
  EXPECT_TRUE(is_near(attention(q, k, v, {.mask = tensor({false, true})}), {8, 8}, 4));
  EXPECT_TRUE(is_near(attention(q, k, v, {.mask = vector_of({std::log(3.0), 0})}), {6, 5}, 4));
}

TEST(Attention, AgreesWithPlainLoopsInOneKernel) {
  struct Case {
    Operands in;
    bool causal;
  };
  for (const auto& [in, causal] :
       {Case{operands(2, 2, 211, 211, 16, 16), true}, Case{operands(4, 2, 37, 401, 9, 21), true},
        Case{operands(1, 1, 300, 77, 8, 5), true},  // the first queries see no key
        Case{operands(3, 1, 20, 200, 12, 7), false}, Case{operands(6, 2, 1, 450, 32, 64), true},
        Case{operands(2, 2, 3, 193, 13, 11), true}}) {
    const Tensor result = attention(in.q, in.k, in.v, {.causal = causal});
    EXPECT_THAT(result, RunsInKernels(1)) << in.q.shape();
    EXPECT_TRUE(is_near(result, plain_attention(in, {.causal = causal}), 32)) << in.q.shape();
  }
}

TEST(Attention, CapsTheScoresBeforeTheMask) {
  const Tensor q = full({1, 1}, 1e4), k = vector_of({0, 1}).reshape({2, 1}),
               v = vector_of({4, 8}).reshape({2, 1});
  const double cap = std::log(3.0);
  EXPECT_TRUE(is_near(attention(q, k, v, {.softcap = cap}), {7}, 4));
  EXPECT_TRUE(is_near(attention(q, k, v, {.mask = vector_of({2 * cap, 0}), .softcap = cap}), {5}, 4));
}

TEST(Attention, AWindowCountsTheQuerysOwnPosition) {
  const Tensor x = zeros({4, 1}), v = vector_of({0, 6, 12, 24}).reshape({4, 1});
  EXPECT_TRUE(is_near(attention(x, x, v, {.window = 1}), {0, 6, 12, 24}, 4));
  EXPECT_TRUE(is_near(attention(x, x, v, {.causal = true, .window = 2}), {0, 3, 9, 18}, 4));
  EXPECT_TRUE(is_near(attention(x, x, v, {.window = 2}), {3, 6, 14, 18}, 4));
  EXPECT_TRUE(is_near(attention(x.narrow(0, 0, 2), x, v, {.window = 2}), {14, 18}, 4));
  EXPECT_TRUE(is_near(attention(x, x, v, {.window = INT64_MAX}), {10.5, 10.5, 10.5, 10.5}, 4));
}

TEST(Attention, CapsAndWindowsAgreeWithPlainLoopsInOneKernel) {
  const std::vector<std::pair<Operands, AttentionOptions>> cases = {
      {operands(4, 2, 450, 470, 8, 5), {.causal = true, .softcap = 1.5, .window = 101}},
      {operands(1, 1, 500, 410, 9, 16), {.mask = random_tensor({500, 410}, boolean), .window = 37}},
      {operands(2, 1, 3, 700, 16, 16), {.mask = random_tensor({700}), .softcap = 2, .window = 200}},
      {operands(2, 2, 1, 700, 16, 16), {.causal = true, .window = 250}}};
  for (const auto& [in, options] : cases) {
    const Tensor result = attention(in.q, in.k, in.v, options);
    EXPECT_THAT(result, RunsInKernels(1)) << in.q.shape();
    EXPECT_TRUE(is_near(result, plain_attention(in, options), 32)) << in.q.shape();
  }
}

// Were a hidden block read, its NaNs would spread: 0 times NaN is NaN.
TEST(Attention, SkipsTheKeysThatAWindowHides) {
  auto [q, k, v] = operands(1, 1, 1000, 1000, 8, 8);
  v.set({0, 500}, kNan);
  v.eval();
  const Tensor is_spoiled = isnan(attention(q, k, v, {.window = 20})[{0, Slice(), 0}]).eval();
  EXPECT_TRUE(is_spoiled[Slice(481, 520)].all().item<bool>());
  EXPECT_LE(is_spoiled.sum().item<int>(), 39 + 2 * (64 + 12));  // a vector of queries, and a tile of keys
  EXPECT_FALSE(isnan(attention(q.narrow(1, 0, 1), k, v, {.causal = true, .window = 499})).any().item<bool>());
}

TEST(Attention, LayersThatShareAWindowEachSkipWhatItHides) {
  auto [q, k, v] = operands(1, 1, 400, 400, 8, 8);
  for (int layer = 0; layer < 20; ++layer) q = attention(q, k, v, {.causal = true, .window = 20});
  EXPECT_THAT(q, RunsInKernels(20));
}

TEST(Attention, AWindowGivesTheSameBitsOnAnyNumberOfCores) {
  const auto [q, k, v] = operands(2, 2, 1100, 1100, 8, 8);
  std::vector<Values> results;
  for (const int cores : {1, 64}) {
    const OnMachine scope({Vectors::avx2, cores});
    results.push_back(attention(q, k, v, {.window = 300}).to_vector<double>());
  }
  EXPECT_TRUE(results[0] == results[1]);
}

TEST(Attention, NeverStoresTheScores) {
  const auto [q, k, v] = operands(1, 1, 2048, 2048, 8, 8);
  const Tensor mask = arange(2048) < 2000;
  const Counters cost = cost_of([&] { attention(q, k, v, {.causal = true, .mask = mask}).eval(); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LT(cost.bytes_allocated, 2048 * 2048 / 4);
}

TEST(Attention, KeepsItsKernelForUnusualOperands) {
  const auto is_fused = [](const Tensor& result) {
    EXPECT_THAT(explain({result}), testing::HasSubstr("online softmax"));
    EXPECT_THAT(result, AllOf(RunsInKernels(1), MatchesInterpreter()));
  };
  for (const int64_t depth : {1, 3}) {
    const auto [q, k, v] = operands(2, 2, 20, 40, depth, 8);
    is_fused(attention(q, k, v));
  }
  const auto [q, k, v] = operands(4, 4, 70, 70, 8, 8);
  is_fused(attention(q, zeros_like(k), v, {.causal = true}));
  const Tensor distance = abs(arange(70).unsqueeze(1) - arange(70));
  is_fused(attention(q, k, v, {.mask = (distance < 9) & (distance != 3)}));
}

TEST(Attention, KeepsItsKernelAsTheHeadsGrow) {
  for (const int64_t size : {16, 24, 300}) {
    const Operands in = operands(1, 1, 19, 21, size, size);
    const Tensor result = attention(in.q, in.k, in.v);
    // Only that kernel has scratch memory.
    EXPECT_GT(cost_of([&] { result.eval(); }).bytes_allocated, 4 * result.nbytes());
    EXPECT_TRUE(is_near(result, plain_attention(in, {}), 32));
  }
}

TEST(Attention, TakesMasksHalfTypesAndViews) {
  for (const int64_t queries : {1, 11}) {
    const auto [q, k, v] = operands(2, 1, queries, 14, 8, 8, bf16);
    const Tensor bias = random_tensor({2, queries, 14}, f16, 4);
    EXPECT_THAT(attention(q, k, v, {.causal = true, .mask = bias}),
                AllOf(RunsInKernels(1), MatchesInterpreter()));
    const Tensor joined = random_tensor({queries + 5, 3, 2, 8}, f64).permute({1, 2, 0, 3});
    const Tensor allowed = random_tensor({queries, queries + 5}, boolean);
    EXPECT_THAT(
        attention(joined[0].narrow(1, 5, queries), joined[1], joined[2], {.mask = allowed}).transpose(0, 1) +
            1,
        AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

TEST(Attention, LargeScoresDoNotOverflowAndANanSpoilsOnlyItsQuery) {
  for (const int64_t queries : {2, 20}) {
    Tensor q = full({queries, 8}, 100.0);
    q.set({1, 0}, kNan);
    const Tensor k = (counting({300, 1}) * ones({8})).eval();
    const Tensor result = attention(q.eval(), k, k).eval();
    EXPECT_TRUE(holds(result[{0, 0}], {299}));
    EXPECT_EQ(isnan(result).sum().item<int>(), 8);
  }
}

TEST(Attention, AQueryThatSeesNoKeyGivesZeros) {
  for (const int64_t queries : {1, 9}) {
    const auto [q, k, v] = operands(1, 1, queries, 7, 8, 6);
    EXPECT_TRUE(holds(attention(q, k, v, {.mask = zeros({7}, boolean).eval()}), Values(queries * 6, 0)));
    EXPECT_TRUE(holds(attention(q, k.narrow(1, 0, 0), v.narrow(1, 0, 0)), Values(queries * 6, 0)));
  }
}

TEST(Attention, OneKernelServesACacheAsItGrows) {
  const Operands all = operands(4, 2, 1, 1101, 16, 16);
  const auto step = [&](int64_t keys) {
    const Tensor result =
        attention(all.q, all.k.narrow(1, 0, keys), all.v.narrow(1, 0, keys), {.causal = true});
    return result.eval();
  };
  for (const int64_t keys : {5, 6, 7}) step(keys);
  EXPECT_EQ(cost_of([&] {
              for (int64_t keys = 8; keys <= 1100; keys += 39) step(keys);
            }).kernels_compiled,
            0);
  EXPECT_TRUE(is_near(step(1101), plain_attention(all, {.causal = true}), 32));
}

TEST(Attention, OneKernelServesACacheThatOutgrowsItsWindow) {
  const Operands all = operands(4, 2, 1, 1000, 16, 24);
  const AttentionOptions options{.causal = true, .window = 300};
  const auto step = [&](int64_t keys) {
    return attention(all.q, all.k.narrow(1, 0, keys), all.v.narrow(1, 0, keys), options).eval();
  };
  for (const int64_t keys : {5, 6, 7}) step(keys);
  EXPECT_EQ(cost_of([&] {
              for (int64_t keys = 8; keys < 1000; keys += 39) step(keys);
            }).kernels_compiled,
            0);
  EXPECT_TRUE(is_near(step(1000), plain_attention(all, options), 32));
}

TEST(Attention, AWindowIsTracedWithNamedExtents) {
  const AttentionOptions options{.softcap = 3, .window = 50};
  const Function attend =
      trace([&](const Tensors& in) { return Tensors{attention(in[0], in[1], in[2], options)}; },
            {{f32, {2, "queries", 8}}, {f32, {1, "keys", 8}}, {f32, {1, "keys", 6}}});
  for (const auto& [queries, keys] : {std::pair(1, 300), {270, 400}, {100, 33}, {3, 0}}) {
    const Operands in = operands(2, 1, queries, keys, 8, 6);
    EXPECT_TRUE(is_near(attend({in.q, in.k, in.v})[0], plain_attention(in, options), 32))
        << queries << " " << keys;
  }
}

TEST(Attention, IsTracedWithNamedExtents) {
  const Function attend =
      trace([](const Tensors& in) { return Tensors{attention(in[0], in[1], in[2], {.causal = true})}; },
            {{f32, {4, "queries", 8}}, {f32, {2, "keys", 8}}, {f32, {2, "keys", 6}}});
  for (const auto& [queries, keys] : {std::pair(1, 1), {1, 300}, {270, 270}, {9, 4}, {3, 0}, {0, 5}}) {
    const Operands in = operands(4, 2, queries, keys, 8, 6);
    EXPECT_TRUE(is_near(attend({in.q, in.k, in.v})[0], plain_attention(in, {.causal = true}), 32))
        << queries << " " << keys;
  }
}

TEST(Attention, RefusesWhatDoesNotFit) {
  const Tensor x = zeros({6, 5, 8});
  EXPECT_REFUSED(ShapeError, "at least two axes", attention(x[{0, 0}], x, x));
  EXPECT_REFUSED(ShapeError, "differ in depth: q is f32[6, 5, 8], k is f32[6, 8, 5]", attention(x, x.t(), x));
  EXPECT_REFUSED(ShapeError, "a value for each key", attention(x, x, x.t()));
  EXPECT_REFUSED(ShapeError, "no multiple of the 4 heads",
                 attention(x, x.narrow(0, 0, 4), x.narrow(0, 0, 4)));
  EXPECT_REFUSED(ShapeError, "cannot broadcast the mask f32[8] to the scores [6, 5, 5]",
                 attention(x, x, x, {.mask = zeros({8})}));
  EXPECT_REFUSED(DTypeError, "boolean or a float", attention(x, x, x, {.mask = zeros({5}, i32)}));
  EXPECT_REFUSED(ShapeError, "the window must be at least 1, not 0", attention(x, x, x, {.window = 0}));
  for (const double cap : {0.0, -1.0, 1e39, kNan})
    EXPECT_REFUSED(Error, "softcap must be positive", attention(x, x, x, {.softcap = cap}));
}

}  // namespace
}  // namespace plait
