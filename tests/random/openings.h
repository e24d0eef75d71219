// How programs begin. Random steps alone seldom reach the sizes and shapes at which a special schedule is
// chosen, so each of those has an opening that aims at it.
#pragma once

#include <cstdint>
#include <span>

#include "tests/random/builder.h"

namespace plait::fuzz {

// The interpreter is slow, so the larger a program's values are, the fewer steps follow its opening.
enum class Theme : uint8_t {
  small,
  state,  // a tensor that is large enough to be updated in place, and small enough for the eager model
  large,
  table,
  contraction,
  huge,  // nothing follows
};

struct Opening {
  Theme theme;
  int weight;              // in how many programs of a round it stands
  int (*add)(Builder&);    // returns the step that the program goes on from
  bool is_traced = false;  // what it aims at happens only in a Function
};

std::span<const Opening> openings();

}  // namespace plait::fuzz
