// Names that are safe in a header for C and C++.
#pragma once

#include <string>
#include <string_view>

#include <absl/container/flat_hash_set.h>

namespace plait::codegen::exporting {

// Throws std::invalid_argument unless a function and its files can have the name.
void check_function_name(std::string_view name);

// Gives out the names of one function's parameters.
class ParameterNames {
 public:
  // The name itself if it is safe and free, or else one that is like it.
  std::string claim(std::string_view wanted);

 private:
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace plait::codegen::exporting
