#include "ir/plan/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/check.h"
#include "tests/codegen/kernel_builder.h"

namespace plait::ir {
namespace {

using Role = PlanBuffer::Role;

// Scales its input twice, through a temporary.
Plan two_steps() {
  KernelBuilder b;
  const int in = b.input(DType::f32, 4);
  const int out = b.output(DType::f32, 4);
  const ValueId scale = b.scalar(DType::f32);
  b.loop(LoopKind::serial, b.size(),
         [&](const Expr& i) { b.store({out, i, {}}, b.compute(Op::mul, {b.load({in, i, {}}, 1), scale})); });

  const Expr n = Expr::size(0);
  return {.size_count = 1,
          .scalar_count = 2,
          .guards = {n - 2},
          .buffers = {{Role::input, 0, 0}, {Role::temporary, 0, n * 4}, {Role::output, 0, n * 4}},
          .kernels = {b.kernel()},
          .launches = {{0, {{0, 8}, {1, 0}}, {n}, {0}, 1, n, 3, "used twice"},
                       {0, {{1, 0}, {2, 0}}, {n}, {1}, 1, n, 3, ""}},
          .steps = {LaunchStep{0}, LaunchStep{1}}};
}

TEST(Plan, VerifiesAndPrints) {
  EXPECT_NO_THROW(verify(two_steps()));
  EXPECT_EQ(to_string(two_steps()), R"(plan(n0, s0, s1) if n0 - 2 >= 0 {
  b0 = input 0
  b1 = temporary, 4*n0 bytes
  b2 = output 0, 4*n0 bytes
  launch k0(b0 at byte 8, b1; n0; s0) tasks 1, work n0, cost 3  // used twice
  launch k0(b1, b2; n0; s1) tasks 1, work n0, cost 3
}
)");
}

TEST(Plan, TheVerifierNamesTheBrokenRule) {
  const std::vector<std::pair<const char*, void (*)(Plan&)>> faults = {
      {"a kernel breaks a rule", [](Plan& p) { p.kernels[0].size_count = 0; }},
      {"only the plan's sizes", [](Plan& p) { p.guards[0] = mod(Expr::size(1), 2); }},
      {"only the plan's sizes", [](Plan& p) { p.launches[0].sizes[0] = Expr::variable(0); }},
      {"not negative", [](Plan& p) { p.buffers[1].bytes = -4; }},
      {"has one buffer", [](Plan& p) { p.buffers[1].role = Role::output; }},
      {"a kernel is one of", [](Plan& p) { p.launches[0].kernel = 1; }},
      {"an argument for each", [](Plan& p) { p.launches[0].buffers.pop_back(); }},
      {"an argument for each", [](Plan& p) { p.launches[0].sizes.clear(); }},
      {"an argument for each", [](Plan& p) { p.launches[0].scalars.push_back(0); }},
      {"a scalar is one of", [](Plan& p) { p.scalar_count = 1; }},
      {"is one task", [](Plan& p) { p.launches[0].tasks = 2; }},
      {"a buffer is one of", [](Plan& p) { p.launches[0].buffers[0].buffer = 3; }},
      {"keeps the alignment", [](Plan& p) { p.launches[0].buffers[0].byte_offset = 2; }},
      {"only a donated input is written", [](Plan& p) { p.launches[0].buffers[1].buffer = 0; }},
      {"read before it is written", [](Plan& p) { std::swap(p.launches[0], p.launches[1]); }},
      {"every output is written", [](Plan& p) { p.steps.pop_back(); }},
      {"a launch is one of", [](Plan& p) { p.launches.pop_back(); }},
      {"a step makes each launch", [](Plan& p) { p.launches.push_back(p.launches[1]); }},
      {"only one step makes", [](Plan& p) { p.steps.push_back(p.steps[1]); }},
  };
  for (const auto& [rule, introduce] : faults) {
    Plan plan = two_steps();
    introduce(plan);
    EXPECT_THAT([&] { verify(plan); }, testing::ThrowsMessage<InternalError>(testing::HasSubstr(rule)));
  }
}

// Its state goes from b2 to b1 in each iteration, and b3 is as long as b0 says.
Plan with_every_step() {
  Plan plan = two_steps();
  const Expr n = Expr::size(0), counter = Expr::size(1), measured = Expr::size(2);
  plan.local_size_count = 2;
  plan.buffers.push_back({Role::output, 1, measured});
  plan.launches[0].buffers = {{0, 0}, {2, 0}};
  plan.launches[1].buffers = {{2, 0}, {1, 0}};
  const BranchStep branch{{0, counter}, {LaunchStep{1}}, {CopyStep{{1, 0}, {2, 0}, n * 4}}};
  plan.steps = {LaunchStep{0}, LoopStep{1, n, BufferArgument{2, 0}, {{2, 1}}, {branch}},
                MeasureStep{{0, 8}, 2}, CopyStep{{3, 0}, {0, 0}, measured}};
  return plan;
}

LoopStep& loop_of(Plan& plan) { return std::get<LoopStep>(plan.steps[1].variant()); }

TEST(Plan, ATreeOfStepsVerifiesAndPrints) {
  EXPECT_NO_THROW(verify(with_every_step()));
  EXPECT_THAT(to_string(with_every_step()), testing::EndsWith(R"(
  loop n1 < n0 while b2, swap b2 b1 {
    if b0 at byte n1 {
      launch k0(b2, b1; n0; s1) tasks 1, work n0, cost 3
    } else {
      copy 4*n0 bytes of b2 to b1
    }
  }
  n2 = measure b0 at byte 8
  copy n2 bytes of b0 to b3
}
)"));
}

TEST(Plan, TheVerifierKnowsTheRulesOfSteps) {
  const std::vector<std::pair<const char*, void (*)(Plan&)>> faults = {
      {"in scope", [](Plan& p) { p.launches[0].sizes[0] = Expr::size(1); }},
      {"in scope", [](Plan& p) { loop_of(p).count = Expr::size(1); }},
      {"in scope", [](Plan& p) { p.guards[0] = Expr::size(2); }},
      {"in scope", [](Plan& p) { std::swap(p.steps[2], p.steps[3]); }},
      {"no counter", [](Plan& p) { p.buffers.push_back({Role::temporary, 0, Expr::size(1)}); }},
      {"a local size of its own", [](Plan& p) { loop_of(p).counter = 0; }},
      {"a local size of its own", [](Plan& p) { p.steps.push_back(p.steps[2]); }},
      {"a count or a condition", [](Plan& p) { loop_of(p) = {.counter = 1}; }},
      {"read before it is written", [](Plan& p) { loop_of(p).condition->buffer = 1; }},
      {"at most once", [](Plan& p) { loop_of(p).swaps.emplace_back(1, 2); }},
      {"have one size", [](Plan& p) { p.buffers[1].bytes = 4; }},
      {"only a donated input is written", [](Plan& p) { loop_of(p).swaps[0].second = 0; }},
  };
  for (const auto& [rule, introduce] : faults) {
    Plan plan = with_every_step();
    introduce(plan);
    EXPECT_THAT([&] { verify(plan); }, testing::ThrowsMessage<InternalError>(testing::HasSubstr(rule)));
  }
}

}  // namespace
}  // namespace plait::ir
