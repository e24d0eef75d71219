#include "passes/strategies/recurrence/elements.h"

#include <algorithm>
#include <bit>

#include "ir/graph/lookup.h"
#include "passes/lower/accumulator.h"
#include "passes/lower/philox.h"

namespace plait::passes {
namespace {

using ir::NodeId, ir::Op;

// The most elements that are listed for one value, or for one result of a reduction. A plain sum of that many
// stays within the error that a sum is allowed.
constexpr int64_t kMostUnrolled = 256;
constexpr size_t kMostCombined = 64;
// A longer chain of operands is computed in parts, so that it cannot overflow a thread's stack.
constexpr int kMaxRecursion = 48;

struct Postponed {
  NodeId node;
  Exprs index;
};

}  // namespace

Expr offset_of(const Exprs& index, const Exprs& strides) {
  Expr offset;
  for (size_t axis = 0; axis < index.size(); ++axis) offset = offset + index[axis] * strides[axis];
  return offset;
}

Elements::Elements(const FlatGraph& flat, NodeId loop, const StateLayout& layout, StatementWriter& writer)
    : flat_(flat),
      loop_(flat.controls.at(loop)),
      layout_(layout),
      writer_(writer),
      in_memory_(loop_.parameters.size()) {
  survey(loop_, {});
}

// Both sides of a branch are computed, so a loop in one could cost any amount for nothing.
void Elements::survey(const Control& control, Surroundings around) {
  decline_unless(!control.is_loop() || around.predicates.empty());
  if (control.is_loop()) {
    ++around.depth;
  } else {
    around.predicates.emplace_back(control.predicate, true);
  }
  for (const Block& block : control.blocks) {
    for (const NodeId id : block.nodes) {
      if (flat_[id].op == Op::check_index) checks_[id] = around;
      if (is_control(flat_[id].op)) survey(flat_.controls.at(id), around);
    }
    if (!control.is_loop()) around.predicates.back().second = false;
  }
}

std::vector<Exprs> Elements::positions_in(const Exprs& shape, const StateLayout::Axes& axes) const {
  std::vector<Exprs> positions(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_batch = axes[axis] != StateLayout::kUnrolled;
    const int64_t extent = is_batch ? 1 : writer_.pin(writer_.localize(shape[axis])).value_or(0);
    decline_unless(extent > 0 && extent <= kMostUnrolled / std::ssize(positions));
    for (const Exprs& outer : std::exchange(positions, {})) {
      for (int64_t step = 0; step < extent; ++step)
        positions.emplace_back(outer).push_back(is_batch ? Expr::variable(axes[axis]) : Expr(step));
    }
  }
  return positions;
}

void Elements::keep_in_registers(NodeId id, const StateLayout::Axes& axes, std::span<const ValueId> values) {
  registers_[id] = {positions_in(flat_[id].shape, axes), axes, {values.begin(), values.end()}};
}

void Elements::keep_in_memory(NodeId version) {
  in_memory_[layout_.versions.at(version)] = {version, writer_.depth()};
}

bool Elements::is_in_memory(NodeId version) const {
  const auto state = layout_.versions.find(version);
  return state != layout_.versions.end() && in_memory_[state->second].node == version;
}

int Elements::memory_of_state(int state) {
  const DType dtype = flat_[loop_.parameters[state]].dtype;
  return writer_.memory({RecurrenceMemory::Kind::result, state}, dtype, byte_size(dtype));
}

ValueId Elements::at(NodeId id, const Exprs& index) {
  if (recursion_ > 0) return element(id, index);
  std::vector<Postponed> wanted = {{id, index}};
  while (true) {
    try {
      const ValueId value = element(wanted.back().node, wanted.back().index);
      wanted.pop_back();
      if (wanted.empty()) return value;
    } catch (Postponed& deeper) {
      recursion_ = 0;
      wanted.push_back(std::move(deeper));
    }
  }
}

ValueId Elements::element(NodeId id, const Exprs& index) {
  const std::pair key(id, index);
  for (const auto& known : known_) {
    if (const auto found = known.find(key); found != known.end()) return found->second;
  }
  if (++recursion_ > kMaxRecursion) throw Postponed{id, index};
  const ValueId value = compute(id, index);
  --recursion_;
  int depth = writer_.depth_of(value);
  for (const Expr& position : index) depth = std::max(depth, writer_.depth_of(position));
  known_.resize(std::max<size_t>(known_.size(), depth + 1));
  return known_[depth][key] = value;
}

ValueId Elements::compute(NodeId id, const Exprs& index) {
  const ir::Node& node = flat_[id];
  if (id < loop_.first_node && !flat_.is_free[id]) return load_stored(id, index);
  if (is_in_memory(id)) return load_version(id, index);
  if (const auto found = registers_.find(id); found != registers_.end())
    return read_registers(found->second, index);
  switch (node.op) {
    case Op::scalar:
      return writer_.scalar(node.as<ir::Scalar>().index, node.dtype);
    case Op::constant:
      return writer_.constant(node.as<ir::Literal>());
    case Op::iota:
      return writer_.index(index.front());
    case Op::view:
      return view(node, index);
    case Op::concat:
      return concat(node, index);
    case Op::update:
    case Op::scatter:
    case Op::scatter_add:
    case Op::scatter_max:
    case Op::scatter_min:
      return updated(node, index);
    case Op::reduce:
      return reduced(node, index);
    case Op::scan:
      return scanned(node, index);
    case Op::check_index:
      return checked(id, index);
    case Op::gather:
      return gathered(node, index);
    case Op::search_left:
    case Op::search_right:
      return searched(node, index);
    case Op::result:
      return branch_result(node, index);
    case Op::barrier:
    case Op::stop_gradient:
      return element(node.operands.front(), index);
    default:
      // A parameter comes here if its memory has been updated since.
      decline_unless(is_elementwise(node.op));
      return elementwise(node, index);
  }
}

ValueId Elements::load_stored(NodeId id, const Exprs& index) {
  const ir::Node& node = flat_[id];
  const auto* input = std::get_if<ir::Input>(&node.attributes);
  const int alignment =
      std::min(byte_size(node.dtype), input != nullptr ? input->alignment : ir::kBufferAlignment);
  return writer_.load(writer_.memory({RecurrenceMemory::Kind::node, id}, node.dtype, alignment),
                      offset_of(index, input != nullptr ? input->strides : row_major_strides(node.shape)), 0);
}

void Elements::check_own_position(const StateLayout::Axes& axes, const Exprs& index) const {
  for (size_t axis = 0; axis < axes.size(); ++axis)
    decline_unless(axes[axis] == StateLayout::kUnrolled || index[axis].as_variable() == axes[axis]);
}

ValueId Elements::load_version(NodeId id, const Exprs& index) {
  const int state = layout_.versions.at(id);
  check_own_position(layout_.axes.at(loop_.parameters[state]), index);
  return writer_.load(memory_of_state(state), offset_of(index, row_major_strides(flat_[id].shape)),
                      in_memory_[state].depth);
}

ValueId Elements::read_registers(const Registers& registers, const Exprs& index) {
  check_own_position(registers.axes, index);
  if (const auto same = std::ranges::find(registers.positions, index); same != registers.positions.end())
    return registers.values[same - registers.positions.begin()];
  std::optional<ValueId> value;
  for (size_t k = 0; k < registers.values.size(); ++k) {
    Conditions is_it;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const Expr gap = index[axis] - registers.positions[k][axis];
      is_it.insert(is_it.end(), {gap, -gap});
    }
    is_it = settled(std::move(is_it));
    if (is_it != ir::Bounds::never())
      value = value ? writer_.select(writer_.holds(is_it), registers.values[k], *value) : registers.values[k];
  }
  return value.value_or(registers.values.front());
}

