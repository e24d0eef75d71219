// Finds the stretches of a sequence that repeat with a period. Private to this folder.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

namespace plait::detail::laziness {

// Each item in [begin, end - period) equals the one that is a period later. It has at least two periods, and
// the last may be incomplete.
struct Repetition {
  int32_t begin = 0;
  int32_t end = 0;
  int32_t period = 0;

  int32_t count() const { return (end - begin) / period; }
};

class RepetitionFinder {
 public:
  // Offers repetitions in [begin, end) to `take`, from left to right. If that returns true, the search goes
  // on after the repetition. If not, it goes on inside it, so a repetition with a longer period may follow.
  void find(std::span<const uint32_t> items, int32_t begin, int32_t end, int32_t max_period,
            absl::FunctionRef<bool(const Repetition&)> take);

 private:
  absl::flat_hash_map<uint32_t, int32_t> last_seen_;
  std::vector<int32_t> tried_until_;  // for each period
};

}  // namespace plait::detail::laziness
