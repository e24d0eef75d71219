// The approximate ops keep their bounds on samples. tools/accuracy covers every f32.
#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "codegen/llvm/compile.h"
#include "runtime/interpreter/arithmetic.h"
#include "runtime/interpreter/special_functions.h"
#include "tests/codegen/op_runner.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;

std::vector<Op> approximate_ops() {
  std::vector<Op> ops;
  for (const ir::OpInfo& row : ir::kOps) {
    if (is_elementwise(row.op) && row.rounding == ir::Rounding::approximate) ops.push_back(row.op);
  }
  return ops;
}

uint64_t allowed_steps(Op op) {
  if (op == Op::erfc || op == Op::erfinv || op == Op::lgamma || op == Op::digamma) return 8;
  constexpr Op kTight[] = {Op::exp, Op::log, Op::sin, Op::cos, Op::tanh, Op::erf, Op::rsqrt};
  return std::ranges::count(kTight, op) != 0 ? 2 : 4;
}

// The sign is the top bit, so values of opposite signs are never close, zeros included.
bool is_close(Literal actual, Literal expected, uint64_t steps) {
  if (!std::isfinite(actual.to_double()) || !std::isfinite(expected.to_double()))
    return is_same_value(actual, expected);
  return std::max(actual.bits, expected.bits) - std::min(actual.bits, expected.bits) <= steps;
}

// lgamma and digamma have another bound at a negative x.
bool is_close_if_reflected(Op op, Literal x, Literal actual, Literal expected) {
  if ((op != Op::lgamma && op != Op::digamma) || !(x.to_double() < 0) || !std::isfinite(expected.to_double()))
    return false;
  namespace reference = runtime::interpreter;
  const long double magnitude = reference::reflected_magnitude(
      op == Op::lgamma ? reference::precise_lgamma : reference::precise_digamma, x.to_double());
  return std::abs(actual.to_double() - expected.to_double()) <=
         8 * (x.dtype == DType::f32 ? 0x1p-23 : 0x1p-52) * magnitude;
}

// Any bits, the ranges where the functions vary, and the neighbourhoods of overflow and of the sine's zeros.
Column samples(DType dtype, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const double largest_exponent = dtype == DType::f32 ? 128 : 1024;
  Column values;
  for (int i = 0; i < 600; ++i) {
    values.push_back({dtype, random() >> (64 - ir::bit_size(dtype))});
    const double sign = i % 2 == 0 ? 1 : -1;
    for (const double value : {between(0, 1), between(0, 4), between(0, 40), std::exp2(between(-60, 0)),
                               largest_exponent + between(-2, i % 4 < 2 ? 2 : 54),
                               M_LN2 * (largest_exponent + between(-2, i % 4 < 2 ? 2 : 54)),
                               M_PI_2 * std::round(std::exp2(between(0, 34)))}) {
      values.push_back(Literal::from_double(sign * value, dtype));
    }
  }
  std::ranges::shuffle(values, random);
  return values;
}

std::vector<Column> operands_for(Op op, DType dtype) {
  std::vector<Column> operands = combinations(std::vector(ir::info(op).arity, edge_values(dtype)));
  for (size_t i = 0; i < operands.size(); ++i)
    std::ranges::copy(samples(dtype, i), std::back_inserter(operands[i]));
  return operands;
}

class MathFunction : public testing::TestWithParam<Op> {};

TEST_P(MathFunction, KeepsItsBound) {
  const Op op = GetParam();
  for (const DType dtype : {DType::f32, DType::f64}) {
    const std::vector<Column> operands = operands_for(op, dtype);
    for (const ir::Target& target : runnable_targets()) {
      const Column actual = run_op(target, op, {dtype, 8}, operands);
      for (size_t i = 0; i < actual.size(); ++i) {
        const Literal expected = runtime::interpreter::compute(op, dtype, row_of(operands, i));
        ASSERT_TRUE(is_close(actual[i], expected, allowed_steps(op)) ||
                    is_close_if_reflected(op, operands[0][i], actual[i], expected))
            << describe_call(op, row_of(operands, i)) << " is " << to_string(expected) << ", but "
            << target.processor << " gives " << to_string(actual[i]);
      }
    }
  }
}

