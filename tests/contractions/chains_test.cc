// Products that take in a large table of shallow dots, however the user spells them: see ir/graph/chain.h.
#include <cmath>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr, testing::Not;

Tensor rows(int64_t count, int64_t width, uint64_t seed) { return random_tensor({count, width}, f32, seed); }

TEST(Chain, TwoProductsShareAKernelThatStoresNoTable) {
  const Tensor a = rows(513, 2, 1), b = rows(520, 2, 2), c = rows(3, 520, 3);
  const Tensor result = matmul(c, matmul(b, a.t())) + 1;
  EXPECT_THAT(explain({result}), HasSubstr("a chain of products"));
  EXPECT_THAT(result, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Chain, ALogSumExpTakesInfinities) {
  const Tensor a = ones({512, 2}).eval();
  Tensor offsets = zeros({512, 1});
  offsets.set({0, 0}, INFINITY);
  offsets.set({1, 0}, -INFINITY);
  offsets.set({2, 0}, kNan);
  offsets.set({3, 0}, 1000);
  offsets.eval();
  const Tensor result = logsumexp(matmul(a, a.t()) + offsets, 1);
  EXPECT_THAT(explain({result}), HasSubstr("a logsumexp of products"));
  EXPECT_THAT(result, RunsInKernels(1));
  EXPECT_TRUE(is_near(result[Slice(5)], Values(507, 2 + std::log(512.0)), 4));
  EXPECT_TRUE(holds(result[Slice(none, 3)], {INFINITY, -INFINITY, kNan}));
  EXPECT_TRUE(is_near(result[3], {1002 + std::log(512.0)}, 4));
}

TEST(Chain, NeedsATableThatIsFarLargerThanItsOperandsAndHasNoOtherUse) {
  const auto is_no_chain = [](const Tensor& x) { EXPECT_THAT(explain({x}), Not(HasSubstr("a chain of"))); };
  const auto hidden = [](int64_t count, int64_t depth, int64_t width) {
    return relu(linear(rows(count, depth, 1), rows(width, depth, 2)));
  };
  is_no_chain(linear(hidden(1024, 128, 512), rows(128, 512, 3)));
  is_no_chain(linear(hidden(16, 8, 512), rows(8, 512, 3)));
  const Tensor table = hidden(512, 8, 512);
  is_no_chain(linear(table, rows(8, 512, 3)) + table.max());
}

}  // namespace
}  // namespace plait
