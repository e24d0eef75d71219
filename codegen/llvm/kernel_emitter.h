// A kernel's statements and loops as one LLVM function, in SSA form that needs no further passes.
#pragma once

#include "ir/kernel/kernel.h"
#include "ir/target.h"

namespace llvm {
class Module;
}

namespace plait::codegen {

// Defines a KernelFunction with the kernel's name, in a module that already has its data layout.
void emit_kernel(const ir::Kernel& kernel, const ir::Target& target, llvm::Module& module);

}  // namespace plait::codegen
