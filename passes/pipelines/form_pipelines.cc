#include "passes/pipelines/form_pipelines.h"

#include <algorithm>
#include <numeric>

#include <absl/container/btree_set.h>

#include "ir/graph/lookup.h"
#include "passes/cost/prices.h"
#include "passes/pipelines/layouts.h"
#include "passes/pipelines/tiles.h"

namespace plait::passes {
namespace {

// These bound the time to compile one pipeline.
constexpr double kMaxPipelineWeight = 1600;
constexpr size_t kMaxMembers = 12;
// The model is rough, and separate kernels compile side by side and are more often reused.
constexpr double kMinGain = 0.03;
constexpr int64_t kMaxMultiple = 256;
// For a graph whose sums must not depend on the machine.
constexpr int kNominalCores = 8;

// The least common multiple of what the expression divides the loop by, or 0 if that is unknown or large.
int64_t divisors_of(const Expr& expr, int loop, int64_t multiple) {
  for (const ir::Term& term : expr.terms()) {
    for (const ir::Atom& atom : term.factors) {
      if (atom.is_leaf() || !atom.variables().contains(loop)) continue;
      multiple = divisors_of(atom.right(), loop, divisors_of(atom.left(), loop, multiple));
      const std::optional<int64_t> divisor = atom.right().as_constant();
      if (atom.kind == ir::Atom::Kind::floor_div ||
          (atom.kind == ir::Atom::Kind::mod && divisor.value_or(kMaxMultiple + 1) <= 8))
        multiple = divisor && *divisor <= kMaxMultiple && multiple <= kMaxMultiple
                       ? std::lcm(multiple, *divisor)
                       : 0;
    }
  }
  return multiple;
}

class PipelineFormer {
 public:
  PipelineFormer(const ir::Graph& graph, Fusion& fusion, const ir::Caches& caches, int cores,
                 ir::SizeOracle& sizes)
      : graph_(graph),
        fusion_(fusion),
        caches_(caches),
        sizes_(sizes),
        tiles_(graph, fusion, caches, cores),
        writers_(fusion.buffers.size()),
        loads_(fusion.buffers.size()),
        is_taken_(fusion.groups.size()) {
    for (int group = 0; group < std::ssize(fusion.groups); ++group) {
      for (const GroupStore& store : fusion.groups[group].stores) writers_[store.buffer].push_back(group);
    }
    for (UseId id = 0; id < std::ssize(fusion.uses); ++id) {
      if (fusion.uses[id].buffer >= 0) loads_[fusion.uses[id].buffer].push_back(id);
    }
  }

  // From the last group to the first, so that a value's readers have all been placed before its writer is.
  std::vector<Pipeline> run() && {
    std::vector<Pipeline> pipelines;
    for (int group = 0; group < std::ssize(is_taken_); ++group) {
      if (is_taken_[group] || !can_be_member(fusion_.groups[group])) continue;
      if (Pipeline pipeline = grow_from(group); pipeline.members.size() > 1)
        pipelines.push_back(std::move(pipeline));
    }
    return pipelines;
  }

 private:
  static bool can_be_member(const Group& group) {
    return group.kind == KernelKind::pointwise || group.kind == KernelKind::reduction ||
           group.kind == KernelKind::product;
  }

  static bool is_member(const Pipeline& pipeline, int group) {
    return std::ranges::count(pipeline.members, group, &Member::group) > 0;
  }

  // The root loops that stand around every store and every reduction, so that a task can take any range of
  // them.
  VariableSet tileable_loops(const Group& group) const {
    VariableSet loops = group.loops.roots();
    for (const GroupStore& store : group.stores) loops = loops & store.loops;
    for (const UseId id : group.uses) {
      const Use& use = fusion_.uses[id];
      if (!(use.loops - group.loops.unrolled()).empty())
        loops = loops & group.loops.fewest_around(use.within);
    }
    for (const int loop : loops) {
      if (loop > group.vector_loop().value_or(-1) || multiple_of(group, loop) == 0) loops.erase(loop);
    }
    return loops;
  }

  // Later passes split a loop where an index divides it, and a range must not end inside such a part.
  int64_t multiple_of(const Group& group, int loop) const {
    int64_t multiple = 1;
    for (const UseId id : group.uses) {
      for (const Expr& index : fusion_.positions[fusion_.uses[id].position].index)
        multiple = divisors_of(index, loop, multiple);
    }
    return multiple <= kMaxMultiple ? multiple : 0;
  }

