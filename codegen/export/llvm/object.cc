#include "codegen/export/object.h"

#include <stdexcept>

#include <llvm/Object/ArchiveWriter.h>

#include "codegen/export/llvm/dispatcher.h"
#include "codegen/export/llvm/launcher.h"
#include "codegen/llvm/compile.h"
#include "codegen/llvm/compile_module.h"
#include "codegen/llvm/cpu_target.h"
#include "ir/check.h"

namespace plait::codegen::exporting {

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
  return compile_module(baseline_cpu(unit.target), [&](llvm::Module& module) {
    const auto make_launcher = unit.target.is_gpu() ? make_gpu_launcher : make_cpu_launcher;
    emit_dispatcher(unit, *make_launcher(unit, module), module);
  });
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
