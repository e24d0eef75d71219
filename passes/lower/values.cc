#include "passes/lower/values.h"

#include <algorithm>

#include "ir/check.h"
#include "passes/lower/division.h"
#include "passes/lower/indexing.h"
#include "passes/lower/interleave.h"
#include "passes/lower/own_variables.h"
#include "passes/lower/philox.h"
#include "passes/lower/reductions.h"
#include "passes/lower/search.h"
#include "passes/nest/accesses.h"
#include "passes/nest/interior.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using ValueIds = std::vector<Nest::ValueId>;

void prefetch_lines(Scope& scope, int memory, const Expr& index, int lanes) {
  const int per_line = scope.target().caches.line / byte_size(scope.kernel().memories[memory].dtype);
  for (int lane = 0; lane < lanes; lane += per_line)
    scope.add(ir::Prefetch{memory, index.substitute(ir::kLane, lane)});
}

void prefetch_ahead(Scope& scope, const ir::Access& access, int lanes, const Expr& ahead) {
  if (ahead != 0) prefetch_lines(scope, access.memory, access.index + ahead, lanes);
}

// The conditions that are not known to hold, in the kernel's variables.
Conditions open_conditions(const Conditions& conditions, const Scope& scope) {
  Conditions open;
  for (const Expr& condition : conditions) {
    if (std::ranges::count(scope.known, condition) > 0) continue;
    if (is_decided(condition, scope.known)) return ir::Bounds::never();
    open.push_back(scope.bounds().substitute(condition, scope.positions));
    if (std::ranges::count(scope.uniform, condition) > 0) open.back() = open.back().substitute(ir::kLane, 0);
  }
  return scope.bounds().simplify(open);
}

// Conditions under which any lane of a load is active, for those of its conditions that may fail far from its
// memory, as for a part of a concat. A CPU takes hundreds of cycles to find that a masked load from an
// unmapped page has nothing to read.
Conditions near_its_memory(const Nest& nest, const Nest::Value& load, const Scope& scope,
                           const ir::SizeOracle& sizes) {
  constexpr int64_t kNear = 256;  // elements
  Conditions near;
  for (const Expr& condition : load.conditions) {
    const Conditions open = open_conditions({condition}, scope);
    const std::optional<Expr> linear = open.empty() ? std::nullopt : ir::with_unit_stride(open[0], ir::kLane);
    if (!linear) continue;
    const std::optional<ir::Interval> range = ir::Bounds(nest.extents, nullptr).interval(condition);
    if (!range || sizes.sample(range->low) >= -kNear) continue;
    const bool rises = linear->coefficient(ir::kLane) == Expr(1);
    near.push_back(linear->substitute(ir::kLane, rises ? scope.lanes() - 1 : 0));
  }
  return scope.bounds().simplify(near);
}

void add_guards(Conditions& conditions, VariableSet variables, const Scope& scope) {
  std::ranges::copy(scope.guards_of(variables), std::back_inserter(conditions));
}

std::optional<Expr> index_of(const Nest::Value& value, const Scope& scope) {
  if (value.kind != Kind::index) return std::nullopt;
  return scope.bounds().substitute(value.index, scope.positions);
}

// Back ends do as well by themselves for a constant.
bool is_shared_division(const Nest& nest, const Nest::Value& value, const Scope& scope) {
  if (value.op != ir::Op::floor_div && value.op != ir::Op::mod) return false;
  const Nest::Value& divisor = nest.values[value.operands[1]];
  // On a GPU every thread finds the reciprocal again, which pays only for 32 bits.
  const bool pays = is_integer(value.dtype) && (!scope.target().is_gpu() || bit_size(value.dtype) == 32);
  return pays && divisor.kind != Kind::constant && scope.lanes_of(value.variables) > 1 &&
         divisor.variables.empty();
}

}  // namespace

Values::Values(const ir::Schedule& schedule, LoweredNest& result, ir::SizeOracle& sizes)
    : schedule_(schedule),
      nest_(schedule.nest),
      result_(result),
      sizes_(sizes),
      stages_(schedule),
      memory_of_(nest_.memories.size(), -1),
      origins_(nest_.memories.size()) {
  declare_memories();
}

