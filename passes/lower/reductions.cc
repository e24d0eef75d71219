#include "passes/lower/reductions.h"

#include <algorithm>

#include "passes/cost/chunking.h"
#include "passes/lower/combine_lanes.h"

namespace plait::passes {
namespace {

void append(State& all, const State& more) { all.insert(all.end(), more.begin(), more.end()); }

State take(const ValueId*& next, size_t count) {
  next += count;
  return {next - count, next};
}

}  // namespace

Reducer::Reducer(Scope& scope, const ir::Schedule& schedule, std::span<const Nest::ValueId> reductions,
                 std::vector<const tree::Loop*> loops, bool partial)
    : scope_(scope), schedule_(schedule), nest_(schedule.nest), loops_(std::move(loops)) {
  for (const Nest::ValueId id : reductions) add_member(nest_.values[id]);
  if (!loops_.empty()) lanes_ = scope.lanes_of(nest_.values[reductions[0]].variables);
  for (const tree::Loop* loop : loops_) {
    lanes_ = std::max(lanes_, loop->lanes);
    reduces_lanes_ |= loop->lanes > 1;
  }
  for (Part& part : parts_) {
    if (has_same_scores_in_every_lane(*part.value)) part.accumulator.share_scores();
  }
  if (partial || !is_long()) return;
  for (Part& part : parts_) {
    part.step_dtype = step_dtype_for(*part.value);
    in_runs_ |= part.accumulator.needs_runs() || part.step_dtype.has_value();
  }
}

std::optional<DType> Reducer::step_dtype_for(const Nest::Value& value) const {
  if (!finds_position(value.reduction.combiner) || value.reduction.merges_states ||
      value.operands.size() != 2 || loops_.size() != 1 || lanes_ == 1 || scope_.target().is_gpu())
    return std::nullopt;
  const tree::Loop& loop = *loops_[0];
  const Nest::Value& position = nest_.values[value.operands[1]];
  const int bytes = byte_size(nest_.values[value.operands[0]].dtype);
  if (bytes > 2 || !loop.peels_tail || loop.variables.size() > 1 ||
      position.kind != Nest::Value::Kind::index || position.index.coefficient(loop.variable()) != Expr(1))
    return std::nullopt;
  return bytes == 1 ? DType::u8 : DType::u16;
}

int64_t Reducer::steps_of_a_run() const { return std::max<int64_t>(1, kRunLength / elements_per_step_); }

ValueId Reducer::positions_of(Scope& scope, const Part& part, const Expr& run, ValueId steps) const {
  const tree::Loop& loop = *loops_[0];
  const Nest::Value& position = nest_.values[part.value->operands[1]];
  Exprs positions = scope.positions;
  positions[loop.variable()] = scope.range(loop.variable()).begin + run * steps_of_a_run() * loop.lanes;
  Expr first = scope.bounds().substitute(position.index.substitute(loop.variable(), 0), positions) +
               positions[loop.variable()] + lane_among(loop.lanes);
  const int lanes = first.variables().contains(ir::kLane) ? lanes_ : 1;
  const ValueId further = scope.compute(ir::Op::mul, {scope.compute(ir::Op::cast, position.dtype, {steps}),
                                                      scope.constant(loop.lanes, position.dtype)});
  return scope.compute(ir::Op::add, {scope.index(std::move(first), position.dtype, lanes), further});
}

void Reducer::add_member(const Nest::Value& value) {
  const auto same = std::ranges::find_if(parts_, [&](const Part& part) {
    return part.value->operands == value.operands &&
           part.value->reduction.combiner == value.reduction.combiner;
  });
  members_.emplace_back(same - parts_.begin(), value.reduction.component);
  if (same != parts_.end()) return;
  parts_.push_back(
      {&value, Accumulator(value.reduction.combiner, state_dtypes(nest_, value), scope_.target().has_fma),
       static_cast<size_t>(element_arity(nest_, value))});
  elements_per_step_ =
      std::max<int64_t>(elements_per_step_, std::ssize(value.operands) / element_arity(nest_, value));
}

bool Reducer::has_same_scores_in_every_lane(const Nest::Value& value) const {
  return value.reduction.combiner == ir::Combiner::softmax_dot && value.operands.size() == 2 &&
         !reduces_lanes_ && !nest_.values[value.operands[0]].variables.intersects(scope_.vector);
}

bool Reducer::is_long() const {
  int64_t length = elements_per_step_;
  for (const tree::Loop* loop : loops_) {
    if (loop->unrolled_steps > 0) continue;
    const std::optional<int64_t> steps =
        ceil_div(nest_.extents[loop->variable()], loop->width()).as_constant();
    if (!steps || *steps > kRunLength || (length *= *steps) > kRunLength) return true;
  }
  return false;
}

// Under which a step of the loops is inside their extents.
Conditions Reducer::guards_up_from(const Scope& inner) const {
  Conditions guards;
  for (const Scope* scope = &inner; scope != &scope_; scope = scope->parent()) {
    guards.insert(guards.end(), scope->guard.begin(), scope->guard.end());
  }
  return guards;
}

State Reducer::start() const {
  State initial;
  for (const Part& part : parts_)
    append(initial,
           in_runs_ ? part.accumulator.start_total(scope_, lanes_) : part.accumulator.start(scope_, lanes_));
  return initial;
}

State Reducer::iterate(Scope& scope, const tree::Loop& loop, const State& initial, LoopBody body) const {
  if (!in_runs_ || &loop != loops_.back()) return passes::iterate(scope, loop, initial, body);
  const auto start = [&](Scope& inner, bool masked) {
    const bool in_step = !masked && guards_up_from(inner).empty();
    State state;
    for (const Part& part : parts_) {
      append(state, part.accumulator.start(inner, lanes_, in_step && !part.value->reduction.merges_states));
      if (part.step_dtype) state.back() = inner.constant(ir::Literal{*part.step_dtype, 0}, lanes_);
    }
    return state;
  };
  const auto add = [&](Scope& inner, const State& total, const State& run, const Expr& number) {
    const ValueId* next_total = total.data();
    const ValueId* next_run = run.data();
    State result;
    for (const Part& part : parts_) {
      const State so_far = take(next_total, part.accumulator.total_size());
      State own = take(next_run, part.accumulator.size());
      if (part.step_dtype) own.back() = positions_of(inner, part, number, own.back());
      append(result, part.step_dtype ? part.accumulator.add(inner, so_far, own)
                                     : part.accumulator.add_run(inner, so_far, own));
    }
    return result;
  };
  const Runs runs{steps_of_a_run(), start, add};
  return passes::iterate(scope, loop, initial, body, &runs);
}

State Reducer::take_in(Scope& scope, const State& current, Evaluate evaluate) const {
  const Conditions guards = guards_up_from(scope);
  std::optional<ValueId> is_inside;
  const ValueId* next_state = current.data();
  State result;
  for (const Part& part : parts_) {
    const State before = take(next_state, part.accumulator.size());
    const State state = add_elements(scope, part, before, evaluate);
    if (!guards.empty() && !is_inside) is_inside = scope.predicate(guards);
    for (size_t k = 0; k < state.size(); ++k) {
      result.push_back(is_inside ? scope.select(*is_inside, state[k], before[k]) : state[k]);
    }
  }
  return result;
}

State Reducer::add_elements(Scope& scope, const Part& part, const State& before, Evaluate evaluate) const {
  const Nest::Reduction& reduction = part.value->reduction;
  const std::span<const Nest::ValueId> operands = part.value->operands;
  const size_t elements = operands.size() / part.arity;
  // Only one loop of single elements is sure to meet the positions in order.
  const bool merges = reduction.merges_states ||
                      (finds_position(reduction.combiner) && (loops_.size() != 1 || elements != 1));
  if (part.step_dtype) {
    const Expr step =
        scope.bounds().simplify(floor_div(scope.slot.substitute(ir::kLane, 0), loops_[0]->lanes));
    const ValueId number = scope.index(mod(step, steps_of_a_run()), DType::i32);
    const ValueId element = evaluate(scope, operands.first(1))[0];
    return part.accumulator.add(scope, before,
                                {element, scope.compute(ir::Op::cast, *part.step_dtype, {number})});
  }
  // Many elements go to two sums in turn, which halves the wait for each addition.
  const bool alternates =
      elements > 2 * kTinyExtent && !reduction.fixed_order &&
      (reduction.combiner == ir::Combiner::sum || reduction.combiner == ir::Combiner::dot);
  absl::InlinedVector<State, 2> states = {before};
  if (alternates) states.push_back(part.accumulator.start(scope, lanes_));
  for (size_t k = 0; k < elements; ++k) {
    const State element = evaluate(scope, operands.subspan(k * part.arity, part.arity));
    State& state = states[k % states.size()];
    state =
        merges ? part.accumulator.merge(scope, state, element) : part.accumulator.add(scope, state, element);
  }
  return alternates ? part.accumulator.merge(scope, states[0], states[1]) : states[0];
}

State Reducer::finish(const State& carried) const {
  std::vector<State> states;
  const ValueId* next = carried.data();
  for (const Part& part : parts_) {
    const Accumulator& accumulator = part.accumulator;
    State state = take(next, in_runs_ ? accumulator.total_size() : accumulator.size());
    if (in_runs_) state = accumulator.total_to_state(scope_, state);
    if (reduces_lanes_) state = combine_lanes(scope_, accumulator, std::move(state));
    for (const tree::Loop* loop : loops_)
      state = combine_threads(scope_, schedule_, loop->threads, accumulator, std::move(state));
    states.push_back(std::move(state));
  }
  State results;
  for (const auto& [part, component] : members_) {
    results.push_back(component == Nest::Reduction::kFinished
                          ? parts_[part].accumulator.finish(scope_, states[part])
                          : states[part][component]);
  }
  return results;
}

}  // namespace plait::passes
