// For text that people read.
#pragma once

#include <cstdint>
#include <string>

namespace plait::ir {

// "1 task", "2 tasks".
inline std::string counted(int64_t count, const char* noun, const char* plural_ending = "s") {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : plural_ending);
}

}  // namespace plait::ir
