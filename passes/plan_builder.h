// Collects launches into a plan: binds lowered nests to buffers, and keeps one copy of each kernel.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/algebra/size_oracle.h"
#include "ir/plan/plan.h"
#include "passes/fusion/build_nest.h"
#include "passes/lower/lower.h"
#include "passes/memory/write_in_place.h"

namespace plait::passes {

// The launches that compute a nest. Their buffers and scalars are still the nest's numbers.
struct NestLaunches {
  std::vector<ir::Launch> launches;
  std::vector<Nest::Memory> memories;  // the nest's own, then any that hold partial results
  std::vector<Overwrite> overwrites;   // by the last launch
  // If there is a library call: which of the dot's operands each of the launches before it writes out.
  std::optional<std::vector<int>> copied_operands;
};

struct LibraryProduct;

class PlanBuilder {
 public:
  PlanBuilder(const ir::Graph& graph, std::vector<ir::PlanBuffer> buffers);

  ir::Launch add_kernel(const Nest& nest, LoweredNest lowered, ir::SizeOracle& sizes);
  // For a kernel that is not the lowering of a whole nest. The caller tells its work and its traffic.
  ir::Launch add_named_kernel(LoweredNest lowered, std::string_view role);
  ir::Launch add_library_call(const LibraryProduct& product, LoweredNest lowered);
  // Returns the plan's copies, which are valid until the next call.
  std::span<ir::Launch> add_launches(const NestLaunches& launches, BoundNest bound, std::string_view reason);
  const std::vector<Overwrite>& overwrites() const { return overwrites_; }
  ir::Plan finish() { return std::move(plan_); }

 private:
  ir::Plan plan_;
  std::vector<Overwrite> overwrites_;
  absl::flat_hash_map<std::string, int> kernel_numbers_;
};

}  // namespace plait::passes
