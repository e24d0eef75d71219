// Jinja's operators, attributes and subscripts.
#pragma once

#include <string>

#include "examples/models/support/jinja/value.h"

namespace models::jinja {

// All but "and" and "or", which may not evaluate their right side.
Value apply_operator(const std::string& sign, const Value& left, const Value& right);

// object.name and object[key]. What is missing is undefined.
Value attribute(const Value& object, const std::string& name);
Value item(const Value& object, const Value& key);
// A bound that is left out is none.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace models::jinja
