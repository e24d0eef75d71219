#include "codegen/export/cpu_features.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <tuple>

#include <absl/strings/str_join.h>

#include "codegen/llvm/cpu_target.h"

namespace plait::codegen::exporting {
namespace {

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

// Where cpuid reports some features. On AArch64 the leaf is a type of the auxiliary vector.
struct Report {
  uint32_t leaf;
  uint32_t subleaf;
  Register in;

  friend auto operator<=>(const Report&, const Report&) = default;
};
constexpr uint32_t kExtendedLeaves = 0x80000000;
constexpr Report k1C{1, 0, kEcx}, k7B{7, 0, kEbx}, k7C{7, 0, kEcx}, k7D{7, 0, kEdx};
constexpr Report k71A{7, 1, kEax}, k71D{7, 1, kEdx}, kExtendedC{kExtendedLeaves + 1, 0, kEcx};
constexpr Report kHwcap{16, 0, kEax}, kHwcap2{26, 0, kEax};

// The registers that the system must save, as bits of XCR0.
constexpr uint32_t kYmm = 0x6, kZmm = 0xe6, kApx = 1 << 19;
constexpr int kSystemReportsRegisters = 27;  // in k1C

struct Feature {
  std::string_view name;  // LLVM's
  Report report;
  int bit;
  uint32_t registers = 0;
};

// Those beyond the baseline that kernels name, or that LLVM selects of its own accord. Testing the others,
// such as RDRAND, would only turn away CPUs that can run the kernels.
// clang-format off
constexpr auto kX86Features = std::to_array<Feature>({
    {"sse3", k1C, 0}, {"pclmul", k1C, 1}, {"ssse3", k1C, 9}, {"fma", k1C, 12}, {"sse4.1", k1C, 19},
    {"sse4.2", k1C, 20}, {"movbe", k1C, 22}, {"popcnt", k1C, 23}, {"avx", k1C, 28, kYmm}, {"f16c", k1C, 29},
    {"bmi", k7B, 3}, {"avx2", k7B, 5}, {"bmi2", k7B, 8}, {"avx512f", k7B, 16, kZmm}, {"avx512dq", k7B, 17},
    {"avx512ifma", k7B, 21}, {"avx512cd", k7B, 28}, {"avx512bw", k7B, 30}, {"avx512vl", k7B, 31},
    {"avx512vbmi", k7C, 1}, {"avx512vbmi2", k7C, 6}, {"gfni", k7C, 8}, {"avx512vnni", k7C, 11},
    {"avx512bitalg", k7C, 12}, {"avx512vpopcntdq", k7C, 14}, {"avx512fp16", k7D, 23},
    {"avxvnni", k71A, 4}, {"avx512bf16", k71A, 5}, {"avxifma", k71A, 23},
    {"avxvnniint8", k71D, 4}, {"avxneconvert", k71D, 5}, {"avxvnniint16", k71D, 10}, {"egpr", k71D, 21, kApx},
    {"sahf", kExtendedC, 0}, {"lzcnt", kExtendedC, 5}});
// clang-format on

// Only AMD has these, and kernels gain nothing from them. Without them, code for Zen runs on Intel's CPUs
// too.
constexpr auto kAmdOnlyFeatures = std::to_array<std::string_view>({"sse4a", "xop", "fma4", "tbm"});

// Kernels get NEON and these, whatever else the CPU has.
constexpr auto kAArch64Features =
    std::to_array<Feature>({{"dotprod", kHwcap, 20}, {"i8mm", kHwcap2, 13}, {"bf16", kHwcap2, 14}});

constexpr auto kDotFeatures =
    std::to_array<std::string_view>({"avx512vnni", "avx512bf16", "avxvnni", "dotprod", "i8mm", "bf16"});

bool is_x86_target(const ir::Target& target) { return target.triple.starts_with("x86_64"); }

std::vector<Feature> tested_features(const ir::Target& target) {
  const Features enabled = enabled_features(target);
  std::vector<Feature> tested;
  for (const Feature& feature : is_x86_target(target) ? std::span<const Feature>(kX86Features)
                                                      : std::span<const Feature>(kAArch64Features)) {
    if (enabled.contains(feature.name)) tested.push_back(feature);
  }
  return tested;
}

auto merit_of(const ir::Target& target) {
  const std::vector<Feature> features = tested_features(target);
  const auto is_dot = [](const Feature& each) { return std::ranges::count(kDotFeatures, each.name) > 0; };
  return std::tuple(target.vector_bytes, std::ranges::count_if(features, is_dot), features.size());
}

}  // namespace

CpuRequirements requirements_of(const ir::Target& target) {
  CpuRequirements requirements;
  std::map<Report, uint32_t> needed;
  for (const Feature& feature : tested_features(target)) {
    needed[feature.report] |= uint32_t{1} << feature.bit;
    requirements.saved_registers |= feature.registers;
  }
  if (requirements.saved_registers != 0) needed[k1C] |= uint32_t{1} << kSystemReportsRegisters;
  for (const auto& [report, mask] : needed)
    requirements.features.push_back({report.leaf, report.subleaf, report.in, mask});
  return requirements;
}

CheckedCpu checked_cpu(const ir::Target& target) {
  std::vector<std::string> features;
  if (!is_x86_target(target)) {
    for (const Feature& feature : tested_features(target))
      features.push_back("+" + std::string(feature.name));
    return {"generic", absl::StrJoin(features, ",")};
  }
  if (!target.features.empty()) features.push_back(target.features);
  for (const std::string& feature : enabled_features(target)) {
    // No bit of cpuid stands for AVX10.2.
    if (feature.starts_with("avx10.2") || std::ranges::count(kAmdOnlyFeatures, feature) > 0)
      features.push_back("-" + feature);
  }
  return {target.processor, absl::StrJoin(features, ",")};
}

bool is_preferred(const ir::Target& a, const ir::Target& b) { return merit_of(a) > merit_of(b); }

}  // namespace plait::codegen::exporting
