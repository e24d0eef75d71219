#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/interpreter/interpreter.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::Not;

TEST(Matchers, ShareOneEvaluationInEitherOrder) {
  const Tensor x = random_tensor({5, 7});
  const int64_t compared = runtime::check_totals().elements;
  EXPECT_THAT(x + x, AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THAT((Tensors{x + x, x * x}), AllOf(MatchesInterpreter(), RunsInKernels(1)));
  EXPECT_EQ(runtime::check_totals().elements - compared, 3 * x.numel());
}

TEST(Matchers, RefuseAWrongCountAndAnEmptyComparison) {
  const Tensor y = -random_tensor({3});
  EXPECT_THAT(y, Not(RunsInKernels(2)));
  EXPECT_THAT(y, RunsInKernels(0));
  EXPECT_THAT(y, Not(MatchesInterpreter()));
}

TEST(RandomTensor, DependsOnTheSeedAndNotOnTheLayout) {
  const Tensor x = random_tensor({3, 4}, i16, 1);
  EXPECT_TRUE(equal(x, random_tensor({3, 4}, i16, 1, Elements::ordinary, {Strides{-2, 7}, 1})));
  EXPECT_FALSE(equal(x, random_tensor({3, 4}, i16, 2)));
}

}  // namespace
}  // namespace plait