  // `loops` has what its readers need of each root loop.
  Member member_for(int id, Region loops) const {
    const Group& group = fusion_.groups[id];
    const VariableSet tileable = tileable_loops(group);
    Member member{id, std::move(loops)};
    for (const int loop : group.loops.roots()) {
      if (!tileable.contains(loop)) member.loops[loop].reset();
      member.multiples.push_back(member.loops[loop] ? multiple_of(group, loop) : 1);
    }
    return member;
  }

  // What the pipeline's loads need of each axis of their value.
  Region region_of(const Pipeline& pipeline, std::span<const UseId> loads, ir::SizeOracle& sizes) const {
    const ir::Node& node = graph_[fusion_.uses[loads[0]].node];
    Region region(node.rank());
    for (const UseId id : loads) {
      const Use& use = fusion_.uses[id];
      const Group& group = fusion_.groups[use.group];
      const Region& loops = pipeline.member(use.group).loops;
      VariableSet candidates;
      for (const int loop : group.loops.roots()) {
        if (loops[loop]) candidates.insert(loop);
      }
      for (int axis = 0; axis < node.rank(); ++axis) {
        std::optional<Reach> reach = reach_of(fusion_.positions[use.position].index[axis], node.shape[axis],
                                              group.loops, candidates, sizes);
        if (reach) reach = compose(*reach, *loops[reach->loop]);
        region[axis] = id == loads[0] ? reach : unite(region[axis], reach);
      }
    }
    for (const Member& member : pipeline.members)
      forget_looked_up_axes(fusion_.groups[member.group], loads, region);
    return region;
  }

  // A look-up may read anywhere along an axis where a tensor gives the position.
  void forget_looked_up_axes(const Group& group, std::span<const UseId> loads, Region& region) const {
    for (const UseId id : group.uses) {
      const Use& use = fusion_.uses[id];
      const auto* lookup = std::get_if<ir::Lookup>(&graph_[use.node].attributes);
      if (lookup == nullptr || use.buffer >= 0 || std::ranges::count(loads, use.operands[0]) == 0) continue;
      for (size_t axis = 0; axis < region.size(); ++axis) {
        if (!VariableSet::below(graph_[use.node].rank()).includes(lookup->index[axis].variables()))
          region[axis].reset();
      }
    }
  }

  struct Output {
    ir::NodeId node;
    UseId use;  // by which the producer computes it
    std::vector<UseId> loads;
    std::optional<int> whole_axis = {};
  };

  // Adds the group as the first member to run.
  void add_producer(Pipeline& pipeline, int id, std::span<const Output> outputs,
                    ir::SizeOracle& sizes) const {
    const Group& group = fusion_.groups[id];
    Region loops(group.loops.roots().size());
    VariableSet seen;
    for (const Output& output : outputs) {
      Region region = region_of(pipeline, output.loads, sizes);
      if (output.whole_axis) region[*output.whole_axis].reset();
      StagedValue& value = pipeline.staged.emplace_back(
          StagedValue{.node = output.node, .producer = id, .last_reader = kMaxMembers});
      for (size_t axis = 0; axis < region.size(); ++axis) {
        const Expr& index = fusion_.positions[fusion_.uses[output.use].position].index[axis];
        const bool is_root = index.as_variable() && group.loops.roots().includes(index.variables());
        value.loops.push_back(is_root ? index.variables().first() : -1);
        value.whole.push_back(sizes.bound(graph_[output.node].shape[axis]).value_or(0));
        for (const int loop : index.variables() & group.loops.roots()) {
          const std::optional<Reach> own = is_root ? region[axis] : std::nullopt;
          loops[loop] = seen.contains(loop) ? unite(loops[loop], own) : own;
          seen.insert(loop);
        }
      }
      for (const UseId load : output.loads) {
        const auto reader =
            static_cast<int>(&pipeline.member(fusion_.uses[load].group) - pipeline.members.data());
        value.last_reader = std::min(value.last_reader, reader);
      }
    }
    Member member = member_for(id, std::move(loops));
    for (const int loop : group.loops.roots()) {
      if (!member.loops[loop]) continue;
      member.loops[loop]->low -= static_cast<double>(member.multiples[loop] - 1);
      member.loops[loop]->high += static_cast<double>(member.multiples[loop] - 1);
    }
    pipeline.members.push_back(std::move(member));
    settle_wrapping(pipeline, sizes);
  }

