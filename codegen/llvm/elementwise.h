// One elementwise op as inline LLVM IR. The same formula serves every number of lanes.
#pragma once

#include <span>

#include <llvm/IR/IRBuilder.h>

#include "ir/kernel/kernel.h"
#include "ir/target.h"

namespace plait::codegen {

// In registers a boolean is an i1 and a half type is its bits, an i16. One lane is a scalar, not a vector.
llvm::Type* register_type(llvm::LLVMContext& context, ir::Type type);

// Every operand has the result's lanes. `operand_dtype` is that of the last operand. It may add basic blocks,
// and leaves the builder at the end of the one where the result is ready.
llvm::Value* emit_elementwise(llvm::IRBuilder<>& builder, const ir::Target& target, ir::Op op,
                              ir::Type result, ir::DType operand_dtype,
                              std::span<llvm::Value* const> operands);

}  // namespace plait::codegen
