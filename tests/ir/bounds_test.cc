#include "ir/algebra/bounds.h"

#include <random>

#include <gtest/gtest.h>

namespace plait::ir {
namespace {

Expr i(int id) { return Expr::variable(id); }
Expr n(int id) { return Expr::size(id); }

TEST(Expr, EqualPolynomialsAreEqual) {
  EXPECT_EQ((i(0) + n(0)) * (i(0) - n(0)), i(0) * i(0) - n(0) * n(0));
  EXPECT_EQ(i(0) + i(1) - i(0), i(1));
  EXPECT_NE(floor_div(i(0), 2), floor_div(i(0), 3));
  EXPECT_EQ(to_string(16 * i(1) - mod(i(0) + 1, n(0)) - 1), "16*i1 - ((i0 + 1)%n0) - 1");
}

TEST(Expr, DivisionRoundsDown) {
  EXPECT_EQ(floor_div(-7, 2), -4);
  EXPECT_EQ(mod(-7, 2), 1);
}

TEST(Expr, HasACoefficientOnlyWhereLinear) {
  EXPECT_EQ((n(0) * i(0) + 2 * i(0) + i(1)).coefficient(0), n(0) + 2);
  EXPECT_EQ(i(1).coefficient(0), Expr(0));
  EXPECT_EQ(floor_div(i(0), 2).coefficient(0), std::nullopt);
}

TEST(Bounds, AReshapeOfDenseAxesIsAStride) {
  const Bounds bounds(Exprs{24}, nullptr);
  EXPECT_EQ(bounds.simplify(12 * floor_div(i(0), 12) + 4 * mod(floor_div(i(0), 4), 3) + mod(i(0), 4)), i(0));
}

TEST(Bounds, SplitsAFlatIndexBySizes) {
  SizeOracle sizes({5, 7, 3});
  const Bounds bounds(Exprs{n(0), n(1), n(2)}, &sizes);
  const Expr flat = i(0) * n(1) * n(2) + i(1) * n(2) + i(2);
  EXPECT_EQ(bounds.simplify(floor_div(flat, n(1) * n(2))), i(0));
  EXPECT_EQ(bounds.simplify(mod(floor_div(flat, n(2)), n(1))), i(1));
  EXPECT_EQ(bounds.simplify(mod(n(0) * n(1) * n(2) - 1 - flat, n(2))), n(2) - 1 - i(2));
  EXPECT_TRUE(hold(sizes.guards(), std::vector<int64_t>{100, 2, 64}));
}

// Each step transposes a matrix in a flat index. Terms that grew with each would wrap within a few.
TEST(Bounds, ComposedPermutationsKeepSmallTerms) {
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>(8, 45), {4096, 1000003}, {6, 1 << 28}}) {
    const int64_t count = rows * columns;
    const Bounds bounds(Exprs{count}, nullptr);
    const Expr transposed = columns * mod(i(0), rows) + floor_div(i(0), rows);
    Expr index = i(0);
    int64_t position = count / 3;
    for (int step = 0; step < 6; ++step) {
      index = bounds.substitute(transposed, Exprs{index});
      position = columns * (position % rows) + position / rows;
      ASSERT_EQ(index.evaluate({}, std::vector{count / 3}), position);
      ASSERT_TRUE(bounds.proves_nonnegative(index) && bounds.proves_nonnegative(count - 1 - index));
    }
  }
}

TEST(Bounds, TakesTheLaneOutOfAnAlignedCondition) {
  const Bounds bounds(Exprs{16, 8}, nullptr);
  EXPECT_EQ(bounds.simplify(Conditions{63 - 16 * i(1) - i(0)}), Conditions{3 - i(1)});
  EXPECT_EQ(bounds.simplify(Conditions{15 - i(0)}), Conditions{});
  EXPECT_EQ(bounds.simplify(Conditions{i(0) - 16}), Bounds::never());
}

TEST(SizeOracle, AnEstimateServesItsSizeClass) {
  SizeOracle sizes({100});
  EXPECT_EQ(sizes.estimate(n(0)), SizeOracle({1000}).estimate(n(0)));
  EXPECT_TRUE(hold(sizes.guards(), std::vector<int64_t>{1023}));
  EXPECT_FALSE(hold(sizes.guards(), std::vector<int64_t>{1024}));
  EXPECT_FALSE(hold(sizes.guards(), std::vector<int64_t>{31}));
}

class RandomExprs {
 public:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Expr positive() {
    const Expr constant = between(1, 4) * between(1, 3);
    return between(0, 2) > 0 ? constant : between(0, 1) > 0 ? n(size()) * between(1, 2) : n(0) * n(1);
  }

  Expr any(int depth) {
    if (depth == 0) return between(0, 4) > 0 ? i(static_cast<int>(between(0, 2))) : Expr(between(-9, 9));
    const Expr a = any(depth - 1);
    const Expr divisor = positive();
    switch (between(0, 7)) {
      case 0:
        return floor_div(a, divisor);
      case 1:
        return mod(a, divisor);
      case 2:
        return between(0, 1) > 0 ? min(a, any(depth - 1)) : max(a, any(depth - 1));
      case 3:
        return floor_div(a, divisor) * positive() + mod(a, divisor);
      case 4:
        return divisor - a;
      default:
        return a * divisor + any(depth - 1);
    }
  }

 private:
  int size() { return static_cast<int>(between(0, 1)); }
  std::mt19937_64 random_{1};
};

// At every point, and for every choice of sizes that the guards let through.
TEST(Bounds, AgreesWithBruteForce) {
  RandomExprs random;
  int simplified = 0;
  for (int round = 0; round < 1500; ++round) {
    const Exprs extents = {random.between(1, 6), random.between(0, 1) > 0 ? n(0) : Expr(4), n(1)};
    const std::vector<int64_t> first = {random.between(1, 4), random.between(1, 4)};
    SizeOracle oracle(first);
    const Bounds bounds(extents, round % 4 == 0 ? nullptr : &oracle);
    const Expr expr = random.any(static_cast<int>(random.between(1, 4)));
    const Expr simple = bounds.simplify(expr);
    const Conditions conditions = bounds.simplify(Conditions{expr});
    const std::optional<Interval> range = bounds.interval(expr);
    simplified += simple.complexity() < expr.complexity() ? 1 : 0;
    ASSERT_TRUE(hold(oracle.guards(), first));

    for (int64_t choice = 0; choice < 16; ++choice) {
      const std::vector<int64_t> sizes = {1 + choice / 4, 1 + choice % 4};
      if (!hold(oracle.guards(), sizes)) continue;
      const int64_t rows = extents[1].evaluate(sizes);
      for (int64_t flat = 0; flat < product(extents).evaluate(sizes); ++flat) {
        const std::vector<int64_t> point = {flat / sizes[1] / rows, flat / sizes[1] % rows, flat % sizes[1]};
        const int64_t value = expr.evaluate(sizes, point);
        const bool holds = conditions.empty() || conditions[0].evaluate(sizes, point) >= 0;
        const bool inside =
            !range || (range->low.evaluate(sizes) <= value && value <= range->high.evaluate(sizes));
        ASSERT_TRUE(simple.evaluate(sizes, point) == value && holds == (value >= 0) && inside)
            << to_string(expr) << " became " << to_string(simple) << " in round " << round;
      }
    }
  }
  EXPECT_GT(simplified, 500);
}

}  // namespace
}  // namespace plait::ir
