#include "frontend/engine/plans.h"

#include <algorithm>
#include <chrono>

#include "runtime/cache/compile_log.h"

namespace plait::detail {

const runtime::Executable& build_plan(const Encoding& encoding,
                                      std::span<const std::vector<int64_t>> other_slots,
                                      const runtime::Backend& backend, const runtime::Settings& settings,
                                      std::span<const ir::SourceLine> lines, std::vector<int64_t>& sizes) {
  const auto start = std::chrono::steady_clock::now();
  const runtime::Executable& executable = runtime::build_executable(
      {encoding.structure, encoding.slots}, other_slots, backend, settings,
      [&](std::span<const ir::Expr> slots) { return decode(encoding.structure, slots); }, sizes);
  if (settings.log_compiles) {
    const std::vector<ir::Expr> constants(encoding.slots.begin(), encoding.slots.end());
    // The last of the known lines is the nearest to the result.
    const auto known =
        std::find_if(lines.rbegin(), lines.rend(), [](const ir::SourceLine& each) { return each.line != 0; });
    const ir::SourceLine line = known == lines.rend() ? ir::SourceLine() : *known;
    log_compile(line, executable, start,
                runtime::cause_of_plan(line, decode(encoding.structure, constants), lines));
  }
  return executable;
}

}  // namespace plait::detail
