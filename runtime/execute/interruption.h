// Stops a long run between two of its steps, for Python's Ctrl-C.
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
#include "runtime/interpreter/interpreter.h"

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
  size_t first_step = SIZE_MAX;    // among the plan's outermost ones
  bool precede_measuring = false;  // Then memory is allocated after they are overwritten, which may fail.
};

// Polls for an interrupt during one run: before each outermost step if the run is long, and inside loops.
//
// Once a step has overwritten a donated input, stopping would lose that input. So such inputs are copied
// first, if that is cheap compared with the remaining steps, or if those may never end. Otherwise the run
// cannot be stopped from then on.
class InterruptibleRun {
 public:
  // The arguments must outlive this object. `additions` counts each of the plan's launches once.
  InterruptibleRun(const ir::Plan& plan, const OverwrittenInputs& overwritten, const Backend& backend,
                   const GraphArguments& arguments, double additions)
      : plan_(plan),
        overwritten_(overwritten),
        backend_(backend),
        arguments_(arguments),
        polls_each_step_(is_long(additions, backend)) {}

  // Whether launches that run once are worth polling between. Short ones end before a user would notice.
  static bool is_long(double additions, const Backend& backend);

  // These three throw Interrupted. `number` counts the outermost steps, and `sizes` has the local ones too.
  void before_step(size_t number, std::span<const int64_t> sizes);
  void before_iteration();
  void before_launch(double additions) {
    unpolled_ += additions + kAdditionsPerStep;
    if (is_in_loop_ && unpolled_ >= kAdditionsPerPoll) poll();
  }
  void add_copy(size_t bytes);

  // After any failure.
  void restore_inputs() const;

 private:
  // What a step costs besides its work, and how much work is done between two polls in a loop.
  static constexpr double kAdditionsPerStep = 1 << 14;
  static constexpr double kAdditionsPerPoll = 1 << 23;

  void poll();
  bool is_worth_saving(std::span<const int64_t> sizes) const;
  void save_inputs();

  const ir::Plan& plan_;
  const OverwrittenInputs& overwritten_;
  const Backend& backend_;
  const GraphArguments& arguments_;
  bool polls_each_step_;
  bool can_stop_ = true;
  bool is_in_loop_ = false;
  double unpolled_ = 0;                           // additions since the last poll
  std::vector<std::pair<int, BufferRef>> saved_;  // copies of the graph's inputs
};

}  // namespace plait::runtime
