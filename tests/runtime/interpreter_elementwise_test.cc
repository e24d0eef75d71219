#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/interpreter/arithmetic.h"
#include "runtime/interpreter/elementwise.h"

namespace plait::runtime::interpreter {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;

TEST(InterpreterArithmetic, EdgeCases) {
  struct Case {
    Op op;
    DType dtype;
    double a, b, expected;
  };
  const Case cases[] = {
      {Op::floor_div, DType::i32, -7, 2, -4},
      {Op::mod, DType::i32, -7, 2, 1},
      {Op::mod, DType::i32, 7, -2, -1},
      {Op::floor_div, DType::u8, 7, 0, 0},
      {Op::mod, DType::u8, 7, 0, 0},
      {Op::floor_div, DType::i64, -0x1p63, -1, -0x1p63},
      {Op::mod, DType::i64, -0x1p63, -1, 0},
      {Op::add, DType::i8, 127, 1, -128},
      {Op::abs, DType::i8, -128, 0, -128},
      {Op::maximum, DType::u64, 0x1p63, 1, 0x1p63},
      {Op::shift_left, DType::i16, 1, 16, 0},
      {Op::shift_left, DType::u64, 1, 63, 0x1p63},
      {Op::shift_right, DType::i16, -5, -1, -1},
      {Op::shift_right, DType::u16, 65535, 99, 0},
      {Op::pow, DType::u8, 3, 6, 217},
      {Op::pow, DType::i32, -1, -3, -1},
      {Op::pow, DType::i32, 2, -1, 0},
      {Op::bit_not, DType::boolean, 1, 0, 0},
      {Op::add, DType::f16, 2048, 1, 2048},
      {Op::round, DType::f32, 2.5, 0, 2},
      {Op::maximum, DType::f32, -0.0, 0, 0},
      {Op::minimum, DType::f32, 0, -0.0, -0.0},
      {Op::floor_div, DType::f64, 1, 0.1, 9},
      {Op::mod, DType::f32, -1, kInfinity, kInfinity},
      {Op::mod, DType::f32, 4, -2, -0.0},
  };
  for (const auto& [op, dtype, a, b, expected] : cases) {
    const std::array operands = {Literal::from_double(a, dtype), Literal::from_double(b, dtype)};
    EXPECT_EQ(to_string(compute(op, dtype, std::span(operands).first(info(op).arity))),
              to_string(Literal::from_double(expected, dtype)))
        << name(op) << ' ' << name(dtype) << ' ' << a << ' ' << b;
  }
}

class Sampler {
 public:
  explicit Sampler(DType dtype) : dtype_(dtype) {}

  Estimate interval() {
    const double start = number();
    Range range = Range::of(start);
    if (random_() % 4 != 0)
      range.include(random_() % 2 == 0 ? number() : round_to(dtype_, start + fraction()));
    range.has_nan = random_() % 16 == 0;
    return Estimate::within(Literal::from_double(start, dtype_), range);
  }

  Estimate point_in(const Range& range) {
    while (true) {
      const std::array choices = {
          range.low,    range.high,    number(),
          std::nan(""), -std::nan(""), round_to(dtype_, std::lerp(range.low, range.high, fraction()))};
      const double choice = choices[random_() % choices.size()];
      if (range.contains(choice)) return {Literal::from_double(choice, dtype_)};
    }
  }

 private:
  double fraction() { return std::ldexp(random_(), -32); }
  double number() {
    constexpr std::array kSpecial = {0.0, 1.0, 2.0, 0.5, 3.0, 1e-44, 6e-8, 65504.0, 3e38, kInfinity};
    const double magnitude = random_() % 2 == 0 ? kSpecial[random_() % kSpecial.size()] : 8 * fraction();
    return round_to(dtype_, random_() % 2 == 0 ? magnitude : -magnitude);
  }

  DType dtype_;
  std::mt19937 random_{3};
};

void expect_bounds_hold(Op op, DType operand, DType result) {
  Sampler sampler(operand);
  for (int trial = 0; trial < 300 * info(op).arity * info(op).arity; ++trial) {
    std::vector<Estimate> intervals(info(op).arity);
    for (Estimate& interval : intervals) interval = sampler.interval();
    const Estimate bound = estimate_elementwise(op, result, intervals);
    for (int sample = 0; sample < 6; ++sample) {
      std::vector<Estimate> points;
      for (const Estimate& interval : intervals) points.push_back(sampler.point_in(interval.range()));
      const Estimate inner = estimate_elementwise(op, result, points);
      const bool admits_ends =
          !is_float(result) || inner.is_exact() ||
          (bound.range().contains(inner.range().low) && bound.range().contains(inner.range().high));
      if (bound.admits(inner.value) && admits_ends) continue;
      std::string operands;
      for (size_t i = 0; i < points.size(); ++i)
        operands += to_string(points[i]) + " in " + to_string(intervals[i]) + "; ";
      FAIL() << name(op) << ' ' << name(operand) << ": " << operands << to_string(inner) << " is not in "
             << to_string(bound);
    }
  }
}

TEST(InterpreterBounds, HoldForEveryValueOfTheOperands) {
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
    for (const ir::OpInfo& row : ir::kOps) {
      if (!accepts(row.op, dtype)) continue;
      if (row.typing == ir::Typing::same) expect_bounds_hold(row.op, dtype, dtype);
      if (row.typing == ir::Typing::compare) expect_bounds_hold(row.op, dtype, DType::boolean);
    }
    for (const DType to : {DType::boolean, DType::u8, DType::i64, DType::bf16})
      expect_bounds_hold(Op::cast, dtype, to);
  }
}

TEST(InterpreterBounds, AnUncertainConditionAdmitsBothBranches) {
  const Estimate maybe = Estimate::unknown({DType::boolean, 1});
  const auto number = [](double value) { return Literal::from_double(value, DType::f32); };
  const Estimate either = estimate_elementwise(Op::select, DType::f32,
                                               std::array{maybe, Estimate{number(1)}, Estimate{number(2)}});
  EXPECT_TRUE(either.admits(number(2)));
  EXPECT_FALSE(either.admits(number(3)));
  const Estimate no = {{DType::boolean, 0}};
  EXPECT_TRUE(estimate_elementwise(Op::bit_and, DType::boolean, std::array{maybe, no}).is_exact());
  EXPECT_FALSE(estimate_elementwise(Op::equal, DType::boolean, std::array{maybe, no}).is_exact());
}

}  // namespace
}  // namespace plait::runtime::interpreter
