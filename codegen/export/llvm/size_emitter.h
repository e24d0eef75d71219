// Expressions of a call's sizes as LLVM values, with the results of ir::Expr::evaluate.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "codegen/export/llvm/routine.h"
#include "ir/algebra/expr.h"

namespace plait::codegen::exporting {

// Each value is computed once, so every use must be one that the earlier ones dominate. None ever traps.
class SizeEmitter {
 public:
  enum class Overflow : uint8_t { wraps, is_noted };

  // `sizes` is an array of words.
  SizeEmitter(Routine& routine, llvm::Value* sizes, Overflow overflow = Overflow::wraps)
      : routine_(routine), sizes_(sizes), overflow_(overflow), has_overflowed_(routine.getFalse()) {}

  llvm::Value* value(const ir::Expr& expr);
  llvm::Value* holds(const ir::Conditions& conditions);
  // Whether any step so far did, if that is noted.
  llvm::Value* has_overflowed() const { return has_overflowed_; }

 private:
  llvm::Value* value(const ir::Term& term);
  llvm::Value* compute(const ir::Atom& atom);
  llvm::Value* combine(llvm::Instruction::BinaryOps add_or_multiply, llvm::Value* a, llvm::Value* b);

  Routine& routine_;
  llvm::Value* sizes_;
  Overflow overflow_;
  llvm::Value* has_overflowed_;
  absl::flat_hash_map<ir::Expr, llvm::Value*> known_;
};

}  // namespace plait::codegen::exporting
