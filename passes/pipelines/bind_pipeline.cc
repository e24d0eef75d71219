#include "passes/pipelines/bind_pipeline.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "passes/pipelines/layouts.h"

namespace plait::passes {
namespace {

// Before the axis, on it, and after it.
constexpr int kImages = 3;

class PipelineBinder {
 public:
  PipelineBinder(const ir::Graph& graph, const Fusion& fusion, const Pipeline& pipeline,
                 const ir::Caches& caches, ir::SizeOracle& sizes)
      : graph_(graph),
        fusion_(fusion),
        pipeline_(pipeline),
        last_(fusion.groups[pipeline.members[0].group].loops),
        sizes_(sizes) {
    Exprs& extents = result_.sequence.frame.extents;
    std::vector<std::string> tile;
    for (const int loop : last_.roots()) {
      tile.push_back(pipeline.tile[loop] > 0            ? absl::StrCat(pipeline.tile[loop])
                     : last_.extent(loop).is_constant() ? to_string(last_.extent(loop))
                                                        : "all");
      coordinates_.push_back(static_cast<int>(extents.size()));
      if (pipeline.tile[loop] > 0) extents.push_back(ceil_div(last_.extent(loop), pipeline.tile[loop]));
    }
    result_.sequence.tasks = VariableSet::below(static_cast<int>(extents.size()));
    bool wraps = false;
    bool is_planar = false;
    for (const StagedValue& value : pipeline.staged) {
      auto [strides, elements] = scratch_strides(graph, pipeline, value, caches);
      ScratchLayout& layout = staging_.layouts[value.node] = {value.producer, std::move(strides), elements};
      for (size_t axis = 0; axis < value.loops.size(); ++axis) {
        const std::optional<Reach> reach = pipeline.reach(value, axis);
        if (reach && reach->wraps) layout.unwrapped.insert(static_cast<int>(axis));
      }
      wraps |= !layout.unwrapped.empty();
      is_planar |= value.adjacent && *value.adjacent + 1 != std::ssize(value.loops);
    }
    result_.sequence.summary =
        absl::StrCat("a pipeline of ", pipeline.members.size(), " stages in ", is_planar ? "planar " : "",
                     "tiles of ", absl::StrJoin(tile, " x "), wraps ? " that wrap around" : "");
  }

  BoundSequence run() && {
    for (const Member& member : std::views::reverse(pipeline_.members)) add(member);
    return std::move(result_);
  }

 private:
  Expr tile_begin(int loop) const { return Expr::variable(coordinates_[loop]) * pipeline_.tile[loop]; }

  // A tile's range of a member's loop, before it is cut to the extent.
  Expr begin_of(const Member& member, int loop) const {
    const Reach& reach = *member.loops[loop];
    const int64_t multiple = member.multiples[loop];
    // The reach has been widened to allow for this rounding.
    return simplified(ceil_div(reach.first(tile_begin(reach.loop)), multiple) * multiple);
  }

  Expr end_of(const Member& member, int loop) const {
    const Reach& reach = *member.loops[loop];
    Expr end = tile_begin(reach.loop) + pipeline_.tile[reach.loop];
    if (reach.wraps) end = min(end, last_.extent(reach.loop));
    return simplified(floor_div(reach.last(end - 1) + 1, member.multiples[loop]) * member.multiples[loop]);
  }

  Expr simplified(const Expr& expr) const {
    return ir::Bounds(result_.sequence.frame.extents, nullptr).simplify(expr);
  }

