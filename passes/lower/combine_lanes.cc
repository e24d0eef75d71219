#include "passes/lower/combine_lanes.h"

#include <algorithm>
#include <numeric>

namespace plait::passes {
namespace {

constexpr int kWarpSize = 32;

State lanes_of(const Scope& scope, const State& state, int first, int count) {
  std::vector<int> pattern(count);
  std::iota(pattern.begin(), pattern.end(), first);
  State part;
  for (const ValueId value : state)
    part.push_back(scope.type_of(value).lanes == 1 ? value : scope.shuffle({value}, pattern));
  return part;
}

int lanes_in(const Scope& scope, const State& state) { return scope.type_of(state.back()).lanes; }

// A butterfly over adjacent threads of a warp.
State combine_in_warp(Scope& scope, const Expr& thread, int threads, const Accumulator& accumulator,
                      State state) {
  for (int distance = threads / 2; distance > 0; distance /= 2) {
    State other;
    for (const ValueId value : state) {
      other.push_back(scope.add_value(scope.type_of(value)));
      scope.add(ir::Exchange{other.back(), value, distance});
    }
    if (!accumulator.is_symmetric()) {
      const ValueId is_lower = scope.predicate({distance - 1 - mod(thread, int64_t{2} * distance)});
      for (size_t k = 0; k < state.size(); ++k) {
        const ValueId own = state[k];
        state[k] = scope.select(is_lower, own, other[k]);
        other[k] = scope.select(is_lower, other[k], own);
      }
    }
    state = accumulator.merge(scope, state, other);
  }
  return state;
}

// The threads that hold parts of one result form a team, and each member has a slot in shared memory.
struct Teams {
  Expr team;
  int teams;
  Expr member;
  int members;
  Conditions writes;  // picks one thread of each member
};

State combine_in_shared_memory(Scope& scope, const Teams& teams, const Accumulator& accumulator,
                               const State& state) {
  const int lanes = lanes_in(scope, state);
  const auto slot_of = [&](const Expr& member) {
    return (member * teams.teams + teams.team) * lanes + (lanes > 1 ? Expr::variable(ir::kLane) : Expr(0));
  };
  // A loop around this may come back while a slower thread still reads.
  scope.add(ir::Barrier{});
  std::vector<int> memories;
  for (const ValueId value : state) {
    const int64_t elements = int64_t{teams.members} * teams.teams * lanes;
    memories.push_back(scope.add_memory(ir::Space::shared, scope.type_of(value).dtype, elements));
    scope.add(ir::Store{
        .access = {memories.back(), slot_of(teams.member), teams.writes}, .value = value, .lanes = lanes});
  }
  scope.add(ir::Barrier{});

  const auto read = [&](const Scope& inner, const Expr& member) {
    State part;
    for (const int memory : memories) part.push_back(inner.load({memory, slot_of(member), {}}, lanes));
    return part;
  };
  return scope.loop(ir::LoopKind::serial, 1, teams.members, read(scope, 0),
                    [&](Scope& inner, const Expr& member, const State& current) {
                      return accumulator.merge(inner, current, read(inner, member));
                    });
}

}  // namespace

State combine_lanes(Scope& scope, const Accumulator& accumulator, State state) {
  for (int half = lanes_in(scope, state) / 2; half > 0; half /= 2) {
    const State low = lanes_of(scope, state, 0, half);
    state = accumulator.merge(scope, low, lanes_of(scope, state, half, half));
  }
  return state;
}

State combine_threads(Scope& scope, const Loops& loops, Threads kind, const Accumulator& accumulator,
                      State state) {
  const Schedule& schedule = loops.schedule();
  const Expr& lane = loops.thread(Threads::lanes);
  const Expr& row = loops.thread(Threads::rows);
  if (schedule.threads(kind) == 1) return state;
  if (kind == Threads::rows) {
    return combine_in_shared_memory(scope, {lane, schedule.lane_threads, row, schedule.row_threads, {}},
                                    accumulator, state);
  }
  state =
      combine_in_warp(scope, lane, std::min(schedule.lane_threads, kWarpSize), accumulator, std::move(state));
  if (schedule.lane_threads <= kWarpSize) return state;
  const Teams warps{row,
                    schedule.row_threads,
                    floor_div(lane, kWarpSize),
                    schedule.lane_threads / kWarpSize,
                    {-mod(lane, kWarpSize)}};
  return combine_in_shared_memory(scope, warps, accumulator, state);
}

}  // namespace plait::passes
