// How a CPU runs the loops of any nest: for its vector units, its caches and a pool of threads.
#include <algorithm>
#include <bit>

#include "ir/philox.h"
#include "passes/cost/vector_loops.h"
#include "passes/nest/accesses.h"
#include "passes/nest/interior.h"
#include "passes/strategies/generic/cpu_memory.h"
#include "passes/strategies/generic/kept_values.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

constexpr int kMaxLanes = 64;
constexpr int kFewestLanes = 8;
constexpr int64_t kTaskElements = 4096;
constexpr int64_t kScalarTaskElements = 256;
constexpr int64_t kManyRows = 256;
constexpr int64_t kTileAcross = 128;
constexpr int64_t kTileAlong = 128;
// With so much work in sequence, two registers a step leave the vector units waiting.
constexpr int kDeepChain = 16;
// More keep the core busy by themselves, and their code grows with each lane.
constexpr int64_t kMaxGathersOfWideSteps = 4;
// So little work runs too briefly to repay the time to compile wider steps.
constexpr double kMaxElementsOfNarrowSteps = 192;
constexpr int kLongBody = 256;  // in additions
// With fewer steps, a loop whose borders take only masks is not worth a second copy of its body.
constexpr double kMinStepsForInterior = 8;
// A value is worth a store and a load above this cost.
constexpr int kMinKeptCost = 8;

class CpuScheduler {
 public:
  CpuScheduler(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes)
      : nest_(nest),
        target_(target),
        sizes_(sizes),
        estimates_(nest, sizes),
        choices_(nest),
        vectors_(choose_vector_loops(nest, estimates_, target, sizes).loops) {}

  LoopChoices run() && {
    for (const int variable : vectors_) {
      choices_.loops[variable].lanes = lanes_for(variable);
      set_borders_apart(variable);
      choices_.loops[variable].border_lanes = border_lanes_for(variable);
    }
    share_out(parallel_loops(nest_));
    for (const int variable : VariableSet::below(nest_.variable_count())) {
      const VariableSet around = estimates_.surroundings(variable) - VariableSet::of(variable);
      if (!around.intersects(vectors_)) keep_rows(variable);
    }
    schedule_cpu_memory(choices_, nest_, estimates_, target_, sizes_);
    return std::move(choices_);
  }

 private:
  // The most float arithmetic that one step does in sequence.
  int longest_chain(int variable) const {
    std::vector<int> chains;
    for (const Nest::Value& value : nest_.values) {
      int chain = 0;
      for (const Nest::ValueId operand : value.operands) chain = std::max(chain, chains[operand]);
      const bool is_in_step = value.variables.contains(variable) && !value.is_loop();
      chains.push_back(
          !is_in_step
              ? 0
              : chain + (value.kind == Kind::compute && is_float(value.dtype) ? cost_of(nest_, value) : 0));
    }
    return std::ranges::max(chains);
  }

  // The most values of one step that wait for a later use.
  int most_live(int variable) const {
    std::vector<bool> is_live(nest_.values.size());
    int live = 0;
    int most = 0;
    for (Nest::ValueId id = nest_.value_count() - 1; id >= 0; --id) {
      if (is_live[id]) --live;
      for (const Nest::ValueId operand : nest_.values[id].operands) {
        if (is_live[operand] || !nest_.values[operand].variables.contains(variable)) continue;
        is_live[operand] = true;
        most = std::max(most, ++live);
      }
    }
    return most;
  }

