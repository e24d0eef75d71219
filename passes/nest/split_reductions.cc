#include "passes/nest/split_reductions.h"

#include <algorithm>
#include <bit>

#include "ir/graph/graph.h"
#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using ValueIds = std::vector<Nest::ValueId>;

// The loops before `variable` go to the tasks whole, and `variable` in chunks.
struct Cut {
  int variable;
  int64_t chunk;
  bool down_columns;
};

// Whether the reductions over `loops` can move to a nest of their own, with the stores over those loops.
bool can_separate(const Nest& nest, VariableSet loops, VariableSet rows) {
  ValueIds reductions;
  ValueIds moved;
  ValueIds staying;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (!value.reduction.loops.intersects(loops)) continue;
    if (value.reduction.loops != loops || value.reduction.within != rows || value.reduction.fixed_order)
      return false;
    reductions.push_back(id);
    moved.insert(moved.end(), value.operands.begin(), value.operands.end());
  }
  for (const Nest::Store& store : nest.stores)
    (store.loops.intersects(loops) ? moved : staying).push_back(store.value);

  // A reduction that both nests computed might be summed in two orders.
  const std::vector<bool> in_chunks = needed_by(nest, moved);
  const std::vector<bool> in_rest = needed_by(nest, staying, reductions);
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (in_chunks[id] && value.is_loop() && (in_rest[id] || value.reduction.loops == loops)) return false;
  }
  return true;
}

std::optional<Cut> cut_at(VariableSet loops, double iterations, bool down_columns,
                          const Estimates& estimates) {
  for (; !loops.empty(); loops.erase(loops.last())) {
    if (estimates.extent(loops.last()) > iterations) {
      const uint64_t chunk = std::bit_floor(static_cast<uint64_t>(std::max(1.0, iterations)));
      return Cut{loops.last(), static_cast<int64_t>(chunk), down_columns};
    }
    iterations /= estimates.extent(loops.last());
  }
  return std::nullopt;
}

std::optional<Cut> choose_cut(const Nest& nest, VariableSet loops, VariableSet rows, const Chunking& chunking,
                              const Estimates& estimates) {
  const bool down_columns = !rows.empty() && std::ranges::any_of(nest.values, [&](const Nest::Value& value) {
    return value.reads_memory() && value.variables.intersects(loops) &&
           has_unit_stride(value.index, rows.last());
  });
  double inner = 1;
  for (int variable = 0; variable < nest.variable_count(); ++variable) {
    const VariableSet around = estimates.surroundings(variable);
    if (around.includes(loops)) inner = std::max(inner, estimates.iterations(around - loops - rows));
  }
  double cost = 0;
  for (const Nest::Value& value : nest.values)
    cost += value.variables.intersects(loops) ? cost_of(nest, value) : 0;
  for (const Nest::Store& store : nest.stores) cost += store.loops.intersects(loops) ? ir::kMemoryCost : 0;
  const double elements = estimates.iterations(rows | loops) * inner;
  if (chunking.is_worth_one_task(elements, cost)) return std::nullopt;
  const double weight = std::max(1.0, cost / chunking.ordinary_cost);
  const double columns = down_columns ? std::min(chunking.chunk_columns, estimates.extent(rows.last())) : 1;
  if (estimates.iterations(rows) / columns >= chunking.enough_rows) return std::nullopt;
  const bool is_product = std::ranges::any_of(nest.values, [&](const Nest::Value& value) {
    return value.reduction.loops == loops && value.reduction.combiner == ir::Combiner::dot;
  });
  // A chunk is smaller if that makes enough tasks, but is still worth a task.
  const double least = is_product ? chunking.least_chunk / weight : chunking.chunk / weight;
  const double worthwhile = chunking.least_work / chunking.work_of(1, cost);
  const double chunk =
      std::clamp(elements / chunking.enough_tasks, std::min(least, worthwhile), chunking.chunk / weight);
  return cut_at(loops, chunk / (inner * columns), down_columns, estimates);
}

// The same nest, with the loop of the cut as one over chunks and one inside a chunk.
Nest cut_into_chunks(const Nest& nest, const Cut& cut, ir::SizeOracle& sizes) {
  const Expr& extent = nest.extents[cut.variable];
  const Expr start = Expr::variable(cut.variable) * cut.chunk;
  const Expr length = is_multiple_of(extent, cut.chunk) ? Expr(cut.chunk) : min(cut.chunk, extent - start);
  const auto [extents, renaming] = replace_variable(nest, cut.variable, {ceil_div(extent, cut.chunk), length},
                                                    start + Expr::variable(cut.variable + 1));
  return rename(nest, extents, renaming, sizes);
}

