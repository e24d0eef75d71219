#include "passes/lower/lower.h"

#include <algorithm>
#include <ranges>

#include "passes/lower/indexing.h"
#include "passes/lower/mma.h"
#include "passes/lower/reductions.h"
#include "passes/lower/values.h"
#include "passes/lower/warp_mma.h"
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

      : schedule_(schedule),
        nest_(schedule.nest),
        result_(result),
        sizes_(sizes),
        values_(schedule, result, sizes),
        memory_of_(nest_.memories.size(), -1),
        readers_left_(nest_.memories.size()) {
    for (const tree::Produce* stage : stages_of(schedule)) {
      for (const int memory : stage->memories) {
        ++readers_left_[memory];
        const Nest::Memory& description = nest_.memories[memory];
        if (description.is_scratch || memory_of_[memory] >= 0) continue;
        memory_of_[memory] = static_cast<int>(result.memories.size());
        result.memories.push_back(memory);
        result.kernel.memories.push_back({.dtype = description.dtype, .alignment = description.alignment});
      }
    }
  }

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
  TreeLowering(const tree::Produce& stage, std::vector<int> memories, Exprs origins, LoweredNest& result,
               ir::SizeOracle& sizes)
      : schedule_(*stage.schedule),
        nest_(schedule_.nest),
        result_(result),
        sizes_(sizes),
        values_(stage, std::move(memories), std::move(origins), result, sizes) {}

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
  void write_nodes(std::span<const tree::Node> body, Scope& scope, State& state) {
    std::vector<Nest::ValueId> unpublished;
    for (const tree::Node& node : body) {
      const tree::Stage* shared = as_shared_stage(node);
      const auto is_read = [&](Nest::ValueId id) -> bool {
        return needed_by(nest_, {&shared->value, 1})[id];
      };
      const bool joins =
          shared != nullptr && !unpublished.empty() && std::ranges::none_of(unpublished, is_read);
      if (!joins && (shared != nullptr || !unpublished.empty())) {
        publish(scope);
        unpublished.clear();
      }
      std::visit([&](const auto& each) { write(each, scope, state); }, node.variant());
      if (shared != nullptr) unpublished.push_back(shared->value);
    }
    if (!unpublished.empty()) publish(scope);
  }

  // After this, the whole block sees what its threads have put in shared memory.
  void publish(const Scope& scope) {
    if (std::exchange(has_loose_copies_, false)) {
      scope.add(ir::CommitCopies{});
      scope.add(ir::WaitForCopies{});
    }
    scope.add(ir::Barrier{});
  }

  // A software pipeline, with one barrier for each tile. That barrier publishes the tile, and frees the
  // buffer of the one before. What cannot be copied asynchronously is loaded before the tile is used, waits
  // in registers, and is stored afterwards.
  void write_buffered(const tree::Loop& loop, Scope& scope) {
    std::vector<std::pair<const tree::Stage*, int>> stages;  // with their memories
    auto user = loop.body.begin();
    for (; user != loop.body.end() && as_shared_stage(*user) != nullptr; ++user) {
      const tree::Buffer& buffer = schedule_.buffers[as_shared_stage(*user)->buffer];
      stages.emplace_back(
          as_shared_stage(*user),
          scope.add_shared_memory(buffer.dtype, buffer.elements() * loop.buffers, scope.shared_bytes));
    }
    // Calls `each` inside each stage of a tile, and then `after` while they last.
    const auto at_tile = [&](Scope& outer, const Expr& number, bool may_be_empty, auto each, auto after) {
      outer.nest([&](Scope& tile) {
        const size_t earlier = values_.stages().count();
        enter_tile(tile, loop, number, may_be_empty);
        for (const auto& [stage, memory] : stages) {
          const Expr origin = mod(number, loop.buffers) * schedule_.buffers[stage->buffer].elements();
          values_.stages().run(
              tile, *stage, [&, &body = stage->body] { each(body, tile); }, BufferSlot{memory, origin});
        }
        after(tile);
        values_.stages().drop_after(earlier);
      });
    };
    const auto nothing = [](const auto&...) {};
    const auto fetch = [&](Scope& outer, const Expr& number) {
      late_stores_.emplace();
      at_tile(
          outer, number, true, [&](const tree::Body& body, Scope& tile) { write_body(body, tile, {}); },
          nothing);
      outer.add(ir::CommitCopies{});
      has_loose_copies_ = false;
      return *std::exchange(late_stores_, std::nullopt);
    };

    scope.add(ir::Barrier{});
    for (int number = 0; number < loop.buffers - 1; ++number) {
      for (ir::Store& store : fetch(scope, number)) scope.add(std::move(store));
    }
    scope.repeat(ir::LoopKind::serial, 0, count_tiles(scope, loop), [&](Scope& inner, const Expr& number) {
      inner.add(ir::WaitForCopies{loop.buffers - 2});
      inner.add(ir::Barrier{});
      std::vector<ir::Store> stores = fetch(inner, number + loop.buffers - 1);
      at_tile(inner, number, false, nothing, [&](Scope& tile) {
        State none;
        write_nodes({user, loop.body.end()}, tile, none);
      });
      for (ir::Store& store : stores) inner.add(std::move(store));
    });
    // The tiles past the last are zeros, which must land before their memory serves again.
    scope.add(ir::WaitForCopies{});
  }

  void write(const tree::Loop& loop, Scope& scope, State& state) {
    if (loop.buffers > 1) return scope.nest([&](Scope& own) { write_buffered(loop, own); });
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
    const LiveStage& stage = *values_.stages().open(compute.value);
    if (!scope.target().is_gpu())
      return compute_into(stage, scope, [&](Scope& at) { return values_.evaluate(at, compute.value); });
    for_each_copy(scope, scope.jams, [&](Scope& at) {
      if (stage.node->may_copy_async && copy_async(stage, at)) return;
      ir::Store store = stage.padded_store(at, values_.evaluate(at, compute.value));
      late_stores_ ? late_stores_->push_back(std::move(store)) : at.add(std::move(store));
    });
  }

  // Gives whether it could.
  bool copy_async(const LiveStage& stage, const Scope& scope) {
    constexpr int kLeastBytes = 4;
    const ir::Access to = stage.at(scope);
    if (!to.aligned || scope.lanes() * byte_size(stage.buffer->dtype) < kLeastBytes) return false;
    std::optional<ir::Access> from = values_.as_whole_vector(scope, stage.node->value);
    if (!from) return false;
    // The value need not depend on all of the buffer's variables, and yet their padding is zeros.
    const VariableSet others = stage.buffer->variables() - nest_.values[stage.node->value].variables;
    std::ranges::copy(scope.guards_of(others), std::back_inserter(from->conditions));
    scope.add(ir::AsyncCopy{to, *std::move(from), scope.lanes()});
    has_loose_copies_ = true;
    return true;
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

  void write(const tree::Mma& mma, Scope& scope, State& /*state*/) {
    mma.tensor_cores ? lower_warp_mma(scope, mma, values_) : lower_mma(scope, mma, values_);
  }

  void write(const tree::Store& store, Scope& scope, State& /*state*/) {
    std::vector<Nest::ValueId> wanted;
    for (const int id : store.stores) wanted.push_back(nest_.stores[id].value);
    for_each_copy(scope, scope.jams, [&](Scope& copy) {
      values_.emit_stores(copy, store.stores, values_.evaluate(copy, wanted));
    });
  }

  // Scratch memory is taken for a value when it is produced, and given back after its last reader.
  void write(const tree::Produce& stage, Scope& scope, State& /*state*/) {
    const auto resolved = [&](const Expr& expr) { return scope.bounds().substitute(expr, scope.positions); };
    std::vector<int> memories;
    Exprs origins;
    for (const int memory : stage.memories) {
      const Nest::Memory& description = nest_.memories[memory];
      if (memory_of_[memory] < 0)
        memory_of_[memory] =
            scope.add_memory(ir::Space::local, description.dtype, description.elements.constant_term());
      origins.push_back(resolved(stage.origins[memories.size()]));
      memories.push_back(memory_of_[memory]);
    }
    TreeLowering inner(stage, std::move(memories), std::move(origins), result_, sizes_);
    scope.nest([&](Scope& own) {
      own.enter_nest(inner.nest_.extents);
      for (const auto& [variable, begin, end] : stage.ranges)
        own.narrow(variable,
                   {resolved(begin), scope.bounds().simplify(max(resolved(end) - resolved(begin), 0))});
      inner.write_body(inner.schedule_.body, own, {});
    });
    inner.values_.stages().release_memories(scope);
    for (const int memory : stage.memories) {
      if (--readers_left_[memory] == 0 && nest_.memories[memory].is_scratch)
        scope.release_memory(memory_of_[memory]);
    }
  }

  const ir::Schedule& schedule_;
  const Nest& nest_;
  LoweredNest& result_;
  ir::SizeOracle& sizes_;
  Values values_;
  // Of a pipeline, for each memory: the kernel's, and how many stages are still to use it.
  std::vector<int> memory_of_;
  std::vector<int> readers_left_;
  const Reducer* reducer_ = nullptr;
  bool has_loose_copies_ = false;  // asynchronous ones, which are in no group yet
  // While a later tile is fetched: its stores to shared memory.
  std::optional<std::vector<ir::Store>> late_stores_;
  // For each running maximum: exp(what it was - what it is).
  absl::flat_hash_map<Nest::ValueId, ValueId> corrections_;
};

}  // namespace

LoweredNest lower(const ir::Schedule& schedule, const ir::Target& target, ir::SizeOracle& sizes) {
  verify(schedule);
  LoweredNest result;
  result.kernel.index_dtype = narrowest_index_dtype(schedule.nest, target, sizes);
  for (const tree::Produce* stage : stages_of(schedule)) {
    if (narrowest_index_dtype(stage->schedule->nest, target, sizes) == DType::i64)
      result.kernel.index_dtype = DType::i64;
  }
  Scope root(result.kernel, target);
  result.tasks = TreeLowering(schedule, result, sizes).write_kernel(root);
  return result;
}

}  // namespace plait::passes
