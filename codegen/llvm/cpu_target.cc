#include "codegen/llvm/cpu_target.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <mutex>
#include <stdexcept>

#include <absl/strings/str_join.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#if __has_include(<llvm/Config/Targets.h>)
#include <llvm/Config/Targets.h>
#endif

#include "codegen/llvm/compile.h"
#include "codegen/llvm/triple.h"

namespace plait::codegen {
namespace {

void register_back_ends() {
#if LLVM_HAS_X86_TARGET
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();  // for the cpuid instruction in an export
#endif
#if LLVM_HAS_AARCH64_TARGET
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();  // for an export's access to the floating-point modes
#endif
}

bool is_x86(const ir::Target& target) {
  return llvm::Triple(target.triple).getArch() == llvm::Triple::x86_64;
}

[[noreturn]] void reject_processor(const ir::Target& target) {
  throw std::invalid_argument("'" + target.processor + "' is not a CPU that LLVM knows for " + target.triple);
}

void describe_x86(ir::Target& target, const Features& features) {
  if (!features.contains("64bit")) reject_processor(target);
  target.has_fma = features.contains("fma");
  target.has_f16_conversion = features.contains("f16c");
  target.has_avx2 = features.contains("avx2");
  target.has_streaming_stores = true;
  target.dots.i16 = true;
  if (features.contains("avx512bw") && features.contains("avx512dq") && features.contains("avx512vl")) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.min_masked_bytes = 1;
    target.min_gathered_bytes = 4;
    target.has_avx512 = true;
    target.permuted_lanes = 16;
    target.has_bf16_rounding = target.dots.bf16 = features.contains("avx512bf16");
    target.dots.mixed_bytes = features.contains("avx512vnni");
  } else if (target.has_avx2) {
    target.vector_bytes = 32;
    target.min_masked_bytes = 4;
    target.dots.mixed_bytes = features.contains("avxvnni");
  }
}

// NEON, which every AArch64 CPU has. Its cores notice a stream of stores by themselves.
// Its bf16 dot product is left unused: that rounds to odd, and so would break the error bound of a product.
void describe_aarch64(ir::Target& target, const Features& features) {
  target.dots.like_bytes = features.contains("dotprod");
  target.vector_registers = 32;
  target.has_fma = true;
  target.has_f16_conversion = true;
}

// Linux tells the caches that one core can reach, where libc may add up those of all core complexes. What
// neither tells keeps its default.
ir::Caches host_caches() {
  std::array<int64_t, 3> bytes = {sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE),
                                  sysconf(_SC_LEVEL3_CACHE_SIZE)};
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int64_t kibibytes = 0;
    size_t level = 0;
    std::string type;
    if (!(std::ifstream(folder + "/size") >> kibibytes) || !(std::ifstream(folder + "/level") >> level))
      break;
    std::ifstream(folder + "/type") >> type;
    if (type != "Instruction") bytes[std::clamp<size_t>(level, 1, bytes.size()) - 1] = kibibytes << 10;
  }
  ir::Caches caches;
  if (bytes[0] > 0) caches.level1 = bytes[0];
  if (bytes[1] > 0) caches.level2 = bytes[1];
  if (const int64_t largest = std::max(bytes[1], bytes[2]); largest > 0) caches.last_level = largest;
  if (const int64_t line = sysconf(_SC_LEVEL1_DCACHE_LINESIZE); line > 0)
    caches.line = static_cast<int>(line);
  return caches;
}

ir::Target describe_host() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  std::ranges::sort(features);
  ir::Target target = describe_cpu(llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(),
                                   absl::StrJoin(features, ","));
  target.caches = host_caches();
  return target;
}

const ir::Target& host() {
  static const ir::Target& target = *new ir::Target(describe_host());
  return target;
}

}  // namespace

const llvm::Target& find_back_end(const std::string& triple) {
  static std::once_flag registered;
  std::call_once(registered, register_back_ends);
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(TripleArgument(triple), error);
  if (back_end == nullptr) throw std::invalid_argument("cannot generate code for '" + triple + "': " + error);
  return *back_end;
}

Features enabled_features(const ir::Target& target) {
  const auto subtarget = [&](const std::string& processor, const std::string& features) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        find_back_end(target.triple)
            .createMCSubtargetInfo(TripleArgument(target.triple), processor, features));
  };
  // LLVM would only print a warning.
  if (!subtarget("", "")->isCPUStringValid(target.processor)) reject_processor(target);
  const auto info = subtarget(target.processor, target.features);
  Features enabled;
  for (const llvm::SubtargetFeatureKV& feature : info->getAllProcessorFeatures()) {
    if (info->hasFeature(feature.Value)) enabled.emplace(feature.Key);
  }
  return enabled;
}

ir::Target describe_cpu(const std::string& triple, const std::string& processor,
                        const std::string& features) {
  ir::Target target{.triple = triple, .processor = processor, .features = features};
  if (!is_x86(target) && !llvm::Triple(triple).isAArch64())
    throw std::invalid_argument("plait generates code for x86-64 and AArch64, not for '" + triple + "'");
  const Features enabled = enabled_features(target);
  if (is_x86(target)) {
    describe_x86(target, enabled);
  } else {
    describe_aarch64(target, enabled);
  }
  return target;
}

ir::Target cpu_target(std::string_view processor) {
  if (processor.empty()) return host();
  ir::Target target = describe_cpu(host().triple, std::string(processor));
  target.caches = host().caches;
  return target;
}

bool host_can_run(const ir::Target& target) {
  if (target.is_gpu() || target.triple != host().triple) return false;
  if (target.processor == "generic" && target.features.empty()) return true;
  // On x86 the host reports on every instruction set, so any other name is a tuning flag. Elsewhere the two
  // cannot be told apart.
  const Features present = enabled_features(host());
  const auto reported = llvm::sys::getHostCPUFeatures();
  return std::ranges::all_of(enabled_features(target), [&](const std::string& feature) {
    return present.contains(feature) || (is_x86(target) && !reported.contains(feature));
  });
}

}  // namespace plait::codegen
