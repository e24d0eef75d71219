#include <cmath>
#include <limits>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

// Whether it takes shifted views, and no reduction.
bool is_separated(const Tensor& x) { return explain(x).find("shifted views") != std::string::npos; }

TEST(SeparateWindows, TakesEveryElementOfAWindowOnce) {
  const Tensor x = random_tensor({9000}, i32);
  for (const int64_t length : {31, 32, 33, 47, 64, 101, 129}) {
    for (const int64_t stride : {1, 2}) {
      const Tensor windows = unfold(x + 1, 0, length, stride);
      ASSERT_TRUE(stride > 1 || is_separated(windows.max(-1))) << length;
      EXPECT_THAT((Tensors{windows.sum(-1), windows.max(-1), windows.min(-1)}), MatchesInterpreter())
          << length;
    }
  }
}

TEST(SeparateWindows, FollowsAPoolsPaddingAndStrides) {
  const Tensor x = random_tensor({2, 2, 50, 61});
  for (const PoolOptions& options :
       {PoolOptions{.stride = {1, 1}}, PoolOptions{.stride = {1, 2}, .padding = {4, 7}, .ceil_mode = true}}) {
    const Tensors pools = {max_pool2d(x, {9, 15}, options), avg_pool2d(x, {9, 15}, options)};
    EXPECT_TRUE(is_separated(pools[0]));
    EXPECT_THAT(pools, MatchesInterpreter());
  }
}

TEST(SeparateWindows, KeepsNaNsInTheirOwnWindows) {
  Tensor x = full({20'000}, -0.0, f32);
  x.set(500, std::numeric_limits<double>::quiet_NaN());
  const Tensor sums = unfold(x.eval(), 0, 40, 1).sum(-1);
  ASSERT_TRUE(is_separated(sums));
  EXPECT_EQ(isnan(sums.eval()).sum().item<int64_t>(), 40);
  EXPECT_FALSE(std::signbit(sums[0].item<float>()));
}

TEST(SeparateWindows, PinsAWindowThatHasBecomeAParameter) {
  const Tensor x = arange(300 * 300).astype(f32).reshape({1, 1, 300, 300}).eval();
  for (const auto& [side, stride] :
       {std::pair<int64_t, int64_t>{11, 1}, {15, 1}, {21, 2}, {12, 1}, {11, 1}}) {
    const Tensor pooled = max_pool2d(x + 1, {side, side}, {.stride = {stride, stride}}).eval();
    const Slice last_of_each(side - 1, none, stride);
    EXPECT_TRUE(equal(pooled, x[{ellipsis, last_of_each, last_of_each}] + 1)) << side;
  }
  const int64_t before = counters().plans_built;
  max_pool2d(x + 1, {17, 17}, {.stride = {1, 1}}).eval();
  EXPECT_EQ(counters().plans_built, before + 1);
}

TEST(SeparateWindows, LeavesSmallAndDisjointWindows) {
  const Tensor x = random_tensor({1, 1, 200, 200});
  EXPECT_FALSE(is_separated(max_pool2d(x, {3, 3}, {.stride = {1, 1}})));
  EXPECT_FALSE(is_separated(max_pool2d(x, {10, 10})));
}

}  // namespace
}  // namespace plait
