// PLAIT_CHECK, on a plan that has been made wrong.
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "ir/text/graph_parser.h"
#include "passes/program/specializations.h"
#include "runtime/errors.h"
#include "runtime/execute/executable.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr;

void replace_op(std::vector<ir::Statement>& body, ir::Op from, ir::Op to) {
  for (ir::Statement& statement : body) {
    if (auto* loop = std::get_if<ir::Loop>(&statement.variant())) replace_op(loop->body, from, to);
    auto* compute = std::get_if<ir::Compute>(&statement.variant());
    if (compute != nullptr && compute->op == from) compute->op = to;
  }
}

// Three launches, of which the second and third write over their inputs.
class WrongPlan : public testing::Test {
 protected:
  WrongPlan() {
    specialization.graph = ir::parse_graph(R"(%x: f32[4] = input 0 expendable
                                       %a = neg %x
                                       %b = floor %a
                                       %c = abs %b
                                       output %c)");
    for (ir::NodeId id = 0; id < specialization.graph.size(); ++id)
      specialization.graph.nodes[id].origin.id = id;
    ir::SizeOracle sizes;
    specialization.plan = passes::build_plan(specialization.graph, runtime::settings().cpu->target(),
                                             {.fuse = false}, sizes, &specialization.optimized);
  }

  std::string complaint() {
    const runtime::Executable executable(specialization, *runtime::settings().cpu, runtime::settings());
    auto* const memory = reinterpret_cast<std::byte*>(values.data());
    EXPECT_EQ(executable.input_that_holds(0), 0);
    const std::vector<ir::SourceLine> lines = {{"a.cc", 10}, {"a.cc", 11}, {"a.cc", 12}, {"a.cc", 13}};
    try {
      executable.run({.inputs = {&memory, 1}}, {&memory, 1}, lines);
    } catch (const runtime::Mismatch& mismatch) {
      std::string text = mismatch.what();
      const std::string path = text.substr(text.rfind(' ') + 1);
      replay << std::ifstream(path).rdbuf();
      std::filesystem::remove(path);
      return text;
    }
    return "none";
  }

  const runtime::ScopedSettings checked{{.check = true}};
  passes::Specialization specialization;
  alignas(64) std::array<float, 4> values = {1, 2, 3.5, 4};
  std::ostringstream replay;
};

TEST_F(WrongPlan, IsRightUntilItIsChanged) {
  EXPECT_EQ(complaint(), "none");
  EXPECT_THAT(values, ElementsAre(1, 2, 4, 4));
}

TEST_F(WrongPlan, HasItsFirstWrongKernelNamedAndCanBeReplayed) {
  for (ir::Kernel& kernel : specialization.plan.kernels) replace_op(kernel.body, ir::Op::floor, ir::Op::ceil);
  EXPECT_THAT(complaint(), AllOf(HasSubstr("launch 2 of 3, plait_floor_f32_"), HasSubstr("from a.cc:12"),
                                 HasSubstr("at [2] is -3, but should be -4")));
  EXPECT_THAT(values, ElementsAre(1, 2, 3.5, 4));
  EXPECT_THAT(Function::parse(replay.str())({})[0].to_vector<float>(), ElementsAre(1, 2, 4, 4));
}

TEST_F(WrongPlan, CanBeReplayedWithItsLoop) {
  specialization.graph = ir::parse_graph(R"(%x: f32[4] = input 0 expendable
                                            %l = loop %x carry 1 for t0 below 3 {
                                              %x: f32[4] = input
                                              %a: f32[] = view %x[t0 + 1]
                                              %b = floor %a
                                              %y: f32[4] = update %x, %b at [t0]
                                              output %y
                                            }
                                            %last = result 0 %l
                                            %z = add %last, %x
                                            output %z)");
  ir::SizeOracle sizes;
  specialization.plan = passes::build_plan(specialization.graph, runtime::settings().cpu->target(), {}, sizes,
                                           &specialization.optimized);
  for (ir::Kernel& kernel : specialization.plan.kernels) replace_op(kernel.body, ir::Op::floor, ir::Op::ceil);
  EXPECT_THAT(complaint(), HasSubstr("at [1] is 6, but should be 5"));
  EXPECT_THAT(Function::parse(replay.str())({})[0].to_vector<float>(), ElementsAre(3, 5, 7.5, 8));
}

TEST_F(WrongPlan, BlamesNoKernelForAWrongSimplification) {
  specialization.graph.nodes[2].op = ir::Op::ceil;
  EXPECT_THAT(complaint(), HasSubstr("every kernel agrees with the optimized graph"));
}

}  // namespace
}  // namespace plait
