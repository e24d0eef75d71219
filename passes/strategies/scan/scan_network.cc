#include "passes/strategies/scan/scan_network.h"

#include <vector>

namespace plait::passes {
namespace {

// Sklansky's network: in runs of 2, 4, 8 ... lanes, the upper half takes in the last of the lower.
Scanned scan_lanes(Scope& scope, const ScanArithmetic& arithmetic, State value, int lanes) {
  if (lanes == 1) return {value, value};
  for (int half = 1; half < lanes; half *= 2) {
    std::vector<int> pattern(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      pattern[lane] = (lane & half) != 0 ? (lane & -half) - 1 : lanes + lane;
    State lower = arithmetic.identity_like(scope, value, lanes);
    for (size_t k = 0; k < value.size(); ++k) lower[k] = scope.shuffle({value[k], lower[k]}, pattern);
    value = arithmetic.combine(scope, lower, value);
  }
  State total;
  for (const ValueId component : value) total.push_back(scope.shuffle({component}, {lanes - 1}));
  return {value, total};
}

// The same network over the threads of a warp. Each keeps the total of its run, so it can ask any of the
// other half for theirs.
Scanned scan_warp(Scope& scope, const ScanArithmetic& arithmetic, Scanned part) {
  for (int half = 1; half < scope.target().warp_size; half *= 2) {
    State other;
    for (const ValueId component : part.total) {
      other.push_back(scope.add_value(scope.type_of(component)));
      scope.add(ir::Exchange{other.back(), component, half});
    }
    const ValueId is_upper = scope.predicate({mod(scope.thread_number, 2 * half) - half});
    const State lower = select_state(scope, is_upper, other, arithmetic.identity_like(scope, other));
    part = {arithmetic.combine(scope, lower, part.running), arithmetic.combine(scope, other, part.total)};
  }
  return part;
}

}  // namespace

State load_state(const Scope& scope, const StateMemories& memories, ir::Access place, int lanes) {
  State state;
  for (const int memory : memories) {
    place.memory = memory;
    state.push_back(scope.load(place, lanes));
  }
  return state;
}

void store_state(const Scope& scope, const StateMemories& memories, ir::Access place, const State& state,
                 int lanes) {
  for (size_t k = 0; k < state.size(); ++k) {
    place.memory = memories[k];
    scope.add(ir::Store{place, state[k], lanes});
  }
}

State select_state(const Scope& scope, ValueId condition, State a, const State& b) {
  for (size_t k = 0; k < a.size(); ++k) a[k] = scope.select(condition, a[k], b[k]);
  return a;
}

StateMemories add_shared_states(const Scope& scope, const State& like, int count, int64_t& offset) {
  StateMemories shared;
  for (const ValueId component : like)
    shared.push_back(scope.add_shared_memory(scope.type_of(component).dtype, count, offset));
  return shared;
}

Scanned scan_vectors(Scope& scope, const ScanArithmetic& arithmetic, ValueId elements, int threads) {
  const Scanned part =
      scan_lanes(scope, arithmetic, arithmetic.settled(scope, arithmetic.from_element(scope, elements)),
                 scope.type_of(elements).lanes);
  if (threads == 1) return part;
  return scan_warp(scope, arithmetic,
                   {arithmetic.settled(scope, part.running), arithmetic.settled(scope, part.total)});
}

Scanned scan_warp_totals(Scope& scope, const ScanArithmetic& arithmetic, const State& total, int warps,
                         int columns, int64_t& offset) {
  const int warp_size = scope.target().warp_size;
  const Expr own_warp = scope.thread({warps, warp_size});
  const Expr column = scope.thread({columns, 1});
  const StateMemories shared = add_shared_states(scope, total, warps * columns, offset);
  const Conditions speaks_for_column =
      columns == 1 ? Conditions{-scope.thread({warp_size, 1})} : Conditions();
  store_state(scope, shared, {0, own_warp * columns + column, speaks_for_column}, total, 1);
  scope.add(ir::Barrier{});
  State before = arithmetic.identity_like(scope, total);
  State all = load_state(scope, shared, {0, column, {}}, 1);
  for (int warp = 1; warp < warps; ++warp) {
    before = select_state(scope, scope.predicate({own_warp - warp}), all, before);
    all = arithmetic.combine(scope, all, load_state(scope, shared, {0, warp * columns + column, {}}, 1));
  }
  return {before, all};
}

}  // namespace plait::passes
