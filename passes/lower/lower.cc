#include "passes/lower/lower.h"

#include <algorithm>
#include <ranges>

#include "passes/lower/indexing.h"
#include "passes/lower/mma.h"
#include "passes/lower/reductions.h"
#include "passes/lower/values.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ir::Op;

template <class Alternative>
const Alternative* last_as(const tree::Body& body) {
  return body.empty() ? nullptr : std::get_if<Alternative>(&body.back().variant());
}

// Each function that writes a node takes the state of the reduction that is running, if one is, and updates
// it.
class TreeLowering {
 public:
  TreeLowering(const ir::Schedule& schedule, LoweredNest& result, ir::SizeOracle& sizes)
      : schedule_(schedule), nest_(schedule.nest), values_(schedule, result, sizes) {}

  // Gives the number of tasks.
  Expr write_kernel(Scope& root) {
    root.enter_nest(nest_.extents);
    std::vector<const tree::Loop*> tasks;
    const tree::Body* body = &schedule_.body;
    Expr count = 1;
    for (const tree::Loop* loop;
         (loop = last_as<tree::Loop>(*body)) != nullptr && loop->kind == tree::Loop::Kind::tasks;
         body = &loop->body) {
      tasks.push_back(loop);
      count = count * count_tiles(root, *loop);
    }
    for_each_task(root, count, schedule_.lane_threads, schedule_.row_threads,
                  [&](Scope& scope, const Expr& task) {
                    enter_task(scope, tasks, task);
                    write_body(*body, scope, {});
                  });
    return count;
  }

 private:
  State write_body(const tree::Body& body, Scope& scope, State state) {
    const size_t stages = values_.stages().count();
    write_nodes(body, scope, state);
    values_.stages().drop_after(stages);
    return state;
  }

  const tree::Stage* as_shared_stage(const tree::Node& node) const {
    const auto* stage = std::get_if<tree::Stage>(&node.variant());
    return stage != nullptr && schedule_.buffers[stage->buffer].space == ir::Space::shared ? stage : nullptr;
  }

  // A stage in shared memory has a barrier on each side. Neighbours that do not read each other share theirs.
  void write_nodes(const tree::Body& body, Scope& scope, State& state) {
    std::vector<Nest::ValueId> unpublished;
    for (const tree::Node& node : body) {
      const tree::Stage* shared = as_shared_stage(node);
      const auto is_read = [&](Nest::ValueId id) { return needed_by(nest_, {&shared->value, 1})[id]; };
      const bool joins =
          shared != nullptr && !unpublished.empty() && std::ranges::none_of(unpublished, is_read);
      if (!joins && (shared != nullptr || !unpublished.empty())) {
        scope.add(ir::Barrier{});
        unpublished.clear();
      }
      std::visit([&](const auto& each) { write(each, scope, state); }, node.variant());
      if (shared != nullptr) unpublished.push_back(shared->value);
    }
    if (!unpublished.empty()) scope.add(ir::Barrier{});
  }

  void write(const tree::Loop& loop, Scope& scope, State& state) {
    if (loop.skew) values_.prefetch_row_ends(scope, loop.variable());
    const auto step = [&](Scope& inner, const State& current) {
      for (const auto& [memory, index] : loop.lookaheads) {
        if (inner.guard.empty())
          values_.prefetch(inner, memory, inner.bounds().substitute(index, inner.positions), inner.lanes());
      }
      return write_body(loop.body, inner, current);
    };
    state = state.empty() ? iterate(scope, loop, state, step) : reducer_->iterate(scope, loop, state, step);
  }

  void write(const tree::Stage& stage, Scope& scope, State& /*state*/) {
    State none;
    values_.stages().run(scope, stage, [&] { write_nodes(stage.body, scope, none); });
  }

  void write(const tree::Compute& compute, Scope& scope, State& /*state*/) {
    compute_into(*values_.stages().open(compute.value), scope,
                 [&](Scope& at) { return values_.evaluate(at, compute.value); });
  }

  void write(const tree::Reduce& reduce, Scope& scope, State& /*state*/) {
    std::vector<const tree::Loop*> loops;
    for (const auto* loop = last_as<tree::Loop>(reduce.body); loop != nullptr;
         loop = last_as<tree::Loop>(loop->body))
      loops.push_back(loop);
    const auto accumulating_stage = [&](Nest::ValueId id) {
      const LiveStage* stage = values_.stages().open(id);
      return stage != nullptr && stage->node->accumulates ? stage : nullptr;
    };
    const Reducer reducer(scope, schedule_, reduce.values, std::move(loops),
                          accumulating_stage(reduce.values[0]) != nullptr);
    const Reducer* const outer = std::exchange(reducer_, &reducer);
    State results = reducer.finish(write_body(reduce.body, scope, reducer.start()));
    reducer_ = outer;
    for (size_t k = 0; k < results.size(); ++k) {
      const Nest::ValueId id = reduce.values[k];
      if (const LiveStage* stage = accumulating_stage(id)) results[k] = merge_part(*stage, scope, results[k]);
      scope.values[id] = results[k];
      // What follows from it must not be hoisted to before it.
      scope.is_floor |= !scope.binds.intersects(nest_.values[id].variables);
    }
  }

  // Gives the total so far.
  ValueId merge_part(const LiveStage& stage, Scope& scope, ValueId part) {
    const Nest::Value& value = nest_.values[stage.node->value];
    const ValueId before = stage.load(scope);
    const ValueId after =
        Accumulator(value.reduction.combiner, {value.dtype}).merge(scope, {before}, {part})[0];
    stage.store(scope, after);
    if (value.reduction.combiner == ir::Combiner::max)
      corrections_[stage.node->value] =
          scope.compute(Op::exp, {scope.compute(Op::sub, {before, softmax_shift(scope, after)})});
    return after;
  }

  void write(const tree::Rescale& rescale, Scope& scope, State& /*state*/) {
    const LiveStage& stage = *values_.stages().open(rescale.sum);
    stage.store(scope, scope.compute(Op::mul, {stage.load(scope), corrections_.at(rescale.maximum)}));
  }

  void write(const tree::Accumulate& /*accumulate*/, Scope& scope, State& state) {
    state = reducer_->take_in(scope, state, [&](Scope& inner, std::span<const Nest::ValueId> wanted) {
      return values_.evaluate(inner, wanted);
    });
  }

  void write(const tree::Mma& mma, Scope& scope, State& /*state*/) { lower_mma(scope, mma, values_); }

  void write(const tree::Store& store, Scope& scope, State& /*state*/) {
    std::vector<Nest::ValueId> wanted;
    for (const int id : store.stores) wanted.push_back(nest_.stores[id].value);
    const State stored = values_.evaluate(scope, wanted);
    for (size_t k = 0; k < stored.size(); ++k) values_.emit_store(scope, store.stores[k], stored[k]);
  }

  const ir::Schedule& schedule_;
  const Nest& nest_;
  Values values_;
  const Reducer* reducer_ = nullptr;
  // For each running maximum: exp(what it was - what it is).
  absl::flat_hash_map<Nest::ValueId, ValueId> corrections_;
};

}  // namespace

LoweredNest lower(const ir::Schedule& schedule, const ir::Target& target, ir::SizeOracle& sizes) {
  verify(schedule);
  LoweredNest result;
  result.kernel.index_dtype = narrowest_index_dtype(schedule.nest, target, sizes);
  Scope root(result.kernel, target);
  result.tasks = TreeLowering(schedule, result, sizes).write_kernel(root);
  return result;
}

}  // namespace plait::passes
