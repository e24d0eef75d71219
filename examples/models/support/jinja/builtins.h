// The filters, tests, methods and functions that a template can call. Any other is refused when it is
// reached.
#pragma once

#include <string>

#include "examples/models/support/jinja/value.h"

namespace models::jinja {

// operand | name(arguments)
Value apply_filter(const std::string& name, const Value& operand, const Arguments& arguments);
// operand is name(arguments)
bool apply_test(const std::string& name, const Value& operand, const Arguments& arguments);
// object.name(arguments)
Value call_method(const std::string& name, const Value& object, const Arguments& arguments);
// One of Jinja's global functions, or of those that transformers adds. Any other name is undefined.
Value global_function(const std::string& name);

}  // namespace models::jinja
