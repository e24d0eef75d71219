// Loops, carried values, shuffles, arguments and index arithmetic.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/check.h"
#include "tests/codegen/kernel_builder.h"
#include "tests/codegen/kernel_runner.h"
#include "tests/codegen/op_runner.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Expr;
using ir::KernelBuilder;
using ir::LoopKind;
using ir::Op;
using ir::ValueId;
using testing::ElementsAre;
using Ids = KernelBuilder::Ids;

class Statements : public testing::TestWithParam<ir::Target> {};
INSTANTIATE_TEST_SUITE_P(Targets, Statements, testing::ValuesIn(runnable_targets()));

TEST_P(Statements, AParallelLoopRunsOnlyItsTasks) {
  KernelBuilder b;
  const int out = b.output(DType::i64);
  b.loop(LoopKind::parallel, 5,
         [&](const Expr& i) { b.store({out, i, {}}, b.define<ir::IndexValue>({DType::i64, 1}, i * 10)); });
  const CompiledKernel kernel(b.kernel(), GetParam());
  std::vector<int64_t> result(5, -1);
  kernel({word(result)}, 1, 3);
  kernel({word(result)}, 4, 4);
  EXPECT_THAT(result, ElementsAre(-1, 10, 20, -1, -1));
}

TEST_P(Statements, CarriedValuesAdvanceTogether) {
  for (const LoopKind kind : {LoopKind::serial, LoopKind::unrolled}) {
    for (const auto& [end, fibonacci] :
         {std::pair(1, 0), std::pair(2, 0), std::pair(3, 1), std::pair(12, 55)}) {
      KernelBuilder b;
      const int out = b.output(DType::i32);
      const Ids results =
          b.carry(kind, 2, end, {b.constant(0, {DType::i32, 1}), b.constant(1, {DType::i32, 1})},
                  [&](const Expr& /*i*/, const Ids& pair) { return Ids{pair[1], b.compute(Op::add, pair)}; });
      b.store({out, 0, {}}, results[0]);
      std::vector<int32_t> result = {-1};
      CompiledKernel(b.kernel(), GetParam())({word(result)});
      EXPECT_EQ(result[0], fibonacci) << to_string(b.kernel());
    }
  }
}

// Row r sums its first r elements: nested loops, an empty one, a masked tail and a sum across lanes.
TEST_P(Statements, SumsRowsOfEveryLength) {
  constexpr int kLanes = 32;
  constexpr int kSide = 70;
  KernelBuilder b;
  const int in = b.input(DType::f32);
  const int out = b.output(DType::f32);
  const Expr side = b.size();
  b.loop(LoopKind::parallel, side, [&](const Expr& row) {
    ValueId sum = b.carry(LoopKind::serial, 0, ir::ceil_div(row, kLanes),
                          {b.constant(0, {DType::f32, kLanes})}, [&](const Expr& i, const Ids& partial) {
                            const Expr column = i * kLanes + ir::lane_variable();
                            const ValueId x = b.load({in, row * side + column, {row - 1 - column}}, kLanes);
                            return Ids{b.compute(Op::add, {partial[0], x})};
                          })[0];
    for (int half = kLanes / 2; half > 0; half /= 2) {
      std::vector<int> low(half);
      std::vector<int> high(half);
      std::iota(low.begin(), low.end(), 0);
      std::iota(high.begin(), high.end(), half);
      sum = b.compute(Op::add, {b.shuffle({sum}, low), b.shuffle({sum}, high)});
    }
    b.store({out, row, {}}, sum);
  });
  std::vector<float> matrix(size_t{kSide} * kSide);
  std::iota(matrix.begin(), matrix.end(), 0.0F);
  std::vector<float> sums(kSide, -1);
  CompiledKernel(b.kernel(), GetParam())({word(matrix), word(sums), kSide}, 0, kSide);
  for (int row = 0; row < kSide; ++row) EXPECT_EQ(sums[row], row * row * kSide + row * (row - 1) / 2);
}