Values::Values(const tree::Produce& stage, std::vector<int> memories, Exprs origins, LoweredNest& result,
               ir::SizeOracle& sizes)
    : schedule_(*stage.schedule),
      nest_(schedule_.nest),
      result_(result),
      sizes_(sizes),
      stages_(schedule_),
      memory_of_(std::move(memories)),
      origins_(std::move(origins)),
      scalar_of_(stage.scalars) {
  declare_memories();
}

void Values::declare_memories() {
  for (const Nest::Value& value : nest_.values) {
    if (value.reads_memory()) declare(value.slot);
    if (value.kind == Kind::mark) declare(value.slot).written = true;
  }
  for (const Nest::Store& store : nest_.stores) declare(store.memory).written = true;
}

State Values::evaluate(Scope& scope, std::span<const Nest::ValueId> wanted) {
  std::vector<bool> needed(nest_.values.size());
  for (const Nest::ValueId id : wanted) needed[id] = true;
  ValueIds missing;
  for (Nest::ValueId id = std::ranges::max(wanted); id >= 0; --id) {
    const Nest::Value& value = nest_.values[id];
    if (!needed[id] || scope.find(id, value.variables)) continue;
    missing.push_back(id);
    // An unrolled reduction computes its elements as it takes them in, so that few are alive at once.
    if (value.kind == Kind::reduce || !value.own_variables().empty() ||
        stages_.complete(id, value.variables) != nullptr)
      continue;
    for (const Nest::ValueId operand : value.operands) needed[operand] = true;
  }
  for (auto id = missing.rbegin(); id != missing.rend(); ++id) {
    Scope& home = scope.home_of(nest_.values[*id].variables);
    if (home.values.contains(*id)) continue;
    const ValueId result = emit(*id, home);
    home.values[*id] = result;
  }
  State results;
  for (const Nest::ValueId id : wanted) results.push_back(value_of(id, scope));
  return results;
}

ValueId Values::operand(Scope& scope, Nest::ValueId id) {
  const LiveStage* stage = stages_.complete(id, scope.bound);
  return stage != nullptr ? stage->load(scope) : evaluate(scope, id);
}

std::optional<ir::Access> Values::as_whole_vector(const Scope& scope, Nest::ValueId id) const {
  const Nest::Value& load = nest_.values[id];
  if (load.kind != Kind::load) return std::nullopt;
  ir::Access access = access_of(load, scope);
  const auto has_lanes = [](const Expr& condition) { return condition.variables().contains(ir::kLane); };
  if (std::ranges::any_of(access.conditions, has_lanes) ||
      !is_aligned(access, scope.lanes_of(load.variables), scope.kernel(), &sizes_))
    return std::nullopt;
  return access;
}

void Values::prefetch(Scope& scope, int memory, const Expr& index, int lanes) const {
  prefetch_lines(scope, memory_of_[memory], index, lanes);
}

void Values::prefetch_row_ends(Scope& row, int variable) const {
  constexpr int kRowsAhead = 4;
  for (size_t id = 0; id < nest_.stores.size(); ++id) {
    const Nest::Store& store = nest_.stores[id];
    const VariableSet rows = store.loops - VariableSet::of(variable);
    if (!schedule_.is_nontemporal[id] || rows == store.loops || rows.empty() || !row.bound.includes(rows))
      continue;
    Exprs positions = row.positions;
    positions[rows.last()] = positions[rows.last()] + kRowsAhead;
    const Range range = row.range(variable);
    for (const Expr& end : {range.begin, range.begin + range.count - 1}) {
      positions[variable] = end;
      prefetch(row, store.memory, row.bounds().substitute(store.index, positions), 1);
    }
  }
}

ir::Memory& Values::declare(int memory) {
  if (memory_of_[memory] < 0) {
    memory_of_[memory] = static_cast<int>(result_.memories.size());
    result_.memories.push_back(memory);
    result_.kernel.memories.push_back(
        {.dtype = nest_.memories[memory].dtype, .alignment = nest_.memories[memory].alignment});
  }
  return result_.kernel.memories[memory_of_[memory]];
}

void Values::emit_stores(Scope& scope, std::span<const int> ids, const State& stored) {
  std::vector<ir::Store> stores;
  for (size_t k = 0; k < ids.size(); ++k) stores.push_back(store_of(scope, ids[k], stored[k]));
  if (!scope.target().is_gpu()) return add_interleaving(scope, std::move(stores), sizes_);
  for (ir::Store& store : stores) scope.add(std::move(store));
}

