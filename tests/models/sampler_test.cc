#include "examples/models/networks/sampler.h"

#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>

namespace models {
namespace {

std::vector<int64_t> draw(const SamplingOptions& options, int count) {
  const Tensor logits = pl::tensor({std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)});
  Sampler sampler(options);
  std::vector<int64_t> tokens(count);
  for (int64_t& token : tokens) token = sampler.choose(logits);
  return tokens;
}

// Within five standard deviations, which is exactly for weights of 0.
void expect_shares(const SamplingOptions& options, const std::vector<double>& weights) {
  constexpr int kDraws = 2000;
  const std::vector<int64_t> tokens = draw(options, kDraws);
  const double total = weights[0] + weights[1] + weights[2] + weights[3];
  for (int64_t token = 0; token < 4; ++token) {
    const double p = weights[token] / total;
    EXPECT_NEAR(std::ranges::count(tokens, token), kDraws * p, 5 * std::sqrt(kDraws * p * (1 - p))) << token;
  }
}

TEST(Sampler, DrawsInTheRightProportions) {
  expect_shares({}, {0, 1, 0, 0});
  expect_shares({.temperature = 1e-30}, {0, 1, 0, 0});
  expect_shares({.temperature = 1}, {1, 4, 2, 3});
  expect_shares({.temperature = 0.5}, {1, 16, 4, 9});
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4, 0, 3});
  expect_shares({.temperature = 1, .top_k = 99}, {1, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 0.75}, {0, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 1e-60}, {0, 1, 0, 0});
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
}

TEST(Sampler, FollowsItsSeedAndSoonCompilesNothing) {
  const SamplingOptions options{.temperature = 1, .top_p = 0.95, .seed = 3};
  const std::vector<int64_t> first = draw(options, 50);
  const pl::Counters before = pl::counters();
  EXPECT_EQ(draw(options, 50), first);
  EXPECT_NE(draw({.temperature = 1, .top_p = 0.95, .seed = 4}, 50), first);
  EXPECT_EQ((pl::counters() - before).kernels_compiled, 0);
}

TEST(Sampler, PenalizesEachEarlierTokenOnce) {
  Sampler sampler({.repetition_penalty = 2});
  const std::vector<int64_t> earlier = {0, 0};
  EXPECT_EQ(sampler.choose(pl::tensor({3.0F, 2.0F}), earlier), 1);
  EXPECT_EQ(sampler.choose(pl::tensor({5.0F, 2.0F}), earlier), 0);
  EXPECT_EQ(sampler.choose(pl::tensor({-2.0F, -3.0F}), earlier), 1);
}

TEST(Sampler, RefusesBadOptions) {
  for (const SamplingOptions& options : {SamplingOptions{.temperature = -1},
                                         {.temperature = NAN},
                                         {.top_k = -1},
                                         {.repetition_penalty = 0},
                                         {.top_p = 0},
                                         {.top_p = 1.5}})
    EXPECT_THROW(Sampler{options}, std::runtime_error);
}

}  // namespace
}  // namespace models
