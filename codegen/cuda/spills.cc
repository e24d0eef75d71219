#include "codegen/cuda/spills.h"

#include <cstdio>
#include <sstream>
#include <string_view>

namespace plait::codegen {

std::vector<StackFrame> stack_frames(const std::string& report) {
  constexpr std::string_view kHeading = "Function properties for ";
  std::vector<StackFrame> frames;
  std::istringstream lines(report);
  for (std::string heading, figures; std::getline(lines, heading);) {
    const size_t start = heading.find(kHeading);
    if (start == std::string::npos || !std::getline(lines, figures)) continue;
    StackFrame frame{.function = heading.substr(start + kHeading.size())};
    figures.erase(0, figures.find_first_of("0123456789"));
    if (std::sscanf(figures.c_str(), "%d bytes stack frame, %d bytes spill", &frame.bytes,
                    &frame.spilled_bytes) == 2)
      frames.push_back(std::move(frame));
  }
  return frames;
}

std::optional<std::string> with_registers_for_spills(std::string source, const std::string& report) {
  bool has_changed = false;
  for (const StackFrame& frame : stack_frames(report)) {
    // A kernel's name starts the line after its __launch_bounds__, whose second argument is the blocks to aim
    // at.
    const size_t end_of_bounds = source.find(")\n" + frame.function + "(");
    if (frame.spilled_bytes == 0 || end_of_bounds == std::string::npos) continue;
    source.insert(end_of_bounds, ", 1");
    has_changed = true;
  }
  return has_changed ? std::optional(std::move(source)) : std::nullopt;
}

}  // namespace plait::codegen
