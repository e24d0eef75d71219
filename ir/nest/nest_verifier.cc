// The rules of nests and of their schedules.
#include <algorithm>
#include <bit>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/nest/schedule.h"

namespace plait::ir {
namespace {

// The first rule that the value breaks, or null.
const char* broken_rule(const Nest& nest, Nest::ValueId id) {
  const Nest::Value& value = nest.values[id];
  VariableSet used = value.index.variables() | value.reduction.within;
  for (const Expr& condition : value.conditions) used |= condition.variables();
  for (const Nest::ValueId operand : value.operands) {
    if (operand < 0 || operand >= id) return "an operand stands before its user";
    used |= nest.values[operand].variables;
  }
  if (!VariableSet::below(nest.variable_count()).includes(used | value.own_variables()))
    return "a variable is one of the nest's";
  if (value.variables != used - value.own_variables()) return "a value has the variables that it uses";
  if (value.is_loop() && value.kind != Nest::Value::Kind::reduce) return "only a reduction has loops";
  if (value.kind == Nest::Value::Kind::reduce &&
      (value.operands.empty() || value.operands.size() % element_arity(nest, value) != 0))
    return "a reduction takes in whole elements";
  if (value.kind == Nest::Value::Kind::compute && std::ssize(value.operands) != info(value.op).arity)
    return "an op has as many operands as its arity";
  if (value.kind == Nest::Value::Kind::pack &&
      nest.extents[value.slot] * byte_size(nest.values[value.operands[0]].dtype) != byte_size(value.dtype))
    return "a pack's elements fill it";
  if (value.reads_memory() && static_cast<size_t>(value.slot) >= nest.memories.size())
    return "a memory is one of the nest's";
  if (value.kind == Nest::Value::Kind::load && value.dtype != nest.memories[value.slot].dtype)
    return "a load has its memory's dtype";
  return nullptr;
}

const char* broken_rule(const Nest& nest, const Nest::Store& store) {
  if (static_cast<size_t>(store.memory) >= nest.memories.size()) return "a memory is one of the nest's";
  if (store.value < 0 || store.value >= nest.value_count()) return "a store takes one of the nest's values";
  if (nest.values[store.value].dtype != nest.memories[store.memory].dtype)
    return "a store has its memory's dtype";
  if (!store.loops.includes(store.index.variables() | nest.values[store.value].variables))
    return "a store's loops bind its index and its value";
  return nullptr;
}

class TreeVerifier {
 public:
  explicit TreeVerifier(const Schedule& schedule)
      : schedule_(schedule), nest_(schedule.nest), times_stored_(nest_.stores.size()) {}

  void run() {
    verify(schedule_.body, {});
    require(std::ranges::all_of(times_stored_, [](int times) { return times == 1; }),
            "each store is made once");
  }

 private:
  // What holds at a place in the tree.
  struct Place {
    bool is_root = true;  // only loops over tasks stand around it
    VariableSet bound;
    VariableSet jammed;
    VariableSet tiled;   // since the innermost open stage
    VariableSet vector;  // of the loop that has lanes
    const tree::Reduce* reduce = nullptr;
    std::vector<const tree::Stage*> open;
    std::vector<const tree::Stage*> complete;
    std::vector<Nest::ValueId> reduced;
  };

  void require(bool holds, const char* rule) const {
    if (!holds) fail(absl::StrCat("a schedule breaks a rule: ", rule, "\n", to_string(schedule_)));
  }

  const Nest::Value& value(Nest::ValueId id) const {
    require(id >= 0 && id < nest_.value_count(), "a value is one of the nest's");
    return nest_.values[id];
  }

  const tree::Stage* open_stage(Nest::ValueId id, const Place& place) const {
    const auto found = std::ranges::find(place.open, id, &tree::Stage::value);
    return found == place.open.end() ? nullptr : *found;
  }

  // The values can be computed from stages, from finished reductions and from memory.
  void require_available(std::span<const Nest::ValueId> wanted, const Place& place) const {
    std::vector<bool> needed(nest_.values.size());
    for (const Nest::ValueId id : wanted) {
      require((place.bound | place.jammed).includes(value(id).variables), "a value's variables are bound");
      needed[id] = true;
    }
    for (Nest::ValueId id = nest_.value_count() - 1; id >= 0; --id) {
      if (!needed[id] || std::ranges::count(place.reduced, id) > 0 ||
          std::ranges::count(place.complete, id, &tree::Stage::value) > 0)
        continue;
      require(!nest_.values[id].is_loop(), "a reduction is computed before it is used");
      for (const Nest::ValueId operand : nest_.values[id].operands) needed[operand] = true;
    }
  }

  void verify(const tree::Body& body, Place place) {
    place.is_root = place.is_root && body.size() == 1;
    for (const tree::Node& node : body)
      std::visit([&](const auto& each) { verify(each, place); }, node.variant());
  }

