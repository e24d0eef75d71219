#include "passes/strategies/recurrence/loop_writer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "passes/strategies/recurrence/elements.h"

namespace plait::passes {
namespace {

using ir::NodeId, ir::Op;
using Axes = StateLayout::Axes;
// Nothing stands for true.
using Mask = std::optional<ValueId>;

VariableSet batch_axes_among(const Axes& axes) {
  VariableSet found;
  for (const int axis : axes) {
    if (axis != StateLayout::kUnrolled) found.insert(axis);
  }
  return found;
}

class LoopWriter {
 public:
  LoopWriter(const FlatGraph& flat, NodeId loop, const StateLayout& layout, StatementWriter& writer)
      : flat_(flat),
        top_(flat.controls.at(loop)),
        layout_(layout),
        writer_(writer),
        elements_(flat, loop, layout, writer) {}

  void run() && {
    write_loop(top_, std::nullopt);
    for (int k = 0; k < std::ssize(top_.parameters); ++k) {
      const NodeId state = top_.parameters[k];
      if (layout_.versions.contains(state)) {
        elements_.memory_of_state(k);
      } else if (top_.results[k] != kNoNode) {
        store_result(k, top_.results[k], layout_.axes.at(state), 0);
      }
    }
  }

 private:
  // A store to a state in memory. All of an iteration's wait until it has read what it needs.
  struct PendingStore {
    int state;
    Expr offset;
    ValueId value;
    Mask mask;
    std::optional<Op> combiner;  // of the value with the element that is there
  };
  using PendingStores = std::vector<PendingStore>;

  bool is_in_registers(const Control& loop, size_t k) const {
    return !layout_.versions.contains(loop.parameters[k]);
  }

  std::vector<Exprs> positions_of(NodeId state) const {
    return elements_.positions_in(flat_[state].shape, layout_.axes.at(state));
  }

  int lanes_of(NodeId state) const {
    const std::optional<int> vector = writer_.batch().vector;
    return vector && batch_axes_among(layout_.axes.at(state)).contains(*vector) ? writer_.batch().lanes : 1;
  }

  // The elements of `values`, which has a node for each state, for the states that are in registers.
  State gather_state(const Control& loop, std::span<const NodeId> values) {
    State state;
    for (size_t k = 0; k < loop.parameters.size(); ++k) {
      if (!is_in_registers(loop, k)) continue;
      for (const Exprs& position : positions_of(loop.parameters[k]))
        state.push_back(writer_.widen(elements_.at(values[k], position), lanes_of(loop.parameters[k])));
    }
    return state;
  }

  // The reverse: from here on, `nodes` are the states.
  void bind_state(const Control& loop, std::span<const NodeId> nodes, std::span<const ValueId> state) {
    for (size_t k = 0; k < loop.parameters.size(); ++k) {
      const size_t count = is_in_registers(loop, k) ? positions_of(loop.parameters[k]).size() : 0;
      if (count > 0 && nodes[k] != kNoNode)
        elements_.keep_in_registers(nodes[k], layout_.axes.at(loop.parameters[k]), state.first(count));
      if (count == 0 && layout_.versions.contains(nodes[k])) elements_.keep_in_memory(nodes[k]);
      state = state.subspan(count);
    }
  }

  // Whether any of a while loop's conditions holds, which begin its state.
  ValueId goes_on(const Control& loop, const State& state) {
    decline_unless(is_in_registers(loop, 0));
    ValueId any = state.front();
    for (const ValueId condition :
         std::span(state).first(positions_of(loop.parameters.front()).size()).subspan(1))
      any = writer_.compute(Op::bit_or, DType::boolean, {any, condition});
    // What a lane outside the batch computes might never end.
    return writer_.type_of(any).lanes == writer_.batch().lanes
               ? writer_.both(any, writer_.is_in_batch()).value()
               : any;
  }

  // Where a condition is false, the state stays as it is.
  void keep_stopped(const Control& loop, const State& current, State& next) {
    const size_t conditions = positions_of(loop.parameters.front()).size();
    if (conditions == 1 && writer_.type_of(current.front()).lanes == 1) return;
    size_t element = 0;
    for (size_t k = 0; k < loop.parameters.size(); ++k) {
      decline_unless(is_in_registers(loop, k) || conditions == 1);
      if (!is_in_registers(loop, k)) continue;
      for (Exprs position : positions_of(loop.parameters[k])) {
        position.resize(flat_[loop.parameters.front()].rank());
        next[element] =
            writer_.select(elements_.at(loop.parameters.front(), position), next[element], current[element]);
        ++element;
      }
    }
  }

  // `active` says which lanes the while loops around this one are still running.
  void write_loop(const Control& loop, Mask active) {
    const bool is_top = &loop == &top_;
    decline_unless(is_top || loop.results.size() == loop.parameters.size());
    State initial = gather_state(loop, loop.initial);
    if (!is_top) write_updates(loop, loop.initial, active);
    if (!loop.count) initial.insert(initial.begin(), goes_on(loop, initial));
    const size_t hidden = loop.count ? 0 : 1;
    const auto iterate = [&](const State& carried) {
      const State current(carried.begin() + hidden, carried.end());
      const bool masks = !loop.count && writer_.type_of(carried.front()).lanes > 1;
      State next = write_body(loop, current, masks ? writer_.both(active, carried.front()) : active);
      elements_.leave_loop();
      return next;
    };
    const auto counter = loop.count ? std::optional(ir::Counter{loop.counter, *loop.count}) : std::nullopt;
    const State last = writer_.loop(counter, initial, iterate);
    bind_state(loop, loop.results, std::span(last).subspan(hidden));
  }

