// Divides the ops of a walk into pieces, which are computed one after another, each by a plan of its own.
//
// A loop's pieces are whole steps, and have only a few lengths. So they share a few plans, however many steps
// there are. The ops between two loops are one piece. The ops after the last piece are the *remainder*, which
// stays pending.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/loop_finder.h"
#include "frontend/engine/laziness/op_sequence.h"

namespace plait::detail::laziness {

struct Piece {
  // These are positions in the OpSequence.
  int32_t begin = 0;
  int32_t end = 0;
  const PlainLoop* loop = nullptr;  // null between loops
};

// Returns the next smaller number of steps that a piece may have. The last is 1.
inline int32_t fewer_steps(int32_t steps) { return (steps + kPieceLengthRatio - 1) / kPieceLengthRatio; }

class Partition {
 public:
  // Returns whether there are any pieces. This changes no node.
  bool divide(const GraphWalk& walk, Occasion occasion);

  const OpSequence& sequence() const { return sequence_; }
  std::span<const Piece> pieces() const { return pieces_; }
  // The position of the remainder's first op.
  int32_t end() const { return pieces_.empty() ? 0 : pieces_.back().end; }
  // For Occasion::backlog: the loop that the program is still recording, or null. Its last steps are in the
  // remainder, and all of them may be.
  const PlainLoop* running_loop() const { return running_loop_; }

  // Whether a piece computes the node at that place in the walk, which must be no floating one.
  bool computes(uint32_t place) const { return sequence_.values()[place].position < end(); }
  // Whether the op at that position is in a loop's piece.
  bool is_in_a_loop(int32_t position) const;

 private:
  void add_steps(const PlainLoop& loop, bool is_running);
  void add_assignments(int32_t until);
  void add_straight_code();
  void postpone_large_values(const GraphWalk& walk);
  bool separates_a_result(const GraphWalk& walk) const;
  int32_t piece_at(int32_t position) const;

  OpSequence sequence_;
  LoopFinder finder_;
  std::vector<Piece> pieces_;
  const PlainLoop* running_loop_ = nullptr;
  bool assigns_elements_ = false;  // Some loop has small steps that end in an update.
};

}  // namespace plait::detail::laziness