ir::Store Values::store_of(Scope& scope, int id, ValueId stored) {
  const Nest::Store& store = nest_.stores[id];
  const int lanes = scope.lanes_of(store.loops);
  ir::Access access{memory_of_[store.memory],
                    scope.bounds().substitute(store.index, scope.positions) - origins_[store.memory],
                    {}};
  add_guards(access.conditions, store.loops, scope);
  // Threads that the store's loops do not tell apart all hold its value, and one of them writes it.
  std::vector<const tree::Loop*> loops;
  std::vector<tree::Threads> sharing;
  int told_apart = 1;
  for (const int variable : store.loops) {
    const tree::Loop* loop = scope.binder(variable).opened_by;
    if (loop == nullptr || std::ranges::count(loops, loop) > 0) continue;
    loops.push_back(loop);
    sharing.push_back({loop->thread_count(), loop->threads.stride});
    told_apart *= loop->thread_count();
  }
  for (const tree::Threads threads : {schedule_.lanes_of_block(), schedule_.rows_of_block()}) {
    if (told_apart < schedule_.lane_threads * schedule_.row_threads && threads.count > 1 &&
        std::ranges::count(sharing, threads) == 0)
      access.conditions.push_back(-scope.thread(threads));
  }
  bool is_nontemporal = schedule_.is_nontemporal[id] && access.conditions.empty();
  // A pipeline's ranges start where the nest cannot tell.
  if (is_nontemporal && !nest_.windows.empty() && access.index.coefficient(ir::kLane) == Expr(1) &&
      !scope.binder(scope.vector.last()).opened_by->skew)
    is_nontemporal = is_aligned_along(
        access.index, ir::kLane, scope.target().vector_bytes / byte_size(nest_.memories[store.memory].dtype),
        &sizes_);
  access.aligned = scope.target().is_gpu() && is_aligned(access, lanes, scope.kernel(), &sizes_);
  prefetch_ahead(scope, access, lanes, schedule_.store_prefetch[id]);
  ir::Store statement{std::move(access), stored, lanes, is_nontemporal};
  const Nest::Value& value = nest_.values[store.value];
  return value.kind == Kind::scatter ? scattered(scope, value, std::move(statement)) : statement;
}

ir::Store Values::scattered(Scope& scope, const Nest::Value& scatter, ir::Store store) const {
  store.access.mask = value_of(scatter.operands[1], scope);
  store.access.offset = emit_offset(std::span(scatter.operands).subspan(2), scope);
  if (const std::optional<ir::Op> combiner = scatter_combiner(scatter.op))
    store.value = scope.compute(*combiner, {scope.load(store.access, store.lanes), store.value});
  return store;
}

// The sum of position * stride, each part as far out as it can be.
ValueId Values::emit_offset(std::span<const Nest::ValueId> pairs, Scope& scope) const {
  std::optional<ValueId> sum;
  VariableSet variables;
  for (; !pairs.empty(); pairs = pairs.subspan(2)) {
    const VariableSet own = nest_.values[pairs[0]].variables;
    ValueId part = value_of(pairs[0], scope);
    if (nest_.values[pairs[1]].index != 1)
      part = scope.home_of(own).compute(ir::Op::mul, {part, value_of(pairs[1], scope)});
    variables |= own;
    sum = sum ? scope.home_of(variables).compute(ir::Op::add, {*sum, part}) : part;
  }
  return *sum;
}

ValueId Values::value_of(Nest::ValueId id, const Scope& scope) const {
  return scope.find(id, nest_.values[id].variables).value();
}

ir::Access Values::access_of(const Nest::Value& value, const Scope& scope) const {
  ir::Access access{memory_of_[value.slot],
                    scope.bounds().substitute(index_given(value.index, scope.known), scope.positions) -
                        origins_[value.slot],
                    open_conditions(value.conditions, scope)};
  add_guards(access.conditions, value.variables, scope);
  return access;
}

ValueId Values::emit_mark(const Nest::Value& mark, Scope& scope) const {
  ir::Access access = access_of(mark, scope);
  access.mask = value_of(mark.operands[1], scope);
  scope.add(ir::Store{.access = std::move(access),
                      .value = value_of(mark.operands[2], scope),
                      .lanes = scope.lanes_of(mark.variables),
                      .is_mark = true});
  return value_of(mark.operands[0], scope);
}

