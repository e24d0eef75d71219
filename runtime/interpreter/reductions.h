// Reductions, with bounds that hold for any reasonable order of the elements.
#pragma once

#include <cstdint>
#include <span>

#include <absl/functional/function_ref.h>

#include "ir/op.h"
#include "runtime/interpreter/estimate.h"
#include "runtime/interpreter/narrow_operands.h"

namespace plait::runtime::interpreter {

// The elements that one result is reduced from, in row-major order. There is at least one.
struct Run {
  ir::DType dtype;
  int64_t count;
  absl::FunctionRef<Estimate(int64_t)> at;
};

// A run for each of the combiner's operands.
Estimate estimate_reduction(ir::Combiner combiner, std::span<const Run> runs, NarrowOperands narrow = {});
// A sum that may add one element after another.
Estimate estimate_plain_sum(const Run& run);

// Visits the result for each number of leading elements, with the position of the last of them.
void estimate_scan(ir::Combiner combiner, const Run& run,
                   absl::FunctionRef<void(int64_t, const Estimate&)> visit);

}  // namespace plait::runtime::interpreter