TEST_P(Statements, ShufflesOneOrTwoSourcesOfAnyWidth) {
  KernelBuilder b;
  const int out = b.output(DType::i32);
  const Expr lane = ir::lane_variable();
  const ValueId ones = b.define<ir::IndexValue>({DType::i32, 4}, lane);
  const ValueId tens = b.define<ir::IndexValue>({DType::i32, 4}, lane * 10 + b.size());
  b.store({out, lane, {}}, b.shuffle({ones, tens}, {3, 4, 0, 7, 7, 1, 2, 5}));
  b.store({out, lane + 8, {}}, b.shuffle({b.shuffle({ones}, {2}), b.shuffle({tens}, {2})}, {1, 0}));
  std::vector<int32_t> result(10);
  CompiledKernel(b.kernel(), GetParam())({word(result), 100});
  EXPECT_THAT(result, ElementsAre(3, 100, 0, 130, 130, 1, 2, 110, 120, 2));
}

TEST_P(Statements, ScalarsAndConstantsOfEveryDtypeReachEveryLane) {
  for (const DType dtype : ir::kRealDTypes) {
    const ir::Literal value = ir::Literal::from_int(-3, dtype);
    KernelBuilder b;
    const int out = b.output(dtype);
    b.add(ir::Store{{out, ir::lane_variable(), {}}, b.scalar(dtype), 4});
    b.store({out, ir::lane_variable() + 4, {}}, b.define<ir::Constant>({dtype, 4}, value));
    const size_t width = ir::byte_size(dtype);
    std::vector<uint8_t> bytes(8 * width);
    CompiledKernel(b.kernel(), GetParam())({word(bytes), value.bits});
    for (size_t i = 0; i < bytes.size(); ++i)
      EXPECT_EQ(bytes[i], static_cast<uint8_t>(value.bits >> (8 * (i % width)))) << name(dtype);
  }
}

std::vector<Expr> index_samples(const Expr& x, const Expr& n) {
  std::vector<Expr> samples = {x * n - x * x + 5, ir::min(x, n) - ir::max(3 - x, n * -1), n * 2, 7,
                               ir::mod(ir::floor_div(x - 9, 3) * 5, n)};
  for (const Expr& divisor : {Expr(4), Expr(7), n}) {
    for (const Expr& numerator : {x, x - 20, 2147483647 - x, x - 2147483648}) {
      samples.push_back(ir::floor_div(numerator, divisor));
      samples.push_back(ir::mod(numerator, divisor));
    }
  }
  return samples;
}

void expect_indices_match(const ir::Target& target, DType index_dtype, int lanes) {
  constexpr int kCount = 48;
  const std::array<int64_t, 1> sizes = {6};
  KernelBuilder b(index_dtype);
  const int values = b.output(DType::i64);
  const int signs = b.output(DType::boolean);
  const Expr x = Expr::variable(1) * lanes + ir::lane_variable();
  const std::vector<Expr> samples = index_samples(x, b.size());
  b.loop(LoopKind::serial, kCount / lanes, [&](const Expr& /*i*/) {
    for (int64_t k = 0; k < std::ssize(samples); ++k) {
      b.store({values, x + k * kCount, {}}, b.define<ir::IndexValue>({DType::i64, lanes}, samples[k]));
      b.store({signs, x + k * kCount, {}},
              b.define<ir::Predicate>({DType::boolean, lanes}, ir::Conditions{samples[k]}));
    }
  });
  std::vector<int64_t> result(samples.size() * kCount);
  std::vector<uint8_t> holds(result.size());
  CompiledKernel(b.kernel(), target)({word(result), word(holds), static_cast<uint64_t>(sizes[0])});
  for (int k = 0; k < std::ssize(result); ++k) {
    const Expr& sample = samples[k / kCount];
    const int64_t expected = sample.evaluate(sizes, std::array<int64_t, 2>{k % lanes, k % kCount / lanes});
    ASSERT_EQ(result[k], expected) << to_string(sample) << " at " << k % kCount;
    ASSERT_EQ(holds[k], expected >= 0) << to_string(sample) << " at " << k % kCount;
  }
}

