// The statements that only some CPUs have an instruction for: ir::Dot and ir::Permute. Each is spelled out in
// plain vector arithmetic where the instruction is missing, or its vectors are too short for it.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/dtype.h"
#include "ir/target.h"

namespace plait::codegen {

// 32-bit lanes that each hold two or four narrow elements.
struct Words {
  llvm::Value* lanes;
  ir::DType elements;
};

llvm::Value* emit_dot(llvm::IRBuilder<>& builder, const ir::Target& target, Words left, Words right,
                      llvm::Value* sum);

llvm::Value* emit_permute(llvm::IRBuilder<>& builder, const ir::Target& target, llvm::Value* table,
                          llvm::Value* index);

}  // namespace plait::codegen
