#include "frontend/engine/laziness/repetitions.h"

#include <algorithm>
#include <utility>

namespace plait::detail::laziness {

// A period is guessed from the distance between two equal items, so it needs an item that occurs once in it.
void RepetitionFinder::find(std::span<const uint32_t> items, int32_t begin, int32_t end, int32_t max_period,
                            absl::FunctionRef<bool(const Repetition&)> take) {
  last_seen_.erase(last_seen_.begin(), last_seen_.end());  // Unlike `clear`, this keeps the memory.
  tried_until_.assign(std::min(max_period, (end - begin) / 2) + 1, 0);
  for (int32_t next = begin; next < end; ++next) {
    const int32_t earlier = std::exchange(last_seen_.try_emplace(items[next], next).first->second, next);
    const int32_t period = next - earlier;
    if (period == 0 || period >= std::ssize(tried_until_) || earlier < begin || next < tried_until_[period])
      continue;
    Repetition found{earlier, next, period};
    while (found.end < end && items[found.end] == items[found.end - period]) ++found.end;
    while (found.begin > begin && items[found.begin - 1] == items[found.begin - 1 + period]) --found.begin;
    tried_until_[period] = found.end;
    if (found.count() < 2 || !take(found)) continue;
    begin = found.end;
    next = begin - 1;
  }
}

}  // namespace plait::detail::laziness
