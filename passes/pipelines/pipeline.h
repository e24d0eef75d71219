// A pipeline is several of fusion's groups that run as one launch. Each task takes a tile of the last group,
// and first computes what that needs of the others' results, with its halo, into scratch memory. Those
// results are then never stored whole. This moves no arithmetic, so it changes no bit.
#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/groups.h"
#include "passes/pipelines/reach.h"

namespace plait::passes {

// For each root loop of a group, or each axis of a value: its reach over a root loop of the pipeline's last
// group, or nothing if every tile takes all of it.
using Region = std::vector<std::optional<Reach>>;

struct Member {
  int group = 0;
  Region loops;
  std::vector<int64_t> multiples;  // for each root loop: the ends of its range are multiples of this
};

// A value that lives only in scratch memory.
struct StagedValue {
  ir::NodeId node = 0;
  int producer = 0;             // the group that computes it. The others load it
  std::vector<int> loops;       // for each axis: the producer's root loop along it, or -1
  std::vector<int64_t> whole;   // for each axis: a bound on its extent, or 0 if there is none
  int last_reader = 0;          // among the members
  std::optional<int> adjacent;  // the axis that goes last in scratch memory, if not its own last
};

struct Pipeline {
  std::vector<Member> members;  // the last to run first
  std::vector<StagedValue> staged;
  std::vector<int64_t> tile;  // for each root loop of the last group; 0 if a task takes all of it

  // The reach, unless the loop that it follows is not tiled.
  std::optional<Reach> tiled(const std::optional<Reach>& reach) const {
    return reach && tile[reach->loop] > 0 ? reach : std::nullopt;
  }
  const Member& member(int group) const { return *std::ranges::find(members, group, &Member::group); }
  std::optional<Reach> reach(const StagedValue& value, size_t axis) const {
    return value.loops[axis] < 0 ? std::nullopt : tiled(member(value.producer).loops[value.loops[axis]]);
  }
  // The positions along an axis that scratch memory has room for; 0 if they have no bound.
  int64_t capacity(const StagedValue& value, size_t axis) const {
    const std::optional<Reach> own = reach(value, axis);
    return own ? own->count(tile[own->loop]) : value.whole[axis];
  }
};

}  // namespace plait::passes
