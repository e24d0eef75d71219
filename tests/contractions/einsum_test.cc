#include <string>
#include <vector>

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;

TEST(Einsum, OneOperand) {
  const Tensor square = counting({3, 3});
  EXPECT_TRUE(holds(einsum("ii", {square}), Shape{}, {12}));
  EXPECT_TRUE(holds(einsum("ii->i", {square}), Shape{3}, {0, 4, 8}));
  EXPECT_TRUE(holds(einsum("ij->j", {square}), Shape{3}, {9, 12, 15}));
  const Tensor transposed = einsum("ba", {counting({2, 3})});
  EXPECT_TRUE(transposed.is_contiguous());
  EXPECT_TRUE(holds(transposed, {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(einsum("i->", {counting({3}, i16)}).dtype(), i16);
}

TEST(Einsum, TwoOperands) {
  const Tensor a = counting({2, 3}), b = counting({3, 2});
  EXPECT_TRUE(holds(einsum("ij,jk", {a, b}), {2, 2}, {10, 13, 28, 40}));
  EXPECT_TRUE(holds(einsum(" ij , jk -> ki ", {a, b}), {2, 2}, {10, 28, 13, 40}));
  EXPECT_TRUE(holds(einsum("i,j->ij", {counting({2}), counting({3})}), {2, 3}, {0, 0, 0, 0, 1, 2}));
  EXPECT_TRUE(holds(einsum("ij,kl->i", {a, b}), Shape{2}, {45, 180}));
  EXPECT_TRUE(holds(einsum(",i", {tensor(2.F), counting({2})}), Shape{2}, {0, 2}));
  EXPECT_TRUE(holds(einsum("ij,jk", {zeros({1, 0}), zeros({0, 2})}), {1, 2}, {0, 0}));
}

TEST(Einsum, EllipsesAndExtentsOfOneBroadcast) {
  const Tensor a = counting({2, 1, 3}), b = counting({2, 3});
  EXPECT_TRUE(holds(einsum("...i,...i", {a, b}), {2, 2}, {5, 14, 14, 50}));
  EXPECT_TRUE(holds(einsum("i...->...i", {b}), {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(einsum("i,i", {vector_of({2}), counting({4})}), Shape{}, {12}));
}

TEST(Einsum, SeveralAxesOnEachSideAreOneKernel) {
  const Tensor a = random_tensor({3, 5, 2, 7, 6}), b = random_tensor({6, 4, 2, 5, 9}, f32, 1);
  EXPECT_THAT(einsum("ikbjl,lmbkn->bjinm", {a, b}), AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Einsum, AChainTakesTheCheapPairFirst) {
  const Tensor tall = random_tensor({500, 8}, f32, 0, Elements::few);
  const Tensor vector = random_tensor({500}, f32, 1, Elements::few);
  Tensor result;
  EXPECT_LT(cost_of([&] { result = einsum("ij,kj,k->i", {tall, tall, vector}).eval(); }).bytes_allocated,
            500 * 500);
  EXPECT_TRUE(equal(result, matmul(tall, matmul(vector, tall))));
}

// A search of all pairs at each step would take hours.
TEST(Einsum, TakesThousandsOfOperands) {
  constexpr int kCount = 2001;
  const Tensor signs = vector_of({1, -1, -1, -1}).view({2, 2});
  const std::string terms = absl::StrJoin(std::vector<std::string>(kCount, "ab"), ",");
  EXPECT_TRUE(holds(einsum(terms, Tensors(kCount, signs)), Shape{}, {-2}));
}

TEST(Einsum, OrdersLongChainsAndStars) {
  const std::string letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::vector<std::string> chain, star;
  for (size_t k = 0; k < 51; ++k) {
    chain.push_back(letters.substr(k * 7 % 51, 2));  // out of order
    star.push_back({'a', letters[k + 1]});
  }
  const Tensor shift = roll(eye(5), 1, 1).eval();
  EXPECT_TRUE(equal(einsum(absl::StrJoin(chain, ",") + "->aZ", Tensors(51, shift)), shift));
  EXPECT_TRUE(holds(einsum(absl::StrJoin(star, ",") + "->a", Tensors(51, shift * 2)), Values(5, 0x1p51)));
}

TEST(Einsum, RefusesWhatDoesNotFit) {
  const Tensor a = zeros({2, 3});
  EXPECT_REFUSED(ShapeError, "there are no operands", einsum("", {}));
  EXPECT_REFUSED(ShapeError, "subscripts for 2 operands, and there are 1", einsum("ij,jk", {a}));
  EXPECT_REFUSED(ShapeError, "'ijk' does not have a letter for each axis of f32[2, 3]", einsum("ijk", {a}));
  EXPECT_REFUSED(ShapeError, "'i' does not have a letter", einsum("i", {a}));
  EXPECT_REFUSED(ShapeError, "'i1' must be letters", einsum("i1", {a}));
  EXPECT_REFUSED(ShapeError, "'i->j' must be letters", einsum("ij->i->j", {a}));
  EXPECT_REFUSED(ShapeError, "at most one '...'", einsum("......", {a}));
  EXPECT_REFUSED(ShapeError, "the result has 'i' twice", einsum("ij->ii", {a}));
  EXPECT_REFUSED(ShapeError, "no operand has 'k'", einsum("ij->k", {a}));
  EXPECT_REFUSED(ShapeError, "the result needs a '...' too", einsum("i...->i", {a}));
  EXPECT_REFUSED(ShapeError, "'j' is 2 on axis 0 of [2, 3], and 3 elsewhere", einsum("ij,jk", {a, a}));
  EXPECT_REFUSED(ShapeError, "'i' is 3 on axis 1", einsum("ii", {zeros({1, 3})}));
}

}  // namespace
}  // namespace plait
