// The exact ops agree bit for bit with the interpreter, on every target.
#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "codegen/llvm/compile.h"
#include "codegen/llvm/cpu_target.h"
#include "runtime/interpreter/arithmetic.h"
#include "tests/codegen/op_runner.h"
#include "tests/support/machines.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;

constexpr std::array kNarrowFloats = {DType::f16, DType::bf16, DType::f8e4m3, DType::f8e5m2};

void expect_exact(Op op, DType result, const std::vector<Column>& operands,
                  std::initializer_list<int> lane_counts = {1, 16}) {
  Column expected;
  for (const ir::Target& target : runnable_targets()) {
    for (const int lanes : lane_counts) {
      const Column actual = run_op(target, op, {result, lanes}, operands);
      for (size_t i = 0; i < actual.size(); ++i) {
        if (i == expected.size())
          expected.push_back(runtime::interpreter::compute(op, result, row_of(operands, i)));
        if (is_same_value(actual[i], expected[i])) continue;
        FAIL() << describe_call(op, row_of(operands, i)) << " is " << ir::name(result) << " "
               << to_string(expected[i]) << ", but " << lanes << " lanes on " << target.processor << " give "
               << to_string(actual[i]);
      }
    }
  }
}

Column every_value(DType dtype) {
  Column values;
  for (uint64_t bits = 0; bits >> ir::bit_size(dtype) == 0; ++bits) values.push_back({dtype, bits});
  return values;
}

// Each tie between two values of the half type, and the numbers of `dtype` on either side of it.
Column around_ties(DType half, DType dtype) {
  Column values;
  for (uint64_t bits = 0; bits < Literal::highest(half).bits; bits += bits < 128 ? 1 : 7) {
    const double tie = (Literal{half, bits}.to_double() + Literal{half, bits + 1}.to_double()) / 2;
    for (const double sign : {1.0, -1.0}) {
      const Literal nearest = Literal::from_double(sign * tie, dtype);
      if (nearest.to_double() != sign * tie) continue;
      for (const int64_t step : {-1, 0, 1}) values.push_back({dtype, nearest.bits + step});
    }
  }
  return values;
}

Column random_bits(DType dtype, uint64_t seed) {
  std::mt19937_64 random(seed);
  Column values(4096);
  for (Literal& value : values) value = {dtype, random() >> (64 - 1 - random() % ir::bit_size(dtype))};
  return values;
}

TEST(Elementwise, ExactOpsOnEdgeValues) {
  for (const ir::OpInfo& op : ir::kOps) {
    if (op.typing != ir::Typing::same && op.typing != ir::Typing::compare) continue;
    for (const DType dtype : ir::kRealDTypes) {
      if (!ir::accepts(op.op, dtype) || ir::is_narrow_float(dtype) ||
          runtime::interpreter::is_approximate(op.op, dtype))
        continue;
      const DType result = op.typing == ir::Typing::compare ? DType::boolean : dtype;
      expect_exact(op.op, result, combinations(std::vector(op.arity, edge_values(dtype))));
    }
  }
}

TEST(Elementwise, SelectKeepsEveryDtype) {
  for (const DType dtype : ir::kRealDTypes) {
    expect_exact(Op::select, dtype,
                 combinations({edge_values(DType::boolean), edge_values(dtype), edge_values(dtype)}));
  }
}

TEST(Elementwise, CastsBetweenAllDtypes) {
  for (const DType from : ir::kRealDTypes) {
    for (const DType to : ir::kRealDTypes) {
      if (from != to) expect_exact(Op::cast, to, {edge_values(from)});
    }
  }
}

TEST(Elementwise, BitcastKeepsTheBits) {
  expect_exact(Op::bitcast, DType::u16, {edge_values(DType::f16)});
  expect_exact(Op::bitcast, DType::bf16, {edge_values(DType::i16)});
  expect_exact(Op::bitcast, DType::i32, {edge_values(DType::f32)});
  expect_exact(Op::bitcast, DType::f64, {edge_values(DType::u64)});
}

TEST(Elementwise, EveryNarrowFloatWidensExactly) {
  for (const DType narrow : kNarrowFloats) expect_exact(Op::cast, DType::f32, {every_value(narrow)});
}

