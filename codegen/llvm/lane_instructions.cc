#include "codegen/llvm/lane_instructions.h"

#include <algorithm>
#include <string>
#include <utility>

#include <absl/strings/str_cat.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

namespace plait::codegen {
namespace {

using ir::DType;
using llvm::Value;

// Of the narrowest vector register.
constexpr int kMinLanes = 4;

int lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

// Versions of LLVM disagree about the element types of some intrinsics, so the arguments take those that it
// declares.
Value* call(llvm::IRBuilder<>& builder, const std::string& name, llvm::SmallVector<Value*, 3> arguments,
            llvm::ArrayRef<llvm::Type*> overloads = {}) {
  llvm::LLVMContext& context = builder.getContext();
#if LLVM_VERSION_MAJOR >= 20
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
#else
  const llvm::Intrinsic::ID id = llvm::Function::lookupIntrinsicID(name);
#endif
  llvm::FunctionType* type = llvm::Intrinsic::getType(context, id, overloads);
  for (unsigned k = 0; k < arguments.size(); ++k)
    arguments[k] = builder.CreateBitCast(arguments[k], type->getParamType(k));
  return builder.CreateIntrinsic(id, overloads, arguments);
}

// Applies `apply` to each run of so many lanes, which it takes of a value through the function that it gets.
template <class Apply>
Value* by_registers(llvm::IRBuilder<>& builder, int lanes, int width, Apply apply) {
  llvm::SmallVector<Value*, 4> parts;
  for (int first = 0; first < lanes; first += width) {
    parts.push_back(apply([&](Value* whole) {
      return width == lanes ? whole
                            : builder.CreateShuffleVector(whole, llvm::createSequentialMask(first, width, 0));
    }));
  }
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(builder, parts);
}

Value* x86_dot(llvm::IRBuilder<>& builder, const ir::Target& target, Words left, Words right, Value* sum) {
  const int bits = 32 * lanes_of(sum);
  if (left.elements == DType::bf16)
    return call(builder, absl::StrCat("llvm.x86.avx512bf16.dpbf16ps.", bits), {sum, left.lanes, right.lanes});
  if (left.elements != DType::i16) {
    if (left.elements == DType::i8) std::swap(left, right);
    return call(builder, absl::StrCat("llvm.x86.avx512.vpdpbusd.", bits), {sum, left.lanes, right.lanes});
  }
  if (target.dots.mixed_bytes)
    return call(builder, absl::StrCat("llvm.x86.avx512.vpdpwssd.", bits), {sum, left.lanes, right.lanes});
  const char* name = bits == 512   ? "llvm.x86.avx512.pmaddw.d.512"
                     : bits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                   : "llvm.x86.sse2.pmadd.wd";
  return builder.CreateAdd(call(builder, name, {left.lanes, right.lanes}), sum);
}

Value* neon_dot(llvm::IRBuilder<>& builder, Words left, Words right, Value* sum) {
  return call(builder, left.elements == DType::i8 ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.udot",
              {sum, left.lanes, right.lanes},
              {sum->getType(), llvm::FixedVectorType::get(builder.getInt8Ty(), 4 * lanes_of(sum))});
}

Value* flushed(llvm::IRBuilder<>& builder, Value* x) {
  llvm::Type* words = x->getType()->getWithNewType(builder.getInt32Ty());
  Value* bits = builder.CreateBitCast(x, words);
  Value* is_tiny = builder.CreateIsNull(builder.CreateAnd(bits, 0x7f800000));
  return builder.CreateBitCast(builder.CreateSelect(is_tiny, builder.CreateAnd(bits, 0x80000000), bits),
                               x->getType());
}

// The higher bf16 goes first, as in the instruction.
Value* emulated_dot(llvm::IRBuilder<>& builder, Words left, Words right, Value* sum) {
  const int bits = bit_size(left.elements);
  for (int low = 32 - bits; low >= 0; low -= bits) {
    const auto element = [&](Words words) {
      Value* top = builder.CreateShl(words.lanes, 32 - bits - low);
      if (words.elements == DType::bf16)
        return flushed(builder, builder.CreateBitCast(builder.CreateAnd(top, 0xffff0000), sum->getType()));
      return is_signed(words.elements) ? builder.CreateAShr(top, 32 - bits)
                                       : builder.CreateLShr(top, 32 - bits);
    };
    Value* a = element(left);
    Value* b = element(right);
    sum = left.elements == DType::bf16
              ? flushed(builder, builder.CreateIntrinsic(llvm::Intrinsic::fma, {sum->getType()}, {a, b, sum}))
              : builder.CreateAdd(builder.CreateMul(a, b), sum);
  }
  return sum;
}

}  // namespace

Value* emit_dot(llvm::IRBuilder<>& builder, const ir::Target& target, Words left, Words right, Value* sum) {
  const int lanes = lanes_of(sum);
  if (target.dots.are_emulated || lanes < kMinLanes) return emulated_dot(builder, left, right, sum);
  return by_registers(builder, lanes, std::min(lanes, target.vector_bytes / 4), [&](const auto& part_of) {
    const Words a{part_of(left.lanes), left.elements};
    const Words b{part_of(right.lanes), right.elements};
    return target.dots.like_bytes ? neon_dot(builder, a, b, part_of(sum))
                                  : x86_dot(builder, target, a, b, part_of(sum));
  });
}

Value* emit_permute(llvm::IRBuilder<>& builder, const ir::Target& target, Value* table, Value* index) {
  constexpr int kRegisterLanes = 16;
  const int lanes = lanes_of(index);
  if (target.has_avx512 && lanes >= kRegisterLanes && lanes_of(table) == kRegisterLanes &&
      table->getType()->getScalarType()->isFloatTy()) {
    return by_registers(builder, lanes, kRegisterLanes, [&](const auto& part_of) {
      return call(builder, "llvm.x86.avx512.permvar.sf.512", {table, part_of(index)});
    });
  }
  index = builder.CreateAnd(index, lanes_of(table) - 1);
  if (lanes == 1) return builder.CreateExtractElement(table, index);
  Value* result = builder.CreateShuffleVector(table, llvm::SmallVector<int>(lanes, 0));
  for (int entry = 1; entry < lanes_of(table); ++entry) {
    Value* is_it = builder.CreateICmpEQ(index, llvm::ConstantInt::get(index->getType(), entry));
    result = builder.CreateSelect(
        is_it, builder.CreateShuffleVector(table, llvm::SmallVector<int>(lanes, entry)), result);
  }
  return result;
}

}  // namespace plait::codegen
