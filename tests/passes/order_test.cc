#include <algorithm>

#include <absl/strings/substitute.h>
#include <gtest/gtest.h>

#include "ir/text/graph_parser.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

// With fusion off each node is a launch, and with transposes none is written in place.
ir::Plan plan_for(const std::string& graph) {
  ir::SizeOracle sizes;
  return build_plan(ir::parse_graph(graph), {}, {.fuse = false}, sizes);
}

int64_t count_matrices(const ir::Plan& plan) {
  return std::ranges::count_if(plan.buffers, [](const ir::PlanBuffer& buffer) {
    return buffer.role == ir::PlanBuffer::Role::temporary && buffer.bytes == 64 * 64 * 4;
  });
}

constexpr int kLinks = 8;

std::string chain(const char* input) {
  std::string graph = absl::Substitute("%x0: f32[64, 64] = $0\n", input);
  for (int link = 0; link < kLinks; ++link)
    graph += absl::Substitute("%t$0: f32[64, 64] = view %x$0[i1, i0]\n%x$1 = exp %t$0\n", link, link + 1);
  return graph;
}

TEST(LaunchOrder, AValueIsSummedUpBeforeTheNextIsMade) {
  std::string graph = chain("input 0");
  std::string outputs;
  for (int link = 1; link <= kLinks; ++link) {
    graph += absl::Substitute("%s$0 = reduce sum %x$0 axes [0]\n", link);
    outputs += absl::Substitute("output %s$0\n", link);
  }
  EXPECT_EQ(count_matrices(plan_for(graph + outputs)), 2);
}

TEST(LaunchOrder, AValueIsNotMadeLongBeforeItsUse) {
  std::string graph = "%y0: f32[64, 64] = input 0\n";
  for (int link = 0; link < kLinks; ++link)
    graph += absl::Substitute("%a$0: f32[64, 64] = input $1\n%e$0 = exp %a$0\n", link, link + 1);
  for (int link = 0; link < kLinks; ++link)
    graph +=
        absl::Substitute("%t$0: f32[64, 64] = view %y$0[i1, i0]\n%y$1 = add %e$0, %t$0\n", link, link + 1);
  EXPECT_LE(count_matrices(plan_for(graph + absl::Substitute("output %y$0", kLinks))), 3);
}

TEST(LaunchOrder, AnOverwriteStillWaitsForTheOtherReaders) {
  // %z could run as soon as %x1 is there, and would free it, but %w has a reader at the end of the chain.
  const ir::Plan plan = plan_for(chain("input 0") + R"(
    %w: f32[64, 64] = input 1 expendable
    %s2 = reduce sum %x2 axes [0]
    %s3 = reduce sum %x3 axes [0]
    %u: f32[64, 64] = view %w[i1, i0]
    %y = add %x8, %u
    %z = add %w, %t1
    output %s2
    output %s3
    output %y align 1
    output %z)");
  EXPECT_EQ(std::ranges::count_if(plan.buffers, [](const ir::PlanBuffer& each) { return each.left_in == 1; }),
            1);
}

}  // namespace
}  // namespace plait::passes