  Place enter(const tree::Loop& loop, Place place) const {
    using enum tree::Loop::Kind;
    require(!loop.variables.empty() && loop.variable() < nest_.variable_count(),
            "a loop has variables of the nest");
    require(loop.kind != tasks || place.is_root, "loops over tasks stand first");
    require(place.bound.includes(nest_.extents[loop.variable()].variables()),
            "a loop opens inside the loops that its extent depends on");
    require(loop.kind == steps || loop.width() == 1, "only a loop that binds has lanes, copies or threads");
    require(loop.lanes > 0 && std::has_single_bit(static_cast<unsigned>(loop.lanes)),
            "lanes are a power of two");
    require(loop.lanes == 1 || place.vector.empty(), "of nested loops, at most one has lanes");
    for (const tree::Threads threads : {loop.threads, loop.warps}) {
      require(schedule_.lane_threads * schedule_.row_threads % (threads.count * threads.stride) == 0,
              "a loop's threads are among the block's");
    }
    require(loop.buffers == 1 || loop.kind == tiles, "only a loop over tiles has several buffers");
    const std::optional<int64_t> extent = nest_.extents[loop.variable()].as_constant();
    require(loop.unrolled_steps == 0 || !extent || place.tiled.intersects(loop.variables) ||
                loop.unrolled_steps * loop.width() >= *extent,
            "unrolled steps cover their range");
    place.is_root = loop.kind == tasks;
    if (loop.lanes > 1) place.vector = loop.variables;
    const bool binds = loop.kind == steps || (loop.kind == tasks && loop.tile == 1);
    (!binds ? place.tiled : loop.copies > 1 ? place.jammed : place.bound) |= loop.variables;
    return place;
  }

  void verify(const tree::Loop& loop, const Place& place) { verify(loop.body, enter(loop, place)); }

  // What the body makes available stays so.
  void verify_in_place(const tree::Body& body, Place& place) {
    place.is_root = false;
    for (const tree::Node& node : body)
      std::visit([&](const auto& each) { verify(each, place); }, node.variant());
  }

  void verify(const tree::Stage& stage, Place& place) {
    require(static_cast<size_t>(stage.buffer) < schedule_.buffers.size(),
            "a buffer is one of the schedule's");
    const tree::Buffer& buffer = schedule_.buffers[stage.buffer];
    require(buffer.dtype == value(stage.value).dtype, "a stage's buffer has its value's dtype");
    require((place.bound | buffer.variables()).includes(value(stage.value).variables),
            "a stage's buffer has a dimension for each variable that is not bound");
    require(!stage.accumulates || value(stage.value).is_loop(), "only a reduction accumulates");
    for (const tree::Stage::Region& region : stage.regions) place.tiled.insert(region.variable);
    for (const tree::Buffer::Dimension& dimension : buffer.dimensions) {
      Expr count = 1;
      for (const int variable : dimension.variables - place.bound) {
        // A guard may hold a parameter below the length of its window.
        const Expr& extent = longest(nest_.extents[variable]);
        count = count * (extent.is_constant() ? span_of(nest_, variable) : extent);
      }
      const int64_t threads = int64_t{schedule_.lane_threads} * schedule_.row_threads;
      require(place.tiled.intersects(dimension.variables) ||
                  count.as_constant().value_or(0) <=
                      dimension.capacity * (buffer.space == Space::local ? threads : 1),
              "a buffer has room for its stage");
    }
    place.open.push_back(&stage);
    verify_in_place(stage.body, place);
    place.open.pop_back();
    std::erase_if(place.complete, [&](const tree::Stage* other) { return other->buffer == stage.buffer; });
    place.complete.push_back(&stage);
  }

  void verify(const tree::Compute& compute, const Place& place) const {
    const tree::Stage* stage = open_stage(compute.value, place);
    require(stage != nullptr && !stage->accumulates, "a value is computed inside its stage");
    require((place.bound | place.jammed).includes(schedule_.buffers[stage->buffer].variables()),
            "a stage is written where its variables are bound");
    require(place.jammed.empty() || !place.vector.empty() ||
                schedule_.buffers[stage->buffer].space == Space::shared,
            "copies are transposed with lanes");
    require_available({&compute.value, 1}, place);
  }

  void verify(const tree::Reduce& reduce, Place& place) {
    require(!reduce.values.empty(), "a reduce has values");
    for (const Nest::ValueId id : reduce.values) {
      require(value(id).is_loop() && value(id).reduction.loops == value(reduce.values[0]).reduction.loops,
              "the values of a reduce are reductions with the same loops");
      require(place.bound.includes(value(id).variables), "a value's variables are bound");
    }
    Place inner = place;
    inner.is_root = false;
    inner.reduce = &reduce;
    inner.vector = place.vector & value(reduce.values[0]).variables;
    verify(reduce.body, std::move(inner));
    place.reduced.insert(place.reduced.end(), reduce.values.begin(), reduce.values.end());
  }

  void verify(const tree::Accumulate& /*accumulate*/, const Place& place) const {
    require(place.reduce != nullptr && place.jammed.empty(),
            "an accumulate stands in a reduce, under no copies");
    for (const Nest::ValueId id : place.reduce->values) {
      require(place.bound.includes(value(id).reduction.loops), "a reduction's loops are all open");
      require_available(value(id).operands, place);
    }
  }

