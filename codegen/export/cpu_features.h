// What a CPU must have to run an export's kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/target.h"
#include "runner/export/cpu.h"

namespace plait::codegen::exporting {

// On AArch64 kernels use NEON alone, so there are none.
struct CpuRequirements {
  std::vector<PlaitCpuidBits> features;
  uint32_t saved_registers = 0;  // as bits of XCR0
};
CpuRequirements requirements_of(const ir::Target& target);

// The target's features in LLVM's spelling, as far as those requirements cover them.
std::string checked_features(const ir::Target& target);

}  // namespace plait::codegen::exporting
