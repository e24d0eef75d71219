#include <gtest/gtest.h>

#include "ir/text/graph_parser.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

void expect_optimized(std::string_view before, std::string_view after, std::vector<int64_t> sizes = {}) {
  ir::SizeOracle oracle(std::move(sizes));
  EXPECT_EQ(to_string(optimize(ir::parse_graph(before), oracle)), to_string(ir::parse_graph(after)));
}

TEST(Optimize, ComposesViewsIntoStrides) {
  expect_optimized(R"(
    %x: f32[24] = input 0
    %a: f32[4, 6] = view %x[6*i0 + i1]
    %b: f32[6, 4] = view %a[i1, i0]
    %c: f32[2, 3, 4] = view %b[(12*i0 + 4*i1 + i2)/4, (12*i0 + 4*i1 + i2)%4]
    output %c)",
                   R"(
    %x: f32[24] = input 0
    %c: f32[2, 3, 4] = view %x[3*i0 + i1 + 6*i2]
    output %c)");
}

TEST(Optimize, DividesIntegersByAPowerOfTwoWithAShiftOrAMask) {
  expect_optimized(R"(
    %x: i8[24] = input 0
    %sixteen: i8[] = constant 16
    %lowest: i8[] = constant -128
    %high = floor_div %x, %sixteen
    %low = mod %x, %sixteen
    %other = mod %x, %lowest
    output %high
    output %low
    output %other)",
                   R"(
    %x: i8[24] = input 0
    %lowest: i8[] = constant -128
    %four: i8[] = constant 4
    %high = shift_right %x, %four
    %mask: i8[] = constant 15
    %low = bit_and %x, %mask
    %other = mod %x, %lowest
    output %high
    output %low
    output %other)");
}

TEST(Optimize, DropsAReshapeThereAndBackAtAnySize) {
  expect_optimized(R"(
    %x: f32[n0, n1] = input 0
    %a: f32[n2] = view %x[i0/n1, i0%n1]
    %b: f32[n0, n1] = view %a[n1*i0 + i1]
    %y = neg %b
    output %y)",
                   R"(
    parameters inputs 1 scalars 0 sizes 3
    %x: f32[n0, n1] = input 0
    %y = neg %x
    output %y)",
                   {3, 5, 15});
}

TEST(Optimize, ASliceOfAPadKeepsOnlyTheBorderThatItMeets) {
  expect_optimized(R"(
    %x: f32[8] = input 0
    %zero: f32[] = constant 0
    %p: f32[10] = view %x[i0 - 1] if i0 >= 1 && i0 < 9 else %zero
    %left: f32[8] = view %p[i0]
    %middle: f32[8] = view %p[i0 + 1]
    output %left
    output %middle)",
                   R"(
    %x: f32[8] = input 0
    %zero: f32[] = constant 0
    %left: f32[8] = view %x[i0 - 1] if i0 >= 1 else %zero
    output %left
    output %x)");
}

TEST(Optimize, FoldsExactOpsOnly) {
  expect_optimized(R"(
    %a: f32[] = constant 16777216
    %b: f32[] = constant 1
    %sum = add %a, %b
    %e = exp %sum
    output %e)",
                   R"(
    %sum: f32[] = constant 16777216
    %e = exp %sum
    output %e)");
}

TEST(Optimize, FoldsHalvesAndIntegersInTheirOwnWidth) {
  expect_optimized(R"(
    %a: f16[] = constant 2048
    %b: f16[] = constant 1
    %half = add %a, %b
    %c: i8[] = constant 100
    %wrapped = add %c, %c
    output %half
    output %wrapped)",
                   R"(
    %half: f16[] = constant 2048
    %wrapped: i8[] = constant -56
    output %half
    output %wrapped)");
}

TEST(Optimize, KeepsAMultiplicationByZero) {
  constexpr std::string_view kGraph = R"(
    %x: f32[4] = input 0
    %zero: f32[] = constant 0
    %y = mul %x, %zero
    output %y)";
  expect_optimized(kGraph, kGraph);
}

TEST(Optimize, MergesEqualNodesAndDropsDeadOnes) {
  expect_optimized(R"(
    %x: f32[4] = input 0
    %a = exp %x
    %dead = log %x
    %b = exp %x
    %y = sub %a, %b
    output %y)",
                   R"(
    %x: f32[4] = input 0
    %a = exp %x
    %y = sub %a, %a
    output %y)");
}

}  // namespace
}  // namespace plait::passes
