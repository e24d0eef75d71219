// Lowers the two kinds of value that have a variable of their own, which becomes the lanes of a vector: the
// words that a dot instruction multiplies, and look-ups in a table that one register holds.
#pragma once

#include "passes/lower/values.h"

namespace plait::passes {

ValueId lower_pack(Scope& scope, const Nest::Value& pack, Values& values);
ValueId lower_lookup(Scope& scope, const Nest::Value& lookup, Values& values);

}  // namespace plait::passes
