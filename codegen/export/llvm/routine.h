// Writes the small scalar functions that surround an export's kernels.
#pragma once

#include <cstdint>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/export/unit.h"

namespace plait::codegen::exporting {

// C's void, int, int64_t and void*. Addresses in tables are words.
enum class CType : uint8_t { none, integer, word, pointer };

// A builder that stands at the end of a new function, which is local to the module.
class Routine : public llvm::IRBuilder<> {
 public:
  Routine(llvm::Module& module, const llvm::Twine& name, CType result, llvm::ArrayRef<CType> parameters);

  llvm::Function* function() const { return function_; }
  llvm::Module& module() const { return *function_->getParent(); }
  llvm::Value* argument(size_t position) const { return function_->getArg(position); }
  llvm::Type* type(CType type);

  llvm::Value* status(Status status) { return getInt32(static_cast<uint32_t>(status)); }
  llvm::Value* null() { return llvm::ConstantPointerNull::get(getPtrTy()); }

  // What is computed before a return_if can be used after it.
  void return_if(llvm::Value* condition, llvm::Value* result = nullptr);
  void return_unless_ok(llvm::Value* status) { return_if(CreateIsNotNull(status), status); }
  void when(llvm::Value* condition, llvm::function_ref<void()> action);
  // Over the words [begin, end), which may be none.
  void for_each(llvm::Value* begin, llvm::Value* end, llvm::function_ref<void(llvm::Value*)> body);
  void repeat_while(llvm::function_ref<llvm::Value*()> condition, llvm::function_ref<void()> body);

  // The callee's type is that of the result and the arguments.
  llvm::Value* call(llvm::Value* callee, CType result, llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* call_libc(llvm::StringRef name, CType result, llvm::ArrayRef<llvm::Value*> arguments);

  // Arrays of words: on the stack, in read-only data, and in writable data that starts as zeros.
  llvm::Value* local_words(size_t count);
  llvm::Value* constant_words(llvm::ArrayRef<uint64_t> words);
  llvm::Value* static_words(const llvm::Twine& name, size_t count);
  // Read-only, with a zero after them.
  llvm::Value* constant_bytes(std::string_view bytes, int alignment = 1);

  llvm::Value* slot(llvm::Value* words, llvm::Value* index) { return CreateGEP(getInt64Ty(), words, index); }
  llvm::Value* slot(llvm::Value* words, size_t index) { return slot(words, getInt64(index)); }
  llvm::Value* load(llvm::Value* slot, CType as = CType::word) { return CreateLoad(type(as), slot); }
  // For slots that threads share: whoever reads a value sees all that came before its store.
  llvm::Value* acquire(llvm::Value* slot, CType as);
  void release(llvm::Value* value, llvm::Value* slot);
  // Adds to a shared word, and gives what it was. It orders nothing else.
  llvm::Value* fetch_add(llvm::Value* slot, llvm::Value* amount);
  // Releases the pointer into the slot if that is still null, and gives whether it was.
  llvm::Value* publish(llvm::Value* pointer, llvm::Value* slot);

  llvm::Value* min(llvm::Value* a, llvm::Value* b) { return CreateSelect(CreateICmpSLT(a, b), a, b); }
  llvm::Value* max(llvm::Value* a, llvm::Value* b) { return CreateSelect(CreateICmpSLT(a, b), b, a); }
  // The divisor is positive.
  llvm::Value* floor_div(llvm::Value* a, llvm::Value* divisor);

 private:
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", function_); }
  llvm::FunctionType* type_of_call(CType result, llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* read_only(llvm::Constant* contents, int alignment);

  llvm::Function* function_ = nullptr;
};

}  // namespace plait::codegen::exporting
