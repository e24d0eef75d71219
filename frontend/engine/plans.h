// Goes from an encoding to its plan, through the plan cache. Both functions leave the values of the plan's
// size parameters in `sizes`, and their result is valid until this thread's next call of either.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/encoding.h"
#include "runtime/cache/plan_cache.h"

namespace plait::detail {

// Returns null if no plan serves it yet.
inline const runtime::Executable* find_plan(const Encoding& encoding, const runtime::Backend& backend,
                                            const runtime::Settings& settings, std::vector<int64_t>& sizes) {
  return runtime::find_executable({encoding.structure, encoding.slots}, backend, settings, sizes);
}

// Compiles it, and logs that if the settings ask. `other_slots` are likely to come with the same structure.
const runtime::Executable& build_plan(const Encoding& encoding,
                                      std::span<const std::vector<int64_t>> other_slots,
                                      const runtime::Backend& backend, const runtime::Settings& settings,
                                      std::span<const ir::SourceLine> lines, std::vector<int64_t>& sizes);

}  // namespace plait::detail
