// What the GPU's machine model decides for generic kernels, and which pointers are declared not to alias.
#include <algorithm>
#include <string>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "codegen/cuda/source.h"
#include "ir/check.h"
#include "ir/text/graph_parser.h"
#include "passes/memory/mark_unaliased.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

using absl::StrCat;
using testing::ElementsAre, testing::HasSubstr, testing::Not, testing::Pair;

ir::Plan plan_on_gpu(const std::string& graph, int multiprocessors = 100, const Options& options = {}) {
  ir::Target target = ir::gpu_target("sm_90");
  target.multiprocessors = multiprocessors;
  ir::SizeOracle sizes;
  return build_plan(ir::parse_graph(graph), target, options, sizes);
}

std::pair<int, int> lanes_and_rows(const ir::Plan& plan) {
  const codegen::BlockShape block = codegen::block_shape(plan.kernels.at(0));
  return {block.lanes, block.rows};
}

TEST(GpuGrids, BlocksShrinkUntilTheMultiprocessorsAreEvenlyLoaded) {
  const auto for_vectors = [](int64_t count) {
    return lanes_and_rows(plan_on_gpu(StrCat("%x: f32[", 4 * count, "] = input 0\n%y = exp %x\noutput %y")));
  };
  EXPECT_THAT(for_vectors(100 * 64), Pair(64, 1));
  EXPECT_THAT(for_vectors(100 * 256), Pair(256, 1));
  EXPECT_THAT(for_vectors(150 * 256), Pair(128, 1));
  EXPECT_THAT(for_vectors(5050 * 256), Pair(256, 1));
}

TEST(GpuGrids, TheMultiprocessorsNeverChangeTheThreadsOfASum) {
  const std::string rows = "%x: f32[800, 512] = input 0\n%y = reduce sum %x axes [1]\noutput %y";
  EXPECT_THAT(lanes_and_rows(plan_on_gpu(rows, 100)), Pair(32, 8));
  EXPECT_THAT(lanes_and_rows(plan_on_gpu(rows, 400)), Pair(32, 2));
  for (const char* shape : {"[512, 800]", "[1000000, 8]", "[10000000]"}) {
    const std::string columns =
        StrCat("%x: f32", shape, " = input 0\n%y = reduce sum %x axes [0]\noutput %y");
    const ir::Plan few = plan_on_gpu(columns, 1), many = plan_on_gpu(columns, 400);
    EXPECT_EQ(to_string(few.kernels.at(0)), to_string(many.kernels.at(0))) << shape;
  }
}

TEST(GpuRegisters, ARowIsKeptOnlyIfItFits) {
  const auto schedule = [](const std::string& shape) {
    return plan_on_gpu(StrCat("%h: bf16", shape, " = input 0\n%x: f32", shape,
                              " = cast %h\n%s = reduce sum %x axes [1]\n%b: f32", shape,
                              " = view %s[i0]\n%y = div %x, %b\noutput %y"))
        .launches.at(0)
        .schedule;
  };
  EXPECT_THAT(schedule("[1024, 16384]"), HasSubstr("keeps 1 row"));
  EXPECT_THAT(schedule("[1024, 65536]"), Not(HasSubstr("keeps")));
}

// The buffers that the launch reaches through unaliased pointers. The inputs have the first numbers.
std::vector<int> unaliased_buffers(const ir::Plan& plan, int launch = 0) {
  const ir::Launch& own = plan.launches.at(launch);
  std::vector<int> buffers;
  for (size_t k = 0; k < own.buffers.size(); ++k) {
    if (plan.kernels[own.kernel].memories[k].is_unaliased) buffers.push_back(own.buffers[k].buffer);
  }
  std::ranges::sort(buffers);
  return buffers;
}

std::string product_of_inputs(const std::string& first) {
  return StrCat("%x: f32[64, 64] = input 0", first,
                "\n%y: f32[64, 64] = input 1\n%z = mul %x, %y\noutput %z");
}

TEST(Unaliased, AreInputsThatNothingWritesAndNewResults) {
  EXPECT_THAT(unaliased_buffers(plan_on_gpu(product_of_inputs(""))), ElementsAre(0, 1, 2));
  EXPECT_THAT(unaliased_buffers(plan_on_gpu(product_of_inputs(" expendable"))), ElementsAre(1));
}

TEST(Unaliased, IsNoViewOfWhatTheLaunchOverwrites) {
  const std::string graph = product_of_inputs(" expendable");
  ir::Graph with_view = ir::parse_graph(graph);
  std::get<ir::Input>(with_view.nodes[1].attributes).view_of = 0;
  EXPECT_THAT(unaliased_buffers(mark_unaliased(plan_on_gpu(graph), with_view)), ElementsAre());
}

TEST(Unaliased, HoldsForEveryLaunchOfAKernel) {
  // The second launch works in place.
  const ir::Plan plan =
      plan_on_gpu("%x: f32[64, 64] = input 0\n%y = exp %x\n%z = exp %y\noutput %z", 100, {.fuse = false});
  ASSERT_EQ(plan.launches.size(), 2);
  ASSERT_EQ(plan.kernels.size(), 1);
  EXPECT_THAT(unaliased_buffers(plan), ElementsAre());
}

TEST(Unaliased, IsNothingThatThreadsMayCommunicateThrough) {
  const std::string graph = product_of_inputs("");
  const auto with = [&](const ir::Statement& statement) {
    ir::Plan plan = plan_on_gpu(graph);
    std::get<ir::Loop>(plan.kernels[0].body.back().variant()).body.push_back(statement);
    return unaliased_buffers(mark_unaliased(std::move(plan), ir::parse_graph(graph)));
  };
  const std::vector<ir::BufferArgument> arguments = plan_on_gpu(graph).launches.at(0).buffers;
  const auto result =
      static_cast<int>(std::ranges::find(arguments, 2, &ir::BufferArgument::buffer) - arguments.begin());
  EXPECT_THAT(with(ir::Load{0, {.memory = result}}), ElementsAre(0, 1, 2));
  for (const ir::Statement& statement : std::vector<ir::Statement>{
           ir::Barrier{}, ir::Fence{}, ir::Load{0, {.memory = result, .is_volatile = true}},
           ir::Atomic{0, ir::Op::add, {.memory = result}, 0},
           ir::Store{.access = {.memory = result}, .value = 0, .is_mark = true}}) {
    EXPECT_THAT(with(statement), ElementsAre(0, 1)) << statement.index();
  }
}

TEST(Unaliased, IsCheckedByTheVerifier) {
  ir::Plan plan = plan_on_gpu(product_of_inputs(" expendable"));
  for (size_t k = 0; k < plan.launches[0].buffers.size(); ++k) {
    if (plan.launches[0].buffers[k].buffer != 0) continue;
    plan.kernels[0].memories[k].is_unaliased = true;
    EXPECT_THAT([&] { verify(plan); }, testing::ThrowsMessage<ir::InternalError>(HasSubstr("an unaliased")));
    plan.kernels[0].memories[k].is_unaliased = false;
  }
}

}  // namespace
}  // namespace plait::passes