Conditions Elements::settled(Conditions conditions) const {
  for (Expr& condition : conditions) {
    if (const std::optional<bool> holds = writer_.decide(condition)) condition = *holds ? 0 : -1;
    if (condition.as_constant().value_or(0) < 0) return ir::Bounds::never();
  }
  return writer_.bounds().simplify(conditions);
}

ValueId Elements::choose(const Conditions& conditions, absl::FunctionRef<ValueId()> chosen,
                         absl::FunctionRef<ValueId()> otherwise) {
  const Conditions open = settled(conditions);
  if (open.empty()) return chosen();
  if (open == ir::Bounds::never()) return otherwise();
  const ValueId inside = chosen();
  const ValueId outside = otherwise();
  return writer_.select(writer_.holds(open), inside, outside);
}

ValueId Elements::nearest(NodeId id, Exprs index) {
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const Expr last = writer_.localize(flat_[id].shape[axis]) - 1;
    if (writer_.bounds().proves_nonnegative(index[axis]) &&
        writer_.bounds().proves_nonnegative(last - index[axis]))
      continue;
    decline_unless(last.variables().empty() && writer_.sizes().assume_nonnegative(last));
    index[axis] = writer_.bounds().simplify(min(max(index[axis], 0), last));
  }
  return element(id, index);
}

