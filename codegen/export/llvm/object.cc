#include "codegen/export/object.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Object/ArchiveWriter.h>

#include "codegen/export/cpu_features.h"
#include "codegen/export/export_tables.h"
#include "codegen/export/llvm/arena_globals.h"
#include "codegen/export/runner_bitcode.h"
#include "codegen/llvm/compile.h"
#include "codegen/llvm/compile_module.h"
#include "codegen/llvm/cpu_target.h"
#include "codegen/llvm/kernel_emitter.h"
#include "ir/check.h"

namespace plait::codegen::exporting {
namespace {

// Joins a unit's kernels, its tables, and the parts of the runner that those need.
class ModuleWriter {
 public:
  ModuleWriter(const Unit& unit, llvm::Module& module) : unit_(unit), module_(module) {}

  void write() && {
    if (!unit_.target.is_gpu()) define_kernels();
    load_runner();
    Arena arena;
    write_export_tables(unit_, arena);
    tables_ = emit_arena(arena, module_, [&](const std::string& symbol) -> llvm::Constant* {
      llvm::Function* kernel = module_.getFunction(symbol);
      return kernel != nullptr ? kernel : declare(symbol);
    });

    const bool is_gpu = unit_.target.is_gpu();
    define_entry(unit_.workspace_symbol(), "plait_workspace_bound", unit_.sizes.size());
    define_entry(unit_.name, is_gpu ? "plait_call_on_gpu" : "plait_call_on_cpu",
                 unit_.arrays().size() + unit_.size_count() + 2);
    if (is_gpu && unit_.has_checks()) define_entry(unit_.check_symbol(), "plait_check_indices_on_gpu", 2);
    link_runner();
  }

 private:
  bool is_x86() const { return baseline_cpu(unit_.target).triple.starts_with("x86_64"); }

  // The module is empty, so every function that it has afterwards belongs to a kernel. That includes the
  // loops that the emitter outlines, which must have their caller's instruction set: it decides which
  // registers a vector argument is passed in. On AArch64 kernels keep the baseline.
  void define_kernels() {
    for (int number = 0; number < std::ssize(unit_.kernels); ++number) {
      emit_kernel(unit_.kernels[number], unit_.target, module_);
      llvm::Function* entry = module_.getFunction(unit_.kernels[number].name);
      entry->setName(unit_.kernel_symbol(number));
      entry->setLinkage(llvm::Function::InternalLinkage);
      entry->setPrefixData(nullptr);
    }
    const bool has_levels = is_x86();
    const std::string features = checked_features(unit_.target);
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      function.setUWTableKind(llvm::UWTableKind::Default);
      if (!has_levels) continue;
      function.addFnAttr("target-cpu", unit_.target.processor);
      function.addFnAttr("target-features", features);
    }
  }

  void load_runner() {
    const std::span<const unsigned char> bytes = is_x86() ? kRunnerForX86 : kRunnerForAArch64;
    const llvm::StringRef bitcode(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    auto runner = llvm::getLazyBitcodeModule({bitcode, "runner"}, module_.getContext());
    if (!runner) ir::fail("LLVM cannot read the runner's bitcode: " + llvm::toString(runner.takeError()));
    runner_ = std::move(*runner);
    runner_->setTargetTriple(module_.getTargetTriple());
    runner_->setDataLayout(module_.getDataLayout());
  }

  // One of the runner's functions.
  llvm::Function* declare(const std::string& name) {
    const llvm::Function* defined = runner_->getFunction(name);
    ir::check(defined != nullptr, "the runner has each function that an export names");
    return llvm::cast<llvm::Function>(
        module_.getOrInsertFunction(name, defined->getFunctionType()).getCallee());
  }

  // A function of the header. It passes the tables and an array of its arguments to the runner's function.
  // Each argument is a pointer or an int64_t, and every target passes those alike.
  void define_entry(std::string name, const std::string& callee_name, size_t argument_count) {
    llvm::IRBuilder<> builder(module_.getContext());
    llvm::Function* callee = declare(callee_name);
    llvm::Type* word = builder.getInt64Ty();
    auto* type = llvm::FunctionType::get(callee->getReturnType(), std::vector(argument_count, word), false);
    auto* entry = llvm::Function::Create(type, llvm::Function::InternalLinkage, "", module_);
    entry->setUWTableKind(llvm::UWTableKind::Default);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", entry));
    llvm::Value* words = builder.CreateAlloca(llvm::ArrayType::get(word, argument_count));
    for (llvm::Argument& argument : entry->args())
      builder.CreateStore(&argument, builder.CreateConstGEP1_64(word, words, argument.getArgNo()));
    builder.CreateRet(builder.CreateCall(callee, {tables_, words}));
    entries_.emplace_back(entry, std::move(name));
  }

  // Each export has a private copy, so any number go into one program. The entries are named last, since the
  // user may have chosen a name that the runner has.
  void link_runner() {
    const bool has_failed =
        llvm::Linker::linkModules(module_, std::move(runner_), llvm::Linker::LinkOnlyNeeded);
    ir::check(!has_failed, "LLVM links the runner");
    for (llvm::GlobalValue& value : module_.global_values()) {
      if (!value.isDeclaration() && !value.hasLocalLinkage())
        value.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
    for (const auto& [entry, name] : entries_) {
      if (llvm::GlobalValue* namesake = module_.getNamedValue(name)) namesake->setName(name + ".runner");
      entry->setName(name);
      entry->setLinkage(llvm::Function::ExternalLinkage);
    }
  }

  const Unit& unit_;
  llvm::Module& module_;
  std::unique_ptr<llvm::Module> runner_;
  llvm::Constant* tables_ = nullptr;
  std::vector<std::pair<llvm::Function*, std::string>> entries_;
};

}  // namespace

ir::Target cpu_named(const std::string& name) {
  if (name == "host") return cpu_target();
  if (name == "aarch64") return describe_cpu("aarch64-unknown-linux-gnu", "generic");
  if (name == "x86-64-v2" || name == "x86-64-v3" || name == "x86-64-v4") {
    // Where a Function can have this target, it is the very same one.
    return cpu_target().triple.starts_with("x86_64") ? cpu_target(name)
                                                     : describe_cpu("x86_64-unknown-linux-gnu", name);
  }
  throw std::invalid_argument(
      "'" + name +
      "' is not a target. There are host, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, and "
      "lists of GPU architectures such as sm_80,sm_90");
}

ir::Target baseline_cpu(const ir::Target& target) {
  const std::string triple = target.is_gpu() ? cpu_target().triple : target.triple;
  return describe_cpu(triple, triple.starts_with("x86_64") ? "x86-64" : "generic");
}

// One module, so that all but the entries can be local. Only the kernels go beyond the baseline.
std::string to_object(const Unit& unit) {
  return compile_module(baseline_cpu(unit.target),
                        [&](llvm::Module& module) { ModuleWriter(unit, module).write(); });
}

std::string to_archive(std::string_view object, const std::string& member_name) {
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(object, member_name));
  auto archive =
      llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) ir::fail("LLVM cannot archive its own object file: " + llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace plait::codegen::exporting
