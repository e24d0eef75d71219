#include "codegen/llvm/short_copy.h"

#include <llvm/IR/Module.h>

#include "codegen/llvm/control_flow.h"

namespace plait::codegen {

llvm::Function* define_short_copy(llvm::Function& kernel) {
  constexpr int64_t kWordBytes = 8;
  llvm::Module& module = *kernel.getParent();
  llvm::IRBuilder<> builder(module.getContext());
  auto* type = llvm::FunctionType::get(builder.getVoidTy(),
                                       {builder.getPtrTy(), builder.getPtrTy(), builder.getInt64Ty()}, false);
  auto* function =
      llvm::Function::Create(type, llvm::Function::InternalLinkage, kernel.getName() + ".copy", module);
  function->setCallingConv(llvm::CallingConv::PreserveAll);
  function->setDoesNotThrow();
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", function));

  const auto move = [&](llvm::Type* unit, llvm::Value* offset) {
    llvm::Value* from = builder.CreatePtrAdd(function->getArg(1), offset);
    llvm::Value* loaded = builder.CreateAlignedLoad(unit, from, llvm::Align());
    builder.CreateAlignedStore(loaded, builder.CreatePtrAdd(function->getArg(0), offset), llvm::Align());
  };
  ControlFlow flow(builder);
  const auto move_each = [&](llvm::Type* unit, llvm::Value* count) {
    flow.loop(builder.getInt64(0), count, {}, [&](llvm::Value* number, const Values& /*none*/) {
      move(unit, builder.CreateMul(number, builder.getInt64(unit->getScalarSizeInBits() / 8)));
      return Values();
    });
  };
  llvm::Value* bytes = function->getArg(2);
  llvm::Value* word = builder.getInt64(kWordBytes);
  const auto in_words = [&] {
    move_each(builder.getInt64Ty(), builder.CreateUDiv(bytes, word));
    move(builder.getInt64Ty(), builder.CreateSub(bytes, word));  // it overlaps the word before
  };
  flow.when(builder.CreateICmpSGE(bytes, word), in_words, [&] { move_each(builder.getInt8Ty(), bytes); });
  builder.CreateRetVoid();
  return function;
}

}  // namespace plait::codegen
