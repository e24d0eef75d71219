// What a piece of code costs the engine.
#pragma once

#include <plait/engine.h>

namespace plait {

template <class Action>
Counters cost_of(Action action) {
  const Counters before = counters();
  action();
  return counters() - before;
}

}  // namespace plait