  void verify(const tree::Mma& mma, const Place& outer) const {
    const Nest::Value& dot = value(mma.dot);
    const std::array operands = {mma.left, mma.right};
    const auto stands_for = [&](Nest::ValueId given, Nest::ValueId own) {
      return given == own ||
             (mma.tensor_cores && value(own).op == Op::cast && value(own).operands[0] == given);
    };
    const auto are_in_order = [&](Nest::ValueId first, Nest::ValueId second) {
      return stands_for(first, dot.operands[0]) && stands_for(second, dot.operands[1]);
    };
    require(dot.is_loop() && dot.reduction.combiner == Combiner::dot && dot.operands.size() == 2 &&
                (are_in_order(mma.left, mma.right) || are_in_order(mma.right, mma.left)),
            "an mma multiplies the operands of a dot");
    require(!value(mma.right).variables.intersects(mma.rows), "an mma's right operand depends on no row");
    const tree::Stage* stage = open_stage(mma.total.value_or(mma.dot), outer);
    require(stage != nullptr, "an mma stands in the stage of its dot, or of its total");
    const bool is_whole = !(outer.bound | outer.jammed | outer.tiled).intersects(dot.reduction.loops);
    require(mma.total ? is_whole && stage->accumulates : is_whole || stage->accumulates,
            "a dot that is taken in by parts accumulates, and a total takes in whole dots");
    Place place = outer;
    for (const tree::Loop& loop : mma.depth) {
      require(loop.copies == 1 || loop.peels_tail, "no term is added twice");
      place = enter(loop, std::move(place));
    }
    if (mma.tensor_cores) {
      for (const Nest::ValueId operand : operands) {
        require(std::ranges::count(outer.complete, operand, &tree::Stage::value) > 0,
                "tensor cores multiply stages");
      }
      place.bound |= dot.reduction.loops;
    }
    if (mma.total) {
      Place after = outer;
      after.reduced.push_back(mma.dot);
      require_available(value(*mma.total).operands, after);
    }
    require((place.bound | place.jammed).includes(dot.variables | dot.reduction.loops),
            "a reduction's loops are all open");
    require_available(operands, place);
  }

  void verify(const tree::Rescale& rescale, const Place& place) const {
    for (const Nest::ValueId id : {rescale.sum, rescale.maximum}) {
      const tree::Stage* stage = open_stage(id, place);
      require(stage != nullptr && stage->accumulates && place.bound.includes(value(id).variables),
              "a rescale stands in the accumulating stages of its values");
    }
    require(std::ranges::count(place.reduced, rescale.maximum) > 0,
            "a rescale follows the reduce of its maximum");
  }

  void verify(const tree::Store& store, const Place& place) {
    for (const int id : store.stores) {
      require(static_cast<size_t>(id) < nest_.stores.size(), "a store is one of the nest's");
      require((place.bound | place.jammed) == nest_.stores[id].loops, "a store stands in exactly its loops");
      ++times_stored_[id];
    }
    std::vector<Nest::ValueId> stored;
    for (const int id : store.stores) stored.push_back(nest_.stores[id].value);
    require_available(stored, place);
  }

  void verify(const tree::Produce& produce, const Place& place) {
    ir::verify(*produce.schedule);
    const Nest& inner = produce.schedule->nest;
    require(
        produce.memories.size() == inner.memories.size() && produce.origins.size() == inner.memories.size(),
        "a stage of a pipeline binds each of its memories");
    for (const auto& [variable, begin, end] : produce.ranges) {
      require(parallel_loops(inner).contains(variable), "only a parallel loop is run in part");
      require(place.bound.includes(begin.variables() | end.variables()), "a range's variables are bound");
    }
    for (const Nest::Value& read : inner.values) {
      require(!read.reads_memory() || !inner.memories[read.slot].is_scratch ||
                  std::ranges::count(produced_, produce.memories[read.slot]) > 0,
              "scratch memory is produced before it is read");
    }
    for (const Nest::Store& store : inner.stores) produced_.push_back(produce.memories[store.memory]);
  }

  const Schedule& schedule_;
  const Nest& nest_;
  std::vector<int> times_stored_;
  std::vector<int> produced_;  // the memories that a pipeline has written so far
};

}  // namespace

void verify(const Nest& nest) {
  const auto require = [&](const char* rule, const char* place, int64_t id) {
    if (rule != nullptr)
      fail(absl::StrCat("a nest breaks a rule at ", place, id, ": ", rule, "\n", to_string(nest)));
  };
  for (int variable = 0; variable < nest.variable_count(); ++variable) {
    if (!VariableSet::below(variable).includes(nest.extents[variable].variables()))
      require("an extent depends only on earlier variables", "i", variable);
  }
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) require(broken_rule(nest, id), "%", id);
  for (int id = 0; id < std::ssize(nest.stores); ++id)
    require(broken_rule(nest, nest.stores[id]), "store ", id);
}

void verify(const Schedule& schedule) {
  verify(schedule.nest);
  TreeVerifier(schedule).run();
}

}  // namespace plait::ir
