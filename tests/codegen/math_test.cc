// The approximate ops keep their bounds on samples. tools/accuracy covers every f32.
#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include "codegen/llvm/compile.h"
#include "codegen/llvm/cpu_target.h"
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

void expect_within_bound(Op op, const std::vector<Column>& operands,
                         const std::vector<ir::Target>& targets = runnable_targets()) {
  const DType dtype = operands[0][0].dtype;
  for (const ir::Target& target : targets) {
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

class MathFunction : public testing::TestWithParam<Op> {};

TEST_P(MathFunction, KeepsItsBound) {
  for (const DType dtype : {DType::f32, DType::f64})
    expect_within_bound(GetParam(), operands_for(GetParam(), dtype));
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

TEST(Math, AnglesOfEveryExponentKeepTheirBound) {
  // The others call libm, and glibc 2.36 errs by more at the hardest f64.
  std::vector<ir::Target> targets = runnable_targets();
  std::erase_if(targets, [](const ir::Target& target) { return !target.has_fma; });
  // Found by continued fractions: the f32 and the f64 values that are nearest to a multiple of pi / 2, over
  // all and on both sides of the limit of the short reduction.
  const std::vector<double> hardest[] = {
      {0x1.f37c8ap+95, 0x1.47d0fep+34, 0x1.f37c8ap+96, 0x1.9a48dep+15, 0x1.9a48dep+16, 0x1.4665d2p+25},
      {0x1.6ac5b262ca1ffp+849, 0x1.6c6cbc45dc8dep+5, 0x1.6ac5b262ca1ffp+850, 0x1.065c829d6873p+39,
       0x1.de5e5054e921bp+34, 0x1.7512069b7430dp+47}};
  for (const DType dtype : {DType::f32, DType::f64}) {
    Column angles;
    for (const double angle : hardest[dtype == DType::f32 ? 0 : 1]) {
      for (const double sign : {1.0, -1.0}) angles.push_back(Literal::from_double(sign * angle, dtype));
    }
    for (int exponent = 0; exponent <= (dtype == DType::f32 ? 128 : 1024); ++exponent) {
      // Small angles share their vectors.
      for (const double angle : {std::ldexp(1, exponent), std::ldexp(-M_PI_2, exponent), 0.5}) {
        const Literal middle = Literal::from_double(angle, dtype);
        for (const int64_t step : {-1, 0, 1}) angles.push_back({dtype, middle.bits + step});
      }
    }
    for (const Op op : {Op::sin, Op::cos, Op::tan}) expect_within_bound(op, {angles}, targets);
  }
}

// The logarithm's error counts most where the result is about to overflow or to vanish.
TEST(Math, PowersKeepTheirBoundAtTheEndsOfTheRange) {
  std::mt19937_64 random;
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (const auto& [dtype, lowest, highest] :
       {std::tuple{DType::f32, -151, 129}, {DType::f64, -1076, 1025}}) {
    std::vector<Column> operands(2);
    for (int i = 0; i < 4000; ++i) {
      for (const double base : {between(0.7, 0.8), between(1.4, 1.6), 1 + between(-1e-5, 1e-5),
                                std::exp2(between(lowest, highest))}) {
        const Literal x = Literal::from_double(base, dtype);
        const double exponent = i % 2 == 0 ? highest - between(0, 4) : lowest + between(0, 60);
        operands[0].push_back(x);
        operands[1].push_back(Literal::from_double(exponent / std::log2(x.to_double()), dtype));
      }
    }
    expect_within_bound(Op::pow, operands);
  }
}

TEST(Math, APowerOfWholeNumbersThatAFloatHoldsIsExact) {
  for (const auto& [dtype, limit] : {std::pair{DType::f32, 0x1p24}, {DType::f64, 0x1p53}}) {
    std::vector<Column> operands(2);
    Column powers;
    const auto add = [&, dtype = dtype](double base, double exponent, double power) {
      operands[0].push_back(Literal::from_double(base, dtype));
      operands[1].push_back(Literal::from_double(exponent, dtype));
      powers.push_back(Literal::from_double(power, dtype));
    };
    for (int base = 2; base < 3000; ++base) {
      double power = 1;
      for (int exponent = 0; power < limit; ++exponent, power *= base) add(base, exponent, power);
      add(base * base, 0.5, base);
    }
    for (int exponent = -1080; exponent < 1030; ++exponent) add(2, exponent, std::ldexp(1, exponent));
    for (const ir::Target& target : runnable_targets()) {
      const Column actual = run_op(target, Op::pow, {dtype, 8}, operands);
      for (size_t i = 0; i < actual.size(); ++i)
        ASSERT_EQ(actual[i], powers[i])
            << describe_call(Op::pow, row_of(operands, i)) << " on " << target.processor;
    }
  }
}

TEST(Math, CommonFunctionsAreInlineGivenFma) {
  for (const ir::Target& target : runnable_targets()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const Op op :
           {Op::exp, Op::log, Op::tanh, Op::erf, Op::rsqrt, Op::pow, Op::sin, Op::tan, Op::mod}) {
        const ir::Kernel kernel =
            op_kernel(op, {dtype, 8}, std::vector(ir::info(op).arity, edge_values(dtype)));
        const std::string symbol =
            std::string(op == Op::mod ? "fmod" : ir::name(op)) + (dtype == DType::f32 ? "f" : "");
        const bool calls_libm = to_llvm_text(kernel, target).find("@" + symbol + "(") != std::string::npos;
        EXPECT_EQ(calls_libm, !target.has_fma && op != Op::rsqrt) << symbol << " on " << target.processor;
      }
    }
  }
}

// No host runs them all, but each back end must take the formulas and their functions for rare lanes.
TEST(Math, RareLanesCompileForEveryTarget) {
  for (const ir::Target& target : {describe_cpu("x86_64-unknown-linux-gnu", "x86-64-v4"),
                                   describe_cpu("aarch64-unknown-linux-gnu", "generic")}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const Op op : {Op::cos, Op::floor_div}) {
        const ir::Kernel kernel =
            op_kernel(op, {dtype, 32}, std::vector(ir::info(op).arity, edge_values(dtype)));
        const std::string label =
            kernel.name + "." + std::string(ir::name(op)) + "." + std::string(ir::name(dtype)) + ":";
        EXPECT_NE(to_assembly(kernel, target).find(label), std::string::npos) << label << target.triple;
      }
    }
  }
}

}  // namespace
}  // namespace plait::codegen
