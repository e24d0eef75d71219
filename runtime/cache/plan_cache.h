// Caches executables by the structure of their graphs. A thread finds one that it has used before without
// taking a lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>

#include "ir/algebra/expr.h"
#include "ir/graph/graph.h"
#include "runtime/execute/executable.h"
#include "runtime/settings.h"

namespace plait::runtime {

// Graphs of one structure have the same number of slots, and differ in nothing else. See slot_pattern.h.
struct Signature {
  std::span<const uint32_t> structure;
  std::span<const int64_t> slots;
};

// Returns the graph with these expressions in its slots. The cache fills in Graph::size_count.
using GraphBuilder = absl::FunctionRef<ir::Graph(std::span<const ir::Expr> slots)>;

// Returns an executable that serves the signature, or null if there is none. It leaves the values of the size
// parameters in `sizes`. The result is valid until this thread's next call of this or of build_executable.
const Executable* find_executable(const Signature& signature, const Backend& backend,
                                  const Settings& settings, std::vector<int64_t>& sizes);

// The same, but it builds an executable and adds it to the cache. A slot that has another value in one of
// `other_slots` becomes a size parameter at once, which saves a second plan. They must be slots of the same
// structure.
const Executable& build_executable(const Signature& signature,
                                   std::span<const std::vector<int64_t>> other_slots, const Backend& backend,
                                   const Settings& settings, GraphBuilder build, std::vector<int64_t>& sizes);

// Sets the limit on the estimated size of the keys, plans and code, and returns the previous limit.
size_t set_plan_cache_limit(size_t bytes);

}  // namespace plait::runtime
