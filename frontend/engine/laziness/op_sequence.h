// Puts the ops of a walk back in the order that the program recorded them, so that a loop shows as a
// repetition. An op's index in that order is called its position.
//
// Some pending nodes are never worth storing: numbers, ranges, strided views, ops that unpack, and cheap
// expansions such as an attention mask. These *float*: they have no position, and each piece that needs one
// computes it again.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "frontend/engine/graph_walk.h"

namespace plait::detail::laziness {

class OpSequence {
 public:
  static constexpr int32_t kInput = -1;
  static constexpr int32_t kFloating = std::numeric_limits<int32_t>::max();

  // What is known of each place in the walk.
  struct Value {
    int32_t position = kInput;
    // The positions of the first and the last op that use it, directly or through floating nodes.
    int32_t first_use = kFloating;
    int32_t last_use = -1;
    // The place of the op that a strided view shows. For any other node, it is the node's own place.
    uint32_t base = 0;
    uint32_t site = 0;  // A hash of the source location and the kind of op.
    int64_t elements = 0;
  };

  struct Op {
    uint32_t place;
    uint32_t site;
    // These hash the sites of the op and its operands, the first with their sizes and the second without.
    uint32_t exact_signature;
    uint32_t loose_signature;
    uint8_t weight;
    bool is_large;  // It reads or writes many elements, so that fusing it with its neighbours matters.
    bool is_update;
    bool is_barrier;  // Its consumers need all of its operand first: it is a reduction, a scan or a sort.
    bool is_contraction;
    LeftByCut left_by_cut;
  };

  // Returns false if the walk cannot be cut: it holds part of a WholeExpression, or several threads recorded
  // it and their clocks disagree about its order. Each of `wanted` counts as used after the last op.
  bool build(const GraphWalk& walk, std::span<const uint32_t> wanted);

  int32_t size() const { return static_cast<int32_t>(ops_.size()); }
  std::span<const Op> ops() const { return ops_; }
  std::span<const Value> values() const { return values_; }
  // The weight of all the pending nodes, those that float included.
  uint32_t total_weight() const { return total_weight_; }
  // The weight of the ops in [begin, end).
  uint32_t weight(int32_t begin, int32_t end) const;

  // Moves an op to the position of its first use. Call find_uses after the last move.
  void postpone(uint32_t place, int32_t position) { values_[place].position = position; }
  // Returns false if an op comes before one of its operands.
  bool find_uses(const GraphWalk& walk);

 private:
  // An expansion that may float.
  struct Formula {
    int64_t source_elements = 0;  // of the largest stored value that it reads
    int cost = 0;                 // of one element, in additions
  };

  void add_op(const GraphWalk& walk, uint32_t place);
  bool floats(const GraphWalk& walk, uint32_t place);
  void sort_by_birth();

  std::vector<Value> values_;
  std::vector<Op> ops_;
  uint32_t total_weight_ = 0;

  // Scratch data.
  std::vector<Op> unsorted_;
  std::vector<int32_t> births_;  // for each of `unsorted_`, from that of the first
  std::vector<uint32_t> order_;
  std::vector<Formula> formulas_;  // for each place, or empty if there is no large node
};

}  // namespace plait::detail::laziness
