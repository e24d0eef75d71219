// Reads what ptxas reports of each kernel's local memory, and gives more registers to those that spill.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace plait::codegen {

struct StackFrame {
  std::string function;
  int bytes = 0;  // for spills, and for arrays that could not be given registers
  int spilled_bytes = 0;
};

// `report` is what `ptxas -v` prints.
std::vector<StackFrame> stack_frames(const std::string& report);

// ptxas aims at many resident blocks, and spills a few values if that lets one more fit. This gives the
// source with that aim dropped for each kernel that spills, or nothing if none does. Dropping it for all
// kernels would cost the others up to two thirds of their resident threads.
std::optional<std::string> with_registers_for_spills(std::string source, const std::string& report);

}  // namespace plait::codegen
