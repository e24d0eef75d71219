#include "passes/lower/scope.h"

#include <algorithm>

#include "ir/check.h"
#include "ir/graph/graph.h"

namespace plait::passes {

Scope::Scope(ir::Kernel& kernel, const ir::Target& target)
    : kernel_(&kernel), target_(&target), statements_(&kernel.body) {
  set_lanes(1);
}

Scope::Scope(Scope& parent, std::vector<ir::Statement>& statements)
    : bound(parent.bound),
      vector(parent.vector),
      positions(parent.positions),
      known(parent.known),
      uniform(parent.uniform),
      jams(parent.jams),
      thread_number(parent.thread_number),
      shared_bytes(parent.shared_bytes),
      root_(parent.root_),
      kernel_(parent.kernel_),
      target_(parent.target_),
      extents_(parent.extents_),
      parent_(&parent),
      statements_(&statements),
      bounds_(parent.bounds_),
      depth_(parent.depth_ + 1),
      lanes_(parent.lanes_) {}

State Scope::loop(ir::LoopKind kind, const Expr& begin, const Expr& end, const State& initial, Body body) {
  const bool is_serial = kind == ir::LoopKind::serial || kind == ir::LoopKind::unrolled;
  const std::optional<int64_t> trips = is_serial ? (end - begin).as_constant() : std::nullopt;
  if (trips && *trips <= 0) return initial;
  if (trips == 1) {
    const auto inner = std::unique_ptr<Scope>(new Scope(*this, *statements_));
    return body(*inner, begin, initial);
  }

  return write_loop(kind, begin, end, initial, body);
}

State Scope::write_loop(ir::LoopKind kind, const Expr& begin, const Expr& end, const State& initial,
                        Body body) {
  ir::Loop loop{.kind = kind, .variable = depth_ + 1, .begin = begin, .end = end};
  // On the heap, because loops nest deeply and the stack may be small.
  const auto inner = std::unique_ptr<Scope>(new Scope(*this, loop.body));
  inner->bounds_.set_range(loop.variable, begin, end);
  State current;
  for (const ValueId value : initial) current.push_back(add_value(type_of(value)));
  const State next = body(*inner, Expr::variable(loop.variable), current);
  State results;
  for (size_t k = 0; k < initial.size(); ++k) {
    results.push_back(add_value(type_of(initial[k])));
    loop.carried.push_back(
        {initial[k], current[k], inner->widen(next[k], type_of(initial[k]).lanes), results[k]});
  }
  add(std::move(loop));
  return results;
}

void Scope::repeat(ir::LoopKind kind, const Expr& begin, const Expr& end,
                   absl::FunctionRef<void(Scope&, const Expr&)> body) {
  loop(kind, begin, end, {}, [&](Scope& inner, const Expr& counter, const State& /*none*/) {
    body(inner, counter);
    return State();
  });
}

void Scope::nest(absl::FunctionRef<void(Scope&)> body) {
  body(*std::unique_ptr<Scope>(new Scope(*this, *statements_)));
}

void Scope::bind(int variable, const Expr& position, int lanes, const Conditions& inside) {
  if (lanes > 1) {
    set_lanes(lanes);
    vector = VariableSet::of(variable);
  }
  binds.insert(variable);
  bound.insert(variable);
  positions[variable] = position;
  for (Expr& condition : bounds_.simplify(inside)) guard.push_back(std::move(condition));
}

void Scope::set_lanes(int lanes) {
  lanes_ = lanes;
  bounds_.set_range(ir::kLane, 0, lanes);
}

void Scope::enter_nest(const Exprs& extents) {
  extents_ = &extents;
  starts_nest_ = is_floor = true;
  binds = bound = vector = {};
  positions.assign(extents.size(), 0);
  known.clear();
  uniform.clear();
}

Range Scope::range(int variable) const {
  for (const Scope* scope = this;; scope = scope->parent_) {
    for (const auto& [narrowed, range] : scope->ranges_) {
      if (narrowed == variable) return range;
    }
    if (scope->binds.contains(variable))
      return {positions[variable].substitute(ir::kLane, 0), lanes_of(VariableSet::of(variable))};
    if (scope->starts_nest_) return {0, bounds_.substitute(extent(variable), positions)};
  }
}

Expr Scope::at_first_positions(const Expr& expr) const {
  Exprs first = positions;
  for (const int variable : expr.variables()) first[variable] = range(variable).begin;
  return bounds_.substitute(expr, first);
}

Expr Scope::at_last_positions(const Expr& expr) const {
  Exprs last = positions;
  for (const int variable : expr.variables()) {
    const Range own = range(variable);
    last[variable] = own.begin + own.count - 1;
  }
  return bounds_.substitute(expr, last);
}

const Scope& Scope::binder(int variable) const {
  ir::check(bound.contains(variable), "the variable is bound");
  const Scope* scope = this;
  while (!scope->binds.contains(variable)) scope = scope->parent_;
  return *scope;
}

Conditions Scope::guards_of(VariableSet variables) const {
  Conditions guards;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (scope->binds.intersects(variables))
      guards.insert(guards.end(), scope->guard.begin(), scope->guard.end());
    variables = variables - scope->binds;
  }
  return guards;
}

Scope& Scope::home_of(VariableSet variables) {
  Scope* home = this;
  while (!home->binds.intersects(variables) && !home->is_floor) home = home->parent_;
  return *home;
}

