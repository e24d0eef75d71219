// A strategy plans one family of kernels: it takes a nest, and gives the schedules of the launches that
// compute it, or declines. Each has a folder here, and a row in the tables of strategy.cc.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/nest/schedule.h"
#include "ir/plan/plan.h"
#include "passes/fusion/build_nest.h"
#include "passes/kernel_kind.h"
#include "passes/lower/lower.h"
#include "passes/pipeline.h"

namespace plait::passes {

struct Request {
  KernelKind kind;
  const ir::Target& target;
  const Options& options;
  ir::SizeOracle& sizes;
  const Ordering* ordering = nullptr;  // of a scan, a sort or a transform
};

struct PlannedLaunch {
  enum class Role : uint8_t {
    result,        // it makes the nest's stores
    partial,       // it leaves partial results for a later launch
    operand_copy,  // it writes out one of a dot's operands for a library
    library_call,
  };

  // Scans, sorts, transforms and the fallbacks of library calls write their kernels themselves, and fill in
  // the launch's sizes and work. It is ignored if the launch has ir::kNoKernel.
  std::variant<ir::Schedule, ir::Kernel> code;
  ir::Launch launch;  // its buffers and scalars are the nest's numbers
  std::string name;   // the words in the kernel's symbol
  Role role = Role::result;
  int operand = 0;  // of a copy: which of the dot's
};

struct NestPlan {
  std::vector<PlannedLaunch> launches;
  std::vector<Nest::Memory> memories;  // the nest's own, and then those of partial results

  // `summary` is in the user's terms.
  PlannedLaunch& add(ir::Schedule schedule, std::string summary);
  PlannedLaunch& add(LoweredNest lowered, std::string name);
  // The last launch leaves partial results, for this reason.
  void mark_partial(std::string reason);
  // Adds the launches for what is left of the work, which needs no special strategy.
  void add_rest(Nest nest, const Request& request);
};

// By the first strategy for the request's kind that does not decline.
NestPlan plan_nest(Nest nest, const Request& request);

using Strategy = std::optional<NestPlan>(const Nest& nest, const Request& request);
Strategy plan_generic, plan_gemv, plan_convolution, plan_cpu_gemm, plan_gpu_gemm, plan_cpu_attention,
    plan_gpu_attention, plan_scatter, plan_scan, plan_cpu_sort, plan_gpu_sort, plan_fourier;

// Moves the kernel's arguments and its tasks into a launch, and gives the kernel sizes of its own.
ir::Kernel take_kernel(LoweredNest lowered, ir::Launch& launch);

// `body` inside the loops, which are the outermost first.
tree::Body inside(std::vector<tree::Loop> loops, tree::Body body);

// The one after the other.
template <class Item>
std::vector<Item> operator+(std::vector<Item> first, std::vector<Item> second) {
  std::ranges::move(second, std::back_inserter(first));
  return first;
}

// One task for each iteration.
std::vector<tree::Loop> task_for_each(VariableSet loops);

tree::Store all_stores(const Nest& nest);

}  // namespace plait::passes