  // A tile that wraps around an axis is staged as if the axis went on. That takes one period for all that
  // follow the same loop, and a halo within one period. Otherwise that loop is not tiled.
  void settle_wrapping(Pipeline& pipeline, ir::SizeOracle& sizes) const {
    const LoopOrder& last = fusion_.groups[pipeline.members[0].group].loops;
    for (const int loop : last.roots()) {
      const Expr& period = last.extent(loop);
      bool wraps = false;
      bool can_wrap = true;
      const auto for_each_follower = [&](auto visit) {
        for (Member& member : pipeline.members) {
          for (size_t own = 0; own < member.loops.size(); ++own) {
            if (member.loops[own] && member.loops[own]->loop == loop) visit(member, static_cast<int>(own));
          }
        }
      };
      for_each_follower([&](const Member& member, int own) { wraps |= member.loops[own]->wraps; });
      if (!wraps) continue;
      for_each_follower([&](Member& member, int own) {
        Reach& reach = *member.loops[own];
        reach.wraps = &member != pipeline.members.data();
        can_wrap =
            can_wrap && reach.slope() == 1 && member.multiples[own] == 1 &&
            fusion_.groups[member.group].loops.extent(own) == period &&
            sizes.assume_nonnegative(period - static_cast<int64_t>(std::max(-reach.low, reach.high)) - 1);
      });
      if (!can_wrap) for_each_follower([](Member& member, int own) { member.loops[own].reset(); });
    }
  }

  // The group's stores, if only the pipeline reads them.
  std::optional<std::vector<Output>> private_outputs(const Pipeline& pipeline, const Group& group) const {
    std::vector<Output> outputs;
    for (const GroupStore& store : group.stores) {
      const std::vector<UseId>& loads = loads_[store.buffer];
      const auto is_inside = [&](UseId id) { return is_member(pipeline, fusion_.uses[id].group); };
      if (fusion_.buffers[store.buffer].role != ir::PlanBuffer::Role::temporary ||
          store.node != fusion_.uses[store.use].node || writers_[store.buffer].size() > 1 ||
          store.precedes_update || loads.empty() || !std::ranges::all_of(loads, is_inside))
        return std::nullopt;
      outputs.push_back({store.node, store.use, loads});
    }
    return outputs;
  }

  bool has_room(const Pipeline& pipeline, const Group& group) const {
    double weight = group.weight;
    for (const Member& member : pipeline.members) weight += fusion_.groups[member.group].weight;
    return weight <= kMaxPipelineWeight && pipeline.members.size() < kMaxMembers;
  }

  // Adds the group if the pipeline then costs less than it does with `alternative`. `cost` follows.
  bool try_to_add(Pipeline& pipeline, double& cost, int group, std::span<const Output> outputs,
                  double alternative) {
    ir::SizeOracle trial = sizes_;  // so that a failed trial leaves no guard
    Pipeline grown = pipeline;
    for (const int member : {group, pipeline.members[0].group}) {
      if (!trial.assume_nonnegative(product(fusion_.groups[member].shape) - 1)) return false;
    }
    add_producer(grown, group, outputs, trial);
    const std::optional<double> together = tiles_.choose(grown);
    if (!together || *together > cost + alternative - kMinGain * std::min(cost, alternative)) return false;
    pipeline = std::move(grown);
    cost = *together;
    sizes_ = std::move(trial);
    return true;
  }

  // The cost of the memory that the group no longer goes through once it is a member.
  double traffic_saved(const Pipeline& pipeline, const Group& group) const {
    // A table that the pipeline reduces, as attention does its scores, would be most of the memory that it
    // needs.
    const LoopOrder& last = fusion_.groups[pipeline.members[0].group].loops;
    const double table = 2 * last.iterations(last.roots());
    double bytes = 0;
    for (const GroupStore& store : group.stores)
      bytes += group.loops.iterations(store.loops) * byte_size(graph_[store.node].dtype);
    bool is_table = group.loops.iterations(group.loops.roots()) >= table;
    // What reduces the table is small, but the table can be staged only if all of its readers are members.
    const auto is_inside = [&](UseId id) { return is_member(pipeline, fusion_.uses[id].group); };
    for (const UseId id : group.uses) {
      const Use& use = fusion_.uses[id];
      const Exprs& shape = graph_[use.node].shape;
      const auto elements = static_cast<double>(sizes_.sample(product(shape)));
      if (use.buffer < 0 || writers_[use.buffer].empty() || elements < table ||
          std::ranges::none_of(loads_[use.buffer], is_inside))
        continue;
      bytes = std::max(bytes, elements * byte_size(graph_[use.node].dtype));
      is_table = true;
    }
    return bytes * price_per_stored_byte(bytes, caches_, is_table);
  }

