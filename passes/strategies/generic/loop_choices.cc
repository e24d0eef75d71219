#include "passes/strategies/generic/loop_choices.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "passes/cost/vector_loops.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ValueIds = std::vector<Nest::ValueId>;

constexpr size_t kMaxTiledLoads = 4;

class TreeBuilder {
 public:
  TreeBuilder(LoopChoices& choices, const ir::Target& target)
      : choices_(choices), nest_(choices.nest), on_gpu_(target.is_gpu()), phases_(phases_of(nest_)) {}

  tree::Body run() {
    std::vector<tree::Loop> tasks;
    VariableSet bound;
    for (const int variable : choices_.tasks) {
      const int64_t block = choices_.loops[variable].block;
      tasks.push_back(
          {.kind = tree::Loop::Kind::tasks, .variables = VariableSet::of(variable), .tile = block});
      if (block == 1) bound.insert(variable);
    }
    tree::Body body;
    for (const Nest::ValueId load : choices_.tile ? choices_.tile->loads : ValueIds())
      body.emplace_back(stage_transposed(load, *choices_.tile));
    std::vector<int> stores = all_stores(nest_).stores;
    for (const int store : choices_.stores_in_reduction) std::erase(stores, store);
    add_stores(body, bound, std::move(stores));
    return inside(std::move(tasks), std::move(body));
  }

 private:
  bool is_blocked(int variable) const {
    return choices_.loops[variable].block > 1 && std::ranges::count(choices_.tasks, variable) > 0;
  }

  tree::Loop loop_over(int variable, int pass) const {
    const LoopChoice& choice = choices_.loops[variable];
    tree::Loop loop{.variables = VariableSet::of(variable),
                    .lanes = choice.lanes,
                    .threads = choices_.threads(choice.threads),
                    .run = choice.interleaved ? 1 : 0,
                    .unrolled_steps = on_gpu_ ? choice.max_steps : 0,
                    .interior = choice.interior,
                    .seams = choice.seams,
                    .shares_borders = choice.shares_borders,
                    .border_lanes = choice.border_lanes,
                    .skew = choice.skew};
    // A masked step costs a GPU next to nothing, and a second copy of the body is slow to compile.
    if (on_gpu_ && is_blocked(variable)) {
      const int64_t most =
          std::min(choice.block, nest_.extents[variable].as_constant().value_or(choice.block));
      loop.unrolled_steps = std::max<int64_t>(1, (most + loop.width() - 1) / loop.width());
    }
    for (const PassLookahead& ahead : choices_.lookaheads) {
      if (ahead.variable == variable && ahead.pass == pass) loop.lookaheads.push_back(ahead.element);
    }
    return loop;
  }

  // On a GPU, an odd pitch puts each element of a column in a bank of its own, and a thread unrolls all of
  // its loads, so that they are in flight at once.
  tree::Stage stage_transposed(Nest::ValueId load, const TransposedTile& tile) {
    const int64_t rows = choices_.loops[tile.across].block;
    const int64_t columns = choices_.loops[tile.along].block;
    tree::Loop along{.variables = VariableSet::of(tile.along),
                     .copies = tile.width,
                     .peels_tail = false,
                     .masks_copies = true};
    tree::Loop across{.variables = VariableSet::of(tile.across), .lanes = tile.width, .peels_tail = false};
    if (on_gpu_) {
      along.threads = choices_.rows_of_block();
      along.unrolled_steps = columns / along.threads.count;
      across.threads = choices_.lanes_of_block();
      across.unrolled_steps = rows / across.threads.count;
    }
    const int buffer = choices_.add_buffer(
        {on_gpu_ ? ir::Space::shared : ir::Space::local,
         nest_.values[load].dtype,
         {{across.variables, rows, columns + (on_gpu_ ? 1 : 0)}, {along.variables, columns}}});
    available_.push_back(load);
    return {.value = load, .buffer = buffer, .body = inside({along, across}, {tree::Compute{load}})};
  }

  bool is_available(Nest::ValueId id) const { return std::ranges::count(available_, id) > 0; }

