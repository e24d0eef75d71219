// Lists the nodes that some roots depend on, in topological order, and claims the pending ones for this
// thread. A node's index in the list is called its place.
//
// A claim is a per-node lock, kept in Node::state, that stops other threads from visiting or materializing
// the node. It contains the node's place, so it also serves as the mark that the node was visited.
// Materialized nodes never change and need no claim, so threads that share only those never wait for each
// other.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "frontend/engine/node.h"
#include "ir/graph/program.h"

namespace plait::detail {

class GraphWalk {
 public:
  struct Entry {
    Node* node;
    uint32_t first_operand;
    uint32_t operand_count;
    uint32_t uses;  // The number of edges to it from nodes of this walk.
    bool is_input;  // It is materialized or is a boundary, so its operands were not visited.
    bool is_claimed;
  };

  // Walks from the roots, waiting for any node that another thread has claimed. The caller must call finish()
  // afterwards, even if this throws.
  void start(std::span<Node* const> roots) { begin(roots, nullptr); }
  // The same, but nodes for which `is_boundary` returns true are treated as inputs, and are not claimed.
  void start(std::span<Node* const> roots, absl::FunctionRef<bool(const Node&)> is_boundary) {
    begin(roots, &is_boundary);
  }

  // Adds the other results of each loop or branch in the walk, if they are alive and nobody has claimed them.
  void add_sibling_results() {
    if (has_results_) [[unlikely]]
      claim_siblings();
  }

  bool has_results() const { return has_results_; }

  // Operands come before their consumers.
  std::span<const Entry> entries() const { return entries_; }
  std::span<const uint32_t> operands(const Entry& entry) const {
    return {operands_.data() + entry.first_operand, entry.operand_count};
  }
  // Returns the place of each root.
  std::span<const uint32_t> roots() const { return resolved_; }

  // After this another thread may free the node, unless the caller holds it or one of its consumers is still
  // claimed. So release claims in the order of the entries.
  void release_claim(uint32_t place) {
    entries_[place].is_claimed = false;
    entries_[place].node->state.store(Node::kUnclaimed, std::memory_order_release);
  }
  // Materializes a claimed node with this buffer, which ends the claim.
  void publish(uint32_t place, runtime::BufferRef buffer);

  // Releases the claims that are left, and forgets the entries.
  void finish() noexcept;

 private:
  using Boundary = absl::FunctionRef<bool(const Node&)>;
  enum class Contention : uint8_t { give_up, wait };

  struct Frame {
    Node* node;
    uint32_t visited_operands;
  };

  void begin(std::span<Node* const> roots, const Boundary* is_boundary);
  bool attempt(std::span<Node* const> roots, Contention contention);
  void claim_siblings();
  bool visit(Node* node);
  void complete(Node* node);
  uint32_t place_of_input(Node* node);
  uint32_t add_entry(Node* node, uint32_t operand_count, bool is_input);
  uint64_t claim_for(uint32_t place) const { return claim_prefix_ | place; }

  uint64_t claim_prefix_ = 0;
  const Boundary* is_boundary_ = nullptr;  // Valid only during start().
  bool has_results_ = false;
  std::vector<Node*> siblings_;  // The walk has an edge to each.
  std::vector<Entry> entries_;
  std::vector<uint32_t> operands_;
  std::vector<Frame> path_;         // claimed nodes whose operands are being visited
  std::vector<uint32_t> resolved_;  // places of the visited operands of the nodes on the path
  std::vector<uint32_t> first_inputs_;
  absl::flat_hash_map<const Node*, uint32_t> later_inputs_;
};

// A walk that calls finish() when it goes out of scope.
class ScopedGraphWalk : public GraphWalk {
 public:
  ScopedGraphWalk() = default;
  ScopedGraphWalk(const ScopedGraphWalk&) = delete;
  ScopedGraphWalk& operator=(const ScopedGraphWalk&) = delete;
  ~ScopedGraphWalk() { finish(); }
};

// Returns the source line of each entry, and then of each node in their regions.
std::vector<ir::SourceLine> source_lines(const GraphWalk& walk);
std::vector<ir::SourceLine> source_lines(std::span<const Node* const> nodes);

}  // namespace plait::detail
