#include "passes/strategies/scatter/gpu/plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/strategies/scatter/gpu/atomics.h"
#include "passes/strategies/scatter/gpu/direct.h"
#include "passes/strategies/scatter/gpu/limits.h"
#include "passes/strategies/scatter/gpu/segments.h"
#include "passes/strategies/zeroed_memory.h"

namespace plait::passes {
namespace {

// With columns enough to fill the GPU, a thread may take more values in turn.
constexpr double kManyColumns = 1 << 16;
constexpr int64_t kMostValuesInTurn = 256;
// Comparing all pairs of positions saves two launches. These limits keep it quicker than those.
constexpr int64_t kMostComparedValues = 1024;
constexpr double kMostComparisons = 1 << 23;
// Clearing a table of this size takes hardly longer than a launch does.
constexpr int64_t kSmallTable = 1 << 20;

bool has_few_values_in_turn(const ScatterNest& scatter, ir::SizeOracle& sizes) {
  const bool fills_the_gpu = sizes.estimate(scatter.count(scatter.columns)) >= kManyColumns;
  return sizes.is_at_most(scatter.count(scatter.meeting),
                          fills_the_gpu ? kMostValuesInTurn : kFewScatteredValues);
}

bool has_few_pairs(const ScatterNest& scatter, const ir::Target& target, ir::SizeOracle& sizes) {
  const Expr count = scatter.count(scatter.meeting);
  if (is_tiny(count) || !sizes.is_at_most(count, kMostComparedValues)) return false;
  const double bytes_of_a_row = sizes.estimate(scatter.count(scatter.columns)) * byte_size(scatter.dtype);
  const double warps = sizes.estimate(scatter.count(scatter.batches | scatter.meeting)) *
                       std::ceil(bytes_of_a_row / (target.warp_size * target.vector_bytes));
  return warps * std::max<double>(sizes.estimate(count), target.warp_size) <= kMostComparisons;
}

// A table has an entry for each row of columns that values can go to.
Expr table_size(const ScatterNest& scatter) { return scatter.count(scatter.batches) * scatter.places(); }

bool has_small_table(const ScatterNest& scatter, ir::SizeOracle& sizes) {
  const Expr most = max(kMaxTableElementsPerValue * scatter.count(scatter.loops()), kSmallTable);
  return sizes.assume_nonnegative(most - table_size(scatter));
}

void add_last_values(NestPlan& plan, ScatterNest scatter, const Request& request) {
  const char* const reason = "a scatter first finds the last value for each element";
  const bool is_narrow =
      request.sizes.is_at_most(scatter.count(scatter.meeting), std::numeric_limits<int32_t>::max());
  const DType dtype = is_narrow ? DType::i32 : DType::i64;
  scatter.nest.values.push_back({.kind = Nest::Value::Kind::index,
                                 .dtype = dtype,
                                 .index = scatter.flat_position(scatter.meeting),
                                 .variables = scatter.meeting});
  ScatterNest winners = scatter;
  winners.op = ir::Op::scatter_max;
  winners.dtype = dtype;
  winners.element = scatter.nest.value_count() - 1;
  winners.subscripts = scatter.dense_subscripts();
  winners.index = scatter.flat_position(scatter.batches) * scatter.places();
  winners.results = {add_zeroed_memory(plan, dtype, table_size(scatter), request, reason)};
  winners.columns = {};
  add_atomic_scatter(plan, winners, request);
  plan.launches.back().launch.bytes_read = winners.count(winners.loops()) * byte_size(DType::i64);
  plan.mark_partial(reason);
  add_scatter_of_winners(plan, scatter, winners, request);
}

}  // namespace

NestPlan plan_gpu_scatter(const Nest& nest, const Request& request) {
  const ScatterNest scatter(nest);
  NestPlan plan{.memories = nest.memories};
  if (!scatter.meeting.empty() && has_atomics(scatter)) {
    add_atomic_scatter(plan, scatter, request);
  } else if (scatter.op == ir::Op::scatter && has_few_pairs(scatter, request.target, request.sizes)) {
    add_scatter_by_comparing(plan, scatter, request);
  } else if (has_few_values_in_turn(scatter, request.sizes)) {
    add_scatter_in_turn(plan, scatter, request);
  } else if (scatter.op == ir::Op::scatter && has_small_table(scatter, request.sizes)) {
    add_last_values(plan, scatter, request);
  } else {
    add_sorted_scatter(plan, scatter, request);
  }
  return plan;
}

}  // namespace plait::passes