TEST_P(Statements, IndicesAndPredicatesMatchTheirExpressions) {
  expect_indices_match(GetParam(), DType::i32, 1);
  expect_indices_match(GetParam(), DType::i32, 16);
  expect_indices_match(GetParam(), DType::i64, 4);
}

TEST_P(Statements, ADivisionDoesNotTrapInALoopThatNeverRuns) {
  KernelBuilder b;
  const int out = b.output(DType::i64);
  const Expr n = b.size();
  b.loop(LoopKind::serial, n, [&](const Expr& i) {
    b.store({out, i, {}}, b.define<ir::IndexValue>({DType::i64, 1}, ir::floor_div(12, n)));
  });
  const CompiledKernel kernel(b.kernel(), GetParam());
  std::vector<int64_t> result(3, -1);
  kernel({word(result), 0});
  EXPECT_THAT(result, ElementsAre(-1, -1, -1));
  kernel({word(result), 2});
  EXPECT_THAT(result, ElementsAre(6, 6, -1));
}

TEST_P(Statements, AProductAndASumRoundSeparately) {
  KernelBuilder b;
  const int out = b.output(DType::f32);
  const ValueId x = b.scalar(DType::f32);
  b.store({out, 0, {}}, b.compute(Op::sub, {b.compute(Op::mul, {x, x}), b.constant(1, {DType::f32, 1})}));
  std::vector<float> result(1);
  CompiledKernel(b.kernel(), GetParam())({word(result), std::bit_cast<uint32_t>(1 + 0x1p-13F)});
  EXPECT_EQ(result[0], 0x1p-12F);
}

TEST(Emitter, ComputesAnIndexOnceAndOutsideTheLoopsThatItIgnores) {
  KernelBuilder b;
  const int out = b.output(DType::f32);
  const ValueId zero = b.constant(0, {DType::f32, 1});
  b.loop(LoopKind::serial, 100, [&](const Expr& row) {
    b.loop(LoopKind::serial, 4, [&](const Expr& column) {
      b.store({out, ir::floor_div(row, 3) * 8 + column, {}}, zero);
      b.store({out, ir::floor_div(row, 3) * 8 + column + 4, {}}, zero);
    });
  });
  const std::string text = to_llvm_text(b.kernel(), cpu_target());
  EXPECT_EQ(text.find("udiv"), text.rfind("udiv"));
  EXPECT_LT(text.find("udiv"), text.rfind("phi")) << text;
}

TEST(Emitter, DividesByAConstantWithoutADivision) {
  KernelBuilder b;
  const int out = b.output(DType::i32);
  b.loop(LoopKind::serial, b.size(), [&](const Expr& i) {
    const Expr lane = ir::lane_variable();
    b.store({out, ir::mod(i, 7) + lane, {}},
            b.define<ir::IndexValue>({DType::i32, 8}, ir::floor_div(i + lane, 3)));
  });
  for (const ir::Target& target : runnable_targets())
    EXPECT_THAT(to_assembly(b.kernel(), target), testing::Not(testing::HasSubstr("div")));
}

TEST(Emitter, RefusesWhatOnlyAGpuHas) {
  KernelBuilder barrier;
  barrier.add(ir::Barrier{});
  KernelBuilder exchange;
  exchange.define<ir::Exchange>({DType::f32, 1}, exchange.constant(0, {DType::f32, 1}), 1);
  KernelBuilder grid;
  grid.loop(LoopKind::grid, 4, [](const Expr& /*i*/) {});
  KernelBuilder shared;
  shared.memory({ir::Space::shared, DType::f32, 4, 32, true});
  for (const KernelBuilder& b : {barrier, exchange, grid, shared})
    EXPECT_THROW(compile_to_object(b.kernel(), cpu_target()), ir::InternalError);
}

}  // namespace
}  // namespace plait::codegen
