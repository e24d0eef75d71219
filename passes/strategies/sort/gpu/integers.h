// Shorthands for the integer arithmetic of a GPU's sorting kernels.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

inline ValueId integer_constant(Scope& scope, int64_t value, DType dtype = DType::i32) {
  return scope.constant(ir::Literal::from_int(value, dtype));
}

// The constant is the second operand.
inline ValueId with_constant(Scope& scope, ir::Op op, ValueId value, int64_t constant) {
  return scope.compute(op, {value, integer_constant(scope, constant, scope.type_of(value).dtype)});
}

inline ValueId cast_to(const Scope& scope, ValueId value, DType dtype) {
  return scope.type_of(value).dtype == dtype ? value : scope.compute(ir::Op::cast, dtype, {value});
}

}  // namespace plait::passes