TEST(Elementwise, CastsToNarrowFloatsRoundOnce) {
  for (const DType half : kNarrowFloats) {
    for (const DType from : {DType::f32, DType::f64, DType::i32, DType::u32, DType::i64, DType::u64}) {
      Column values = around_ties(half, from);
      if (ir::is_integer(from)) {
        for (Literal& value : values) value = Literal::from_uint(value.bits, from);
      }
      expect_exact(Op::cast, half, {values});
    }
  }
}

TEST(Elementwise, WideIntegersRoundOnceToF32) {
  for (const DType from : {DType::i64, DType::u64}) {
    Column values;
    for (int shift = 25; shift < 64; ++shift) {
      const uint64_t tie = (uint64_t{1} << shift) + (uint64_t{1} << (shift - 24));
      for (const int64_t step : {-1, 0, 1}) values.push_back({from, tie + step});
    }
    expect_exact(Op::cast, DType::f32, {values});
  }
}

TEST(Elementwise, DivisionOfRandomIntegers) {
  for (const DType dtype : {DType::i8, DType::u16, DType::i32, DType::u32}) {
    for (const Op op : {Op::floor_div, Op::mod})
      expect_exact(op, dtype, {random_bits(dtype, 1), random_bits(dtype, 2)}, {8});
  }
}

// Dividends at and beside whole multiples, for quotients around those where floats stop holding every whole
// number. Then any bits at all, whose quotients may overflow or vanish.
std::vector<Column> hard_divisions(DType dtype) {
  std::mt19937_64 random;
  const auto any = [&] { return Literal{dtype, random() >> (64 - ir::bit_size(dtype))}; };
  const auto significand = [&] { return std::uniform_real_distribution(1.0, 2.0)(random); };
  std::vector<Column> operands(2);
  for (int i = 0; i < 6000; ++i) {
    const Literal subnormal{dtype, random() % 1000 + 1};
    const Literal divisor =
        i % 7 == 0 ? subnormal
                   : Literal::from_double(random() % 2 == 0 ? significand() : -significand(), dtype);
    const double quotient = std::floor(std::ldexp(significand(), i / 100)) * (i % 2 == 0 ? 1 : -1);
    operands[0].push_back(
        {dtype, Literal::from_double(quotient * divisor.to_double(), dtype).bits + random() % 3 - 1});
    operands[1].push_back(divisor);
  }
  for (int i = 0; i < 2000; ++i) {
    operands[0].push_back(any());
    operands[1].push_back(i % 5 == 0 ? Literal{dtype, random() % 1000} : any());
  }
  return operands;
}

TEST(Elementwise, DivisionOfFloatsIsPythonsAtEveryQuotient) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Op op : {Op::floor_div, Op::mod}) {
      expect_exact(op, dtype, hard_divisions(dtype), {1, 8, 32});
      for (const double divisor : {0.1, -3.0, 0.0, HUGE_VAL})
        expect_exact(op, dtype, {edge_values(dtype), {Literal::from_double(divisor, dtype)}}, {8});
    }
  }
}

TEST(Elementwise, FloatsOfEveryMagnitudeTruncateTo64Bits) {
  for (const DType from : {DType::f32, DType::f64}) {
    Column values;
    for (int exponent = -1; exponent <= 64; ++exponent) {
      for (const double significand : {1.0, -1.0, 1.5, -1.5, M_SQRT2, -M_SQRT2}) {
        const Literal middle = Literal::from_double(std::ldexp(significand, exponent), from);
        for (const int64_t step : {-1, 0, 1}) values.push_back({from, middle.bits + step});
      }
    }
    for (const DType to : {DType::i64, DType::u64}) expect_exact(Op::cast, to, {values}, {4, 16});
  }
}

TEST(Elementwise, DivisionByConstants) {
  for (const DType dtype : {DType::u8, DType::i32, DType::i64}) {
    for (const int64_t divisor : {0, -1, 7, -8}) {
      for (const Op op : {Op::floor_div, Op::mod}) {
        expect_exact(op, dtype, {edge_values(dtype), {Literal::from_int(divisor, dtype)}}, {8});
      }
    }
  }
}

