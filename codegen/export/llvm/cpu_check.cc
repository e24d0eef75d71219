#include "codegen/export/llvm/cpu_check.h"

#include <array>
#include <map>

#include <llvm/IR/InlineAsm.h>

#include "codegen/llvm/cpu_target.h"

namespace plait::codegen::exporting {
namespace {

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

// Where cpuid reports some features.
struct Report {
  uint32_t leaf;
  uint32_t subleaf;
  Register in;

  friend auto operator<=>(const Report&, const Report&) = default;
};
constexpr uint32_t kExtendedLeaves = 0x80000000;
constexpr Report k1C{1, 0, kEcx}, k7B{7, 0, kEbx}, k7C{7, 0, kEcx}, k7D{7, 0, kEdx};
constexpr Report k71A{7, 1, kEax}, k71D{7, 1, kEdx}, kExtendedC{kExtendedLeaves + 1, 0, kEcx};

// The registers that the system must save, as bits of XCR0.
constexpr uint32_t kYmm = 0x6, kZmm = 0xe6, kApx = 1 << 19;
constexpr int kSystemReportsRegisters = 27;  // in k1C

struct Feature {
  std::string_view name;  // LLVM's
  Report report;
  int bit;
  uint32_t registers = 0;
};

// Those beyond the baseline that LLVM selects of its own accord. Testing the others, such as RDRAND, would
// only turn away CPUs that can run the kernels.
// clang-format off
constexpr auto kFeatures = std::to_array<Feature>({
    {"sse3", k1C, 0}, {"pclmul", k1C, 1}, {"ssse3", k1C, 9}, {"fma", k1C, 12}, {"sse4.1", k1C, 19},
    {"sse4.2", k1C, 20}, {"movbe", k1C, 22}, {"popcnt", k1C, 23}, {"avx", k1C, 28, kYmm}, {"f16c", k1C, 29},
    {"bmi", k7B, 3}, {"avx2", k7B, 5}, {"bmi2", k7B, 8}, {"avx512f", k7B, 16, kZmm}, {"avx512dq", k7B, 17},
    {"avx512ifma", k7B, 21}, {"avx512cd", k7B, 28}, {"avx512bw", k7B, 30}, {"avx512vl", k7B, 31},
    {"avx512vbmi", k7C, 1}, {"avx512vbmi2", k7C, 6}, {"gfni", k7C, 8}, {"avx512vnni", k7C, 11},
    {"avx512bitalg", k7C, 12}, {"avx512vpopcntdq", k7C, 14}, {"avx512fp16", k7D, 23},
    {"avxvnni", k71A, 4}, {"avx512bf16", k71A, 5}, {"avxifma", k71A, 23},
    {"avxvnniint8", k71D, 4}, {"avxneconvert", k71D, 5}, {"avxvnniint16", k71D, 10}, {"egpr", k71D, 21, kApx},
    {"sahf", kExtendedC, 0}, {"lzcnt", kExtendedC, 5}, {"sse4a", kExtendedC, 6}, {"xop", kExtendedC, 11},
    {"fma4", kExtendedC, 16}, {"tbm", kExtendedC, 21}});
// clang-format on

bool is_x86(const ir::Target& target) { return target.triple.starts_with("x86_64"); }

llvm::Value* run_instruction(Routine& routine, const char* text, const char* constraints, size_t results,
                             llvm::ArrayRef<llvm::Value*> operands) {
  const auto registers = [&](size_t count) {
    return llvm::SmallVector<llvm::Type*>(count, routine.getInt32Ty());
  };
  auto* type = llvm::FunctionType::get(llvm::StructType::get(routine.getContext(), registers(results)),
                                       registers(operands.size()), false);
  return routine.CreateCall(type, llvm::InlineAsm::get(type, text, constraints, /*hasSideEffects=*/true),
                            operands);
}

llvm::Value* cpuid(Routine& routine, const Report& report) {
  return routine.CreateExtractValue(
      run_instruction(routine, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", 4,
                      {routine.getInt32(report.leaf), routine.getInt32(report.subleaf)}),
      report.in);
}

llvm::Function* define_x86_check(llvm::Module& module, const Unit& unit) {
  std::map<Report, uint32_t> needed;
  uint32_t registers = 0;
  const auto enabled = enabled_features(unit.target);
  for (const Feature& feature : kFeatures) {
    if (!enabled.contains(feature.name)) continue;
    needed[feature.report] |= uint32_t{1} << feature.bit;
    registers |= feature.registers;
  }
  if (registers != 0) needed[k1C] |= uint32_t{1} << kSystemReportsRegisters;

  Routine routine(module, unit.name + ".check_cpu", CType::integer, {});
  const auto require = [&](llvm::Value* bits, uint32_t mask) {
    routine.return_if(routine.CreateICmpNE(routine.CreateAnd(bits, mask), routine.getInt32(mask)),
                      routine.status(Status::wrong_target));
  };
  for (const auto& [report, mask] : needed) {
    // Asked for a leaf past its last, a CPU answers with another.
    llvm::Value* last_leaf = cpuid(routine, {report.leaf & kExtendedLeaves, 0, kEax});
    routine.return_if(routine.CreateICmpULT(last_leaf, routine.getInt32(report.leaf)),
                      routine.status(Status::wrong_target));
    require(cpuid(routine, report), mask);
  }
  if (registers != 0) {
    llvm::Value* saved = run_instruction(routine, "xgetbv", "={ax},={dx},{cx}", 2, {routine.getInt32(0)});
    require(routine.CreateExtractValue(saved, 0), registers);
  }
  routine.CreateRet(routine.status(Status::ok));
  return routine.function();
}

}  // namespace

// On AArch64 kernels use NEON alone, so they keep the baseline and need no check.
void set_instruction_set(llvm::Function& function, const ir::Target& target) {
  if (!is_x86(target)) return;
  std::string features = target.features;
  for (const std::string& feature : enabled_features(target)) {
    // No bit of cpuid stands for it.
    if (feature.starts_with("avx10.2")) features += (features.empty() ? "-" : ",-") + feature;
  }
  function.addFnAttr("target-cpu", target.processor);
  function.addFnAttr("target-features", features);
}

void emit_cpu_check(Routine& routine, const Unit& unit) {
  if (!is_x86(unit.target)) return;
  llvm::Function* check = define_x86_check(routine.module(), unit);
  // It holds one more than the status, or 0 at first.
  llvm::Value* verdict = routine.static_words(unit.name + ".cpu_verdict", 1);
  routine.when(routine.CreateIsNull(routine.acquire(verdict, CType::integer)), [&] {
    routine.release(routine.CreateAdd(routine.CreateCall(check), routine.getInt32(1)), verdict);
  });
  routine.return_unless_ok(routine.CreateSub(routine.acquire(verdict, CType::integer), routine.getInt32(1)));
}

}  // namespace plait::codegen::exporting
