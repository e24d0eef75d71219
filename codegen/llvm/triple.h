#pragma once

#include <string>

#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Triple.h>

namespace plait::codegen {

// A target triple in the form that this release of LLVM takes.
#if LLVM_VERSION_MAJOR >= 21
using TripleArgument = llvm::Triple;
#else
using TripleArgument = std::string;
#endif

}  // namespace plait::codegen