std::optional<ValueId> Scope::find(Nest::ValueId id, VariableSet variables) const {
  for (const Scope* scope = this;; scope = scope->parent_) {
    if (const auto found = scope->values.find(id); found != scope->values.end()) return found->second;
    if (scope->binds.intersects(variables) || scope->starts_nest_) return std::nullopt;
  }
}

Expr Scope::thread(tree::Threads threads) const {
  if (threads.count == 1) return 0;
  return bounds_.simplify(mod(floor_div(thread_number, threads.stride), threads.count));
}

int Scope::add_memory(ir::Space space, DType dtype, int64_t elements) const {
  // The one that is nearest in size, unless it is far larger and so better left for another.
  std::vector<int>& released = root().released_;
  const auto misfit = [&](int id) {
    const ir::Memory& memory = kernel_->memories[id];
    const bool suits = space == memory.space && dtype == memory.dtype && memory.elements <= 8 * elements;
    return suits ? std::abs(memory.elements - elements) : std::numeric_limits<int64_t>::max();
  };
  if (const auto best = std::ranges::min_element(released, {}, misfit);
      best != released.end() && misfit(*best) < std::numeric_limits<int64_t>::max()) {
    const int id = *best;
    released.erase(best);
    kernel_->memories[id].elements = std::max(kernel_->memories[id].elements, elements);
    return id;
  }
  kernel_->memories.push_back({.space = space,
                               .dtype = dtype,
                               .alignment = ir::kBufferAlignment,
                               .elements = elements,
                               .written = true});
  return static_cast<int>(kernel_->memories.size()) - 1;
}

int Scope::add_table(DType dtype, std::vector<uint64_t> contents) const {
  kernel_->memories.push_back({.space = ir::Space::table,
                               .dtype = dtype,
                               .alignment = byte_size(dtype),
                               .elements = std::ssize(contents),
                               .contents = std::move(contents)});
  return static_cast<int>(kernel_->memories.size()) - 1;
}

int Scope::add_shared_memory(DType dtype, int64_t elements, int64_t& offset) const {
  constexpr int kAlignment = 16;
  const int id = add_memory(ir::Space::shared, dtype, elements);
  ir::Memory& memory = kernel_->memories[id];
  memory.alignment = kAlignment;
  memory.byte_offset = (offset + kAlignment - 1) / kAlignment * kAlignment;
  offset = memory.byte_offset + elements * byte_size(dtype);
  return id;
}

ValueId Scope::add_value(ir::Type type) const {
  kernel_->types.push_back(type);
  return static_cast<ValueId>(kernel_->types.size()) - 1;
}

ValueId Scope::constant(ir::Literal value, int lanes) {
  const auto [entry, is_new] = root_->constants_.try_emplace(std::pair(value, lanes));
  if (is_new) {
    entry->second = add_value({value.dtype, lanes});
    root_->add(ir::Constant{entry->second, value});
  }
  return entry->second;
}

ValueId Scope::compute(ir::Op op, DType dtype, absl::InlinedVector<ValueId, 4> operands) const {
  int lanes = 1;
  for (const ValueId operand : operands) lanes = std::max(lanes, type_of(operand).lanes);
  const ValueId result = add_value({dtype, lanes});
  add(ir::Compute{result, op, std::move(operands)});
  return result;
}

ValueId Scope::compute(ir::Op op, absl::InlinedVector<ValueId, 4> operands) const {
  const DType dtype =
      info(op).typing == ir::Typing::compare ? DType::boolean : type_of(operands.back()).dtype;
  return compute(op, dtype, std::move(operands));
}

ValueId Scope::index(Expr value, DType dtype, int lanes) const {
  const ValueId result = add_value({dtype, lanes});
  add(ir::IndexValue{result, std::move(value)});
  return result;
}

ValueId Scope::predicate(Conditions conditions) const {
  const bool by_lane =
      std::ranges::any_of(conditions, [](const Expr& e) { return e.variables().contains(ir::kLane); });
  const ValueId result = add_value({DType::boolean, by_lane ? lanes_ : 1});
  add(ir::Predicate{result, std::move(conditions)});
  return result;
}

ValueId Scope::load(ir::Access access, int lanes) const {
  const ValueId result = add_value({kernel_->memories[access.memory].dtype, lanes});
  add(ir::Load{result, std::move(access)});
  return result;
}

ValueId Scope::shuffle(absl::InlinedVector<ValueId, 2> sources, std::vector<int> pattern) const {
  const ValueId result = add_value({type_of(sources[0]).dtype, static_cast<int>(pattern.size())});
  add(ir::Shuffle{result, std::move(sources), std::move(pattern)});
  return result;
}

ValueId Scope::reinterpret(ValueId value, DType dtype) const {
  const ir::Type type = type_of(value);
  const ValueId result = add_value({dtype, type.lanes * byte_size(type.dtype) / byte_size(dtype)});
  add(ir::Reinterpret{result, value});
  return result;
}

ValueId Scope::widen(ValueId value, int lanes) const {
  return type_of(value).lanes == lanes ? value : shuffle({value}, std::vector<int>(lanes, 0));
}

State Scope::keep_masked_lanes(State updated, const State& before) const {
  if (guard.empty()) return updated;
  const ValueId is_inside = predicate(guard);
  for (size_t k = 0; k < updated.size(); ++k) updated[k] = select(is_inside, updated[k], before[k]);
  return updated;
}

}  // namespace plait::passes
