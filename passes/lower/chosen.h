// Lets a number that a GPU's thread has computed or loaded be the position of a nest's variable.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

// Gives `body` an index that equals `number`, an i32 or an i64 from 0 to below `end`, and returns what `body`
// does. `like` has a value of the type of each of those results.
inline State with_index_of(Scope& scope, ValueId number, const Expr& end, State like,
                           absl::FunctionRef<State(Scope& inner, const Expr& index)> body) {
  like.insert(like.begin(), number);
  State results = scope.write_loop(ir::LoopKind::chosen, 0, end, like,
                                   [&](Scope& inner, const Expr& index, const State& /*current*/) {
                                     State next = body(inner, index);
                                     next.insert(next.begin(), number);
                                     return next;
                                   });
  results.erase(results.begin());
  return results;
}

}  // namespace plait::passes
