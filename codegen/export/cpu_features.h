// What a CPU must have to run an export's kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/target.h"
#include "runner/export/cpu.h"

namespace plait::codegen::exporting {

struct CpuRequirements {
  std::vector<PlaitFeatureBits> features;
  uint32_t saved_registers = 0;  // as bits of x86's XCR0
};
CpuRequirements requirements_of(const ir::Target& target);

// What LLVM compiles the target's kernels for: it selects no instruction that those requirements do not
// cover.
struct CheckedCpu {
  std::string processor;
  std::string features;
};
CheckedCpu checked_cpu(const ir::Target& target);

// Whether a CPU that supports both should run the first. Wider vectors decide, then more kinds of dot
// instructions, and then more features.
bool is_preferred(const ir::Target& a, const ir::Target& b);

}  // namespace plait::codegen::exporting