ValueId Elements::elementwise(const ir::Node& node, const Exprs& index) {
  State operands;
  for (const NodeId operand : node.operands) operands.push_back(operand_at(operand, index));
  if (node.op == Op::philox) {
    return writer_.write_with(operands, 4 * info(node.op).cost, [&](Scope& home) {
      return lower_philox(home, home, {operands[0], operands[1], operands[2], std::nullopt});
    });
  }
  const ir::Typing typing = info(node.op).typing;
  if (!is_narrow_float(flat_[node.operands.front()].dtype) || typing == ir::Typing::convert ||
      typing == ir::Typing::select)
    return writer_.compute(node.op, node.dtype, std::move(operands));
  for (ValueId& operand : operands) operand = writer_.compute(Op::cast, DType::f32, {operand});
  if (typing == ir::Typing::compare) return writer_.compute(node.op, node.dtype, std::move(operands));
  return writer_.compute(Op::cast, node.dtype, {writer_.compute(node.op, DType::f32, std::move(operands))});
}

ValueId Elements::view(const ir::Node& node, const Exprs& index) {
  const auto& map = node.as<ir::IndexMap>();
  Exprs source;
  for (const Expr& position : map.source_index) source.push_back(writer_.localize(position, index));
  if (map.conditions.empty()) return element(node.operands[0], source);
  Conditions conditions;
  for (const Expr& condition : map.conditions) conditions.push_back(writer_.localize(condition, index));
  if (settled(conditions).empty()) return element(node.operands[0], source);
  return choose(
      conditions, [&] { return nearest(node.operands[0], source); },
      [&] { return element(node.operands[1], {}); });
}

ValueId Elements::concat(const ir::Node& node, const Exprs& index) {
  const int axis = node.as<ir::Concatenation>().axis;
  std::optional<ValueId> value;
  Exprs inside = index;
  for (const NodeId part : node.operands) {
    const Expr extent = writer_.localize(flat_[part].shape[axis]);
    if (settled({inside[axis], extent - 1 - inside[axis]}) != ir::Bounds::never()) {
      const ValueId own = nearest(part, inside);
      value = value ? choose({inside[axis]}, [&] { return own; }, [&] { return *value; }) : own;
    }
    inside[axis] = inside[axis] - extent;
  }
  decline_unless(value.has_value());
  return *value;
}

Expr Elements::clamped_position(ValueId position, const Expr& limit) {
  const Expr last = writer_.localize(limit) - 1;
  decline_unless(last.variables().empty() && writer_.sizes().assume_nonnegative(last));
  const ValueId raised = writer_.compute(Op::maximum, DType::i64, {position, writer_.index(0)});
  return StatementWriter::computed(writer_.compute(Op::minimum, DType::i64, {raised, writer_.index(last)}));
}

Destination Elements::destination(const ir::Node& update, Exprs position) {
  Destination destination{position, {}, std::nullopt};
  if (update.op != Op::update) {
    const Exprs& limits = update.as<ir::Lookup>().limits;
    for (size_t k = 0; k < limits.size(); ++k) {
      const NodeId operand = index_operands(update)[k];
      const ValueId given = at(operand, flat_[operand].rank() == 0 ? Exprs() : destination.position);
      position.push_back(clamped_position(given, limits[k]));
      const ValueId is_kept =
          writer_.compute(Op::equal, DType::boolean, {given, writer_.index(position.back())});
      destination.is_inside = writer_.both(destination.is_inside, is_kept);
    }
  }
  for (const Expr& index :
       update.op == Op::update ? update.as<ir::Placement>().base_index : update.as<ir::Lookup>().index)
    destination.index.push_back(writer_.localize(index, position));
  return destination;
}

