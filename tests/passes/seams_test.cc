// Loops whose steps take different paths: at the seams of a concat, at the borders of a reduction, and in the
// partial vectors of elements that have no masked access.
#include <array>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using ::testing::HasSubstr, ::testing::Not;

class Seams : public testing::TestWithParam<Vectors> {
 private:
  OnMachine machine_{Machine{GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(Cpu, Seams, testing::ValuesIn(kAllVectors), [](const auto& instance) {
  return to_string(instance.param).substr(sizeof("Vectors:"));
});

Tensor joined(const Shape& first, const Shape& second, DType dtype, int axis) {
  return concat(
      {random_tensor(first, dtype, 1), random_tensor(second, dtype, 2), random_tensor(first, dtype, 3)},
      axis);
}

TEST_P(Seams, OfAConcatMayLieAnywhereInAStep) {
  for (const DType dtype : {u8, i16, f32, f64}) {
    for (const int64_t length : {512, 705}) {
      EXPECT_THAT(explain(joined({length}, {3}, dtype, 0)), HasSubstr("seams apart"));
      EXPECT_THAT(joined({length}, {3}, dtype, 0), MatchesInterpreter()) << dtype << length;
    }
    EXPECT_THAT(joined({3, 401}, {3, 290}, dtype, 1).flip(1), MatchesInterpreter()) << dtype;
  }
}

TEST_P(Seams, BetweenShortRowsLeaveOneLoop) {
  for (const DType dtype : {u8, f32}) {
    const Tensor rows = joined({333, 3}, {100, 3}, dtype, 0);
    EXPECT_THAT(dump(rows, Stage::schedules), HasSubstr("over i0 < 2298 {"));
    EXPECT_THAT(rows > 0, MatchesInterpreter()) << dtype;
  }
}

TEST_P(Seams, OfReductionsKeepEveryElement) {
  for (const DType dtype : {u8, f32}) {
    const Tensor x = joined({2, 2001}, {2, 700}, dtype, 1);
    EXPECT_THAT((Tensors{x.sum(1), x.argmax(1), x.min()}), MatchesInterpreter()) << dtype;
  }
  EXPECT_THAT(roll(random_tensor({3000}), 1111, 0).var(), MatchesInterpreter());
}

TEST_P(Seams, OfAStencilThatIsReducedAreItsBorders) {
  const Tensor u = random_tensor({20, 531});
  for (const Tensor& p : {pad(u, {{1, 1}, {1, 1}}, 2), pad(u, {{1, 1}, {1, 1}}, PadMode::reflect)}) {
    const Slice before(none, -2), middle(1, -1), after(2);
    const Tensor residual = p[{before, middle}] + p[{middle, after}] + p[{middle, before}] - 3 * u;
    EXPECT_THAT((Tensors{residual, square(residual).sum()}), MatchesInterpreter());
  }
}

TEST_P(Seams, OfAReflectionLeaveAStraightInterior) {
  for (const int64_t length : {100, 3000}) {
    const Tensor padded = pad(random_tensor({4, length}, i16), {{0, 0}, {3, 3}}, PadMode::reflect);
    EXPECT_THAT(explain(padded), HasSubstr("borders apart"));
    EXPECT_THAT(padded, MatchesInterpreter());
  }
}

TEST_P(Seams, OfALongBodyShareOneCopyIfTheyAreNotKnown) {
  for (const int64_t length : {290, 301, 333}) {
    const Tensor padded = pad(random_tensor({2, length}), {{0, 0}, {3, 3}}, PadMode::reflect);
    Tensor sum = zeros({2, length});
    for (int64_t tap = 0; tap < 7; ++tap) sum = sum + tanh(exp(padded.narrow(1, tap, length) * sum));
    EXPECT_THAT(sum, MatchesInterpreter()) << length;
  }
}

// The second length makes the extents parameters, so no mask is known beforehand.
TEST_P(Seams, OfPartialVectorsAreAnywhere) {
  for (const int64_t length : {301, 307, 320, 329}) {
    const Tensor x = random_tensor({3, length}, u8);
    const Tensor padded = pad(x, {{0, 0}, {5, 70}}, 9);
    EXPECT_THAT(padded + padded.flip(1), MatchesInterpreter()) << length;
    EXPECT_THAT(padded.slice(1, 1, none, 3) + 1, MatchesInterpreter()) << length;
    EXPECT_THAT(padded.flip(1).slice(1, 0, none, 2) + 1, MatchesInterpreter()) << length;
  }
}

TEST_P(Seams, KeepAPartsLoadsNearItsMemory) {
  const Tensor sums = cumsum(concat({random_tensor({7}, i32), random_tensor({5000}, i32)}), 0);
  // The short part's load has a second condition, in which the lane does not occur.
  EXPECT_THAT(dump(sums, Stage::kernels), ::testing::ContainsRegex("load m0.* if -i0 .* && -i[1-9]"));
  EXPECT_THAT(sums, MatchesInterpreter());
}

TEST_P(Seams, OfRunsDoNotMoveTheFirstExtreme) {
  constexpr int64_t kLength = 5003;
  for (const DType dtype : {boolean, u8, i16}) {
    for (const int64_t first : std::array<int64_t, 6>{0, 31, 2047, 2048, 4100, kLength - 1}) {
      const Tensor x = (arange(kLength) >= first).astype(dtype).eval();
      EXPECT_EQ(x.argmax().item<int64_t>(), first) << dtype;
      EXPECT_EQ((x == 0).astype(dtype).argmin().item<int64_t>(), first) << dtype;
    }
    EXPECT_THAT(random_tensor({300, 70}, dtype).argmax(0), MatchesInterpreter()) << dtype;
  }
}

TEST_P(Seams, LeaveWideBooleansWhole) {
  const Tensor x = random_tensor({3, 1500}, u8);
  EXPECT_THAT((Tensors{any(x > 254, 1), all(x > 0, 1)}), MatchesInterpreter());
  EXPECT_THAT(where((x > 3) & (roll(x, 1, 0) < 90), x, roll(x, 700, 1)), MatchesInterpreter());
}

TEST_P(Seams, OfAFewColumnsLeaveTheirScanInRegisters) {
  for (const DType dtype : {u8, i64, f32}) {
    const Tensor rows = random_tensor({3, 700}, dtype);
    EXPECT_THAT((Tensors{cumsum(rows.t(), 0), cummax(rows.t().flip(0), 0)}), MatchesInterpreter()) << dtype;
  }
}

TEST(Nonzero, FindsFlagsAtTheEndsOfItsWords) {
  const std::vector<int64_t> positions = {0, 7, 8, 63, 64, 127, 191, 192, 199};
  for (const int64_t length : {200, 256}) {
    Tensor flags = zeros({length}, boolean);
    flags.set(from_vector(positions, {std::ssize(positions)}), true);
    EXPECT_EQ(nonzero(flags)[0].to_vector<int64_t>(), positions);
  }
}

TEST(Assembly, KeepsWideBooleansInVectors) {
  EXPECT_THAT(dump(any(random_tensor({4096}, u8)), Stage::assembly, "x86-64-v3"), Not(HasSubstr("vpinsrb")));
}

TEST(Assembly, HasNoSse4aAmongAvx) {
  const Tensor sums = cumsum(random_tensor({100, 3}, u8), 1);
  EXPECT_THAT(dump(sums, Stage::assembly, "znver3"), Not(HasSubstr("insertq")));
}

}  // namespace
}  // namespace plait
