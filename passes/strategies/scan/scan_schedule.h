// Every decision about how a scan runs.
#pragma once

#include <optional>
#include <string>

#include "passes/strategies/lines.h"

namespace plait::passes {

struct ScanSchedule {
  enum class Way : uint8_t {
    along_lines,  // the lanes and threads of a task hold adjacent elements of one line
    by_columns,   // each lane or thread goes down a line of its own
  };

  Way way = Way::along_lines;
  int lanes = 1;
  int threads = 1;  // of a GPU's block, along lines
  // By columns on a CPU: the variable that the lanes run across, and how much of it one task takes.
  std::optional<int> across;
  int64_t block = 1;
  // Of a line, if a CPU cuts it: a whole number of steps.
  std::optional<Expr> chunk;
  bool looks_back = false;  // a GPU's blocks share each line

  int64_t step() const { return way == Way::along_lines ? int64_t{lanes} * threads : 1; }
};

ScanSchedule schedule_scan(const Lines& lines, const ir::Target& target, ir::SizeOracle& sizes);

// In the user's terms.
std::string summarize(const ScanSchedule& schedule, const ir::Target& target);

}  // namespace plait::passes
