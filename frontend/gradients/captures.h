// Follows what a differentiated function computes from the very tensors that were passed for its arguments.
// It can only have captured those, so they are constants, and the gradient that its author meant is lost.
#pragma once

#include <cstddef>
#include <span>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <plait/tensor.h>

namespace plait::detail {

struct Node;

// It sees the ops that its thread records while it lives.
class Captures {
 public:
  explicit Captures(const Tensors& passed);
  Captures(const Captures&) = delete;
  Captures& operator=(const Captures&) = delete;
  ~Captures() { innermost = outer_; }

  static bool are_followed() { return innermost != nullptr; }
  // For each new node.
  static void note(const Tensor& result, std::span<Node* const> operands) {
    if (innermost != nullptr) [[unlikely]]
      follow(result, operands);
  }
  // Returns x, or a view of it that counts as computed from nothing: its author has said that it is a
  // constant.
  static Tensor excuse(const Tensor& x, Caller where);

  // Whether the result is computed from what was passed for that argument.
  bool reaches(size_t argument, const Tensor& result) const;

 private:
  struct Use {
    Tensor held;  // so that no other node gets its address
    absl::btree_set<size_t> arguments;
  };

  static void follow(const Tensor& result, std::span<Node* const> operands);

  static inline constinit thread_local Captures* innermost = nullptr;

  Captures* outer_ = innermost;
  absl::flat_hash_map<const Node*, Use> uses_;
};

}  // namespace plait::detail
