// The C of runner/ as LLVM bitcode for each architecture. cmake/runner.cmake compiles it when plait is built,
// so that exporting takes no compiler.
#pragma once

#include <span>

namespace plait::codegen::exporting {

extern const std::span<const unsigned char> kRunnerForX86;
extern const std::span<const unsigned char> kRunnerForAArch64;

}  // namespace plait::codegen::exporting
