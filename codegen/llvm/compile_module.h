// Compiles a module of the caller's making, as kernels are compiled.
#pragma once

#include <string>

#include <absl/functional/function_ref.h>

#include "ir/target.h"

namespace llvm {
class Module;
}

namespace plait::codegen {

// `emit` fills a module that has its data layout. The result is a position-independent object file.
std::string compile_module(const ir::Target& target, absl::FunctionRef<void(llvm::Module&)> emit);

}  // namespace plait::codegen
