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

// The threads that hold parts of one result form a team, and each member has a slot in shared memory.
struct Teams {
  Expr team;
  int teams;
  Expr member;
  int members;
  Conditions writes;  // picks one thread of each member
};

// Every member's state, in shared memory above the stages', where all of its team can read it.
class Meeting {
 public:
  Meeting(Scope& scope, Teams teams, const State& state) : teams_(std::move(teams)) {
    // A slower thread may still be reading the last meeting's.
    scope.add(ir::Barrier{});
    int64_t offset = scope.shared_bytes;
    for (const ValueId value : state) {
      const auto [dtype, lanes] = scope.type_of(value);
      const int64_t elements = int64_t{teams_.members} * teams_.teams * lanes;
      parts_.push_back({scope.add_shared_memory(dtype, elements, offset), lanes});
      scope.add(ir::Store{
          .access = slot(parts_.back(), teams_.member, teams_.writes), .value = value, .lanes = lanes});
    }
    scope.add(ir::Barrier{});
  }

  State state_of(const Scope& scope, const Expr& member) const {
    State state;
    for (const Part& part : parts_) state.push_back(scope.load(slot(part, member, {}), part.lanes));
    return state;
  }

 private:
  struct Part {
    int memory;
    int lanes;
  };

  ir::Access slot(const Part& part, const Expr& member, Conditions conditions) const {
    return {part.memory, (member * teams_.teams + teams_.team) * part.lanes + lane_among(part.lanes),
            std::move(conditions), part.lanes > 1};
  }

  Teams teams_;
  std::vector<Part> parts_;
};

// A butterfly over so many adjacent threads of a warp, of which this is number `thread`.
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

}  // namespace

State combine_lanes(Scope& scope, const Accumulator& accumulator, State state) {
  for (int half = lanes_in(scope, state) / 2; half > 0; half /= 2) {
    const State low = lanes_of(scope, state, 0, half);
    state = accumulator.merge(scope, low, lanes_of(scope, state, half, half));
  }
  return state;
}

State combine_threads(Scope& scope, const ir::Schedule& schedule, tree::Threads threads,
                      const Accumulator& accumulator, State state) {
  if (threads.count == 1) return state;
  const Expr lane = scope.thread(schedule.lanes_of_block());
  const Expr row = scope.thread(schedule.rows_of_block());
  if (threads != schedule.lanes_of_block()) {
    const Meeting rows(scope, {lane, schedule.lane_threads, row, schedule.row_threads, {}}, state);
    return scope.loop(ir::LoopKind::serial, 1, schedule.row_threads, rows.state_of(scope, 0),
                      [&](Scope& inner, const Expr& member, const State& current) {
                        return accumulator.merge(inner, current, rows.state_of(inner, member));
                      });
  }
  state =
      combine_in_warp(scope, lane, std::min(schedule.lane_threads, kWarpSize), accumulator, std::move(state));
  if (schedule.lane_threads <= kWarpSize) return state;
  const int count = schedule.lane_threads / kWarpSize;
  const Meeting warps(
      scope, {row, schedule.row_threads, floor_div(lane, kWarpSize), count, {-mod(lane, kWarpSize)}}, state);
  return combine_in_warp(scope, lane, count, accumulator, warps.state_of(scope, mod(lane, count)));
}

}  // namespace plait::passes
