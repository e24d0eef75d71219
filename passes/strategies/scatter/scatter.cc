// The strategy for a nest that scatters. Values that may meet in one element are written by one thread, in
// their order, so the result does not depend on the threads.
#include <algorithm>
#include <bit>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// A task goes through all of the values for one vector's width of each, so that is several cache lines.
constexpr int kMaxLanes = 64;
constexpr int kVectorsOfRegisters = 4;
// They stay in the first cache.
constexpr int64_t kStagedValues = 512;
// In additions. Checking a plain index takes nearly as many.
constexpr int kMinStagedCost = 10;
constexpr int kBlockThreads = 128;
constexpr int kMaxOwners = 1024;
constexpr double kMinValuesPerOwner = 8;

// The places of a scatter's operands.
enum Operand : uint8_t { kElement, kIsWritten, kFirstPosition };

// Adds a last loop over owners. Each goes through all of the indices, which is quick, and writes only the
// values whose first position is its own, modulo their number.
void add_owners(Nest& nest, int owners) {
  const int owner = nest.variable_count();
  nest.extents.push_back(owners);
  // The scatter is the last value, as every store takes it.
  Nest::Value scatter = std::move(nest.values.back());
  nest.values.pop_back();
  const auto add = [&](Nest::Value value) {
    value.variables |= value.index.variables();
    for (const Nest::ValueId operand : value.operands) value.variables |= nest.values[operand].variables;
    nest.values.push_back(std::move(value));
    return nest.value_count() - 1;
  };
  const auto number = [&](const Expr& index) {
    return add({.kind = Kind::index, .dtype = DType::i64, .index = index});
  };
  const auto compute = [&](ir::Op op, DType dtype, Nest::ValueId a, Nest::ValueId b) {
    return add({.kind = Kind::compute, .dtype = dtype, .op = op, .operands = {a, b}});
  };
  const Nest::ValueId rightful =
      compute(ir::Op::bit_and, DType::i64, scatter.operands[kFirstPosition], number(owners - 1));
  const Nest::ValueId is_own =
      compute(ir::Op::equal, DType::boolean, rightful, number(Expr::variable(owner)));
  scatter.operands[kIsWritten] =
      compute(ir::Op::bit_and, DType::boolean, scatter.operands[kIsWritten], is_own);
  const Nest::ValueId owned = add(std::move(scatter));
  for (Nest::Store& store : nest.stores) {
    store.value = owned;
    store.loops.insert(owner);
  }
}

// The scatter's computed operands, if computing them a vector at a time saves more than staging them costs.
std::optional<VectorPrologue> find_prologue(const Nest& nest, int variable, const ir::Target& target,
                                            ir::SizeOracle& sizes) {
  VectorPrologue prologue{variable, kStagedValues, target.vector_bytes / 4};
  for (const Nest::ValueId id : nest.values.back().operands) {
    const Nest::Value& operand = nest.values[id];
    if (operand.variables.contains(variable) && !operand.operands.empty() &&
        std::ranges::count(prologue.values, id) == 0)
      prologue.values.push_back(id);
  }
  int cost = 0;
  for (const Nest::Value& value : nest.values) {
    const bool computes = value.kind == Kind::compute || value.kind == Kind::search;
    if (value.variables.contains(variable) && computes) cost += cost_of(nest, value);
  }
  if (cost < kMinStagedCost || sizes.estimate(nest.extents[variable]) < 4 * prologue.lanes)
    return std::nullopt;
  return prologue;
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

LoopChoices for_gpu(Nest nest, VariableSet apart, const ir::Target& target, ir::SizeOracle& sizes) {
  const Estimates estimates(nest, sizes);
  const double streams = estimates.iterations(apart);
  const double wanted = std::min(chunking_for(target).scatter_writers / streams,
                                 estimates.elements() / streams / kMinValuesPerOwner);
  const auto owners =
      static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<double>(wanted, 1, kMaxOwners))));
  std::vector<int> tasks;
  if (owners > 1) {
    tasks.push_back(nest.variable_count());
    add_owners(nest, owners);
  }
  for (const int variable : apart) tasks.push_back(variable);

  LoopChoices choices(nest);
  const auto share_out = [&](int variable, BlockAxis kind, int most) {
    const int threads = power_of_two_covering(sizes.estimate(nest.extents[variable]), most);
    choices.loops[variable] = {.threads = kind, .block = threads};
    return threads;
  };
  if (!tasks.empty()) choices.lane_threads = share_out(tasks.back(), BlockAxis::lanes, kBlockThreads);
  if (tasks.size() > 1)
    choices.row_threads = share_out(tasks.end()[-2], BlockAxis::rows, kBlockThreads / choices.lane_threads);
  choices.tasks = std::move(tasks);
  return choices;
}

}  // namespace

std::optional<NestPlan> plan_scatter(const Nest& nest, const Request& request) {
  const VariableSet apart = nest.stores[0].index.variables();
  const ir::Target& target = request.target;
  LoopChoices choices = target.is_gpu() ? for_gpu(nest, apart, target, request.sizes)
                                        : for_cpu(nest, apart, target, request.sizes);
  std::string summary = summarize(choices, target);
  NestPlan plan;
  plan.add(build_tree(std::move(choices), target), std::move(summary));
  return plan;
}

}  // namespace plait::passes
