// The strategy for a nest that scatters. On a CPU, values that may meet in one element are written by one
// thread, in a fixed order, so the result does not depend on the threads. A GPU's ways are in gpu/.
#include <algorithm>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/nest/integer_ranges.h"
#include "passes/nest/interior.h"
#include "passes/strategies/generic/loop_choices.h"
#include "passes/strategies/scatter/gpu/plan.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// A task goes through all of the values for one vector's width of each, so that is several cache lines.
constexpr int kMaxLanes = 64;
constexpr int kVectorsOfRegisters = 4;
constexpr double kMinStagedValues = 32;

// The places of a scatter's operands.
enum Operand : uint8_t { kElement, kIsWritten };

// The scatter's element and positions, if they are computed. A position is staged before it is widened.
std::vector<Nest::ValueId> operands_to_stage(const Nest& nest, int variable) {
  const Nest::Value& scatter = nest.values.back();
  std::vector<Nest::ValueId> staged;
  for (size_t k = 0; k < scatter.operands.size(); ++k) {
    if (k == kIsWritten) continue;  // the scalar loop compares the positions, as part of its branch
    const Nest::ValueId id = k == kElement ? scatter.operands[k] : before_widening(nest, scatter.operands[k]);
    const Nest::Value& operand = nest.values[id];
    if (operand.variables.contains(variable) && (!operand.operands.empty() || !operand.conditions.empty()) &&
        std::ranges::count(staged, id) == 0)
      staged.push_back(id);
  }
  return staged;
}

// A long loop computes the operands a vector at a time. Its stores go four at a time, and if their order is
// free, from distant places: neighbours often go to one element, and each would wait for the one before.
std::optional<VectorPrologue> find_prologue(const Nest& nest, int variable, const ir::Target& target,
                                            ir::SizeOracle& sizes) {
  const double length = sizes.estimate(nest.extents[variable]);
  if (length < kMinStagedValues) return std::nullopt;
  const bool is_long = length >= kScatterBlock;
  return VectorPrologue{.variable = variable,
                        .block = kScatterBlock,
                        .lanes = target.vector_bytes / 4,
                        .values = operands_to_stage(nest, variable),
                        .seams = is_long ? find_seams(nest, variable, {}) : Conditions(),
                        .copies = is_long ? kScatterStreams : 1,
                        .far_apart = is_long && scatter_combiner(nest.values.back().op)};
}

LoopChoices for_cpu(const Nest& nest, VariableSet apart, const ir::Target& target, ir::SizeOracle& sizes) {
  LoopChoices choices(nest);
  const Nest::Value& scatter = nest.values.back();
  const VariableSet placing = nest.values[scatter.operands[kIsWritten]].variables;
  for (const int variable : apart) {
    choices.tasks.push_back(variable);
    if (variable != apart.last() || placing.contains(variable) ||
        !has_unit_stride(nest.stores[0].index, variable))
      continue;
    const int most =
        std::min(kMaxLanes, kVectorsOfRegisters * target.vector_bytes / byte_size(scatter.dtype));
    LoopChoice& loop = choices.loops[variable];
    loop.block = loop.lanes = power_of_two_covering(sizes.estimate(nest.extents[variable]), most);
  }
  const VariableSet in_order = nest.stores[0].loops - apart;
  if (!in_order.empty() && (apart.empty() || choices.loops[apart.last()].lanes == 1))
    choices.prologue = find_prologue(nest, in_order.last(), target, sizes);
  return choices;
}

}  // namespace

std::optional<NestPlan> plan_scatter(const Nest& nest, const Request& request) {
  const ir::Target& target = request.target;
  if (target.is_gpu()) return plan_gpu_scatter(nest, request);
  LoopChoices choices = for_cpu(nest, nest.stores[0].index.variables(), target, request.sizes);
  std::string summary = summarize(choices, target);
  NestPlan plan;
  plan.add(build_tree(std::move(choices), target), std::move(summary));
  return plan;
}

}  // namespace plait::passes
