#include "codegen/export/object.h"

#include <memory>
#include <optional>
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

// Joins a library's kernels, its tables, and the parts of the runner that those need.
class ModuleWriter {
 public:
  ModuleWriter(const Library& library, llvm::Module& module) : library_(library), module_(module) {}

  void write() && {
    for (int target = 0; target < std::ssize(library_.targets) && !library_.is_gpu(); ++target)
      define_kernels(target);
    load_runner();
    Arena arena;
    const ExportTables tables = write_export_tables(library_, arena);
    std::vector<const void*> roots(tables.entry_points.begin(), tables.entry_points.end());
    roots.push_back(tables.library);
    const std::vector<llvm::Constant*> globals =
        emit_arena(arena, roots, module_, [&](const std::string& symbol) -> llvm::Constant* {
          llvm::Function* kernel = module_.getFunction(symbol);
          return kernel != nullptr ? kernel : declare(symbol);
        });
    for (size_t k = 0; k < library_.entry_points.size(); ++k)
      define_entry_point(library_.entry_points[k], globals[k]);
    define_shared_functions(globals.back());
    link_runner();
  }

 private:
  bool is_x86() const { return baseline_cpu(library_.best_target()).triple.starts_with("x86_64"); }

  // The module has only kernels so far, so every function with no CPU yet belongs to this target. That
  // includes the loops that the emitter outlines, which must have their caller's instruction set: it decides
  // which registers a vector argument is passed in.
  void define_kernels(int position) {
    const ir::Target& target = library_.targets[position].target;
    for (int number = 0; number < std::ssize(library_.kernels); ++number) {
      const auto& [kernel, own_target] = library_.kernels[number];
      if (own_target != position) continue;
      emit_kernel(kernel, target, module_);
      llvm::Function* entry = module_.getFunction(kernel.name);
      entry->setName(library_.kernel_symbol(number));
      entry->setLinkage(llvm::Function::InternalLinkage);
      entry->setPrefixData(nullptr);
    }
    const CheckedCpu cpu = checked_cpu(target);
    for (llvm::Function& function : module_) {
      if (function.isDeclaration() || function.hasFnAttribute("target-cpu")) continue;
      function.setUWTableKind(llvm::UWTableKind::Default);
      function.addFnAttr("target-cpu", cpu.processor);
      function.addFnAttr("target-features", cpu.features);
    }
  }

  // The runner's function of that job for the library's kind of device.
  std::string on_device(const std::string& stem) const {
    return stem + (library_.is_gpu() ? "_on_gpu" : "_on_cpu");
  }

  void define_entry_point(const EntryPoint& entry, llvm::Constant* tables) {
    define_public(entry.workspace_symbol(), "plait_workspace_bound", tables, entry.sizes.size());
    define_public(entry.name, on_device("plait_call"), tables,
                  entry.arrays().size() + entry.size_count() + 2);
    if (library_.is_gpu() && entry.has_checks())
      define_public(entry.check_symbol(), "plait_check_indices_on_gpu", tables, 2);
  }

  void define_shared_functions(llvm::Constant* tables) {
    if (library_.weights) {
      define_public(library_.open_symbol(), on_device("plait_open_weights"), tables, 2);
      define_public(library_.use_symbol(), on_device("plait_use_weights"), tables, 3);
      define_public(library_.close_symbol(), on_device("plait_close_weights"), tables, 0);
    }
    if (library_.has_choice_of_targets()) {
      define_public(library_.target_symbol(), "plait_target_name", tables, 0);
      define_public(library_.set_target_symbol(), "plait_set_target", tables, 1);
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
  // Each argument is a pointer or an integer, and every target passes those alike. The word of an int
  // may have any upper half.
  void define_public(std::string name, const std::string& callee_name, llvm::Constant* tables,
                     size_t argument_count) {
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
    builder.CreateRet(builder.CreateCall(callee, {tables, words}));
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

  const Library& library_;
  llvm::Module& module_;
  std::unique_ptr<llvm::Module> runner_;
  std::vector<std::pair<llvm::Function*, std::string>> entries_;
};

std::optional<ir::Target> try_cpu(const std::string& architecture, const std::string& name) {
  try {
    // Where a Function can have this target, it is the very same one.
    return cpu_target().triple.starts_with(architecture)
               ? cpu_target(name)
               : describe_cpu(architecture + "-unknown-linux-gnu", name);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace

ir::Target cpu_named(const std::string& name) {
  if (name == "host") return cpu_target();
  if (name == "aarch64") return describe_cpu("aarch64-unknown-linux-gnu", "generic");
  // Both architectures have a CPU called generic.
  if (!name.empty() && name != "generic") {
    for (const char* architecture : {"x86_64", "aarch64"}) {
      if (const std::optional<ir::Target> target = try_cpu(architecture, name)) return *target;
    }
  }
  throw std::invalid_argument(
      "'" + name +
      "' is not a target. Give a list of CPUs, from host, x86-64-v2, x86-64-v3, x86-64-v4, aarch64 and "
      "LLVM's "
      "names such as znver4 and neoverse-n1; or a list of GPU architectures, such as sm_80,sm_90");
}

ir::Target baseline_cpu(const ir::Target& target) {
  const std::string triple = target.is_gpu() ? cpu_target().triple : target.triple;
  return describe_cpu(triple, triple.starts_with("x86_64") ? "x86-64" : "generic");
}

// One module, so that all but the entries can be local. Only the kernels go beyond the baseline.
std::string to_object(const Library& library) {
  return compile_module(baseline_cpu(library.best_target()),
                        [&](llvm::Module& module) { ModuleWriter(library, module).write(); });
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
