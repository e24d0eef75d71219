#include "passes/plan_builder.h"

#include <algorithm>

#include "passes/cost/estimates.h"
#include "passes/cost/traffic.h"
#include "passes/lower/kernel_name.h"

namespace plait::passes {
namespace {

// Sets the launch's work to the iterations of the deepest loop, and spreads the cost of all over them.
void estimate_work(ir::Launch& launch, std::span<const Nest* const> nests, ir::SizeOracle& sizes) {
  double cost = 0;
  double elements = 1;
  for (const Nest* nest : nests) {
    const Estimates estimates(*nest, sizes);
    for (const Nest::Value& value : nest->values)
      cost += cost_of(*nest, value) * estimates.iterations(estimates.place_of(value));
    for (const Nest::Store& store : nest->stores) cost += estimates.iterations(store.loops);
    if (estimates.elements() < elements) continue;
    elements = estimates.elements();
    for (int variable = 0; variable < nest->variable_count(); ++variable) {
      if (estimates.iterations(estimates.surroundings(variable)) == elements)
        launch.work = iterations_of(*nest, estimates.surroundings(variable));
    }
  }
  launch.cost_per_element = static_cast<int>(std::max(1.0, cost / elements));
}

// Those of a pipeline's last stage, of memory that no earlier stage touches. Tasks run side by side, so one
// could else overwrite the halo of another.
std::vector<Overwrite> find_overwrites(const ir::Schedule& schedule) {
  const std::vector<const tree::Produce*> stages = stages_of(schedule);
  if (stages.empty()) return passes::find_overwrites(schedule.nest);
  const tree::Produce& last = *stages.back();
  std::vector<Overwrite> overwrites;
  for (const Overwrite& own : passes::find_overwrites(last.schedule->nest)) {
    const Overwrite overwrite{.read = last.memories[own.read], .written = last.memories[own.written]};
    const auto touches = [&](const tree::Produce* stage) {
      return std::ranges::count(stage->memories, overwrite.read) +
                 std::ranges::count(stage->memories, overwrite.written) >
             0;
    };
    if (!schedule.nest.memories[overwrite.read].is_scratch &&
        std::none_of(stages.begin(), stages.end() - 1, touches))
      overwrites.push_back(overwrite);
  }
  return overwrites;
}

}  // namespace

PlanBuilder::PlanBuilder(const ir::Graph& graph, std::vector<ir::PlanBuffer> buffers)
    : plan_{.size_count = graph.size_count,
            .scalar_count = graph.scalar_count,
            .buffers = std::move(buffers)} {}

LoweredPlan PlanBuilder::add_kernels(NestPlan plan, const Request& request) {
  std::vector<Overwrite> overwrites;
  for (PlannedLaunch& planned : plan.launches) {
    ir::Launch& launch = planned.launch;
    if (launch.kernel == ir::kNoKernel) continue;
    if (const auto* schedule = std::get_if<ir::Schedule>(&planned.code)) {
      std::vector<const Nest*> nests;
      for (const tree::Produce* stage : stages_of(*schedule)) nests.push_back(&stage->schedule->nest);
      if (nests.empty()) nests.push_back(&schedule->nest);
      ir::Kernel kernel = take_kernel(lower(*schedule, request.target, request.sizes), launch);
      estimate_work(launch, nests, request.sizes);
      launch.bytes_read = bytes_read(*schedule);
      launch.bytes_written = bytes_written(*schedule);
      if (request.options.prints_schedules) launch.loop_tree = to_string(*schedule);
      const bool stores_results = &planned == &plan.launches.back() || request.kind == KernelKind::reduction;
      if (stores_results && request.kind != KernelKind::scatter) {
        for (const Overwrite& overwrite : find_overwrites(*schedule))
          overwrites.emplace_back(overwrite).launch = static_cast<int>(&planned - plan.launches.data());
      }
      planned.code = std::move(kernel);
    }
    ir::Kernel kernel = std::get<ir::Kernel>(std::move(planned.code));
    const auto [entry, is_new] = kernel_numbers_.try_emplace(to_string(kernel), plan_.kernels.size());
    launch.kernel = entry->second;
    if (!is_new) continue;
    kernel.name = kernel_symbol(planned.name, entry->first);
    plan_.kernels.push_back(std::move(kernel));
  }
  return {std::move(plan), std::move(overwrites)};
}

std::span<ir::Launch> PlanBuilder::add_launches(const LoweredPlan& lowered, Bindings bound,
                                                std::string_view reason) {
  for (size_t memory = bound.buffers.size(); memory < lowered.plan.memories.size(); ++memory) {
    const Nest::Memory& partial = lowered.plan.memories[memory];
    bound.buffers.push_back({static_cast<int>(plan_.buffers.size()), 0});
    plan_.buffers.push_back(
        {ir::PlanBuffer::Role::temporary, 0, partial.elements * byte_size(partial.dtype), partial.alignment});
  }
  for (const Overwrite& overwrite : lowered.overwrites) {
    const ir::BufferArgument& read = bound.buffers[overwrite.read];
    const ir::BufferArgument& written = bound.buffers[overwrite.written];
    // An update may be read at several offsets.
    const bool is_read_elsewhere =
        std::ranges::count(bound.buffers, read.buffer, &ir::BufferArgument::buffer) > 1;
    if (read.byte_offset != 0 || written.byte_offset != 0 || is_read_elsewhere) continue;
    const int launch = static_cast<int>(plan_.launches.size()) + overwrite.launch;
    overwrites_.push_back({launch, read.buffer, written.buffer, overwrite.only_copies});
  }
  for (const PlannedLaunch& planned : lowered.plan.launches) {
    ir::Launch launch = planned.launch;
    for (ir::BufferArgument& argument : launch.buffers) {
      const ir::BufferArgument& whole = bound.buffers[argument.buffer];
      argument = {whole.buffer, whole.byte_offset + argument.byte_offset};
    }
    for (int& scalar : launch.scalars) scalar = bound.scalars[scalar];
    if (launch.reason.empty()) launch.reason = reason;
    plan_.launches.push_back(std::move(launch));
  }
  return std::span(plan_.launches).last(lowered.plan.launches.size());
}

}  // namespace plait::passes
