// Products of bf16, of small integers and of quantized weights, on machines with and without dot
// instructions.
#include <functional>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::Each, testing::HasSubstr, testing::Not;

constexpr Machine kAvx512{.vectors = Vectors::avx512, .has_dots = true};

Tensor any_bits(const Shape& shape, DType dtype, uint64_t seed = 0) {
  return random_tensor(shape, dtype, seed, Elements::extreme);
}

Tensor integer_product(const Tensor& x, const Tensor& weight) {
  return linear(x.astype(i32), weight.astype(i32));
}

// No instruction takes f64, which holds all these sums exactly.
Tensor in_doubles(const Tensor& x, const Tensor& weight) { return linear(x.astype(f64), weight.astype(f64)); }

class NarrowProducts : public testing::TestWithParam<Machine> {
  OnMachine machine_{GetParam()};
};

// Two such products overflow 16 bits, and two of i16 overflow 32.
TEST_P(NarrowProducts, IntegersNeverSaturate) {
  for (const int64_t rows : {1, 20}) {
    const auto product = [&](int x, DType of_x, int weight, DType of_weight) {
      return integer_product(full({rows, 203}, x, of_x).eval(), full({90, 203}, weight, of_weight).eval())
          .to_vector<int32_t>();
    };
    EXPECT_THAT(product(-128, i8, -128, i8), Each(203 * 128 * 128));
    EXPECT_THAT(product(255, u8, -128, i8), Each(203 * 255 * -128));
    EXPECT_THAT(product(255, u8, 255, u8), Each(203 * 255 * 255));
    EXPECT_THAT(product(-32768, i16, -32768, i16), Each(static_cast<int32_t>(203U << 30)));
  }
}

TEST_P(NarrowProducts, AFunctionPacksBytesIntoWords) {
  const Tensor weight = any_bits({128, 260}, i8), x = any_bits({37, 260}, i8, 1);
  const Function layer =
      trace([&](const Tensor& rows) { return integer_product(rows, weight); }, {{i8, {37, 260}}});
  const bool has_instruction = GetParam().has_dots || GetParam().vectors != Vectors::neon;
  EXPECT_EQ(layer.explain().find("dot instructions") != std::string::npos, has_instruction);
  EXPECT_THAT(layer.explain(),
              GetParam().has_dots ? HasSubstr("read where they lie") : HasSubstr("packed blocks"));
  EXPECT_EQ(layer(x)[0].to_vector<double>(), in_doubles(x, weight).to_vector<double>());
}

TEST_P(NarrowProducts, ABf16LayerIsStoredInBf16ForTheNext) {
  const Tensor weight = random_tensor({96, 96}, bf16), x = random_tensor({200, 96}, bf16, 1);
  const Tensor twice = linear(relu(linear(x, weight)), weight);
  EXPECT_THAT(explain(twice), AllOf(HasSubstr("bf16[200, 96]"), Not(HasSubstr("f32[200, 96]"))));
  EXPECT_THAT(twice, AllOf(RunsInKernels(2), MatchesInterpreter()));
}

// The weight is then the small operand, and a vector of it holds several groups.
TEST_P(NarrowProducts, EachShortGroupOfANarrowWeightHasItsOwnScale) {
  for (const int64_t group : {2, 4, 8, 16}) {
    const Tensor ones_as_codes = full({1, 32}, 0x99, u8).eval();
    const Tensor scales = (arange(64 / group) + 1).astype(f16).unsqueeze(0).eval();
    const Tensor weight = dequantize(ones_as_codes, scales, {.bits = 4, .group = group});
    const Function layer = trace([&](const Tensor& x) { return linear(x, weight); }, {{f32, {256, 64}}});
    const Tensor rows_of_identity = tile(eye(64), {4, 1}).eval();
    const Tensor expected = tile(floor_divide(arange(64), group) + 1, {4}).astype(f32);
    EXPECT_TRUE(equal(layer(rows_of_identity)[0].flatten(), expected)) << group;
  }
}

TEST_P(NarrowProducts, ANegativeScaleLeavesASumOfZerosPositive) {
  const Tensor weight = any_bits({32, 64}, i8).astype(f32) * full({32, 1}, -2.0).eval();
  const Tensor sums = linear(zeros({14, 64}, i8).eval().astype(f32), weight);
  EXPECT_THAT(bitcast(sums, i32).to_vector<int32_t>(), Each(0));
}

TEST_P(NarrowProducts, ScaledGroupsAreRightAcrossBlocks) {
  const auto [codes, scales] = quantize(random_tensor({19, 1088}), {.bits = 4});
  eval(codes, scales);
  const Tensor weight = dequantize(codes, scales, {.bits = 4});
  EXPECT_THAT(linear(fake_quantize(random_tensor({11, 1088}, f32, 1)), weight), MatchesInterpreter());
}

