#include "passes/strategies/recurrence/statement_writer.h"

#include <algorithm>
#include <utility>

#include "ir/graph/lookup.h"
#include "ir/plan/steps.h"

namespace plait::passes {
namespace {

using ir::Op;

// The sizes from this number on stand for the kernel's values. No graph has that many.
constexpr int kFirstComputed = ir::kFirstCounter / 2;
// No larger number is pinned by a guard, since nothing that long could be unrolled.
constexpr int64_t kMostPinned = 256;
// A stream that moves on by at least a page for every few iterations is one that no CPU foresees. It is
// prefetched so many iterations ahead.
constexpr int64_t kLeastPrefetchedStride = 1024;
constexpr int64_t kIterationsAhead = 8;

bool has_computed(const Expr& expr) { return ir::last_size_in(expr) >= kFirstComputed; }

bool has_varying_divisor(const Expr& expr) {
  return std::ranges::any_of(expr.terms(), [](const ir::Term& term) {
    return std::ranges::any_of(term.factors, [](const ir::Atom& atom) {
      if (atom.is_leaf()) return false;
      const bool divides = atom.kind == ir::Atom::Kind::floor_div || atom.kind == ir::Atom::Kind::mod;
      return (divides && !atom.right().variables().empty()) || has_varying_divisor(atom.left()) ||
             has_varying_divisor(atom.right());
    });
  });
}

}  // namespace

StatementWriter::StatementWriter(Scope& task, BatchPlace batch, Recurrence& result, int budget,
                                 ir::SizeOracle& sizes)
    : batch_(std::move(batch)), result_(result), budget_(budget), sizes_(sizes) {
  task.set_lanes(batch_.lanes);
  levels_.push_back({&task, ir::Bounds(batch_.extents, nullptr)});
}

int StatementWriter::depth_of(const Expr& index) const {
  const VariableSet variables = index.variables();
  int deepest =
      variables.empty() ? 0 : std::max(0, variables.last() + 1 - static_cast<int>(batch_.extents.size()));
  if (!has_computed(index)) return deepest;
  index.replace([&](const ir::Atom& leaf) {
    if (leaf.kind == ir::Atom::Kind::size && leaf.id >= kFirstComputed)
      deepest = std::max(deepest, depth_of(leaf.id - kFirstComputed));
    return Expr(leaf);
  });
  return deepest;
}

Expr StatementWriter::localize(const Expr& expr, std::span<const Expr> position) const {
  if (expr.is_constant()) return expr;
  const Expr local = expr.replace([&](const ir::Atom& leaf) {
    if (leaf.kind == ir::Atom::Kind::variable) return position[leaf.id];
    const auto level = std::ranges::find(levels_, leaf.id, &Level::counter) - levels_.begin();
    return level == std::ssize(levels_)
               ? Expr(leaf)
               : Expr::variable(static_cast<int>(std::ssize(batch_.extents) + level - 1));
  });
  decline_unless(!has_varying_divisor(local));
  return bounds().simplify(local);
}

std::optional<int64_t> StatementWriter::pin(const Expr& expr) const {
  if (expr.is_constant()) return expr.constant_term();
  if (!expr.variables().empty() || has_computed(expr) || sizes_.mentions_counter(expr)) return std::nullopt;
  const int64_t value = sizes_.sample(expr);
  return std::abs(value) <= kMostPinned && sizes_.assume_equal(expr, value) ? std::optional(value)
                                                                            : std::nullopt;
}

std::optional<bool> StatementWriter::decide(const Expr& condition) const {
  if (!condition.variables().empty() || has_computed(condition)) return std::nullopt;
  if (sizes_.assume_nonnegative(condition)) return true;
  return sizes_.assume_nonnegative(-condition - 1) ? std::optional(false) : std::nullopt;
}

Expr StatementWriter::computed(ValueId position) { return Expr::size(kFirstComputed + position); }

ValueId StatementWriter::settle(ValueId value, int depth, int cost) {
  if (value >= std::ssize(depths_)) depths_.resize(value + 1);
  depths_[value] = depth;
  costs_[depth] += cost;
  budget_ -= std::max(cost, 1);
  decline_unless(budget_ >= 0);
  return value;
}

ValueId StatementWriter::write_with(std::span<const ValueId> operands, int cost,
                                    absl::FunctionRef<ValueId(Scope&)> write) {
  int home = 0;
  for (const ValueId operand : operands) home = std::max(home, depth_of(operand));
  const ValueId first_new = static_cast<ValueId>(result_.kernel.types.size());
  const ValueId value = write(*levels_[home].scope);
  return value < first_new ? value : settle(value, home, cost);
}

ValueId StatementWriter::scalar(int index, DType dtype) {
  Scope& task = *levels_.front().scope;
  const ValueId value = task.add_value({dtype});
  task.add(ir::ScalarArgument{value, static_cast<int>(result_.kernel.scalars.size())});
  result_.kernel.scalars.push_back(dtype);
  result_.launch.scalars.push_back(index);
  return settle(value, 0, 0);
}

ValueId StatementWriter::compute(Op op, DType dtype, absl::InlinedVector<ValueId, 4> operands) {
  const auto [entry, is_new] = computed_.try_emplace({op, dtype, operands});
  if (is_new)
    entry->second =
        write_with(operands, info(op).cost, [&](Scope& home) { return home.compute(op, dtype, operands); });
  return entry->second;
}

ValueId StatementWriter::select(ValueId condition, ValueId a, ValueId b) {
  return a == b ? a : compute(Op::select, type_of(a).dtype, {condition, a, b});
}

std::optional<ValueId> StatementWriter::both(std::optional<ValueId> a, std::optional<ValueId> b) {
  return a && b ? compute(Op::bit_and, DType::boolean, {*a, *b}) : a ? a : b;
}

Expr StatementWriter::in_kernel(const Expr& expr) const {
  Exprs positions = batch_.positions;
  for (const Level& level : std::span(levels_).subspan(1)) positions.push_back(level.position);
  return levels_.back().scope->bounds().substitute(expr, positions);
}

int StatementWriter::lanes_of(const Expr& expr) const {
  return batch_.vector && expr.variables().contains(*batch_.vector) ? batch_.lanes : 1;
}

ValueId StatementWriter::atom_value(const ir::Atom& atom) {
  using Kind = ir::Atom::Kind;
  if (!has_computed(Expr(atom))) return index(Expr(atom));
  if (atom.is_leaf()) return atom.id - kFirstComputed;
  const Op op = atom.kind == Kind::floor_div ? Op::floor_div
                : atom.kind == Kind::mod     ? Op::mod
                : atom.kind == Kind::min     ? Op::minimum
                                             : Op::maximum;
  return compute(op, DType::i64, {index(atom.left()), index(atom.right())});
}

ValueId StatementWriter::index(const Expr& expr) {
  if (expr.is_constant()) return constant(ir::Literal::from_int(expr.constant_term(), DType::i64));
  if (!has_computed(expr)) {
    const int home = depth_of(expr);
    return settle(levels_[home].scope->index(in_kernel(expr), DType::i64, lanes_of(expr)), home, 1);
  }
  std::optional<ValueId> sum;
  if (expr.constant_term() != 0) sum = index(expr.constant_term());
  for (const ir::Term& term : expr.terms()) {
    ValueId part = atom_value(term.factors.front());
    for (const ir::Atom& atom : std::span(term.factors).subspan(1))
      part = compute(Op::mul, DType::i64, {part, atom_value(atom)});
    if (term.coefficient != 1) part = compute(Op::mul, DType::i64, {part, index(term.coefficient)});
    sum = sum ? compute(Op::add, DType::i64, {*sum, part}) : part;
  }
  return sum.value();
}

ValueId StatementWriter::holds(const Conditions& conditions) {
  std::optional<ValueId> all;
  for (const Expr& condition : conditions) {
    if (has_computed(condition)) {
      all = both(all, compute(Op::less_equal, DType::boolean, {index(0), index(condition)}));
    } else {
      const int home = depth_of(condition);
      all = both(all, settle(levels_[home].scope->predicate({in_kernel(condition)}), home, 1));
    }
  }
  return all ? *all : constant({DType::boolean, 1});
}

ValueId StatementWriter::widen(ValueId value, int lanes) {
  decline_unless(type_of(value).lanes <= lanes);
  return write_with({&value, 1}, 0, [&](Scope& home) { return home.widen(value, lanes); });
}

std::optional<ValueId> StatementWriter::is_in_batch() {
  if (batch_.guard.empty()) return std::nullopt;
  return settle(levels_.front().scope->predicate(batch_.guard), 0, 1);
}

int StatementWriter::memory(RecurrenceMemory which, DType dtype, int alignment) {
  const auto number = static_cast<int>(std::ranges::find(result_.memories, which) - result_.memories.begin());
  if (number < std::ssize(result_.memories)) return number;
  result_.memories.push_back(which);
  result_.kernel.memories.push_back({.dtype = dtype, .alignment = alignment});
  return number;
}

ir::Access StatementWriter::access(int memory, const Expr& index) {
  Expr fixed = index.constant_term();
  for (const ir::Term& term : index.terms()) {
    if (!has_computed(Expr(term))) fixed = fixed + Expr(term);
  }
  ir::Access access{memory, in_kernel(fixed), {}};
  if (fixed != index) access.offset = this->index(index - fixed);
  return access;
}

void StatementWriter::prefetch(const ir::Access& access, int lanes, int depth) {
  Scope& scope = *levels_[depth].scope;
  const std::optional<int> variable = levels_[depth].position.as_variable();
  if (lanes == 1 || !variable || access.offset || access.index.coefficient(ir::kLane) != Expr(1)) return;
  const std::optional<Expr> stride = access.index.coefficient(*variable);
  const int bytes = byte_size(result_.kernel.memories[access.memory].dtype);
  if (!stride || !stride->variables().empty() || sizes_.estimate(*stride) * bytes < kLeastPrefetchedStride)
    return;
  for (int lane = 0; lane < lanes; lane += scope.target().caches.line / bytes)
    scope.add(
        ir::Prefetch{access.memory, access.index.substitute(ir::kLane, lane) + *stride * kIterationsAhead});
}

ValueId StatementWriter::load(int memory, const Expr& index, int least_depth) {
  ir::Access where = access(memory, index);
  const int lanes = std::max(lanes_of(index), where.offset ? type_of(*where.offset).lanes : 1);
  if (lanes > 1) where.conditions = batch_.guard;
  const int home = std::max(least_depth, depth_of(index));
  prefetch(where, lanes, home);
  return settle(levels_[home].scope->load(std::move(where), lanes), home, 1);
}

void StatementWriter::store(int memory, const Expr& index, VariableSet axes, ValueId value,
                            std::optional<ValueId> mask) {
  ir::Access where = access(memory, index);
  const int lanes = batch_.vector && axes.contains(*batch_.vector) ? batch_.lanes : 1;
  where.mask = mask;
  for (const std::optional<ValueId> operand : {std::optional(value), where.offset, mask})
    decline_unless(!operand || type_of(*operand).lanes <= lanes);
  if (lanes > 1) where.conditions = batch_.guard;
  for (const int axis : VariableSet::below(static_cast<int>(batch_.extents.size())) - axes)
    where.conditions.push_back(-batch_.positions[axis].substitute(ir::kLane, 0));
  where.conditions = levels_.back().scope->bounds().simplify(where.conditions);
  result_.kernel.memories[memory].written = true;
  prefetch(where, lanes, depth());
  levels_.back().scope->add(ir::Store{std::move(where), value, lanes});
  ++costs_[depth()];
  decline_unless(--budget_ >= 0);
}

void StatementWriter::mark(int word, ValueId value, ValueId mask, int least_depth) {
  const int status = memory({RecurrenceMemory::Kind::status}, DType::i64, ir::kStatusWordBytes);
  const int lanes = std::max(type_of(value).lanes, type_of(mask).lanes);
  result_.kernel.memories[status].written = true;
  ir::Access where{.memory = status, .index = word, .mask = mask};
  if (lanes > 1) where.conditions = batch_.guard;
  levels_[std::max({least_depth, depth_of(value), depth_of(mask)})].scope->add(
      ir::Store{.access = std::move(where), .value = value, .lanes = lanes, .is_mark = true});
}

State StatementWriter::loop(const std::optional<ir::Counter>& counter, const State& initial, Body body) {
  const int variable = static_cast<int>(batch_.extents.size()) + depth();
  decline_unless(variable < ir::kMaxVariables);
  const Expr count = counter ? localize(counter->count) : 0;
  const auto iterate = [&](Scope& inner, const Expr& position, const State& current) {
    levels_.push_back({&inner, bounds(), counter ? counter->size : -1, counter ? position : 0});
    if (counter) levels_.back().bounds.set_range(variable, 0, count);
    costs_.resize(std::max(costs_.size(), levels_.size()));
    for (const ValueId value : current) settle(value, depth(), 0);
    State next = body(current);
    for (size_t k = 0; k < next.size(); ++k)
      decline_unless(type_of(next[k]).lanes <= type_of(initial[k]).lanes);
    levels_.pop_back();
    return next;
  };
  const ir::LoopKind kind = counter ? ir::LoopKind::serial : ir::LoopKind::conditional;
  const State results = levels_.back().scope->write_loop(kind, 0, in_kernel(count), initial, iterate);
  for (const ValueId value : results) settle(value, depth(), 0);
  return results;
}

}  // namespace plait::passes