// The base's element, unless one of the value's goes there. An axis of the value that moves along the base
// has only one position that can, and every position of the others is tried.
ValueId Elements::updated(const ir::Node& node, const Exprs& index) {
  const NodeId values = node.operands[1];
  const Exprs& targets =
      node.op == Op::update ? node.as<ir::Placement>().base_index : node.as<ir::Lookup>().index;
  const int rank = flat_[values].rank();
  Exprs solved(rank);
  Exprs tried = flat_[values].shape;
  for (size_t axis = 0; axis < targets.size(); ++axis) {
    const VariableSet own = targets[axis].variables() & VariableSet::below(rank);
    if (own.empty() || tried[own.first()] == 1) continue;
    const int64_t step = writer_.pin(targets[axis].coefficient(own.first()).value()).value_or(0);
    const Expr last = writer_.localize(tried[own.first()]) - 1;
    decline_unless(targets[axis].variables().size() == 1 && step != 0 && last.variables().empty() &&
                   writer_.sizes().assume_nonnegative(last));
    const Expr distance = index[axis] - writer_.localize(targets[axis].substitute(own.first(), 0));
    solved[own.first()] = writer_.bounds().simplify(
        min(max(floor_div(step < 0 ? -distance : distance, std::abs(step)), 0), last));
    tried[own.first()] = 1;
  }
  std::optional<ValueId> value;
  const auto so_far = [&] { return value ? *value : element(node.operands[0], index); };
  for (Exprs position : positions_in(tried, StateLayout::Axes(rank, StateLayout::kUnrolled))) {
    for (int axis = 0; axis < rank; ++axis) position[axis] = position[axis] + solved[axis];
    const Destination to = destination(node, std::move(position));
    Conditions arrives;
    for (size_t axis = 0; axis < index.size(); ++axis)
      arrives.insert(arrives.end(), {to.index[axis] - index[axis], index[axis] - to.index[axis]});
    const auto changed = [&] {
      ValueId own = element(values, to.position);
      if (const std::optional<Op> combiner = scatter_combiner(node.op))
        own = writer_.compute(*combiner, node.dtype, {so_far(), own});
      return to.is_inside ? writer_.select(*to.is_inside, own, so_far()) : own;
    };
    value = choose(arrives, changed, so_far);
  }
  return value.value();
}

ValueId Elements::gathered(const ir::Node& node, const Exprs& index) {
  const auto& lookup = node.as<ir::Lookup>();
  Exprs position = index;
  for (size_t k = 0; k < lookup.limits.size(); ++k)
    position.push_back(clamped_position(operand_at(index_operands(node)[k], index), lookup.limits[k]));
  Exprs source;
  for (const Expr& each : lookup.index) source.push_back(writer_.localize(each, position));
  return element(node.operands.front(), source);
}

// A bisection, with a step for each bit of the count.
ValueId Elements::searched(const ir::Node& node, const Exprs& index) {
  const auto& lookup = node.as<ir::Lookup>();
  const Expr count = writer_.localize(lookup.limits.front());
  decline_unless(count.variables().empty());
  const int64_t most = writer_.sizes().bound(count).value_or(0);
  decline_unless(most > 0);
  const auto widened = [&](ValueId x) {
    return is_narrow_float(writer_.type_of(x).dtype) ? writer_.compute(Op::cast, DType::f32, {x}) : x;
  };
  // In the order that has NaN last.
  const auto is_below = [&](ValueId a, ValueId b) {
    const ValueId is_not_below = writer_.compute(Op::less_equal, DType::boolean, {b, a});
    return writer_
        .both(writer_.compute(Op::equal, DType::boolean, {a, a}),
              writer_.compute(Op::bit_not, DType::boolean, {is_not_below}))
        .value();
  };
  const ValueId sought = widened(element(node.operands[1], index));
  ValueId found = writer_.index(0);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most))); step > 0; step /= 2) {
    const ValueId last = writer_.compute(Op::add, DType::i64, {found, writer_.index(step - 1)});
    Exprs position = index;
    position.push_back(clamped_position(last, lookup.limits.front()));
    Exprs source;
    for (const Expr& each : lookup.index) source.push_back(writer_.localize(each, position));
    const ValueId probe = widened(element(node.operands[0], source));
    const ValueId goes_up = node.op == Op::search_left
                                ? is_below(probe, sought)
                                : writer_.compute(Op::bit_not, DType::boolean, {is_below(sought, probe)});
    const ValueId exists = writer_.compute(Op::equal, DType::boolean, {last, writer_.index(position.back())});
    found = writer_.select(writer_.both(goes_up, exists).value(),
                           writer_.compute(Op::add, DType::i64, {found, writer_.index(step)}), found);
  }
  return found;
}

