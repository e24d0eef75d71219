// Stops a long run between two of its launches, for Python's Ctrl-C.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include "ir/plan/plan.h"
#include "runtime/backend.h"

namespace plait::runtime {

enum class Interrupt : uint8_t { impossible, not_yet, now };

// Returns whether the calling thread should stop. The pointer is null unless a language binding has set it.
inline constinit std::atomic<Interrupt (*)()> interrupt_source = nullptr;

inline Interrupt poll_interrupt() {
  const auto source = interrupt_source.load(std::memory_order_relaxed);
  return source == nullptr ? Interrupt::impossible : source();
}

// The run was stopped. Its inputs are as they were, and its outputs are incomplete.
class Interrupted : public std::exception {};

// The inputs that a plan updates in place.
struct OverwrittenInputs {
  // The plan must still contain its kernels, which an Executable drops after compiling them.
  explicit OverwrittenInputs(const ir::Plan& plan);

  std::vector<int> buffers;
  size_t first_launch = SIZE_MAX;
};

// Polls for an interrupt before each launch of one run on a CPU.
//
// Once a launch has overwritten a donated input, stopping would lose that input. So such inputs are copied
// first, if that is cheap compared with the remaining launches. Otherwise the run cannot be stopped from then
// on.
class InterruptiblePlan {
 public:
  // The arguments must outlive this object. `addresses` has an entry for each of the plan's buffers, and
  // `costs` for each of its launches.
  InterruptiblePlan(const ir::Plan& plan, const OverwrittenInputs& overwritten,
                    std::span<const int64_t> sizes, std::span<const std::byte* const> addresses,
                    std::span<const LaunchSize> costs)
      : plan_(plan), overwritten_(overwritten), sizes_(sizes), addresses_(addresses), costs_(costs) {}

  // Whether a run is long enough to poll. A shorter one ends before a user would notice the delay.
  static bool is_long(std::span<const LaunchSize> costs);

  // Throws Interrupted.
  void before_launch(size_t index);

 private:
  bool try_saving_inputs();

  const ir::Plan& plan_;
  const OverwrittenInputs& overwritten_;
  std::span<const int64_t> sizes_;
  std::span<const std::byte* const> addresses_;
  std::span<const LaunchSize> costs_;
  std::vector<std::pair<int, BufferRef>> saved_;  // copies of the plan's buffers
  bool can_stop_ = true;
};

}  // namespace plait::runtime
