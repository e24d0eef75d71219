#include "codegen/llvm/math/masks.h"

#include <optional>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>

namespace plait::codegen::math {
namespace {

constexpr int kRegisterBits = 256;

bool has_wide_masks(const Context& context, int bits) {
  return context.target.has_avx2 && !context.target.has_avx512 && bits >= 32 &&
         context.lanes * bits >= kRegisterBits;
}

// How many comparisons of so many bits the condition combines, if it is made of nothing else.
std::optional<int> count_comparisons(llvm::Value* condition, int bits, int depth = 0) {
  constexpr int kDeepest = 5;
  if (llvm::isa<llvm::Constant>(condition)) return 0;
  if (const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(condition)) {
    const auto own_bits = static_cast<int>(comparison->getOperand(0)->getType()->getScalarSizeInBits());
    return own_bits == bits ? std::optional(1) : std::nullopt;
  }
  const auto* logic = llvm::dyn_cast<llvm::BinaryOperator>(condition);
  if (logic == nullptr || !logic->isBitwiseLogicOp() || depth == kDeepest) return std::nullopt;
  const std::optional<int> left = count_comparisons(logic->getOperand(0), bits, depth + 1);
  const std::optional<int> right = count_comparisons(logic->getOperand(1), bits, depth + 1);
  return left && right ? std::optional(*left + *right) : std::nullopt;
}

// All ones where such a condition holds.
llvm::Value* wide_mask(const Context& context, llvm::Value* condition, int bits) {
  llvm::IRBuilderBase& builder = context.builder;
  if (const auto* logic = llvm::dyn_cast<llvm::BinaryOperator>(condition)) {
    llvm::Value* left = wide_mask(context, logic->getOperand(0), bits);
    return builder.CreateBinOp(logic->getOpcode(), left, wide_mask(context, logic->getOperand(1), bits));
  }
  llvm::Type* integers = llvm::FixedVectorType::get(builder.getIntNTy(bits), context.lanes);
  llvm::Value* mask = builder.CreateSExt(condition, integers);
  if (llvm::isa<llvm::Constant>(mask)) return mask;
  // The fence, which takes no instruction, keeps LLVM from narrowing the logic again. It is only for floats.
  llvm::Type* floats = llvm_type(builder.getContext(), bits == 32 ? DType::f32 : DType::f64, context.lanes);
  return builder.CreateBitCast(builder.CreateArithmeticFence(builder.CreateBitCast(mask, floats), floats),
                               integers);
}

}  // namespace

llvm::Value* condition_for(const Value& condition, DType selected) {
  const Context& context = condition.context();
  const int bits = ir::bit_size(selected);
  // LLVM does well with two.
  if (!has_wide_masks(context, bits) || count_comparisons(condition.get(), bits).value_or(0) <= 2)
    return condition.get();
  return context.builder.CreateIsNeg(wide_mask(context, condition.get(), bits));
}

llvm::Value* any_lane(const Value& condition) {
  const Context& context = condition.context();
  llvm::IRBuilderBase& builder = context.builder;
  if (context.lanes == 1) return condition.get();
  for (const int bits : {32, 64}) {
    if (!has_wide_masks(context, bits) || !count_comparisons(condition.get(), bits)) continue;
    llvm::Value* mask = wide_mask(context, condition.get(), bits);
    for (int half = context.lanes / 2; half * bits >= kRegisterBits; half /= 2) {
      llvm::Value* front = builder.CreateShuffleVector(mask, llvm::createSequentialMask(0, half, 0));
      mask = builder.CreateOr(front,
                              builder.CreateShuffleVector(mask, llvm::createSequentialMask(half, half, 0)));
    }
    return builder.CreateOrReduce(builder.CreateIsNeg(mask));
  }
  return builder.CreateOrReduce(condition.get());
}

}  // namespace plait::codegen::math