  State write_body(const Control& loop, const State& current, Mask active) {
    const Block& body = loop.blocks.front();
    bind_state(loop, loop.parameters, current);
    for (const NodeId id : body.nodes) {
      if (flat_[id].op == Op::loop) write_loop(flat_.controls.at(id), active);
    }
    State next = gather_state(loop, body.outputs);
    if (!loop.count) {
      keep_stopped(loop, current, next);
      next.insert(next.begin(), goes_on(loop, next));
    }
    for (int k = static_cast<int>(loop.parameters.size()); k < std::ssize(body.outputs); ++k) {
      const NodeId value = body.outputs[k];
      store_result(k, value, layout_.axes.at(value),
                   writer_.localize(Expr::size(loop.counter)) * product(flat_[value].shape));
    }
    write_updates(loop, body.outputs, active);
    return next;
  }

  void store_result(int k, NodeId value, const Axes& axes, const Expr& start) {
    const ir::Node& node = flat_[value];
    const int memory = writer_.memory({RecurrenceMemory::Kind::result, k}, node.dtype, byte_size(node.dtype));
    for (const Exprs& position : elements_.positions_in(node.shape, axes)) {
      writer_.store(memory, start + offset_of(position, row_major_strides(node.shape)),
                    batch_axes_among(axes), elements_.at(value, position), std::nullopt);
    }
  }

  // Brings the memory of each large state up to its version among `versions`.
  void write_updates(const Control& loop, std::span<const NodeId> versions, Mask active) {
    PendingStores stores;
    for (size_t k = 0; k < loop.parameters.size(); ++k) {
      if (!is_in_registers(loop, k)) collect_stores(versions[k], active, stores);
    }
    const VariableSet all = VariableSet::below(static_cast<int>(layout_.batch.size()));
    for (const PendingStore& store : stores) {
      const int memory = elements_.memory_of_state(store.state);
      ValueId value = store.value;
      if (store.combiner)
        value = writer_.compute(*store.combiner, writer_.type_of(value).dtype,
                                {writer_.load(memory, store.offset, writer_.depth()), value});
      writer_.store(memory, store.offset, all, value, store.mask);
    }
  }

  // Those that turn the version in memory into this one.
  void collect_stores(NodeId version, Mask mask, PendingStores& stores) {
    std::vector<NodeId> updates;
    for (; !elements_.is_in_memory(version) && flat_[version].op != Op::result;
         version = flat_[version].operands.front()) {
      decline_unless(flat_[version].op != Op::input);
      if (changes_base(flat_[version].op)) updates.push_back(version);
    }
    if (!elements_.is_in_memory(version)) {
      const Control& cond = flat_.controls.at(flat_[version].operands.front());
      decline_unless(!cond.is_loop() && ++branches_followed_ <= kMostBranchesFollowed);
      const int k = flat_[version].as<ir::Projection>().index;
      const ValueId predicate = elements_.at(cond.predicate, {});
      collect_stores(cond.blocks.front().outputs[k], writer_.both(mask, predicate), stores);
      collect_stores(cond.blocks.back().outputs[k],
                     writer_.both(mask, writer_.compute(Op::bit_not, DType::boolean, {predicate})), stores);
    }
    for (const NodeId update : std::views::reverse(updates)) collect_update(update, mask, stores);
  }

  void collect_update(NodeId id, Mask mask, PendingStores& stores) {
    const ir::Node& update = flat_[id];
    const int state = layout_.versions.at(id);
    const Axes& axes = layout_.axes.at(top_.parameters[state]);
    // Else several problems would write one element.
    decline_unless(batch_axes_among(axes).size() == std::ssize(layout_.batch));
    const Exprs& targets =
        update.op == Op::update ? update.as<ir::Placement>().base_index : update.as<ir::Lookup>().index;
    const ir::Node& values = flat_[update.operands[1]];
    Axes own(values.rank(), StateLayout::kUnrolled);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis] == StateLayout::kUnrolled) continue;
      const int along = targets[axis].as_variable().value_or(ir::kMaxVariables);
      decline_unless(along < values.rank() && values.shape[along] == update.shape[axis]);
      own[along] = axes[axis];
    }
    for (Exprs& position : elements_.positions_in(values.shape, own)) {
      const Destination to = elements_.destination(update, std::move(position));
      stores.push_back({state, offset_of(to.index, row_major_strides(update.shape)),
                        elements_.at(update.operands[1], to.position), writer_.both(mask, to.is_inside),
                        scatter_combiner(update.op)});
    }
  }

  // Each branch on the way to a version doubles the stores of the updates before it.
  static constexpr int kMostBranchesFollowed = 32;

  const FlatGraph& flat_;
  const Control& top_;
  const StateLayout& layout_;
  StatementWriter& writer_;
  Elements elements_;
  int branches_followed_ = 0;
};

}  // namespace

void write_recurrence(const FlatGraph& flat, NodeId loop, const StateLayout& layout,
                      StatementWriter& writer) {
  LoopWriter(flat, loop, layout, writer).run();
}

}  // namespace plait::passes
