// The strategy for a nest that scatters. Values that may meet in one element are written by one thread, in
// a fixed order, so the result does not depend on the threads.
#include <algorithm>
#include <bit>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/nest/integer_ranges.h"
#include "passes/nest/interior.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// A task goes through all of the values for one vector's width of each, so that is several cache lines.
constexpr int kMaxLanes = 64;
constexpr int kVectorsOfRegisters = 4;
constexpr double kMinStagedValues = 32;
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