TEST(Elementwise, ExtremesWithAConstant) {
  for (const Op op : {Op::maximum, Op::minimum}) {
    for (const double constant : {0.0, -0.0, 1.0, HUGE_VAL, -HUGE_VAL, std::nan("")}) {
      const Column bound = {Literal::from_double(constant, DType::f32)};
      expect_exact(op, DType::f32, {edge_values(DType::f32), bound});
      expect_exact(op, DType::f32, {bound, edge_values(DType::f32)}, {4});
    }
  }
}

TEST(Elementwise, FmaRoundsOnce) {
  // The product is a tie in f32, which an addend too small for f64 to hold beside it must break.
  const auto f32 = [](double value) { return Literal::from_double(value, DType::f32); };
  const Column factors = {f32(1 + 0x1p-12), f32(-1 - 0x1p-12), f32(1 + 0x3p-12)};
  expect_exact(Op::fma, DType::f32, combinations({factors, factors, {f32(0x1p-80), f32(-0x1p-80), f32(0)}}));
}

TEST(Elementwise, EveryLaneCount) {
  const auto pairs = [](DType dtype) { return combinations({edge_values(dtype), edge_values(dtype)}); };
  const std::initializer_list<int> lane_counts = {2, 4, 8, 32, 64};
  expect_exact(Op::maximum, DType::f32, pairs(DType::f32), lane_counts);
  expect_exact(Op::mod, DType::f64, pairs(DType::f64), lane_counts);
  expect_exact(Op::pow, DType::i16, pairs(DType::i16), lane_counts);
  expect_exact(Op::cast, DType::f16, {edge_values(DType::f64)}, lane_counts);
  expect_exact(Op::cast, DType::f64, {edge_values(DType::f16)}, lane_counts);
  expect_exact(Op::cast, DType::u8, {edge_values(DType::f32)}, lane_counts);
  expect_exact(Op::cast, DType::bf16, {around_ties(DType::bf16, DType::f32)}, lane_counts);
  expect_exact(Op::cast, DType::f32, {edge_values(DType::bf16)}, lane_counts);
}

// LLVM ends the process at an instruction that the host lacks.
TEST(Elementwise, AnyHostStandsInForTheWidestMachine) {
  const ir::Target widest = describe_cpu("x86_64-unknown-linux-gnu", "znver4");
  for (const ir::Target& host : runnable_targets()) {
    const ir::Target target = hosted_on(host, widest);
    const auto expect_as_on_host = [&](Op op, DType result, const std::vector<Column>& operands) {
      const Column actual = run_op(target, op, {result, 16}, operands);
      // Approximate ops differ between formulas, so for them it is enough that the kernel runs.
      if (runtime::interpreter::is_approximate(op, result)) return;
      EXPECT_TRUE(std::ranges::equal(actual, run_op(host, op, {result, 16}, operands), is_same_value))
          << describe_call(op, row_of(operands, 0)) << " on " << host.processor;
    };
    for (const ir::OpInfo& op : ir::kOps) {
      for (const DType dtype : {DType::i32, DType::u32, DType::i64, DType::u64, DType::f32, DType::f64}) {
        if (op.typing == ir::Typing::same && ir::accepts(op.op, dtype))
          expect_as_on_host(op.op, dtype, combinations(std::vector(op.arity, edge_values(dtype))));
      }
    }
    for (const DType narrow : kNarrowFloats) {
      expect_as_on_host(Op::cast, narrow, {edge_values(DType::f32)});
      expect_as_on_host(Op::cast, DType::f32, {edge_values(narrow)});
    }
  }
}

TEST(Elementwise, HalfConversionsCallNoRuntimeLibrary) {
  for (const ir::Target& target : runnable_targets()) {
    for (const DType half : {DType::f16, DType::bf16}) {
      for (const DType other : {DType::f32, DType::f64, DType::i64}) {
        for (const int lanes : {1, 8}) {
          const std::string assembly =
              to_assembly(op_kernel(Op::cast, {half, lanes}, {edge_values(other)}), target) +
              to_assembly(op_kernel(Op::cast, {other, lanes}, {edge_values(half)}), target);
          EXPECT_EQ(assembly.find("__"), std::string::npos) << assembly;
        }
      }
    }
  }
}

}  // namespace
}  // namespace plait::codegen
