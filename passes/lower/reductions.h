// The accumulators of reductions that share one set of loops, or that have none.
#pragma once

#include <span>
#include <vector>

#include <absl/functional/function_ref.h>

#include "passes/lower/accumulator.h"
#include "passes/lower/loops.h"

namespace plait::passes {

// Makes values of the nest available in a scope, and gives them in the order asked.
using Evaluate = absl::FunctionRef<State(Scope& scope, std::span<const Nest::ValueId> wanted)>;

// The caller opens the loops, and carries the state through them.
class Reducer {
 public:
  // None of the reductions depends on another. If they are `partial`, their loops cover one block of many,
  // and so are short enough to need no runs.
  Reducer(Scope& scope, const ir::Schedule& schedule, std::span<const Nest::ValueId> reductions,
          std::vector<const tree::Loop*> loops, bool partial);

  State start() const;
  // Like passes::iterate, but the innermost loop of a long float sum goes in runs.
  State iterate(Scope& scope, const tree::Loop& loop, const State& initial, LoopBody body) const;
  State take_in(Scope& scope, const State& current, Evaluate evaluate) const;
  // Each reduction's result.
  State finish(const State& carried) const;

 private:
  // One accumulator. The components of a partial state are several values of the nest, but share one.
  struct Part {
    const Nest::Value* value;
    Accumulator accumulator;
    size_t arity;
    // Of an argmax or an argmin of narrow elements. Within a run it notes the number of the best step, in as
    // few bytes, and not a position.
    std::optional<DType> step_dtype = {};
  };

  void add_member(const Nest::Value& value);
  bool has_same_scores_in_every_lane(const Nest::Value& value) const;
  bool is_long() const;
  std::optional<DType> step_dtype_for(const Nest::Value& value) const;
  int64_t steps_of_a_run() const;
  // The positions in each lane, from the numbers of steps of the run.
  ValueId positions_of(Scope& scope, const Part& part, const Expr& run, ValueId steps) const;
  Conditions guards_up_from(const Scope& inner) const;
  State add_elements(Scope& scope, const Part& part, const State& before, Evaluate evaluate) const;

  Scope& scope_;
  const ir::Schedule& schedule_;
  const Nest& nest_;
  std::vector<const tree::Loop*> loops_;
  std::vector<Part> parts_;
  std::vector<std::pair<size_t, int>> members_;  // for each reduction, its part and its component
  int64_t elements_per_step_ = 1;
  int lanes_ = 1;  // of the accumulators
  bool reduces_lanes_ = false;
  bool in_runs_ = false;
};

}  // namespace plait::passes