ValueId Elements::checked(NodeId id, const Exprs& index) {
  const auto& check = flat_[id].as<ir::IndexCheck>();
  const ValueId given = element(flat_[id].operands.front(), index);
  const ValueId end = writer_.index(writer_.localize(check.extent));
  const ValueId zero = writer_.index(0);
  const ValueId shift = writer_.select(writer_.compute(Op::less, DType::boolean, {given, zero}), end, zero);
  const ValueId position = writer_.compute(Op::add, DType::i64, {given, shift});
  // As unsigned, a negative position is above every extent.
  const ValueId is_bad = writer_.compute(Op::less_equal, DType::boolean,
                                         {writer_.compute(Op::bitcast, DType::u64, {end}),
                                          writer_.compute(Op::bitcast, DType::u64, {position})});
  const Surroundings& around = checks_.at(id);
  ValueId counts = is_bad;
  for (const auto& [predicate, is_true] : around.predicates) {
    const ValueId holds = element(predicate, {});
    counts =
        writer_.both(counts, is_true ? holds : writer_.compute(Op::bit_not, DType::boolean, {holds})).value();
  }
  writer_.mark(check.word, given, counts, around.depth);
  return writer_.select(is_bad, writer_.index(-1), position);
}

// Both branches are computed. The result of a loop comes here only if no registers or memory hold it.
ValueId Elements::branch_result(const ir::Node& node, const Exprs& index) {
  const Control& cond = flat_.controls.at(node.operands.front());
  decline_unless(!cond.is_loop());
  const int k = node.as<ir::Projection>().index;
  const ValueId predicate = element(cond.predicate, {});
  const ValueId if_true = element(cond.blocks.front().outputs[k], index);
  return writer_.select(predicate, if_true, element(cond.blocks.back().outputs[k], index));
}

ValueId Elements::reduced(const ir::Node& node, const Exprs& index) {
  const auto& reduction = node.as<ir::Reduction>();
  Exprs shape = flat_[node.operands.front()].shape;
  const VariableSet kept = VariableSet::below(static_cast<int>(shape.size())) - reduction.axes;
  for (const int axis : kept) shape[axis] = 1;
  std::vector<Exprs> positions = positions_in(shape, StateLayout::Axes(shape.size(), StateLayout::kUnrolled));
  for (Exprs& position : positions) {
    const Expr* own = index.data();
    for (const int axis : kept) position[axis] = *own++;
  }
  return combine(reduction.combiner, node.operands, positions, /*is_scan=*/false);
}

ValueId Elements::scanned(const ir::Node& node, Exprs index) {
  const auto [combiner, axis] = node.as<ir::Scan>();
  const int64_t last = writer_.pin(index[axis]).value_or(kMostUnrolled);
  decline_unless(last < kMostUnrolled);
  std::vector<Exprs> positions;
  for (int64_t step = 0; step <= last; ++step) {
    index[axis] = step;
    positions.push_back(index);
  }
  return combine(combiner, node.operands, positions, /*is_scan=*/true);
}

ValueId Elements::combine(ir::Combiner combiner, std::span<const NodeId> operands,
                          std::span<const Exprs> positions, bool is_scan) {
  decline_unless(positions.size() <= kMostCombined);
  std::vector<State> elements;
  std::vector<ValueId> all;
  for (const Exprs& position : positions) {
    State& own = elements.emplace_back();
    for (const NodeId operand : operands) own.push_back(element(operand, position));
    if (finds_position(combiner)) own.push_back(writer_.index(std::ssize(elements) - 1));
    all.insert(all.end(), own.begin(), own.end());
  }
  return writer_.write_with(all, static_cast<int>(positions.size()) * info(combiner).cost, [&](Scope& home) {
    const Accumulator accumulator(combiner, state_dtypes(combiner, flat_[operands.front()].dtype, DType::i64),
                                  home.target().has_fma);
    // Starting from the first element shortens the chain that each iteration waits for. But a sum starts
    // from 0, which turns -0 into 0.
    const State& first = elements.front();
    const bool starts_as_first = combiner == ir::Combiner::max || combiner == ir::Combiner::min ||
                                 (combiner == ir::Combiner::sum && is_scan);
    State state = starts_as_first ? first : accumulator.add(home, accumulator.start(home, 1), first);
    for (const State& next : std::span(elements).subspan(1)) state = accumulator.add(home, state, next);
    return accumulator.finish(home, state);
  });
}

}  // namespace plait::passes
