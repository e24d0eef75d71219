#include "passes/strategies/tensor_cores/elements.h"

#include <algorithm>

#include "passes/nest/accesses.h"

namespace plait::passes {

std::string in_words(const TensorCores& cores) {
  const auto word = [](DType dtype) { return dtype == DType::f32 ? "TF32" : std::string(name(dtype)); };
  return "in " + word(cores.left) + (cores.left == cores.right ? "" : " and " + word(cores.right));
}

bool TensorElements::fits(Nest::ValueId id, DType dtype) const {
  const Nest::Value& value = nest_.values[id];
  if (value.dtype == dtype || (ranges_[id] && ranges_[id]->fits(dtype))) return true;
  if (!is_half(dtype)) return false;
  if (value.kind == Nest::Value::Kind::constant) {
    const ir::Literal number{value.dtype, value.bits};
    return number.cast(dtype).cast(value.dtype) == number;
  }
  if (value.op == ir::Op::select) return fits(value.operands[1], dtype) && fits(value.operands[2], dtype);
  // Either half has all of the 8-bit floats.
  if (is_narrow_float(value.dtype) && byte_size(value.dtype) == 1) return true;
  return value.op == ir::Op::cast && value.dtype == DType::f32 && fits(value.operands[0], dtype);
}

std::optional<TensorCores> TensorElements::for_operands(Nest::ValueId left, Nest::ValueId right) const {
  const DType sum = nest_.values[left].dtype;
  if (sum == DType::i32 || sum == DType::u32) {
    const auto byte_for = [&](Nest::ValueId id) { return fits(id, DType::i8) ? DType::i8 : DType::u8; };
    if (fits(left, byte_for(left)) && fits(right, byte_for(right)))
      return {{byte_for(left), byte_for(right)}};
  }
  if (sum != DType::f32) return std::nullopt;
  for (const DType half : {DType::bf16, DType::f16}) {
    if (fits(left, half) && fits(right, half)) return {{half, half}};
  }
  return allows_tf32_ ? std::optional<TensorCores>({DType::f32, DType::f32}) : std::nullopt;
}

Nest::ValueId narrowed(NestBuilder& builder, Nest::ValueId id, DType dtype) {
  const Nest::Value value = builder.nest().values[id];
  if (value.dtype == dtype) return id;
  if (value.kind == Nest::Value::Kind::constant)
    return builder.constant(ir::Literal{value.dtype, value.bits}.cast(dtype));
  if (value.op == ir::Op::cast && builder.nest().values[value.operands[0]].dtype == dtype)
    return value.operands[0];
  if (value.op != ir::Op::select) return builder.compute(ir::Op::cast, dtype, {id});
  const Nest::ValueId if_true = narrowed(builder, value.operands[1], dtype);
  return builder.compute(ir::Op::select, dtype,
                         {value.operands[0], if_true, narrowed(builder, value.operands[2], dtype)});
}

Nest::ValueId elements_under(const Nest& nest, Nest::ValueId operand, DType dtype) {
  return nest.values[operand].dtype == dtype ? operand : nest.values[operand].operands[0];
}

bool can_copy_along(const Nest& nest, Nest::ValueId id, int variable, ir::SizeOracle& sizes) {
  const Nest::Value& load = nest.values[id];
  const int elements = kCopyBytes / byte_size(load.dtype);
  const Expr& extent = nest.extents[variable];
  const auto varies = [&](const Expr& condition) { return condition.variables().contains(variable); };
  return load.kind == Nest::Value::Kind::load && nest.memories[load.slot].alignment >= kCopyBytes &&
         std::ranges::none_of(load.conditions, varies) &&
         is_aligned_along(load.index, variable, elements, &sizes) &&
         (is_multiple_of(extent, elements) ||
          (extent.variables().empty() && sizes.assume_divisible(extent, elements)));
}

}  // namespace plait::passes