INSTANTIATE_TEST_SUITE_P(, NarrowProducts,
                         testing::Values(kAvx512, Machine{.vectors = Vectors::avx2, .has_dots = true},
                                         Machine{.vectors = Vectors::neon, .has_dots = true},
                                         Machine{.vectors = Vectors::avx2},
                                         Machine{.vectors = Vectors::neon}),
                         testing::PrintToStringParamName());

class DotInstructions : public testing::Test {
  OnMachine machine_{kAvx512};
};

TEST_F(DotInstructions, TakeOnlyOperandsThatAreNarrowAlready) {
  const Tensor x = random_tensor({40, 96}), weight = random_tensor({50, 96}, bf16),
               bytes = any_bits({50, 96}, i8);
  EXPECT_THAT(explain({linear(x.astype(bf16), weight)}), HasSubstr("dot instructions on bf16"));
  EXPECT_THAT(explain({linear(x, weight)}), Not(HasSubstr("dot instructions")));
  EXPECT_THAT(explain({linear(x, bytes.astype(f32) * 0.3)}), Not(HasSubstr("dot instructions")));
  EXPECT_THAT(explain({linear(fake_quantize(x), bytes.astype(f32) * 0.3)}), HasSubstr("in scaled groups"));
}

// The missing half of the last word is zero, whatever the operand's formula makes of a masked load.
TEST_F(DotInstructions, AnOddDepthEndsInAHalfFilledWord) {
  const Tensor x = 1 / full({12, 33}, 0.5, bf16).eval(), weight = full({33, 20}, 2, bf16).eval() + 1;
  EXPECT_THAT(matmul(x, weight).to_vector<float>(), Each(33 * 2 * 3));
}

TEST_F(DotInstructions, SubnormalBf16CountsAsZeroWithinTheInterpretersBound) {
  const Tensor tiny = full({16, 64}, 0x1p-130).astype(bf16).eval(),
               huge = full({64, 16}, 0x1p100, bf16).eval();
  const Tensor product = matmul(tiny, huge);
  EXPECT_THAT(product, MatchesInterpreter());
  EXPECT_THAT(product.to_vector<float>(), Each(0));
}

