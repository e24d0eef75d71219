#include <algorithm>

#include <gtest/gtest.h>

#include "ir/text/graph_parser.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

ir::Plan plan_for(const std::string& graph) {
  ir::SizeOracle sizes;
  return build_plan(ir::parse_graph(graph), {}, {}, sizes);
}

bool leaves_an_output_in_place(const ir::Plan& plan) {
  return std::ranges::any_of(plan.buffers,
                             [](const ir::PlanBuffer& buffer) { return buffer.left_in.has_value(); });
}

bool is_in_place(const std::string& graph) { return leaves_an_output_in_place(plan_for(graph)); }

constexpr const char* kDonated = "%x: f32[64, 64] = input 0 expendable\n";

TEST(InPlace, OnlyAnDonatedInputIsOverwritten) {
  EXPECT_TRUE(is_in_place(kDonated + std::string("%y = exp %x\noutput %y")));
  EXPECT_FALSE(is_in_place("%x: f32[64, 64] = input 0\n%y = exp %x\noutput %y"));
  EXPECT_FALSE(is_in_place(kDonated + std::string("%y = exp %x\noutput %y align 1")));
  EXPECT_FALSE(is_in_place("%x: f32[64, 64] = input 0 align 4 expendable\n%y = exp %x\noutput %y"));
}

TEST(InPlace, NoReadIsOvertaken) {
  EXPECT_FALSE(
      is_in_place(kDonated + std::string("%t: f32[64, 64] = view %x[i1, i0]\n%y = add %x, %t\noutput %y")));
  EXPECT_FALSE(is_in_place(kDonated + std::string(R"(
    %t: f32[64, 64] = input 1 strides [1, 64] view_of 0
    %y = add %x, %t
    output %y)")));
}

TEST(InPlace, ARowMayBeReducedBeforeItIsWritten) {
  EXPECT_TRUE(is_in_place(kDonated + std::string(R"(
    %s = reduce sum %x axes [1]
    %b: f32[64, 64] = view %s[i0]
    %y = div %x, %b
    output %y)")));
}

TEST(InPlace, AChainOfUpdatesCopiesNothing) {
  const ir::Plan plan = plan_for(R"(
    %x: f32[64, 64] = input 0 align 4 expendable
    %row: f32[64] = input 1
    %a: f32[64, 64] = update %x, %row at [3, i0]
    %b: f32[64, 64] = update %a, %row at [5, i0]
    output %b)");
  EXPECT_TRUE(leaves_an_output_in_place(plan));
  ASSERT_EQ(plan.launches.size(), 1);
  EXPECT_EQ(plan.launches[0].bytes_written, 2 * 64 * 4);
}

TEST(InPlace, AnOverlappingValueIsStoredFirst) {
  const ir::Plan plan = plan_for(kDonated + std::string(R"(
    %top: f32[63, 64] = input 1 view_of 0
    %y: f32[64, 64] = update %x, %top at [i0 + 1, i1]
    output %y)"));
  EXPECT_TRUE(leaves_an_output_in_place(plan));
  ASSERT_EQ(plan.launches.size(), 2);
  EXPECT_EQ(plan.launches[0].reason, "an update would overwrite what it reads");
}

TEST(InPlace, ALaterReaderKeepsTheOldValue) {
  EXPECT_FALSE(is_in_place(kDonated + std::string(R"(
    %row: f32[64] = input 1
    %y: f32[64, 64] = update %x, %row at [3, i0]
    %t: f32[64, 64] = view %x[i1, i0]
    %z = add %y, %t
    output %y
    output %z)")));
}

}  // namespace
}  // namespace plait::passes
