// Names for machine code that stay the same from one process to the next. This header needs none of LLVM's.
#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>

#include "ir/target.h"

namespace plait::codegen {

using Digest = std::array<char, 32>;

// A cryptographic hash of the parts, and of where each ends.
Digest digest(std::initializer_list<std::string_view> parts);

// Every field of the target.
std::string target_identity(const ir::Target& target);

// The version and the build of the LLVM that is loaded.
std::string llvm_identity();

}  // namespace plait::codegen
