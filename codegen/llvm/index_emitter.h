// Index expressions and conditions as LLVM values, each part computed once and as far out as it can be.
#pragma once

#include <array>
#include <span>

#include "codegen/llvm/control_flow.h"
#include "ir/algebra/bounds.h"
#include "ir/kernel/kernel.h"

namespace plait::codegen {

// What ir::kLane stands for in a statement of `count` lanes: one lane as an i64, or a vector of lanes.
struct Lanes {
  llvm::Value* numbers;
  int count;
};

// What differs between lanes is a vector of the kernel's index dtype. All else is an i64.
class IndexEmitter {
 public:
  IndexEmitter(ControlFlow& flow, ir::DType index_dtype, Values sizes);

  // Until it is bound again, the loop's variable is `counter`.
  void bind(const ir::Loop& loop, llvm::Value* counter);

  Lanes all_lanes(int count) const;
  Lanes one_lane(int lane, int count) const { return {builder_.getInt64(lane), count}; }
  // A vector of these lanes, in any order.
  Lanes chosen_lanes(std::span<const int> lanes, int count) const;

  llvm::Value* value(const ir::Expr& expr) { return value(expr, one_lane(0, 1)); }
  llvm::Value* value(const ir::Expr& expr, Lanes lanes);
  // An i1, or a vector of them if the conditions differ between lanes.
  llvm::Value* holds(std::span<const ir::Expr> conditions, Lanes lanes);
  // A pointer, or a vector of them if the index differs between lanes.
  llvm::Value* address(llvm::Type* element, llvm::Value* base, const ir::Expr& index, Lanes lanes);

 private:
  // The terms of an expression without its constant: those that all lanes share, and the others.
  struct Addends {
    Values uniform;
    Values varying;
  };

  Addends addends(const ir::Expr& expr, Lanes lanes);
  llvm::Value* value(const ir::Term& term, Lanes lanes);
  llvm::Value* value(const ir::Atom& atom, Lanes lanes);
  llvm::Value* divide(const ir::Atom& division, Lanes lanes);
  llvm::Value* divide_nonnegative(llvm::Value* numerator, llvm::Value* divisor);

  llvm::Value* fold(llvm::Instruction::BinaryOps op, const Values& operands, int64_t identity);
  llvm::Value* binary(llvm::Instruction::BinaryOps op, llvm::Value* a, llvm::Value* b);
  llvm::Value* extreme(llvm::Intrinsic::ID smin_or_smax, llvm::Value* a, llvm::Value* b);
  llvm::Value* widen(llvm::Value* value, llvm::Value* other);

  ControlFlow& flow_;
  llvm::IRBuilder<>& builder_;
  llvm::IntegerType* lane_type_;
  Values sizes_;
  std::array<llvm::Value*, ir::kMaxVariables> variables_{};
  ir::Bounds bounds_;
};

}  // namespace plait::codegen