TEST_F(DotInstructions, AConvolutionPairsTapsOrChannels) {
  const Tensor filters = random_tensor({12, 5, 3, 3}, bf16, 1, Elements::few);
  for (const auto& [stride, strategy] : {std::pair(3, "packed blocks"), {1, "a direct convolution"}}) {
    const Tensor result = conv2d(random_tensor({2, 5, 9, 21}, bf16, 0, Elements::few), filters,
                                 {.stride = stride, .padding = 1});
    EXPECT_THAT(explain({result}), AllOf(HasSubstr(strategy), HasSubstr("dot instructions on bf16")));
    EXPECT_THAT(result, AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

TEST_F(DotInstructions, AttentionPairsTheDepthOfItsScores) {
  const Tensor q = random_tensor({2, 37, 18}, bf16), k = random_tensor({2, 200, 18}, bf16, 1);
  const Tensor result = attention(q, k, k, {.causal = true});
  EXPECT_THAT(explain({result}), HasSubstr("dot instructions on bf16"));
  EXPECT_THAT(result, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

// 2^31 / 128^2 terms would overflow an i32, where the f32 sum that was written does not.
TEST_F(DotInstructions, AFloatSumOfIntegersDoesNotWrap) {
  constexpr int64_t kDepth = 1 << 18;
  const Tensor x = full({kDepth}, -128, i8).eval().astype(f32),
               weight = full({16, kDepth}, -128, i8).eval().astype(f32);
  EXPECT_THAT(linear(x, weight).to_vector<float>(), Each(0x1p32F));
}

// The product of the two scales is below the least f32, and no term is.
TEST_F(DotInstructions, TinyScalesDoNotUnderflowTogether) {
  const auto scaled = [](int64_t rows) {
    return (full({rows, 2, 32}, 64, i8).eval().astype(f32) * full({rows, 2, 1}, 0x1p-76).eval())
        .reshape({rows, 64});
  };
  const Tensor product = linear(scaled(16), scaled(32));
  EXPECT_THAT(explain({product}), HasSubstr("in scaled groups"));
  EXPECT_THAT(product.to_vector<float>(), Each(0x1p-134F));
}

TEST_F(DotInstructions, QuantizedActivationsAreStoredAsBytes) {
  const Tensor x = random_tensor({256, 512}), weight = any_bits({32, 512}, i8).astype(f32);
  const Tensor product = linear(fake_quantize(x), weight);
  EXPECT_THAT(dump({product}, Stage::schedules), HasSubstr("i8[131072]"));
  EXPECT_THAT(explain({product}), HasSubstr("in scaled groups"));
}

// Each gives the codes of [96, 8, 32] weights as f32.
std::vector<std::function<Tensor()>> spellings_of_int4() {
  const Tensor bytes = any_bits({96, 8, 16}, u8), words = any_bits({96, 8, 4}, u32),
               table = random_tensor({16});
  const auto grouped = [](const Tensor& codes) { return codes.reshape({96, 8, 32}); };
  return {
      [=] { return grouped(stack({bytes & 15, bytes >> 4}, -1)).astype(f32) - 8; },
      [=] { return (concat({bytes & 15, bytes >> 4}, -1).astype(i8) - 8).astype(f32); },
      [=] {
        return concat({bytes.flatten(1) & 15, bytes.flatten(1) >> 4}, -1).reshape({96, 8, 32}).astype(f32);
      },
      [=] { return grouped(stack({floor_divide(bytes, 16), bytes % 16}, -1)).astype(f32); },
      [=] { return grouped(stack({(bytes.astype(i8) << 4) >> 4, bytes.astype(i8) >> 4}, -1)).astype(f32); },
      [=] {
        return concat({((bytes & 15) ^ 8).astype(i8) - 8, ((bytes >> 4) ^ 8).astype(i8) - 8}, -1).astype(f32);
      },
      [=] { return grouped((words.unsqueeze(-1) >> arange(0, 32, 4, u32)) & 15).astype(f32) - 8; },
      [=] { return take(table, concat({bytes & 15, bytes >> 4}, -1)); },
  };
}

TEST_F(DotInstructions, EachSpellingOfInt4IsOneLookUp) {
  const Tensor x = random_tensor({256}), scales = random_tensor({96, 8, 1}, f16);
  for (const auto& codes : spellings_of_int4()) {
    const Tensor product = linear(x, (codes() * scales).reshape({96, 256}));
    EXPECT_THAT(explain({product}), HasSubstr("looked up in a register"));
    EXPECT_THAT(product, AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

// Each task takes some of the bytes of a row, and so a part of either half of the columns.
TEST_F(DotInstructions, ColumnsThatShareBytesAreSharedAmongTasks) {
  const Tensor bytes = any_bits({96, 300}, u8);
  const Tensor product = matmul(random_tensor({96}), concat({bytes >> 4, bytes & 15}, -1).astype(f32));
  EXPECT_THAT(explain({product}), HasSubstr("across the depth"));
  EXPECT_THAT(product, MatchesInterpreter());
}

// A table computes all 16 entries, and must not report those that no code chooses.
TEST_F(DotInstructions, AShortCodebookIsStillChecked) {
  const Tensor x = ones({256}).eval(), table = arange(10, f32).eval();
  const auto product = [&](int byte) {
    const Tensor bytes = full({96, 128}, byte, u8).eval();
    return linear(x, take(table, stack({bytes & 15, bytes >> 4}, -1).reshape({96, 256}))).to_vector<float>();
  };
  EXPECT_THAT(product(0x93), Each(128 * 12));
  EXPECT_THROW(product(0xa3), IndexError);
}

TEST_F(DotInstructions, OtherNumbersThanMasksAndZeroPointsCompileOnce) {
  const Tensor x = ones({256}).eval(), bytes = full({96, 256}, 200, u8).eval();
  const auto product = [&](int zero) { return linear(x, bytes.astype(f32) - zero).to_vector<float>(); };
  EXPECT_THAT(product(131), Each(256 * 69));
  const int64_t compiled = counters().kernels_compiled;
  EXPECT_THAT(product(133), Each(256 * 67));
  EXPECT_EQ(counters().kernels_compiled, compiled);
  EXPECT_THAT(product(128), Each(256 * 72));
  EXPECT_THAT(product(64), Each(256 * 136));
}

TEST_F(DotInstructions, UpTo31RowsReadALargeMatrixOnce) {
  const Tensor weight = random_tensor({256, 520}, f32, 0, Elements::few);
  for (const int64_t rows : {9, 31}) {
    const Tensor x = random_tensor({rows, 520}, f32, 1, Elements::few);
    for (const Tensor& matrix : {weight, weight.t().contiguous().eval().t()}) {
      const Tensor product = linear(x, matrix);
      EXPECT_THAT(explain({product}), HasSubstr("read once"));
      EXPECT_EQ(product.to_vector<double>(), linear(x.astype(i64), weight.astype(i64)).to_vector<double>());
    }
  }
}

}  // namespace
}  // namespace plait
