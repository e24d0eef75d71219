// Loops, branches, copies and measured sizes, on a CPU and on a GPU.
#include <span>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "passes/program/specializations.h"
#include "runtime/counters.h"
#include "runtime/cuda/devices.h"
#include "runtime/errors.h"
#include "runtime/execute/executable.h"
#include "tests/steps/plans.h"
#include "tests/support/gpu.h"
#include "tests/support/machines.h"

namespace plait {
namespace {

using ir::BranchStep, ir::BufferArgument, ir::CopyStep, ir::Expr, ir::LoopStep, ir::MeasureStep;
using Numbers = std::vector<int64_t>;
using testing::ElementsAre;

const Expr kN0 = Expr::size(0), kN1 = Expr::size(1);

class RunningSteps : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    if (const std::optional<std::string> reason = why_no_gpu()) return excuse_from_cuda(*reason);
    backend = &runtime::cuda_backend(0);
  }
  void TearDown() override { runtime::interrupt_source = nullptr; }

  Numbers download(const runtime::BufferRef& buffer) const {
    Numbers numbers(buffer->size() / sizeof(int64_t));
    if (!numbers.empty()) backend->copy_to_host(std::as_writable_bytes(std::span(numbers)), buffer->data());
    return numbers;
  }

  // Returns the only output.
  Numbers run(const ir::Plan& plan, const Numbers& contents, const Numbers& sizes) {
    passes::Specialization specialization{.plan = plan};
    specialization.graph.outputs.resize(1);
    runtime::Executable executable(specialization, *backend, runtime::settings());
    executable.launch_as_sequence();

    input = backend->allocate(contents.size() * sizeof(int64_t));
    backend->copy_from_host(input->mutable_data(), std::as_bytes(std::span(contents)));
    runtime::BufferRef output;
    measurements.allocate_output = [&](int /*number*/, size_t bytes) {
      if (is_out_of_memory) throw runtime::OutOfMemory(bytes);
      return (output = backend->allocate(bytes))->mutable_data();
    };
    const Expr& bytes =
        std::ranges::find(plan.buffers, ir::PlanBuffer::Role::output, &ir::PlanBuffer::role)->bytes;
    std::byte* to =
        executable.is_measured(0) ? nullptr : measurements.allocate_output(0, bytes.evaluate(sizes));
    const std::byte* from = input->data();
    const int64_t before = runtime::counters.kernels_launched.total();
    executable.run({{&from, 1}, {}, sizes}, {&to, 1}, {}, &measurements);
    launches = runtime::counters.kernels_launched.total() - before;
    return download(output);
  }

  const OnMachine guarded{Machine()};
  const runtime::Backend* backend = runtime::settings().cpu;
  runtime::BufferRef input;
  runtime::Measurements measurements;
  bool is_out_of_memory = false;
  int64_t launches = 0;
};

int64_t temporaries_of(const ir::Plan& plan) {
  return std::ranges::count(plan.buffers, ir::PlanBuffer::Role::temporary, &ir::PlanBuffer::role);
}

TEST_P(RunningSteps, ALoopLeavesItsStateInTheFirstBufferAfterAnyNumberOfSwaps) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), state = b.output(2), next = b.temporary(2), i = b.local_size();
  const ir::Plan plan = b.finish(
      {CopyStep{{state}, {x}, 16},
       LoopStep{i, kN0, {}, {{state, next}}, {b.affine({next}, {state}, 2, 10, Expr::size(i) + 1)}}});
  int64_t digits = 0, scale = 1;
  for (int64_t count = 0; count < 5; digits = 10 * digits + ++count, scale *= 10) {
    EXPECT_THAT(run(plan, {7, 8}, {count}), ElementsAre(7 * scale + digits, 8 * scale + digits));
    EXPECT_EQ(launches, count);
  }
}

TEST_P(RunningSteps, NestedLoopsSwapOneBufferAndCountByOuterCounters) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), state = b.output(1), outer = b.temporary(1), inner = b.temporary(1);
  const int i = b.local_size(), j = b.local_size();
  const LoopStep triangle{j,
                          Expr::size(i),
                          {},
                          {{state, inner}},
                          {b.affine({inner}, {state}, 1, 3, Expr::size(i) * Expr::size(j))}};
  const ir::Plan plan =
      b.finish({CopyStep{{state}, {x}, 8},
                LoopStep{i, kN0, {}, {{state, outer}}, {triangle, b.affine({outer}, {state}, 1, 2, 1)}}});
  int64_t expected = 5;
  for (int64_t count = 0; count < 6; ++count) {
    EXPECT_THAT(run(plan, {5}, {count}), ElementsAre(expected));
    for (int64_t step = 0; step < count; ++step) expected = 3 * expected + count * step;
    expected = 2 * expected + 1;
  }
}

TEST_P(RunningSteps, OffsetsAndTasksFollowTheCounterAndAnEmptyLaunchIsSkipped) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), rows = b.output(6), counter = b.local_size();
  const Expr i = Expr::size(counter);
  const BufferArgument row{rows, floor_div(i * (i - 1), 2) * 8};
  const ir::Plan plan = b.finish({LoopStep{counter, kN0, {}, {}, {b.affine(row, {x}, i, 1, i * 10)}}});
  EXPECT_THAT(run(plan, {1, 2, 3}, {4}), ElementsAre(11, 21, 22, 31, 32, 33));
  EXPECT_EQ(launches, 3);
}

