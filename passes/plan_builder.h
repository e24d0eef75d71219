// Collects launches into a plan: lowers their schedules, keeps one copy of each kernel, and binds buffers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/algebra/size_oracle.h"
#include "ir/plan/plan.h"
#include "passes/memory/write_in_place.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// A plan whose launches have their kernels. Their buffers and scalars are still the nest's numbers.
struct LoweredPlan {
  NestPlan plan;
  std::vector<Overwrite> overwrites;  // their launches count from the first of these
};

class PlanBuilder {
 public:
  PlanBuilder(const ir::Graph& graph, std::vector<ir::PlanBuffer> buffers);

  LoweredPlan add_kernels(NestPlan plan, const Request& request);
  // Returns the plan's copies, which are valid until the next call.
  std::span<ir::Launch> add_launches(const LoweredPlan& lowered, Bindings bound, std::string_view reason);
  const std::vector<Overwrite>& overwrites() const { return overwrites_; }
  ir::Plan finish() { return std::move(plan_); }

 private:
  ir::Plan plan_;
  std::vector<Overwrite> overwrites_;
  absl::flat_hash_map<std::string, int> kernel_numbers_;
};

}  // namespace plait::passes
