// Pooling.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;

TEST(Pooling, Maximum) {
  EXPECT_TRUE(holds(max_pool2d(counting({4, 5}), {2, 2}), {2, 2}, {6, 8, 16, 18}));
  EXPECT_TRUE(holds(max_pool2d(-1 - counting({1, 3, 3}, i8), {3}, {.stride = {2}, .padding = {1}}), i8,
                    {-1, -2, -4, -5}));
  EXPECT_TRUE(
      holds(max_pool1d(vector_of({1, kNan, 3, 4, 2}, bf16), {2}, {.ceil_mode = true}), bf16, {kNan, 4, 2}));
  EXPECT_TRUE(
      holds(max_pool1d(vector_of({5, 1, 2, 7, 3}), {2}, {.stride = {1}, .dilation = {2}}), {5, 7, 3}));
  EXPECT_TRUE(holds(max_pool1d(counting({2}), {3}, {.stride = {2}, .ceil_mode = true}), {1}));
  // The last window would start in the padding.
  EXPECT_EQ(max_pool1d(counting({5}), {2}, {.padding = {1}, .ceil_mode = true}).size(0), 3);
  EXPECT_THAT(max_pool2d(random_tensor({3, 20, 37}), {3, 3}, {.stride = {2, 2}, .padding = {1, 1}}),
              AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Pooling, Average) {
  const Tensor x = vector_of({3, 6, 9, 12});
  EXPECT_TRUE(holds(avg_pool2d(counting({2, 4}, u8), {2}), f32, {2.5, 4.5}));
  EXPECT_TRUE(holds(avg_pool1d(x, {3}, {.stride = {2}, .padding = {1}}), {3, 9}));
  EXPECT_TRUE(
      holds(avg_pool1d(x, {3}, {.stride = {2}, .padding = {1}, .count_include_pad = false}), {4.5, 9}));
  // The last window has one element, one of padding, and one that is past both.
  EXPECT_TRUE(holds(avg_pool1d(x, {3}, {.stride = {2}, .padding = {1}, .ceil_mode = true}), {3, 9, 6}));
}

TEST(Pooling, RefusesWhatDoesNotFit) {
  EXPECT_REFUSED(ShapeError, "f32[4] has too few axes", max_pool2d(zeros({4}), {2}));
  EXPECT_REFUSED(ShapeError, "the window [0] must be at least 1", avg_pool1d(zeros({4}), {0}));
  EXPECT_REFUSED(ShapeError, "more than half of the window", max_pool1d(zeros({4}), {3}, {.padding = {2}}));
}

}  // namespace
}  // namespace plait
