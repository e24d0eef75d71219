// Calls of a library: their rules, their order, and what happens when the library is missing or refuses.
#include <algorithm>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/check.h"
#include "ir/plan/steps.h"
#include "passes/memory/order_launches.h"
#include "passes/memory/reuse_buffers.h"
#include "passes/program/specializations.h"
#include "runtime/counters.h"
#include "runtime/cuda/devices.h"
#include "runtime/errors.h"
#include "runtime/execute/executable.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using enum ir::LibraryCall::Use;
using Role = ir::PlanBuffer::Role;
using testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

ir::Launch call_of(std::vector<ir::BufferArgument> buffers, std::vector<ir::LibraryCall::Use> uses) {
  return {.kernel = ir::kNoKernel,
          .buffers = std::move(buffers),
          .call = ir::LibraryCall{ir::MatrixProduct(), std::move(uses)}};
}

// The square of a matrix of 2 x 2, whose rows are n0 apart. It has no kernel.
ir::Plan squaring() {
  ir::Plan plan{.size_count = 1,
                .buffers = {{Role::input, 0}, {Role::output, 0, 16}},
                .launches = {call_of({{0}, {0}, {1}}, {read, read, write})},
                .steps = {ir::LaunchStep{0}}};
  plan.launches[0].sizes = {1, 2, 2, 2, ir::Expr::size(0), ir::Expr::size(0), 2, 0, 0, 0};
  return plan;
}

passes::Specialization with_one_output(ir::Plan plan) {
  passes::Specialization specialization{.plan = std::move(plan)};
  specialization.graph.outputs.resize(1);
  return specialization;
}

TEST(LibraryCall, NeedsNoKernelAndStatesItsUses) {
  EXPECT_NO_THROW(verify(squaring()));
  EXPECT_THAT(
      to_string(squaring()),
      HasSubstr(
          "call matmul_nn_f32_f32(b0, b0, b1; 1, 2, 2, 2, n0, n0, 2, 0, 0, 0) reads b0 b0 writes b1\n"));
  const std::vector<std::pair<const char*, void (*)(ir::Launch&)>> faults = {
      {"how it uses each", [](ir::Launch& launch) { launch.call->uses.pop_back(); }},
      {"read before it is written", [](ir::Launch& launch) { launch.call->uses[2] = update; }},
      {"only a donated input", [](ir::Launch& launch) { launch.call->uses[0] = write; }},
      {"the arguments of its routine", [](ir::Launch& launch) { launch.sizes.pop_back(); }},
      {"a kernel is one of", [](ir::Launch& launch) { launch.call.reset(); }}};
  for (const auto& [rule, introduce] : faults) {
    ir::Plan plan = squaring();
    introduce(plan.launches[0]);
    EXPECT_THAT([&] { verify(plan); }, ThrowsMessage<ir::InternalError>(HasSubstr(rule)));
  }
}

// Two calls write two temporaries each, and only then do two others turn each pair into an output.
ir::Plan two_pairs(bool has_effects) {
  const ir::PlanBuffer temporary{Role::temporary, 0, 1000};
  ir::Plan plan{
      .buffers = {{Role::output, 0, 8}, {Role::output, 1, 8}, temporary, temporary, temporary, temporary},
      .launches = {call_of({{2}, {3}}, {write, write}), call_of({{4}, {5}}, {write, write}),
                   call_of({{2}, {3}, {0}}, {read, update, write}),
                   call_of({{4}, {5}, {1}}, {read, update, write})}};
  for (int number = 0; number < 4; ++number) {
    plan.launches[number].reason = std::to_string(number);
    plan.launches[number].call->has_effects = has_effects;
  }
  std::vector<passes::Overwrite> none;
  ir::SizeOracle sizes;
  passes::order_launches(plan, none, {}, sizes);
  plan = passes::write_in_place(std::move(plan), none, {}, sizes);
  plan.steps = launches_in_order(plan);
  return passes::reuse_buffers(std::move(plan));
}

std::string order_of(const ir::Plan& plan) {
  std::string order;
  for (const ir::Launch& launch : plan.launches) order += launch.reason;
  return order;
}

TEST(LibraryCall, IsOrderedAndPlacedByItsUsesUnlessItHasEffects) {
  EXPECT_EQ(order_of(two_pairs(false)), "0213");
  EXPECT_EQ(two_pairs(false).buffers.size(), 4);
  EXPECT_EQ(order_of(two_pairs(true)), "0123");
  EXPECT_EQ(two_pairs(true).buffers.size(), 6);
}

TEST(LibraryCall, WithNoFallbackAMissingLibraryIsAnErrorBeforeAnyRun) {
  EXPECT_THAT(
      [] { runtime::Executable(with_one_output(squaring()), *runtime::settings().cpu, runtime::settings()); },
      ThrowsMessage<runtime::DeviceFailure>(HasSubstr("cuBLASLt is missing")));
}

using CudaLibraryCall = GpuTest;

TEST_F(CudaLibraryCall, RunsWithNoKernelAndReportsARefusal) {
  const runtime::Backend& backend = runtime::cuda_backend(0);
  const int64_t compiled = runtime::counters.kernels_compiled.total();
  const runtime::Executable executable(with_one_output(squaring()), backend, runtime::settings());
  EXPECT_EQ(runtime::counters.kernels_compiled.total(), compiled);

  std::vector<float> numbers = {1, 2, 3, 4};
  const runtime::BufferRef input = backend.allocate(16), output = backend.allocate(16);
  backend.copy_from_host(input->mutable_data(), std::as_bytes(std::span(numbers)));
  const auto run = [&](int64_t stride) {
    const std::byte* from = input->data();
    std::byte* to = output->mutable_data();
    executable.run({{&from, 1}, {}, {&stride, 1}}, {&to, 1});
  };
  run(2);
  backend.copy_to_host(std::as_writable_bytes(std::span(numbers)), output->data());
  EXPECT_THAT(numbers, ElementsAre(7, 10, 15, 22));
  EXPECT_THAT([&] { run(1); },
              ThrowsMessage<runtime::DeviceFailure>(HasSubstr("could not compute matmul_nn_f32_f32")));
}

}  // namespace
}  // namespace plait
