// Recognizes the plain loops in a sequence of ops, and where their steps begin.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/engine/laziness/op_sequence.h"
#include "frontend/engine/laziness/repetitions.h"
#include "frontend/engine/laziness/thresholds.h"

namespace plait::detail::laziness {

// Why a walk is searched for loops.
enum class Occasion : uint8_t {
  backlog,  // Too much is pending. The last loop may still be running.
  request,  // The program wants the walk's roots.
  no_plan,  // The same, and the alternative is to compile all of the walk. Even a short loop may then count.
};

// Whole steps of a loop, as positions in an OpSequence.
struct PlainLoop {
  int32_t begin = 0;
  int32_t end = 0;
  int32_t period = 0;
  int32_t fused_steps = 1;  // how many are worth running as one plan
  bool is_resumed = false;  // A cut has computed its earlier steps.
};

// It remembers the long loops that it has found.
class LoopFinder {
 public:
  // Returns the loops in order. They do not overlap, and stay valid until the next call.
  std::span<const PlainLoop> find(const GraphWalk& walk, const OpSequence& sequence, Occasion occasion);

  // Returns the position in [begin, end) before which a cut would store the fewest bytes.
  int32_t cheapest_cut(int32_t begin, int32_t end);

 private:
  struct KnownLoop {
    uint32_t signature = 0;  // of a step, wherever it begins
    uint32_t first_op = 0;   // the signature of the op that it begins with
  };

  // Both return whether they took the repetition for a loop.
  bool take(const Repetition& found, Occasion occasion, bool is_regular);
  bool take_short_and_varying(const Repetition& found);
  void add(const Repetition& found, int32_t first_step, bool is_resumed);
  bool is_long(const Repetition& found, Occasion occasion) const;
  bool resumes(const Repetition& found) const;
  std::span<const OpSequence::Op> step_of(const Repetition& found) const;
  int32_t first_step_of(const Repetition& found);
  int32_t count_fused_steps(const PlainLoop& loop) const;
  std::span<const double> stored_bytes();

  const GraphWalk* walk_ = nullptr;
  const OpSequence* sequence_ = nullptr;
  std::vector<PlainLoop> loops_;
  std::array<KnownLoop, kKnownLoops> known_{};  // a ring
  size_t known_count_ = 0;

  // Scratch data.
  RepetitionFinder repetitions_;
  std::vector<uint32_t> signatures_;
  std::vector<double> stored_bytes_;  // by a cut before each position, or empty until it is needed
};

}  // namespace plait::detail::laziness
