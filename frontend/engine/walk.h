// Lists the nodes that some values need, and claims the pending ones for this thread.
//
// A claim is a value of Node::state. It keeps other threads from walking or storing the node, and, as it
// holds the node's place in the list, it is also the mark that the node was visited. Stored nodes never
// change, and need none. So threads that share only stored tensors never wait for each other.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "frontend/engine/node.h"
#include "ir/graph/program.h"

namespace plait::detail {

class Walk {
 public:
  struct Entry {
    Node* node;
    uint32_t first_operand;
    uint32_t operand_count;
    uint32_t uses;  // the edges to it from nodes of this walk
    bool is_input;  // it was found stored or is a boundary, and its operands were not visited
    bool is_claimed;
  };

  // Waits for nodes that another thread has claimed. Even if this throws, finish() must follow.
  void start(std::span<Node* const> roots) { begin(roots, nullptr); }
  // The same, but it takes the nodes that `is_boundary` chooses for inputs, and so does not claim them.
  void start(std::span<Node* const> roots, absl::FunctionRef<bool(const Node&)> is_boundary) {
    begin(roots, &is_boundary);
  }

  // Operands come before their consumers.
  std::span<const Entry> entries() const { return entries_; }
  std::span<const uint32_t> operands(const Entry& entry) const {
    return {operands_.data() + entry.first_operand, entry.operand_count};
  }
  // The place of each root.
  std::span<const uint32_t> roots() const { return resolved_; }

  // Another thread may then free the node, unless the caller holds it or one of its consumers is still
  // claimed. So claims are to be released in the order of the entries.
  void release_claim(uint32_t place) {
    entries_[place].is_claimed = false;
    entries_[place].node->state.store(Node::kUnclaimed, std::memory_order_release);
  }
  // Ends a claim by storing the node.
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
  bool visit(Node* node);
  void complete(Node* node);
  uint32_t place_of_input(Node* node);
  uint32_t add_entry(Node* node, uint32_t operand_count, bool is_input);
  uint64_t claim_for(uint32_t place) const { return claim_prefix_ | place; }

  uint64_t claim_prefix_ = 0;
  const Boundary* is_boundary_ = nullptr;  // during start
  std::vector<Entry> entries_;
  std::vector<uint32_t> operands_;
  std::vector<Frame> path_;         // claimed nodes whose operands are being visited
  std::vector<uint32_t> resolved_;  // places of the visited operands of the nodes on the path
  std::vector<uint32_t> first_inputs_;
  absl::flat_hash_map<const Node*, uint32_t> later_inputs_;
};

// A walk that ends with its scope.
class ScopedWalk : public Walk {
 public:
  ScopedWalk() = default;
  ScopedWalk(const ScopedWalk&) = delete;
  ScopedWalk& operator=(const ScopedWalk&) = delete;
  ~ScopedWalk() { finish(); }
};

// Of each place.
std::vector<ir::SourceLine> source_lines(const Walk& walk);

}  // namespace plait::detail
