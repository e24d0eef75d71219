#include "codegen/llvm/compile.h"

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/compile_module.h"
#include "codegen/llvm/cpu_target.h"
#include "codegen/llvm/kernel_emitter.h"
#include "codegen/llvm/triple.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using Machine = std::unique_ptr<llvm::TargetMachine>;

// The instructions of AMD's SSE4a have no AVX encoding. Among AVX code, each stalls for over 100 cycles.
std::string features_to_use(const ir::Target& target) {
  if (!llvm::Triple(target.triple).isX86()) return target.features;
  return target.features + (target.features.empty() ? "-sse4a" : ",-sse4a");
}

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
                       .createTargetMachine(TripleArgument(target.triple), target.processor,
                                            features_to_use(target), llvm::TargetOptions(), llvm::Reloc::PIC_,
                                            llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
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

// LLVM's code generator, less the passes that do a kernel no good. Strength reduction alone would
// take from a third to four fifths of the time, for addresses that the emitter has already hoisted. The
// scheduler would put a step's registers one after another, where the emitter has them hide each other's
// latency.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    static constexpr auto kSkipped = std::to_array<llvm::StringRef>(
        {"canon-freeze", "consthoist", "early-tailduplication", "expand-memcmp", "livedebugvalues",
         "loop-reduce", "machine-combiner", "machine-scheduler", "mergeicmps", "partially-inline-libcalls",
         "post-RA-sched", "replace-with-veclib", "scoped-noalias-aa", "shrink-wrap", "stack-coloring",
         "stack-frame-layout", "tailduplication", "tbaa"});
    // These serve features that no kernel has, such as AMX, garbage collection, exceptions, instrumentation
    // and hardening against speculation. They would change nothing, but still take time.
    static constexpr auto kIdle = std::to_array<llvm::StringRef>({"callbrprepare",
                                                                  "dwarf-eh-prepare",
                                                                  "expandvp",
                                                                  "fentry-insert",
                                                                  "fixup-statepoint-caller-saved",
                                                                  "funclet-layout",
                                                                  "gc-analysis",
                                                                  "gc-lowering",
                                                                  "indirectbr-expand",
                                                                  "kcfi",
                                                                  "lower-amx-intrinsics",
                                                                  "lower-amx-type",
                                                                  "lowertilecopy",
                                                                  "machine-sanmd",
                                                                  "patchable-function",
                                                                  "post-inline-ee-instrument",
                                                                  "pseudo-probe-inserter",
                                                                  "regallocscoringpass",
                                                                  "removeredundantdebugvalues",
                                                                  "safe-stack",
                                                                  "shadow-stack-gc-lowering",
                                                                  "stackmap-liveness",
                                                                  "tileconfig",
                                                                  "tilepreconfig",
                                                                  "tlshoist",
                                                                  "x86-cf-opt",
                                                                  "x86-lvi-load",
                                                                  "x86-lvi-ret",
                                                                  "x86-return-thunks",
                                                                  "x86-seses",
                                                                  "x86-slh",
                                                                  "xray-instrumentation"});
    std::unique_ptr<llvm::Pass> owned(pass);
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    const llvm::StringRef name = info == nullptr ? "" : info->getPassArgument();
    if (!llvm::is_contained(kSkipped, name) && !llvm::is_contained(kIdle, name))
      PassManager::add(owned.release());
  }
};

void write_file(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type,
                llvm::raw_pwrite_stream& stream) {
  LeanPassManager passes;
  const bool unsupported = machine.addPassesToEmitFile(passes, stream, nullptr, type);
  ir::check(!unsupported, "LLVM can write this type of file");
  passes.run(module);
}

// Without a type of file, gives the LLVM IR.
std::string translate(absl::FunctionRef<void(llvm::Module&)> emit, const ir::Target& target,
                      std::optional<llvm::CodeGenFileType> file_type) {
  ir::check(!target.is_gpu(), "LLVM compiles for a CPU");
  Machine machine = MachinePool::instance().take(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(file_type == llvm::CodeGenFileType::ObjectFile);
  llvm::Module module("plait", context);
  module.setTargetTriple(TripleArgument(target.triple));
  module.setDataLayout(machine->createDataLayout());
  emit(module);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  // The code generator would end the process.
  if (llvm::verifyModule(module, &stream)) ir::fail("invalid LLVM IR: " + std::string(output));
  if (file_type) {
    write_file(module, *machine, *file_type, stream);
  } else {
    module.print(stream, nullptr);
  }
  MachinePool::instance().give_back(target, std::move(machine));
  return std::string(output);
}

std::string translate(const ir::Kernel& kernel, const ir::Target& target,
                      std::optional<llvm::CodeGenFileType> file_type) {
  return translate([&](llvm::Module& module) { emit_kernel(kernel, target, module); }, target, file_type);
}

}  // namespace

std::string compile_module(const ir::Target& target, absl::FunctionRef<void(llvm::Module&)> emit) {
  return translate(emit, target, llvm::CodeGenFileType::ObjectFile);
}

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
