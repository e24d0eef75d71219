// Tells one build of a program or shared library from another.
#pragma once

#include <string>

namespace plait::codegen {

// The GNU build id, in hexadecimal, of the loaded object that holds the address. Empty if it has none.
std::string build_id(const void* address);

}  // namespace plait::codegen