  bool try_producer(Pipeline& pipeline, double& cost, int id) {
    const Group& group = fusion_.groups[id];
    if (is_taken_[id] || !can_be_member(group) || !has_room(pipeline, group)) return false;
    const std::optional<std::vector<Output>> outputs = private_outputs(pipeline, group);
    if (!outputs) return false;
    const double traffic = traffic_saved(pipeline, group);
    return traffic > 0 && try_to_add(pipeline, cost, id, *outputs, tiles_.cost_alone(id) + traffic);
  }

  void try_copies(Pipeline& pipeline, double& cost) {
    for (const StridedReads& reads : find_strided_reads(graph_, fusion_, pipeline, caches_, sizes_)) {
      const int copy = add_copy_group(graph_, fusion_, reads, sizes_);
      const Output output{reads.node, fusion_.groups[copy].stores[0].use, reads.uses, reads.adjacent_axis};
      if (has_room(pipeline, fusion_.groups[copy]) &&
          try_to_add(pipeline, cost, copy, {&output, 1}, reads.waste))
        pipeline.staged.back().adjacent = reads.axis;
    }
  }

  Pipeline grow_from(int last) {
    absl::btree_set<int> candidates;
    const auto add_writers = [&](int group) {
      for (const UseId id : fusion_.groups[group].uses) {
        if (const int buffer = fusion_.uses[id].buffer; buffer >= 0)
          candidates.insert(writers_[buffer].begin(), writers_[buffer].end());
      }
    };
    const Group& group = fusion_.groups[last];
    // A kernel whose loops all fit the second cache several times over gains nothing from either.
    double iterations = 1;
    for (const auto& [loops, cost] : group.work)
      iterations = std::max(iterations, group.loops.iterations(loops));
    if (8 * iterations < static_cast<double>(caches_.level2) / 8) return {};

    Region own;
    for (const int loop : group.loops.roots()) own.emplace_back(Reach{loop});
    Pipeline pipeline{{member_for(last, std::move(own))}};
    double cost = tiles_.cost_alone(last);
    for (add_writers(last); !candidates.empty();) {
      const int producer = *candidates.begin();
      candidates.erase(candidates.begin());
      if (!try_producer(pipeline, cost, producer)) continue;
      is_taken_[producer] = true;
      add_writers(producer);
    }
    choose_layouts(graph_, fusion_, pipeline);
    try_copies(pipeline, cost);
    return pipeline;
  }

  const ir::Graph& graph_;
  Fusion& fusion_;
  ir::Caches caches_;
  ir::SizeOracle& sizes_;
  TileChooser tiles_;
  std::vector<absl::InlinedVector<int, 1>> writers_;  // for each buffer
  std::vector<std::vector<UseId>> loads_;             // likewise
  std::vector<bool> is_taken_;                        // for each group that fusion made
};

}  // namespace

// A member's loops are joined and split a little differently than its own kernel's would be, which may change
// the order of a sum. So if the graph has such a sum, the real caches and cores must have no say.
std::vector<Pipeline> form_pipelines(const ir::Graph& graph, Fusion& fusion, const ir::Target& target,
                                     ir::SizeOracle& sizes) {
  const bool has_ordered_sum = std::ranges::any_of(graph.nodes, [&](const ir::Node& node) {
    return node.op == ir::Op::reduce &&
           depends_on_order(node.as<ir::Reduction>().combiner, graph[node.operands[0]].dtype);
  });
  return PipelineFormer(graph, fusion, has_ordered_sum ? ir::Caches() : target.caches,
                        has_ordered_sum ? kNominalCores : target.cores, sizes)
      .run();
}

}  // namespace plait::passes
