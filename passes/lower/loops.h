// Opens the kernel's loops for those of a tree. Tasks, threads, tiles, borders and masked tails stand here
// once, for every kind of kernel.
#pragma once

#include <span>

#include <absl/functional/function_ref.h>

#include "passes/lower/scope.h"

namespace plait::passes {

// Opens the parallel loop or, on a GPU, the grid and its blocks of `lane_threads` by `row_threads`.
void for_each_task(Scope& root, const Expr& tasks, int lane_threads, int row_threads,
                   absl::FunctionRef<void(Scope& inner, const Expr& task)> body);

// How many tiles a loop over tasks or tiles has.
Expr count_tiles(const Scope& scope, const tree::Loop& loop);

// Makes the scope that of one task of the loops, which are nested in this order.
void enter_task(Scope& scope, std::span<const tree::Loop* const> loops, Expr task);

// Narrows the ranges of a new scope, inside the one that the loop over tiles stands in, to those of a tile.
// It may lie past the last if `may_be_empty`.
void enter_tile(Scope& scope, const tree::Loop& loop, const Expr& number, bool may_be_empty);

// Makes a long loop go in runs, each of which starts a state of its own and adds it to the carried total.
struct Runs {
  int64_t steps;
  absl::FunctionRef<State(Scope& scope, bool masked)> start;
  // The run has steps from `number * steps` on, and at most `steps` of them.
  absl::FunctionRef<State(Scope& scope, const State& total, const State& run, const Expr& number)> add;
};

using LoopBody = absl::FunctionRef<State(Scope& inner, const State& current)>;

// Writes `body`, and not the loop's own, for each step or tile. A loop over tasks runs serially.
State iterate(Scope& scope, const tree::Loop& loop, const State& initial, LoopBody body,
              const Runs* runs = nullptr);

// Gives `body` a scope for each combination of the jams' copies, the last jam's fastest. If `bundle` is above
// 1, so many adjacent copies come as the lanes of one.
void for_each_copy(Scope& scope, std::span<const Jam> jams, absl::FunctionRef<void(Scope&)> body,
                   int bundle = 1);

// As for_each_copy, for the first copy alone, which always lies inside its range.
void at_first_copy(Scope& scope, std::span<const Jam> jams, absl::FunctionRef<void(Scope&)> body);

}  // namespace plait::passes
