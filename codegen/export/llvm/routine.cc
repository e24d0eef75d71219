#include "codegen/export/llvm/routine.h"

#include "ir/check.h"

namespace plait::codegen::exporting {

Routine::Routine(llvm::Module& module, const llvm::Twine& name, CType result,
                 llvm::ArrayRef<CType> parameters)
    : IRBuilder(module.getContext()) {
  llvm::SmallVector<llvm::Type*> types;
  for (const CType parameter : parameters) types.push_back(type(parameter));
  function_ = llvm::Function::Create(llvm::FunctionType::get(type(result), types, false),
                                     llvm::Function::InternalLinkage, name, module);
  function_->setUWTableKind(llvm::UWTableKind::Default);
  function_->addFnAttr(llvm::Attribute::OptimizeForSize);
  SetInsertPoint(new_block());
}

llvm::Type* Routine::type(CType type) {
  switch (type) {
    case CType::none:
      return getVoidTy();
    case CType::integer:
      return getInt32Ty();
    case CType::word:
      return getInt64Ty();
    case CType::pointer:
      return getPtrTy();
  }
  ir::fail("unknown C type");
}

void Routine::return_if(llvm::Value* condition, llvm::Value* result) {
  llvm::BasicBlock* leave = new_block();
  llvm::BasicBlock* go_on = new_block();
  CreateCondBr(condition, leave, go_on);
  llvm::ReturnInst::Create(getContext(), result, leave);
  SetInsertPoint(go_on);
}

void Routine::when(llvm::Value* condition, llvm::function_ref<void()> action) {
  llvm::BasicBlock* then = new_block();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(condition, then, after);
  SetInsertPoint(then);
  action();
  // The action may have returned.
  if (GetInsertBlock()->empty() || !GetInsertBlock()->back().isTerminator()) CreateBr(after);
  SetInsertPoint(after);
}

void Routine::for_each(llvm::Value* begin, llvm::Value* end, llvm::function_ref<void(llvm::Value*)> body) {
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* header = new_block();
  CreateBr(header);
  SetInsertPoint(header);
  llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2);
  counter->addIncoming(begin, before);
  when(CreateICmpSLT(counter, end), [&] {
    body(counter);
    counter->addIncoming(CreateAdd(counter, getInt64(1)), GetInsertBlock());
    CreateBr(header);
  });
}

void Routine::repeat_while(llvm::function_ref<llvm::Value*()> condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* header = new_block();
  CreateBr(header);
  SetInsertPoint(header);
  when(condition(), [&] {
    body();
    CreateBr(header);
  });
}

llvm::Value* Routine::floor_div(llvm::Value* a, llvm::Value* divisor) {
  // floor(a / d) = ~(~a / d), given a < 0.
  llvm::Value* sign = CreateAShr(a, 63);
  return CreateXor(CreateUDiv(CreateXor(a, sign), divisor), sign);
}

llvm::FunctionType* Routine::type_of_call(CType result, llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  return llvm::FunctionType::get(type(result), types, false);
}

llvm::Value* Routine::call(llvm::Value* callee, CType result, llvm::ArrayRef<llvm::Value*> arguments) {
  return CreateCall(type_of_call(result, arguments), callee, arguments);
}

llvm::Value* Routine::call_libc(llvm::StringRef name, CType result, llvm::ArrayRef<llvm::Value*> arguments) {
  return CreateCall(module().getOrInsertFunction(name, type_of_call(result, arguments)), arguments);
}

llvm::Value* Routine::local_words(size_t count) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(getInt64Ty(), count));
}

llvm::Value* Routine::read_only(llvm::Constant* contents, int alignment) {
  auto* global = new llvm::GlobalVariable(module(), contents->getType(), /*isConstant=*/true,
                                          llvm::GlobalValue::PrivateLinkage, contents);
  global->setAlignment(llvm::Align(alignment));
  return global;
}

llvm::Value* Routine::constant_words(llvm::ArrayRef<uint64_t> words) {
  return read_only(llvm::ConstantDataArray::get(getContext(), words), sizeof(uint64_t));
}

llvm::Value* Routine::constant_bytes(std::string_view bytes, int alignment) {
  return read_only(llvm::ConstantDataArray::getString(getContext(), bytes), alignment);
}

llvm::Value* Routine::static_words(const llvm::Twine& name, size_t count) {
  llvm::Type* array = llvm::ArrayType::get(getInt64Ty(), count);
  return new llvm::GlobalVariable(module(), array, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
                                  llvm::Constant::getNullValue(array), name);
}

llvm::Value* Routine::acquire(llvm::Value* slot, CType as) {
  llvm::LoadInst* value = CreateLoad(type(as), slot);
  value->setAtomic(llvm::AtomicOrdering::Acquire);
  return value;
}

void Routine::release(llvm::Value* value, llvm::Value* slot) {
  CreateStore(value, slot)->setAtomic(llvm::AtomicOrdering::Release);
}

llvm::Value* Routine::fetch_add(llvm::Value* slot, llvm::Value* amount) {
  return CreateAtomicRMW(llvm::AtomicRMWInst::Add, slot, amount, llvm::MaybeAlign(),
                         llvm::AtomicOrdering::Monotonic);
}

llvm::Value* Routine::publish(llvm::Value* pointer, llvm::Value* slot) {
  llvm::Value* exchange =
      CreateAtomicCmpXchg(slot, null(), pointer, llvm::MaybeAlign(), llvm::AtomicOrdering::AcquireRelease,
                          llvm::AtomicOrdering::Acquire);
  return CreateExtractValue(exchange, 1);
}

}  // namespace plait::codegen::exporting