  // Adds the reductions that `wanted` need, and that can be computed with the bound variables.
  void add_reductions(tree::Body& body, VariableSet bound, const ValueIds& wanted) {
    const std::vector<bool> needed = needed_by(nest_, wanted, available_);
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& value = nest_.values[id];
      if (needed[id] && value.is_loop() && bound.includes(value.variables) && !is_available(id))
        add_reduction(body, bound, id);
    }
  }

  void add_reduction(tree::Body& body, VariableSet bound, Nest::ValueId id) {
    const Nest::Value& value = nest_.values[id];
    ValueIds peers;
    ValueIds operands;
    for (Nest::ValueId other = 0; other < nest_.value_count(); ++other) {
      const Nest::Value& peer = nest_.values[other];
      if (peer.reduction.loops != value.reduction.loops || peer.variables != value.variables ||
          phases_[other] != phases_[id])
        continue;
      peers.push_back(other);
      operands.insert(operands.end(), peer.operands.begin(), peer.operands.end());
    }
    add_reductions(body, bound, operands);
    const ValueIds kept = kept_by(value.reduction.loops, bound, operands);
    tree::Body reduce = {
        tree::Reduce{peers, reduction_loops(bound, value.reduction.loops, phases_[id], operands, kept)}};
    for (const Nest::ValueId row : kept)
      reduce = {tree::Stage{.value = row, .buffer = buffer_for_row(row), .body = std::move(reduce)}};
    body = std::move(body) + std::move(reduce);
    available_ = std::move(available_) + std::move(peers) + kept;
  }

  // What a pass over these loops is the first to compute, of the values that later passes need too.
  ValueIds kept_by(VariableSet loops, VariableSet bound, const ValueIds& operands) const {
    const std::vector<bool> needed = needed_by(nest_, operands, available_);
    ValueIds kept = choices_.kept;
    std::erase_if(kept, [&](Nest::ValueId id) {
      return !needed[id] || is_available(id) || loops.size() > 1 ||
             nest_.values[id].variables - bound != loops;
    });
    return kept;
  }

  int buffer_for_row(Nest::ValueId id) {
    const Nest::Value& value = nest_.values[id];
    const LoopChoice& loop = choices_.loops[value.variables.last()];
    return choices_.add_buffer({ir::Space::local,
                                value.dtype,
                                {{VariableSet::of(value.variables.last()), loop.max_steps * loop.lanes}}});
  }

  tree::Body reduction_loops(VariableSet bound, VariableSet loops, int phase, const ValueIds& operands,
                             const ValueIds& kept) {
    tree::Body body;
    if (loops.empty()) {
      for (const Nest::ValueId id : kept) body.emplace_back(tree::Compute{id});
      body.emplace_back(tree::Accumulate{});
      if (!choices_.stores_in_reduction.empty()) body.emplace_back(tree::Store{choices_.stores_in_reduction});
      return body;
    }
    const VariableSet own = VariableSet::of(loops.first());
    const size_t outside = available_.size();
    add_reductions(body, bound | own, operands);
    body = std::move(body) + reduction_loops(bound | own, loops - own, phase, operands, kept);
    available_.resize(outside);
    return inside({loop_over(loops.first(), loops == own ? phase : -1)}, std::move(body));
  }

  tree::Loop after_prologue(tree::Loop loop, const VectorPrologue& prologue) {
    tree::Loop vectors{.variables = loop.variables, .lanes = prologue.lanes, .seams = prologue.seams};
    for (const Nest::ValueId id : prologue.values) vectors.body.emplace_back(tree::Compute{id});
    tree::Body body = {std::move(vectors)};
    for (const Nest::ValueId id : prologue.values) {
      const int buffer =
          choices_.add_buffer({ir::Space::local, nest_.values[id].dtype, {{loop.variables, prologue.block}}});
      body = {tree::Stage{.value = id, .buffer = buffer, .body = std::move(body)}};
    }
    const VariableSet variables = loop.variables;
    loop.copies = prologue.copies;
    loop.far_apart = prologue.far_apart;
    body.emplace_back(std::move(loop));
    return {.kind = tree::Loop::Kind::tiles,
            .variables = variables,
            .tile = prologue.block,
            .body = std::move(body)};
  }

  // The next loop to open for a store.
  int next_loop(int store, VariableSet bound) const {
    for (const int variable : choices_.tasks) {
      if (!bound.contains(variable)) return variable;
    }
    return (nest_.stores[store].loops - bound).first();
  }

  void add_stores(tree::Body& body, VariableSet bound, std::vector<int> stores) {
    const size_t outside = available_.size();
    ValueIds stored;
    for (const int store : stores) stored.push_back(nest_.stores[store].value);
    add_reductions(body, bound, stored);
    auto next = std::stable_partition(stores.begin(), stores.end(),
                                      [&](int store) { return bound.includes(nest_.stores[store].loops); });
    if (next != stores.begin()) body.emplace_back(tree::Store{{stores.begin(), next}});
    while (next != stores.end()) {
      const int variable = next_loop(*next, bound);
      const auto later = std::stable_partition(
          next, stores.end(), [&](int store) { return next_loop(store, bound) == variable; });
      tree::Loop loop = loop_over(variable, kStorePass);
      add_stores(loop.body, bound | loop.variables, {next, later});
      const bool has_prologue = choices_.prologue && choices_.prologue->variable == variable;
      body.emplace_back(has_prologue ? after_prologue(std::move(loop), *choices_.prologue) : std::move(loop));
      next = later;
    }
    available_.resize(outside);
  }

  LoopChoices& choices_;
  const Nest& nest_;
  bool on_gpu_;
  std::vector<int> phases_;
  ValueIds available_;  // reductions and stages, at the place that is being built
};

}  // namespace

std::optional<TransposedTile> find_transposed_tile(const Nest& nest, const Estimates& estimates,
                                                   VariableSet parallel, int along) {
  if (!parallel.contains(along) || estimates.extent(along) < kMinTileExtent) return std::nullopt;
  for (const int across : parallel - VariableSet::of(along)) {
    if (estimates.extent(across) < kMinTileExtent) continue;
    TransposedTile tile{.across = across, .along = along};
    for (Nest::ValueId id = 0; id < nest.value_count() && tile.loads.size() < kMaxTiledLoads; ++id) {
      const Nest::Value& value = nest.values[id];
      if (value.kind == Nest::Value::Kind::load && parallel.includes(value.variables) &&
          value.index.variables().contains(along) && has_unit_stride(value.index, across) &&
          !has_unit_stride(value.index, along)) {
        tile.loads.push_back(id);
      }
    }
    if (!tile.loads.empty()) return tile;
  }
  return std::nullopt;
}

ir::Schedule build_tree(LoopChoices choices, const ir::Target& target) {
  choices.body = TreeBuilder(choices, target).run();
  return std::move(static_cast<ir::Schedule&>(choices));
}

int power_of_two_covering(double count, int limit) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<double>(std::ceil(count), 1, limit))));
}

}  // namespace plait::passes
