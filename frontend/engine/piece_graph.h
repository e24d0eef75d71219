// The graph of one piece of a partition: its ops, the floating nodes that they need, and its inputs. Each
// kind of step gives the same graph, whether its inputs were materialized before or come from earlier pieces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/donation.h"
#include "frontend/engine/encoding.h"
#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/policy.h"
#include "runtime/memory/buffer.h"

namespace plait::detail {

// A walk that is being computed piece by piece.
struct PartitionedWalk {
  const GraphWalk& walk;
  const laziness::OpSequence& sequence;
  const laziness::OutputSelection& selection;
  const DonatedInputs& donated_inputs;
  // For each place, the buffer that a piece has left its value in, or null.
  std::span<const runtime::BufferRef> stored;
};

class PieceGraph {
 public:
  struct Input {
    uint32_t index;  // among the nodes
    // The place of the value whose buffer it lies in.
    uint32_t home;
    bool is_last_use;  // of that buffer, by this evaluation or by anything else
  };

  // Call this before the first `list` of a walk.
  void start(const PartitionedWalk& whole);
  // Lists the ops in [begin, end) of the sequence. If the pieces before them have not run, this gives the key
  // that they would have then, but not their addresses.
  void list(const PartitionedWalk& whole, int32_t begin, int32_t end);
  void encode(const ir::Target& target, Encoding& encoding) const;

  std::span<const ListedNode> nodes() const { return nodes_; }
  std::span<const Input> inputs() const { return inputs_; }
  // Each names a node by its index.
  std::span<const ir::Output> outputs() const { return outputs_; }

 private:
  // What is known of each place in the walk. A stamp says which `list` wrote the field after it.
  struct Mark {
    uint32_t stamp = 0;
    uint32_t index = 0;
    uint32_t donor_stamp = 0;
    uint32_t donor = 0;  // the index of the input that donates its buffer
  };

  bool is_listed(uint32_t place) const { return marks_[place].stamp == stamp_; }
  void add_with_operands(const PartitionedWalk& whole, uint32_t root);
  void add_input(const PartitionedWalk& whole, uint32_t place);
  void add_pending(const PartitionedWalk& whole, uint32_t place);
  void choose_donors(const PartitionedWalk& whole);

  int32_t begin_ = 0;
  int32_t end_ = 0;
  uint32_t stamp_ = 0;  // It goes on from walk to walk, so that the marks need no clearing.
  std::vector<Mark> marks_;
  // For each input that may be donated, the last use of any input in its buffer.
  std::vector<int32_t> last_alias_uses_;
  std::vector<uint32_t> path_;

  std::vector<ListedNode> nodes_;
  std::vector<uint32_t> operands_;
  std::vector<Input> inputs_;
  std::vector<BoundInput> bindings_;  // for each input
  std::vector<ir::Output> outputs_;
};

}  // namespace plait::detail
