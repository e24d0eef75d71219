// Interval arithmetic as LLVM values: bounds on an expression while each size stays in a range.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "codegen/export/llvm/routine.h"
#include "ir/algebra/expr.h"

namespace plait::codegen::exporting {

// Widening the range of a size never narrows a result. That holds for huge sizes too, as every step
// saturates. Each result is computed once, so every use must be one that the earlier ones dominate.
class RangeEmitter {
 public:
  // Arrays of words, with 0 <= least[k] <= most[k] for each size k.
  RangeEmitter(Routine& routine, llvm::Value* least, llvm::Value* most)
      : routine_(routine), least_(least), most_(most) {}

  llvm::Value* upper_bound(const ir::Expr& expr) { return range(expr).high; }
  // False only if the conditions hold at no sizes in the ranges.
  llvm::Value* may_hold(const ir::Conditions& conditions) {
    return are_nonnegative(conditions, &Range::high);
  }
  // True only if they hold at all of them.
  llvm::Value* must_hold(const ir::Conditions& conditions) {
    return are_nonnegative(conditions, &Range::low);
  }

 private:
  struct Range {
    llvm::Value* low;
    llvm::Value* high;
    bool is_nonnegative;  // whatever the sizes are, which saves code
  };

  llvm::Value* are_nonnegative(const ir::Conditions& conditions, llvm::Value* Range::* end);
  Range range(const ir::Expr& expr);
  Range range(const ir::Term& term);
  Range compute(const ir::Atom& atom);
  Range exactly(int64_t value);
  Range add(const Range& a, const Range& b);
  Range multiply(const Range& a, const Range& b);

  Routine& routine_;
  llvm::Value* least_;
  llvm::Value* most_;
  absl::flat_hash_map<ir::Expr, Range> known_;
};

}  // namespace plait::codegen::exporting
