#include "passes/strategies/strategy.h"

#include <array>
#include <numeric>
#include <span>

#include "ir/check.h"
#include "passes/lower/kernel_name.h"
#include "passes/lower/number_sizes.h"
#include "passes/nest/coalesce_loops.h"
#include "passes/nest/split_divided_loops.h"
#include "passes/nest/unroll_loops.h"

namespace plait::passes {
namespace {

struct Entry {
  const char* name;
  std::optional<KernelKind> kind;  // or any
  Strategy* plan;
};

constexpr auto kOnCpu = std::to_array<Entry>({
    {"convolution", KernelKind::product, plan_convolution},
    {"gemv", KernelKind::product, plan_gemv},
    {"gemm", KernelKind::product, plan_cpu_gemm},
    {"attention", KernelKind::attention, plan_cpu_attention},
    {"scatter", KernelKind::scatter, plan_scatter},
    {"scan", KernelKind::scan, plan_scan},
    {"sort", KernelKind::sort, plan_cpu_sort},
    {"fourier", KernelKind::fourier, plan_fourier},
    {"generic", std::nullopt, plan_generic},
});

// A GPU's GEMV is a reduction like any other.
constexpr auto kOnGpu = std::to_array<Entry>({
    {"gemm", KernelKind::product, plan_gpu_gemm},
    {"attention", KernelKind::attention, plan_gpu_attention},
    {"scatter", KernelKind::scatter, plan_scatter},
    {"scan", KernelKind::scan, plan_scan},
    {"sort", KernelKind::sort, plan_gpu_sort},
    {"fourier", KernelKind::fourier, plan_fourier},
    {"generic", std::nullopt, plan_generic},
});

}  // namespace

PlannedLaunch& NestPlan::add(ir::Schedule schedule, std::string summary) {
  memories = schedule.nest.memories;
  std::string name = name_for(schedule.nest);
  return launches.emplace_back(
      PlannedLaunch{std::move(schedule), {.schedule = std::move(summary)}, std::move(name)});
}

PlannedLaunch& NestPlan::add(LoweredNest lowered, std::string name) {
  ir::Launch launch;
  ir::Kernel kernel = take_kernel(std::move(lowered), launch);
  return launches.emplace_back(PlannedLaunch{std::move(kernel), std::move(launch), std::move(name)});
}

void NestPlan::mark_partial(std::string reason) {
  launches.back().role = PlannedLaunch::Role::partial;
  launches.back().launch.reason = std::move(reason);
}

void NestPlan::add_rest(Nest nest, const Request& request) {
  NestPlan rest =
      plan_nest(std::move(nest), {KernelKind::reduction, request.target, request.options, request.sizes});
  launches = std::move(launches) + std::move(rest.launches);
  memories = std::move(rest.memories);
}

NestPlan plan_nest(Nest nest, const Request& request) {
  // The order of a scatter's loops is part of its meaning, and a scan, a sort or a transform needs its own
  // axis.
  if (request.kind != KernelKind::scatter && request.ordering == nullptr)
    nest = coalesce_loops(split_divided_loops(std::move(nest), request.sizes), request.sizes);
  if (request.kind == KernelKind::product) nest = pin_thin_side(std::move(nest), request.sizes);

  for (const Entry& strategy : request.target.is_gpu() ? std::span<const Entry>(kOnGpu) : kOnCpu) {
    if (strategy.kind.value_or(request.kind) != request.kind) continue;
    std::optional<NestPlan> plan = strategy.plan(nest, request);
    if (!plan) continue;
    for (PlannedLaunch& planned : plan->launches) {
      if (planned.launch.strategy.empty()) planned.launch.strategy = strategy.name;
    }
    return *std::move(plan);
  }
  ir::fail("the last strategy takes any nest");
}

ir::Kernel take_kernel(LoweredNest lowered, ir::Launch& launch) {
  launch.sizes = number_sizes(lowered.kernel);
  launch.scalars = std::move(lowered.scalars);
  launch.tasks = lowered.tasks;
  for (const int memory : lowered.memories) launch.buffers.push_back({memory, 0});
  return std::move(lowered.kernel);
}

tree::Body inside(std::vector<tree::Loop> loops, tree::Body body) {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    loop->body = std::move(loop->body) + std::move(body);
    body.clear();
    body.emplace_back(std::move(*loop));
  }
  return body;
}

std::vector<tree::Loop> task_for_each(VariableSet loops) {
  std::vector<tree::Loop> tasks;
  for (const int variable : loops)
    tasks.push_back({.kind = tree::Loop::Kind::tasks, .variables = VariableSet::of(variable)});
  return tasks;
}

tree::Store all_stores(const Nest& nest) {
  tree::Store all{std::vector<int>(nest.stores.size())};
  std::iota(all.stores.begin(), all.stores.end(), 0);
  return all;
}

}  // namespace plait::passes
