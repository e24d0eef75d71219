#include "codegen/llvm/compile.h"

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/cpu_target.h"
#include "codegen/llvm/kernel_emitter.h"
#include "codegen/llvm/triple.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using Machine = std::unique_ptr<llvm::TargetMachine>;

// A TargetMachine takes milliseconds to fill its tables, and serves one thread at a time.
class MachinePool {
 public:
  static MachinePool& instance() {
    static MachinePool& pool = *new MachinePool;
    return pool;
  }

  Machine take(const ir::Target& target) {
    {
      const std::scoped_lock lock(mutex_);
      if (auto node = idle_.extract(key(target))) return std::move(node.mapped());
    }
    return Machine(find_back_end(target.triple)
                       .createTargetMachine(TripleArgument(target.triple), target.processor, target.features,
                                            llvm::TargetOptions(), llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                            llvm::CodeGenOptLevel::Default));
  }

  void give_back(const ir::Target& target, Machine machine) {
    const std::scoped_lock lock(mutex_);
    idle_.emplace(key(target), std::move(machine));
  }

 private:
  static std::string key(const ir::Target& target) {
    return target.triple + " " + target.processor + " " + target.features;
  }

  std::mutex mutex_;
  std::multimap<std::string, Machine> idle_;
};

std::string translate(const ir::Kernel& kernel, const ir::Target& target,
                      std::optional<llvm::CodeGenFileType> file_type) {
  Machine machine = MachinePool::instance().take(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(file_type == llvm::CodeGenFileType::ObjectFile);
  llvm::Module module("plait", context);
  module.setTargetTriple(TripleArgument(target.triple));
  module.setDataLayout(machine->createDataLayout());
  emit_kernel(kernel, target, module);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (llvm::verifyModule(module, &stream)) ir::fail("invalid LLVM IR: " + std::string(output));
  if (file_type) {
    llvm::legacy::PassManager passes;
    ir::check(!machine->addPassesToEmitFile(passes, stream, nullptr, *file_type), "LLVM can emit the file");
    passes.run(module);
  } else {
    module.print(stream, nullptr);
  }
  MachinePool::instance().give_back(target, std::move(machine));
  return std::string(output);
}

}  // namespace

std::string compile_to_object(const ir::Kernel& kernel, const ir::Target& target) {
  return translate(kernel, target, llvm::CodeGenFileType::ObjectFile);
}

std::string to_llvm_text(const ir::Kernel& kernel, const ir::Target& target) {
  return translate(kernel, target, std::nullopt);
}

std::string to_assembly(const ir::Kernel& kernel, const ir::Target& target) {
  return translate(kernel, target, llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace plait::codegen
