// Bounds pending work, and the memory that it pins, by evaluating what nobody has asked for yet.
//
// A node's backlog is the weight of the pending ops that it needs, and of the buffers that only ops hold.
// Recording keeps an estimate of it. Once that passes a limit, a walk measures the truth, and the node is
// stored if that passes too.
//
// The sum of the operands' backlogs would count shared work once for each path to it. So each thread has a
// clock that advances by the weight of all that it creates, and a younger operand adds no more to an older
// one's backlog than the clock has advanced between their births.
//
// If the steps of a loop have extents of their own, no long piece of it is like another, and each would be
// compiled. So the state that such a piece stores gets some unrest, which all that is built on it inherits.
// While that lasts, every step is evaluated by itself. It wears off as steps repeat their extents.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "frontend/engine/node.h"

namespace plait::detail {

// In ops. No backlog under this is ever evaluated unasked.
inline constexpr uint32_t kBacklogLimit = 1024;

// A rebinding is the better place to evaluate: the value is likely a loop's state, and the old state has just
// lost its handle. Recording is for the loops that rebind nothing.
enum class Occasion : uint8_t { rebinding, recording };

constexpr uint32_t limit_on(Occasion occasion) {
  return occasion == Occasion::rebinding ? kBacklogLimit : 2 * kBacklogLimit;
}

// Advances the clock, and returns its reading.
uint32_t note_new_buffer(size_t bytes);

// Gives a new pending node, which has its operands, its birth and its estimate.
void estimate_backlog(Node& node);

// Running out of memory, or an interrupt, leaves the node pending, and throws nothing.
void relieve_backlog(Node& node, Occasion occasion);
// The same for a small result whose pile is full: see pile.h. It is stored unless it is a table.
void relieve_pile(Node& result);

// While one lives, its thread lets far more work pend, so that a gradient is not cut up as it is recorded.
class WholeExpression {
 public:
  WholeExpression();
  WholeExpression(const WholeExpression&) = delete;
  WholeExpression& operator=(const WholeExpression&) = delete;
  ~WholeExpression();

  // Whether no other is around it.
  bool is_outermost() const;
  // For a result, which is to count as one step of a loop, however much is behind it.
  static void count_as_one_step(Node& result);
  // Whether it is pending, and has as much behind it as such a step.
  static bool follows_a_step(const Node& node);
};

inline bool is_restless(const Node& node, Occasion occasion) {
  return occasion == Occasion::rebinding && node.unrest.load(std::memory_order_relaxed) > 0;
}

inline void limit_backlog(Node& node, Occasion occasion) {
  if (node.backlog.load(std::memory_order_relaxed) >= limit_on(occasion) || is_restless(node, occasion))
      [[unlikely]] {
    relieve_backlog(node, occasion);
  }
}

}  // namespace plait::detail
