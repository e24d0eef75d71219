// Lowers the kinds of value that have a variable of their own. In the words that a dot instruction
// multiplies, and in a table that one register holds, it becomes the lanes of a vector. In an `at` it has one
// position.
#pragma once

#include "passes/lower/values.h"

namespace plait::passes {

ValueId lower_pack(Scope& scope, const Nest::Value& pack, Values& values);
ValueId lower_lookup(Scope& scope, const Nest::Value& lookup, Values& values);
ValueId lower_at(Scope& scope, const Nest::Value& at, Values& values);

}  // namespace plait::passes
