// The runner's formulas give what ir::Expr does, and its intervals hold those values.
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "codegen/tables/formula_builder.h"
#include "runner/export/intervals.h"

namespace plait::codegen {
namespace {

using ir::Expr;

constexpr int kSizes = 3;

Expr random_formula(std::mt19937& random, int depth) {
  if (depth == 0)
    return random() % 3 == 0 ? Expr(static_cast<int64_t>(random() % 21) - 4)
                             : Expr::size(static_cast<int>(random() % kSizes));
  const Expr a = random_formula(random, depth - 1),
             b = random_formula(random, static_cast<int>(random() % depth));
  const std::vector<Expr> all = {a + b,          a - b,     a * b,     floor_div(a, b),
                                 ceil_div(a, b), mod(a, b), min(a, b), max(a, b)};
  return all[random() % all.size()];
}

struct OneFormula {
  explicit OneFormula(const Expr& expr) {
    FormulaBuilder builder(kSizes);
    result = builder.value_of(expr);
    operations = builder.close_scope();
    builder.finish(formulas, arena);
  }

  std::optional<int64_t> at(std::vector<int64_t> values) const {
    values.resize(formulas.value_count);
    plait_load_constants(&formulas, values.data());
    return plait_compute(&formulas, operations, values.data()) ? std::optional(values[result]) : std::nullopt;
  }

  PlaitInterval over(std::vector<PlaitInterval> values) const {
    values.resize(formulas.value_count);
    plait_bound(&formulas, operations, values.data());
    return values[result];
  }

  Arena arena;
  PlaitFormulas& formulas = arena.add<PlaitFormulas>(1).front();
  PlaitRange operations{};
  int32_t result = 0;
};

TEST(Formulas, AgreeWithExpressionsAndLieInTheirIntervals) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const Expr expr = random_formula(random, 3);
    SCOPED_TRACE(to_string(expr));
    std::vector<int64_t> sizes;
    std::vector<PlaitInterval> narrow, wide;
    for (int size = 0; size < kSizes; ++size) {
      const int64_t value = sizes.emplace_back(random() % 30);
      narrow.push_back({value - value % 4, value + 2});
      wide.push_back({value - value % 8, round % 2 == 0 ? value + 9 : INT64_MAX});
    }
    const OneFormula formula(expr);
    const int64_t value = expr.evaluate(sizes);
    EXPECT_EQ(formula.at(sizes), value);
    const PlaitInterval inner = formula.over(narrow), outer = formula.over(wide);
    EXPECT_TRUE(outer.low <= inner.low && inner.low <= value && value <= inner.high &&
                inner.high <= outer.high);
  }
}

TEST(Formulas, NoteAnOverflow) {
  const OneFormula formula(Expr::size(0) * Expr::size(1) + Expr::size(2));
  EXPECT_EQ(formula.at({int64_t{1} << 31, int64_t{1} << 31, 5}), (int64_t{1} << 62) + 5);
  EXPECT_EQ(formula.at({int64_t{1} << 32, int64_t{1} << 31, 0}), std::nullopt);
  EXPECT_EQ(formula.at({1, 1, INT64_MAX}), std::nullopt);
}

TEST(Formulas, AnIterationRepeatsOnlyWhatDependsOnItsCounter) {
  FormulaBuilder builder(2);
  builder.open_scope(1);
  const Expr row = ceil_div(Expr::size(0), 7) * Expr::size(1);
  builder.value_of(row);
  builder.value_of(min(row, 5));
  const PlaitRange inside = builder.close_scope();
  EXPECT_EQ(inside.end - inside.first, 2);
}

}  // namespace
}  // namespace plait::codegen
