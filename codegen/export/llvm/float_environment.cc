#include "codegen/export/llvm/float_environment.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace plait::codegen::exporting {
namespace {

// Kernels leave the x87 unit alone. The low six bits of MXCSR are the sticky exception flags.
void with_default_mxcsr(Routine& routine, llvm::function_ref<void()> action) {
  constexpr uint32_t kFlags = 0x3f, kDefault = 0x1f80;
  llvm::Value* callers = routine.local_words(1);
  routine.CreateIntrinsic(routine.getVoidTy(), llvm::Intrinsic::x86_sse_stmxcsr, {callers});
  llvm::Value* modes = routine.CreateAnd(routine.load(callers, CType::integer), ~kFlags);
  llvm::Value* differs = routine.CreateICmpNE(modes, routine.getInt32(kDefault));
  const auto load_from = [&](llvm::Value* word) {
    routine.when(differs, [&] {
      routine.CreateIntrinsic(routine.getVoidTy(), llvm::Intrinsic::x86_sse_ldmxcsr, {word});
    });
  };
  load_from(routine.constant_words(uint64_t{kDefault}));
  action();
  load_from(callers);
}

void with_default_fpcr(Routine& routine, llvm::function_ref<void()> action) {
  llvm::Value* callers = routine.CreateIntrinsic(routine.getInt64Ty(), llvm::Intrinsic::aarch64_get_fpcr, {});
  llvm::Value* differs = routine.CreateIsNotNull(callers);
  const auto set = [&](llvm::Value* modes) {
    routine.when(differs, [&] {
      routine.CreateIntrinsic(routine.getVoidTy(), llvm::Intrinsic::aarch64_set_fpcr, {modes});
    });
  };
  set(routine.getInt64(0));
  action();
  set(callers);
}

}  // namespace

void with_default_float_environment(Routine& routine, const ir::Target& target,
                                    llvm::function_ref<void()> action) {
  if (target.triple.starts_with("x86_64")) {
    with_default_mxcsr(routine, action);
  } else {
    with_default_fpcr(routine, action);
  }
}

}  // namespace plait::codegen::exporting