ValueId Values::emit_load(Nest::ValueId id, Scope& scope) {
  const Nest::Value& load = nest_.values[id];
  const int lanes = scope.lanes_of(load.variables);
  ir::Access access = access_of(load, scope);
  if (open_conditions(load.conditions, scope) == ir::Bounds::never())
    return scope.constant(ir::Literal{load.dtype, 0}, lanes);
  if (lanes > 1 && !scope.target().is_gpu())
    std::ranges::copy(near_its_memory(nest_, load, scope, sizes_), std::back_inserter(access.conditions));
  if (load.kind == Kind::gather) access.offset = emit_offset(load.operands, scope);
  access.aligned =
      scope.target().is_gpu() && is_aligned(access, lanes, scope.kernel(), &sizes_) &&
      keeps_alignment(nest_, load, scope.vector.last(), aligned_elements(lanes, load.dtype), sizes_);
  prefetch_ahead(scope, access, lanes, schedule_.load_prefetch[id]);
  return scope.load(std::move(access), lanes);
}

ValueId Values::emit(Nest::ValueId id, Scope& scope) {
  const Nest::Value& value = nest_.values[id];
  if (const LiveStage* stage = stages_.complete(id, value.variables)) return stage->load(scope);
  switch (value.kind) {
    case Kind::constant:
      return scope.constant({value.dtype, value.bits});
    case Kind::scalar: {
      const ValueId result = scope.add_value({value.dtype});
      scope.add(ir::ScalarArgument{result, static_cast<int>(result_.scalars.size())});
      result_.scalars.push_back(scalar_of_.empty() ? value.slot : scalar_of_[value.slot]);
      result_.kernel.scalars.push_back(value.dtype);
      return result;
    }
    case Kind::index: {
      const ValueId result = scope.add_value({value.dtype, scope.lanes_of(value.variables)});
      scope.add(ir::IndexValue{result, scope.bounds().substitute(value.index, scope.positions)});
      return result;
    }
    case Kind::predicate: {
      Conditions open = open_conditions(value.conditions, scope);
      if (open.empty() || open == ir::Bounds::never())
        return scope.constant(open.empty() ? 1 : 0, DType::boolean);
      return scope.predicate(std::move(open));
    }
    case Kind::load:
    case Kind::gather:
      return emit_load(id, scope);
    case Kind::mark:
      return emit_mark(value, scope);
    case Kind::search:
      return lower_search(scope,
                          {value.op, access_of(value, scope), nest_.values[value.operands[1]].index,
                           value_of(value.operands[2], scope), value_of(value.operands[0], scope),
                           scope.lanes_of(value.variables)},
                          scope.kernel().index_dtype);
    case Kind::pack:
      return lower_pack(scope, value, *this);
    case Kind::lookup:
      return lower_lookup(scope, value, *this);
    case Kind::at:
      return lower_at(scope, value, *this);
    case Kind::scatter:
      return value_of(value.operands[0], scope);
    case Kind::compute: {
      State operands;
      for (const Nest::ValueId operand : value.operands) operands.push_back(value_of(operand, scope));
      // In the interior, even a predicate that an outer loop has computed may be known.
      if (value.op == ir::Op::select && nest_.values[value.operands[0]].kind == Kind::predicate) {
        const Conditions open = open_conditions(nest_.values[value.operands[0]].conditions, scope);
        if (open.empty() || open == ir::Bounds::never())
          return scope.widen(operands[open.empty() ? 1 : 2], scope.lanes_of(value.variables));
      }
      if (value.op == ir::Op::philox) {
        return lower_philox(
            scope, scope.home_of(nest_.values[value.operands[0]].variables),
            {operands[0], operands[1], operands[2], index_of(nest_.values[value.operands[2]], scope)});
      }
      if (is_shared_division(nest_, value, scope)) {
        return lower_shared_division(scope, scope.home_of(nest_.values[value.operands[1]].variables),
                                     value.op, operands[0], operands[1]);
      }
      return scope.compute(value.op, value.dtype, std::move(operands));
    }
    case Kind::reduce:
      break;
  }
  ir::check(!value.is_loop(), "a Reduce or an Mma computes each reduction loop");
  const Reducer reducer(scope, schedule_, {&id, 1}, {}, false);
  const auto elements = [&](Scope& inner, std::span<const Nest::ValueId> wanted) {
    return evaluate(inner, wanted);
  };
  return reducer.finish(reducer.take_in(scope, reducer.start(), elements))[0];
}

}  // namespace plait::passes
