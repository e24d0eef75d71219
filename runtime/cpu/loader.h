// Links a kernel's object file into this process. This header needs none of LLVM's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "codegen/llvm/compile.h"

namespace llvm::orc {
class JITDylib;
}

namespace plait::runtime {

// Any threads may make and destroy these at once. No call of the function may outlast its owner.
class LoadedCode {
 public:
  // `object` is from codegen::compile_to_object. Throws CompilerGone, or std::runtime_error if linking fails.
  LoadedCode(std::string_view object, const std::string& name);
  ~LoadedCode();
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  codegen::KernelFunction* function() const { return function_; }

 private:
  llvm::orc::JITDylib* library_ = nullptr;
  codegen::KernelFunction* function_ = nullptr;
};

// Of those that are mapped now.
int64_t loaded_kernel_count();

}  // namespace plait::runtime
