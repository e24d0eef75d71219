// The laziness policy: when pending values are materialized although the program has not asked for them.
// "Laziness" in docs/architecture.md explains it by scenarios, and thresholds.h has all of its numbers. The
// rest of the frontend includes only this header.
//
// The policy makes three decisions: when to evaluate early, which it does from the on_* hooks; how to divide
// a long evaluation into pieces, which Partition does; and which extra outputs an evaluation has, which
// OutputSelection does. Its terms are:
//
//   backlog    The pending ops that a node depends on, and the buffers that only those ops keep alive.
//   cut        An early evaluation of most of a backlog.
//   piece      Consecutive ops that one plan computes, such as a step of a loop.
//   expansion  A value that is far larger than every input, such as the distances between all pairs of
//              points. It is usually reduced again, so it is better recomputed than materialized.
//   held       A node is held if a handle, or a node outside the current evaluation, refers to it.
//
// If an early evaluation runs out of memory or is interrupted, the hook returns and the node stays pending.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/partition.h"
#include "frontend/engine/laziness/thresholds.h"
#include "frontend/engine/node.h"

namespace plait::detail::laziness {

// Call this for each new buffer that will hold a tensor. Returns the value for that tensor's Node::birth.
uint32_t on_new_buffer(size_t bytes);

// Call this for each new pending node that is not traced, once it has its operands. It may evaluate.
void on_op_recorded(Node& node);

// Replaces on_op_recorded for a node that the engine creates for itself. It never evaluates, so it is safe
// while nodes are claimed.
void on_internal_op(Node& node);

// Call this when the program asks for an evaluation.
void on_request();

// The slow path of release_handle.
void release_handle_of_latest_value(Node* node) noexcept;

// Every handle must be released through this.
inline void release_handle(Node* node) noexcept {
  if (node->is_latest_value.load(std::memory_order_acquire)) [[unlikely]]
    return release_handle_of_latest_value(node);
  release(node, Reference::handle);
}

// While one of these exists, its thread allows a far larger backlog, so that a gradient or an optimizer's
// step is not cut into pieces as it is recorded.
class WholeExpression {
 public:
  WholeExpression();
  WholeExpression(const WholeExpression&) = delete;
  WholeExpression& operator=(const WholeExpression&) = delete;
  ~WholeExpression();

  // Whether this is not nested in another.
  bool is_outermost() const;
  // Gives a result of the expression the weight of one training step, whatever its real backlog.
  static void count_as_one_step(Node& result);
  // Whether the node is pending, and its backlog weighs at least as much as one training step.
  static bool follows_a_step(const Node& node);
};

// While one of these exists, the ops that its thread records *unpack* a quantized tensor. So do later views,
// conversions and concatenations of them. The user has chosen the packed form to save memory, so such an op
// is materialized only as a root, and its operands are materialized in its place.
class Unpacking {
 public:
  Unpacking();
  Unpacking(const Unpacking&) = delete;
  Unpacking& operator=(const Unpacking&) = delete;
  ~Unpacking();
};

// What an evaluation does with its roots.
enum class Purpose : uint8_t {
  materialize,
  read,         // It writes them to the caller's memory, and they may stay pending.
  cut_backlog,  // It materializes them because their backlog is too large.
};

// Why an evaluation materializes a value that the program did not ask for.
enum class Motive : uint8_t {
  none,
  reduction,
  ordering,
  control,
  loop_state,
  tiny,
  read_again,
  frees_an_input,
  packed,
  update,
  history,
  backlog
};

// Returns the sentence that `explain` shows, which is empty for Motive::none.
std::string_view describe(Motive motive);

// Selects the nodes that an evaluation materializes: its roots, and some of those that the program can still
// reach afterwards. Having a handle is not enough, because C++ local variables outlive their last use, and
// materializing them all would prevent fusion. A `place` is an index into the walk's entries.
class OutputSelection {
 public:
  // This changes no node.
  void select(const GraphWalk& walk, Purpose purpose);
  // The same for computing only the pieces of a partition. Their outputs are what the remainder needs.
  void select(const GraphWalk& walk, const Partition& partition);

  bool is_output(uint32_t place) const { return facts_[place].is_output; }
  Motive motive(uint32_t place) const { return facts_[place].motive; }
  // Whether the node is pending, and the program can still reach it after the evaluation.
  bool stays_pending(uint32_t place) const { return facts_[place].stays_pending; }
  // Whether the node is a float reduction that stays pending and reachable. It may be computed again, and
  // must then add its terms in the same order, so that the program always sees the same value.
  bool needs_fixed_order(uint32_t place) const { return facts_[place].needs_fixed_order; }
  // Whether one of the node's consumers in the walk stays pending and reachable after the evaluation.
  bool has_lasting_consumer(uint32_t place) const { return facts_[place].has_lasting_consumer; }

 private:
  struct Facts {
    // These propagate from consumers to operands.
    bool is_held = false;  // Holding a strided view also holds its base.
    bool has_lasting_consumer = false;
    bool is_packed = false;            // A consumer that stays pending and reachable unpacks it.
    bool is_computed_in_full = false;  // The loops of an output compute each of its elements once anyway.
    bool is_read = false;              // It is the root of a read.

    // These propagate from operands to consumers. A node owns itself, and the nodes that it reaches without
    // passing through a held node.
    uint8_t owned_evaluations = 0;  // The largest Node::evaluations among the nodes that it owns.
    int earlier_steps = 0;          // The most times that Node::evaluations rises along a chain of operands.
    int held_chain = 0;             // The most held nodes on a chain of operands that ends here.
    int64_t owned_bytes = 0;        // The size of the largest buffer that only owned nodes use.
    int64_t input_elements = 0;     // The element count of the largest input that it depends on.
    bool is_random = false;         // It depends on pending random numbers.
    bool has_own_product = false;   // It is a contraction, or adds to or casts one that nothing else uses.

    // These are the decisions.
    bool is_output = false;
    Motive motive = Motive::none;
    bool stays_pending = false;
    bool needs_fixed_order = false;
  };

  class OptionalOutputBudget;

  bool mark_held(const GraphWalk& walk);
  void propagate_from_operands(const GraphWalk& walk);
  void choose(const GraphWalk& walk, Purpose purpose);
  void settle(const GraphWalk& walk, uint32_t place, bool is_reachable);
  static Motive motive_to_store(const Node& node, const Facts& facts, Purpose purpose,
                                OptionalOutputBudget& budget);
  static Motive required_motive(const Node& node, const Facts& facts);
  static Motive optional_motive(const Node& node, const Facts& facts, Purpose purpose);

  std::vector<Facts> facts_;
};

// Call this when the pieces have been computed, while the walk still has its claims.
void on_pieces_computed(const GraphWalk& walk, const Partition& partition, const OutputSelection& selection);

}  // namespace plait::detail::laziness