TEST_P(MathFunction, GivesTheSameBitsAtEveryWidth) {
  const Op op = GetParam();
  for (const DType dtype : {DType::f32, DType::f64}) {
    const std::vector<Column> operands = operands_for(op, dtype);
    for (const ir::Target& target : runnable_targets()) {
      const Column scalar = run_op(target, op, {dtype, 1}, operands);
      for (const int lanes : {2, target.vector_bytes}) {
        EXPECT_TRUE(std::ranges::equal(run_op(target, op, {dtype, lanes}, operands), scalar, is_same_value))
            << lanes << " lanes of " << ir::name(dtype) << " on " << target.processor;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Every, MathFunction, testing::ValuesIn(approximate_ops()),
                         [](const auto& test) { return std::string(ir::name(test.param)); });

TEST(Math, SimpleAnswersAreExact) {
  struct Case {
    Op op;
    std::vector<double> operands;
    double result;
  };
  const Case cases[] = {
      {Op::exp, {0}, 1},
      {Op::exp, {-HUGE_VAL}, 0},
      {Op::exp2, {-20}, 0x1p-20},
      {Op::expm1, {-50}, -1},
      {Op::log, {1}, 0},
      {Op::log2, {0x1p-140}, -140},
      {Op::cos, {0}, 1},
      {Op::cosh, {0}, 1},
      {Op::sin, {-0.0}, -0.0},
      {Op::tanh, {20}, 1},
      {Op::tanh, {-HUGE_VAL}, -1},
      {Op::tanh, {-0.0}, -0.0},
      {Op::erf, {6}, 1},
      {Op::erf, {-HUGE_VAL}, -1},
      {Op::erf, {0}, 0},
      {Op::rsqrt, {4}, 0.5},
      {Op::rsqrt, {HUGE_VAL}, 0},
      {Op::pow, {-3, 5}, -243},
      {Op::pow, {49, 0.5}, 7},
      {Op::hypot, {3, 4}, 5},
      {Op::erfc, {0}, 1},
      {Op::erfc, {30}, 0},
      {Op::erfc, {-6}, 2},
      {Op::erfinv, {-0.0}, -0.0},
      {Op::erfinv, {-1}, -HUGE_VAL},
      {Op::lgamma, {1}, 0},
      {Op::lgamma, {2}, 0},
      {Op::lgamma, {-3}, HUGE_VAL},
      {Op::digamma, {0}, -HUGE_VAL},
  };
  for (const ir::Target& target : runnable_targets()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const auto& [op, numbers, result] : cases) {
        std::vector<Column> operands;
        for (const double number : numbers) operands.emplace_back(2, Literal::from_double(number, dtype));
        EXPECT_EQ(to_string(run_op(target, op, {dtype, 1}, operands)[0]),
                  to_string(Literal::from_double(result, dtype)))
            << describe_call(op, row_of(operands, 0)) << " on " << target.processor;
      }
    }
  }
}

TEST(Math, Log10OfAPowerOfTenIsWhole) {
  for (const auto& [dtype, count] : {std::pair{DType::f32, 11}, {DType::f64, 23}}) {
    Column powers;
    for (int i = 0; i < count; ++i) powers.push_back(Literal::from_double(std::pow(10, i), dtype));
    for (const ir::Target& target : runnable_targets()) {
      const Column logarithms = run_op(target, Op::log10, {dtype, 4}, {powers});
      for (int i = 0; i < count; ++i) EXPECT_EQ(logarithms[i].to_double(), i) << target.processor;
    }
  }
}

TEST(Math, CommonFunctionsAreInlineGivenFma) {
  for (const ir::Target& target : runnable_targets()) {
    for (const Op op : {Op::exp, Op::log, Op::tanh, Op::erf, Op::rsqrt, Op::pow}) {
      const ir::Kernel kernel =
          op_kernel(op, {DType::f32, 8}, std::vector(ir::info(op).arity, edge_values(DType::f32)));
      const bool calls_libm =
          to_llvm_text(kernel, target).find("@" + std::string(ir::name(op)) + "f(") != std::string::npos;
      EXPECT_EQ(calls_libm, !target.has_fma && op != Op::rsqrt) << ir::name(op) << " on " << target.processor;
    }
  }
}

}  // namespace
}  // namespace plait::codegen