// `across` are the reduction loops that tasks share out, and `inside` those that one task runs.
SplitNest separate(const Nest& nest, VariableSet rows, VariableSet across, VariableSet inside,
                   bool down_columns, ir::SizeOracle& sizes) {
  Expr index;
  Expr count = 1;
  for (const VariableSet part : {down_columns ? across : rows, down_columns ? rows : across}) {
    for (const int variable : part) {
      index = index * nest.extents[variable] + Expr::variable(variable);
      count = count * nest.extents[variable];
    }
  }

  NestBuilder chunks(nest.extents, nest.memories, sizes);
  Exprs rest_extents = nest.extents;
  for (const int variable : inside) rest_extents[variable] = 1;
  NestBuilder rest(std::move(rest_extents), nest.memories, sizes);
  ValueIds in_chunks;
  ValueIds in_rest;
  const auto copy = [](Nest::Value value, const ValueIds& copies) {
    for (Nest::ValueId& operand : value.operands) operand = copies[operand];
    return value;
  };
  for (const Nest::Value& value : nest.values) {
    Nest::Value first = copy(value, in_chunks);
    Nest::Value second = copy(value, in_rest);
    if (value.reduction.loops == (across | inside)) {
      first.reduction.loops = inside;
      first.reduction.within = rows | across;
      second.reduction.loops = across;
      second.reduction.merges_states = true;
      second.operands.clear();
      for (const DType dtype : state_dtypes(nest, value)) {
        const Nest::Memory partial{.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = count};
        first.dtype = dtype;
        first.reduction.component = static_cast<int>(second.operands.size());
        chunks.add(Nest::Store{.memory = chunks.add_memory(partial),
                               .index = index,
                               .value = chunks.add(first),
                               .loops = rows | across});
        second.operands.push_back(rest.add(Nest::Value{
            .kind = Kind::load, .dtype = dtype, .slot = rest.add_memory(partial), .index = index}));
      }
    }
    in_chunks.push_back(chunks.add(std::move(first)));
    in_rest.push_back(rest.add(std::move(second)));
  }
  for (Nest::Store store : nest.stores) {
    const bool moves = store.loops.intersects(across | inside);
    store.value = (moves ? in_chunks : in_rest)[store.value];
    (moves ? chunks : rest).add(std::move(store));
  }
  return {std::move(chunks).finish(), std::move(rest).finish()};
}

SplitNest split_at(const Nest& nest, VariableSet loops, VariableSet rows, const Cut& cut,
                   ir::SizeOracle& sizes) {
  // Every variable after the cut moves up by one.
  const VariableSet across = loops & VariableSet::below(cut.variable + 1);
  const VariableSet inside = VariableSet::from_bits((loops - VariableSet::below(cut.variable)).bits() << 1);
  return separate(cut_into_chunks(nest, cut, sizes), rows, across, inside, cut.down_columns, sizes);
}

}  // namespace

std::optional<SplitNest> split_into_chunks(const Nest& nest, VariableSet loops, double iterations,
                                           ir::SizeOracle& sizes) {
  const std::optional<Cut> cut = cut_at(loops, iterations, true, Estimates(nest, sizes));
  if (!cut) return std::nullopt;
  return split_at(nest, loops, parallel_loops(nest), *cut, sizes);
}

SplitNest split_outermost_loop(const Nest& nest, Nest::ValueId reduction, int64_t chunk,
                               ir::SizeOracle& sizes) {
  const Nest::Value& value = nest.values[reduction];
  return split_at(nest, value.reduction.loops, value.variables,
                  {.variable = value.reduction.loops.first(), .chunk = chunk, .down_columns = true}, sizes);
}

std::optional<SplitNest> split_reductions(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  const VariableSet rows = parallel_loops(nest);
  const Estimates estimates(nest, sizes);
  for (const Nest::Value& value : nest.values) {
    const VariableSet loops = value.reduction.loops;
    if (loops.empty() || value.reduction.within != rows) continue;
    const std::optional<Cut> cut = choose_cut(nest, loops, rows, chunking_for(target), estimates);
    if (cut && can_separate(nest, loops, rows)) return split_at(nest, loops, rows, *cut, sizes);
  }
  return std::nullopt;
}

}  // namespace plait::passes
