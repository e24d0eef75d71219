// The cost model's prices. Its unit is one addition on one element, as in the op table: a vector unit does a
// few dozen in a cycle.
#pragma once

#include <algorithm>

#include "ir/algebra/expr.h"
#include "ir/target.h"

namespace plait::passes {

// Work that costs no more than this is done again rather than loaded.
inline constexpr double kAsCheapAsALoad = 4;
// Of an element that one kernel stores and another loads.
inline constexpr double kStoreAndLoad = 16;
inline constexpr double kLaunch = 1 << 15;
// Of an element that a GEMM packs, with the wait for it.
inline constexpr double kPacking = 12;
// Of starting a vector loop, and of its masked tail.
inline constexpr double kRow = 1024;

// Of an element that one stencil stores and the next loads. A CPU's pipeline keeps it in the cache.
inline double price_of_staging(const ir::Target& target) { return target.is_gpu() ? kStoreAndLoad : 6; }

// The share of so many bytes that the second cache cannot hold.
inline double share_beyond_cache(double bytes, const ir::Caches& caches) {
  return std::max(0.0, 1 - static_cast<double>(caches.level2) / bytes);
}

// Of each byte of a temporary of this size. Beyond half of the last cache, which the cores share, it goes to
// memory. Far beyond that, the memory itself is worth saving.
inline double price_per_stored_byte(double bytes, const ir::Caches& caches, bool is_worth_saving = false) {
  const double in_last_caches = bytes / static_cast<double>(caches.last_level);
  return share_beyond_cache(bytes, caches) * (in_last_caches <= 0.5 && !is_worth_saving ? 4
                                              : in_last_caches <= 8                     ? 16
                                                                                        : 40);
}

// Of each byte that a task stages, if so many are live at once. Even those that fit push out inputs that it
// reads again.
inline double price_per_staged_byte(double footprint, const ir::Caches& caches) {
  return 4 * share_beyond_cache(footprint, caches) +
         0.125 * std::min(1.0, footprint / static_cast<double>(caches.level2));
}

// Of loading an element, beyond that of an adjacent one, if a vector's lanes lie so far apart.
inline double price_of_stride(const ir::Expr& stride) {
  return 2 * static_cast<double>(std::min<int64_t>(std::abs(stride.as_constant().value_or(12)), 12));
}

}  // namespace plait::passes