  // For each phase of the reductions that the variable's lanes take part in, their accumulators.
  std::vector<int> accumulators_of_passes(int variable) const {
    const std::vector<int> phases = phases_of(nest_);
    std::vector<int> passes;
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& value = nest_.values[id];
      // The components of a state share the first one's accumulators.
      if (!value.is_loop() || value.reduction.component > 0) continue;
      if (!(value.variables | value.reduction.loops).contains(variable)) continue;
      // Reductions inside the variable's loop may stand inside one another.
      const size_t pass = value.variables.contains(variable) ? 0 : phases[id];
      passes.resize(std::max(passes.size(), pass + 1));
      passes[pass] += static_cast<int>(state_dtypes(nest_, value).size());
    }
    std::erase(passes, 0);
    return passes;
  }

  // Reads of the innermost loop that take their lanes one by one. Those that a tile may transpose are few.
  int64_t count_gathers(int variable) const {
    int64_t count = 0;
    for (const Nest::Value& value : nest_.values) {
      if (!value.reads_memory() || estimates_.iterations(estimates_.place_of(value)) < estimates_.elements())
        continue;
      const std::optional<Expr> stride = value.index.coefficient(variable);
      if (computed_variables(nest_, value).contains(variable)) {
        count += 2;
      } else if (stride && std::abs(stride->as_constant().value_or(kMaxLanes)) > kTinyExtent) {
        ++count;
      }
    }
    return count;
  }

  // Of one iteration, in additions.
  int cost_along(int variable) const {
    int cost = 0;
    for (const Nest::Value& value : nest_.values) {
      if ((value.variables | value.reduction.loops).contains(variable) && value.reduction.component <= 0)
        cost += cost_of(nest_, value);
    }
    return cost;
  }

  // Several registers a step hide latency. A long body would spill them, and be slow to compile.
  int lanes_for(int variable) const {
    const int one_register = target_.vector_bytes / working_bytes(nest_, variable);
    if (has_a_block_a_lane(variable)) return target_.vector_bytes / 4;
    const int cost = cost_along(variable);
    const std::vector<int> passes = accumulators_of_passes(variable);
    const int accumulators = passes.empty() ? 0 : std::ranges::max(passes);
    const bool is_deep = longest_chain(variable) >= kDeepChain;
    int registers = cost > kLongBody
                        ? (is_deep && most_live(variable) <= target_.vector_registers / 4 ? 2 : 1)
                    : is_deep || (accumulators > 0 && cost <= 24 * std::ssize(passes)) ? 4
                                                                                       : 2;
    if (count_gathers(variable) > kMaxGathersOfWideSteps ||
        estimates_.elements() <= kMaxElementsOfNarrowSteps)
      registers = 1;
    while (registers > 1 && registers * accumulators > target_.vector_registers / 2) registers /= 2;

    const int fewest = std::max(one_register, lanes_for_draws(variable, cost));
    int lanes = std::min(kMaxLanes, std::max(one_register * registers, fewest));

    const auto extent = static_cast<int64_t>(estimates_.extent(variable));
    while (lanes > fewest && extent % lanes != 0 && extent < int64_t{4} * lanes) lanes /= 2;
    if (!nest_.extents[variable].is_constant()) return lanes;
    return static_cast<int>(std::min<uint64_t>(lanes, std::bit_ceil(static_cast<uint64_t>(extent))));
  }

  // One register, so that the copies of the body at the ends of a loop are quick to compile.
  int border_lanes_for(int variable) const {
    return std::min(choices_.loops[variable].lanes, target_.vector_bytes / working_bytes(nest_, variable));
  }

  // Of random words. A block's four words and its key, in 64-bit lanes, soon fill the registers.
  bool has_a_block_a_lane(int variable) const {
    return std::ranges::any_of(nest_.values, [&](const Nest::Value& value) {
      return value.op == ir::Op::philox && value.variables.contains(variable) &&
             nest_.values[value.operands[2]].index.coefficient(variable) != Expr(1);
    });
  }

  // Adjacent random words share a block, and it takes a register of blocks, in 64-bit lanes, to fill the
  // vector unit. Their rounds wait for each other, so a short body takes two.
  int lanes_for_draws(int variable, int cost) const {
    const bool draws = std::ranges::any_of(nest_.values, [&](const Nest::Value& value) {
      return value.op == ir::Op::philox && value.variables.contains(variable);
    });
    return !draws || cost > kLongBody ? 1
                                      : ir::kPhiloxWords * target_.vector_bytes / 8 * (cost <= 48 ? 2 : 1);
  }

  // Whether a border is read element by element: it clamps, reflects or wraps, or it needs a mask that the
  // target lacks.
  bool has_slow_borders(int variable) const {
    return std::ranges::any_of(nest_.values, [&](const Nest::Value& value) {
      if (value.kind != Kind::load) return false;
      const bool can_mask =
          target_.min_masked_bytes > 0 && byte_size(value.dtype) >= target_.min_masked_bytes;
      const auto varies = [&](const Expr& condition) { return condition.variables().contains(variable); };
      return !value.index.coefficient(variable) ||
             (!can_mask && std::ranges::any_of(value.conditions, varies));
    });
  }

  void set_borders_apart(int variable) {
    LoopChoice& loop = choices_.loops[variable];
    const double extent = estimates_.extent(variable);
    const bool is_short = extent < kMinStepsForInterior * loop.lanes;
    // One whole step and a tail are each compiled for their own positions.
    const bool is_unrolled = nest_.extents[variable].is_constant() && extent < 2 * loop.lanes;
    if (is_short && (is_unrolled || extent < kMinExtentForInterior || !has_slow_borders(variable))) return;
    if (nest_.extents[variable].variables().empty()) loop.interior = find_interior(nest_, variable, sizes_);
    // Where the ends are not known now, a copy of a long body for each would only take longer to compile.
    loop.shares_borders = !loop.interior.empty() && cost_along(variable) > kLongBody &&
                          (!nest_.windows.empty() || !nest_.extents[variable].is_constant());
    loop.seams = find_seams(nest_, variable, loop.interior);
    // A size class is too coarse for this: in a short row, most steps would be masked after all.
    if (!loop.seams.empty() && !is_short && !has_slow_borders(variable) &&
        sizes_.is_at_most(longest(nest_.extents[variable]),
                          static_cast<int64_t>(kMinStepsForInterior) * loop.lanes - 1))
      loop.seams.clear();
    // Narrower steps leave more of a short loop to its interior.
    while (!loop.interior.empty() && loop.lanes > kFewestLanes && extent < kMinStepsForInterior * loop.lanes)
      loop.lanes /= 2;
  }

  void share_out(VariableSet parallel) {
    const VariableSet vector = parallel & vectors_;
    if (vector.empty()) {
      for (const int variable : parallel) choices_.tasks.push_back(variable);
      // A task of one element would spend its time on finding its position.
      if (!parallel.empty() && estimates_.elements() == estimates_.iterations(parallel))
        choices_.loops[parallel.last()].block = kScalarTaskElements;
      return;
    }
    const int along = vector.first();
    LoopChoice& loop = choices_.loops[along];
    const VariableSet outer = parallel & VariableSet::below(along + 1);
    const double inside = estimates_.elements() / estimates_.iterations(outer);
    // A costly body makes smaller tasks.
    const double elements =
        std::min<double>(kTaskElements, double{ir::kAdditionsPerThread} / std::max(cost_along(along), 1));
    const auto steps = static_cast<uint64_t>(elements / inside / loop.lanes);
    loop.block = loop.lanes * static_cast<int64_t>(std::bit_floor(std::max<uint64_t>(steps, 1)));

    bool splits_rows = true;
    choices_.tile = find_transposed_tile(nest_, estimates_, parallel, along);
    if (choices_.tile) {
      int widest = 1;
      for (const Nest::ValueId load : choices_.tile->loads)
        widest = std::max(widest, byte_size(nest_.values[load].dtype));
      choices_.tile->width = std::min(16, target_.vector_bytes / widest);
      choices_.loops[choices_.tile->across].block = kTileAcross;
      loop.block = kTileAlong;
    } else if (std::ranges::none_of(nest_.values, &Nest::Value::is_loop)) {
      parallel = outer;  // so that one task writes whole cache lines
      // A pipeline has cut its rows already.
      const bool is_cut = !nest_.windows.empty() && !hoists_last_loop(nest_, estimates_, target_);
      splits_rows = !is_cut && !has_many_short_rows(outer - vector, along);
    }
    for (const int variable : parallel - vector) choices_.tasks.push_back(variable);
    if (splits_rows) choices_.tasks.push_back(along);
    if (along == nest_.variable_count() - 1 && !choices_.tile &&
        hoists_last_loop(nest_, estimates_, target_)) {
      choices_.loops[along - 1].block = kTaskElements / nest_.extents[along].constant_term();
      std::swap(choices_.tasks.back(), choices_.tasks.end()[-2]);
    }
  }

  // Splitting a row whose length is a parameter costs each task a division, and hides where the row begins.
  bool has_many_short_rows(VariableSet rows, int along) const {
    const double count = estimates_.iterations(rows);
    return !nest_.extents[along].is_constant() && count >= kManyRows &&
           estimates_.elements() / count <= 2 * kTaskElements;
  }

  void keep_rows(int variable) {
    const std::vector<Nest::ValueId> kept = values_to_keep(nest_, variable, kMinKeptCost);
    const Expr& extent = longest(nest_.extents[variable]);
    // A row of f32 then takes a quarter of the second cache.
    const int64_t most = target_.caches.level2 / 16;
    if (kept.empty() || !sizes_.is_at_most(extent, most)) return;
    LoopChoice& loop = choices_.loops[variable];
    loop.max_steps = (extent.as_constant().value_or(most) + loop.lanes - 1) / loop.lanes;
    choices_.kept = std::move(choices_.kept) + kept;
  }

  const Nest& nest_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  Estimates estimates_;
  LoopChoices choices_;
  VariableSet vectors_;
};

}  // namespace

LoopChoices choose_for_cpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  return CpuScheduler(nest, target, sizes).run();
}

}  // namespace plait::passes