TEST_P(RunningSteps, AConditionIsReadBeforeEachIteration) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), state = b.output(1), next = b.temporary(1), flag = b.temporary(1);
  const ir::Steps body = {b.affine({next}, {state}, 1, 2, 0), b.is_below(flag, {next}, kN0)};
  const ir::Plan plan = b.finish({CopyStep{{state}, {x}, 8}, b.is_below(flag, {state}, kN0),
                                  LoopStep{b.local_size(), {}, BufferArgument{flag}, {{state, next}}, body}});
  EXPECT_THAT(run(plan, {3}, {3}), ElementsAre(3));
  EXPECT_THAT(run(plan, {3}, {20}), ElementsAre(24));
  EXPECT_THAT(run(plan, {3}, {25}), ElementsAre(48));
}

TEST_P(RunningSteps, ABranchTakesOneArmInEachIteration) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), y = b.output(kN0), flag = b.temporary(1), i = b.local_size();
  const BufferArgument from{x, Expr::size(i) * 8}, to{y, Expr::size(i) * 8};
  const BranchStep branch{{flag}, {b.affine(to, from, 1, 100, 0)}, {CopyStep{to, from, 8}}};
  const ir::Plan plan = b.finish({LoopStep{i, kN0, {}, {}, {b.is_below(flag, from, 5), branch}}});
  EXPECT_THAT(run(plan, {1, 9, 5, 4}, {4}), ElementsAre(100, 9, 5, 400));
  EXPECT_EQ(launches, 6);
}

TEST_P(RunningSteps, WhatLastsThroughALoopSharesWithNothingInsideIt) {
  HandPlan b(backend->target(), 1);
  const int x = b.input(), y = b.output(kN0), i = b.local_size();
  const int kept = b.temporary(1), first = b.temporary(1), second = b.temporary(1), third = b.temporary(1);
  const ir::Steps body = {b.affine({first}, {kept}, 1, 1, Expr::size(i)),
                          b.affine({second}, {first}, 1, 2, 0), b.affine({third}, {second}, 1, 5, 0),
                          CopyStep{{y, Expr::size(i) * 8}, {third}, 8}};
  const ir::Plan plan = b.finish({b.affine({kept}, {x}, 1, 1, 1), LoopStep{i, kN0, {}, {}, body}});
  EXPECT_EQ(temporaries_of(plan), 3);
  EXPECT_THAT(run(plan, {1}, {3}), ElementsAre(20, 30, 40));
}

// The input's first element, once it has been doubled in place, is the number of results.
ir::Plan measuring_plan(const ir::Target& target) {
  HandPlan b(target, 1);
  const int size = b.local_size();
  const int x = b.input(kN0, true), y = b.output(kN1), between = b.temporary(kN1);
  return b.finish({b.affine({x}, {x}, 1, 2, 0), MeasureStep{{x}, size},
                   b.affine({between}, {x}, kN1, 1, kN1 * 10), CopyStep{{y}, {between}, kN1 * 8}});
}

TEST_P(RunningSteps, AMeasuredSizeDecidesLaterBuffers) {
  const ir::Plan plan = measuring_plan(backend->target());
  EXPECT_THAT(run(plan, {1, 5, 6}, {3}), ElementsAre(22, 25));
  EXPECT_THAT(measurements.sizes, ElementsAre(3, 2));
  EXPECT_THAT(run(plan, {0, 5, 6}, {3}), ElementsAre());
}

TEST_P(RunningSteps, ALateAllocationThatFailsLeavesTheInputAsItWas) {
  is_out_of_memory = true;
  EXPECT_THROW(run(measuring_plan(backend->target()), {1, 5, 6}, {3}), runtime::OutOfMemory);
  EXPECT_THAT(download(input), ElementsAre(1, 5, 6));
}

TEST_P(RunningSteps, AnInterruptStopsAnEndlessLoopAndPutsBackTheInput) {
  for (const bool is_counted : {false, true}) {
    HandPlan b(backend->target(), 0);
    const int x = b.input(1, true), y = b.output(1), flag = b.temporary(1);
    LoopStep loop{.counter = b.local_size(), .condition = BufferArgument{flag}};
    if (is_counted) loop = {.counter = loop.counter, .count = int64_t{1} << 60};
    const ir::Plan plan =
        b.finish({b.affine({x}, {x}, 1, 2, 0), b.is_below(flag, {x}, 100), loop, CopyStep{{y}, {x}, 8}});
    static int polls_left = 0;
    polls_left = 4;
    runtime::interrupt_source = [] {
      return polls_left-- > 0 ? runtime::Interrupt::not_yet : runtime::Interrupt::now;
    };
    EXPECT_THROW(run(plan, {21}, {}), runtime::Interrupted);
    EXPECT_THAT(download(input), ElementsAre(21));
  }
}

TEST_P(RunningSteps, AProfileCountsEachIterationAndEachCopy) {
  HandPlan b(backend->target(), 0);
  const int x = b.input(), state = b.output(2), next = b.temporary(2);
  const ir::Plan plan =
      b.finish({CopyStep{{state}, {x}, 16},
                LoopStep{b.local_size(), 5, {}, {{state, next}}, {b.affine({next}, {state}, 2, 1, 1)}}});
  const runtime::Profile profile;
  EXPECT_THAT(run(plan, {1, 2}, {}), ElementsAre(6, 7));
  const std::vector<runtime::ProfileData::Totals> rows = profile.data().totals;
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].site.kernel, "copy");
  EXPECT_EQ(rows[0].calls, 2);  // The second follows the odd number of swaps.
  EXPECT_EQ(rows[1].calls, 5);
  EXPECT_EQ(rows[1].bytes, 5 * 32);
}

INSTANTIATE_TEST_SUITE_P(Cpu, RunningSteps, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Cuda, RunningSteps, testing::Values(true));

}  // namespace
}  // namespace plait