  void add(const Member& member) {
    const Group& group = fusion_.groups[member.group];
    Exprs& extents = result_.sequence.frame.extents;
    std::vector<NestSequence::Range> ranges;
    VariableSet images;
    Exprs shifts(last_.roots().size());  // from the member's own positions to those in scratch memory
    staging_.windows.clear();
    for (const int loop : group.loops.roots()) {
      const std::optional<Reach> reach = pipeline_.tiled(member.loops[loop]);
      if (!reach) continue;
      const Expr& extent = group.loops.extent(loop);
      if (reach->wraps && shifts[reach->loop] == 0) {
        const auto [image, is_new] = image_of_.try_emplace(reach->loop, extents.size());
        if (is_new) extents.push_back(kImages);
        images.insert(image->second);
        shifts[reach->loop] = (Expr::variable(image->second) - 1) * extent;
      }
      // The whole loops that follow count as part of this one, so that later passes may join them to it.
      Expr position = Expr::variable(loop);
      int64_t unit = 1;
      for (int inner = loop + 1;
           group.loops.roots().contains(inner) && !pipeline_.tiled(member.loops[inner]) &&
           group.loops.extent(inner).is_constant();
           ++inner) {
        position = position * group.loops.extent(inner) + Expr::variable(inner);
        unit *= group.loops.extent(inner).constant_term();
      }
      staging_.windows.push_back(
          {.position = position, .length = reach->count(pipeline_.tile[reach->loop]) * unit});
      ranges.push_back({.begin = simplified(max(begin_of(member, loop) - shifts[reach->loop], 0)) * unit,
                        .end = simplified(min(end_of(member, loop) - shifts[reach->loop], extent)) * unit,
                        .all = extent * unit,
                        .multiple = member.multiples[loop] * unit});
    }

    absl::flat_hash_map<ir::NodeId, Expr> origins;
    for (const StagedValue& value : pipeline_.staged) {
      Expr& origin = origins[value.node];
      for (size_t axis = 0; axis < value.loops.size(); ++axis) {
        if (const std::optional<Reach> reach = pipeline_.reach(value, axis))
          origin =
              origin + (begin_of(pipeline_.member(value.producer), value.loops[axis]) - shifts[reach->loop]) *
                           staging_.layouts.at(value.node).strides[axis];
      }
    }
    NestSequence::Step& step =
        result_.add(group.kind, build_nest(graph_, fusion_, member.group, staging_, sizes_), origins);
    step.ranges = std::move(ranges);
    step.images = images;
  }

  const ir::Graph& graph_;
  const Fusion& fusion_;
  const Pipeline& pipeline_;
  const LoopOrder& last_;
  ir::SizeOracle& sizes_;
  BoundSequence result_;
  Staging staging_;
  std::vector<int> coordinates_;  // for each tiled root loop of the last group, the frame's variable
  absl::flat_hash_map<int, int> image_of_;  // likewise, for each that wraps
};

}  // namespace

NestSequence::Step& BoundSequence::add(KernelKind kind, BoundNest bound,
                                       const absl::flat_hash_map<ir::NodeId, Expr>& origins) {
  NestSequence::Step step{.kind = kind, .nest = std::move(bound.nest)};
  for (size_t memory = 0; memory < step.nest.memories.size(); ++memory) {
    const ir::BufferArgument& argument = bound.bindings.buffers[memory];
    const ir::NodeId node = bound.staged[memory];
    size_t same = 0;
    while (same < staged_.size() && (staged_[same] != node || bindings.buffers[same] != argument)) ++same;
    if (same == staged_.size()) {
      staged_.push_back(node);
      bindings.buffers.push_back(argument);
      sequence.frame.memories.push_back(step.nest.memories[memory]);
    }
    step.memories.push_back(static_cast<int>(same));
    step.origins.push_back(node < 0 ? Expr(0) : origins.at(node));
  }
  for (const int scalar : bound.bindings.scalars) {
    step.scalars.push_back(static_cast<int>(bindings.scalars.size()));
    bindings.scalars.push_back(scalar);
  }
  return sequence.steps.emplace_back(std::move(step));
}

BoundSequence bind_pipeline(const ir::Graph& graph, const Fusion& fusion, const Pipeline& pipeline,
                            const ir::Caches& caches, ir::SizeOracle& sizes) {
  return PipelineBinder(graph, fusion, pipeline, caches, sizes).run();
}

}  // namespace plait::passes
