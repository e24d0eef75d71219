// Lists the traced nodes that some results are computed from, and answers what depends on what.
//
// A traced node never drops its operands, so unlike a GraphWalk this claims nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "frontend/gradients/noted_rule.h"
#include "frontend/regions/control.h"

namespace plait::detail {

using Nodes = absl::InlinedVector<Node*, 4>;
using Flags = std::vector<bool>;

// Whether the node was recorded in the trace of that number, or in one inside it.
bool is_inside(const Node& node, uint32_t trace);

inline bool is_contraction(const Node& node) { return node.form == Form::reduce && node.operands.size() > 1; }

bool is_sum_or_dot(const Node& node);

// Whether a contraction's operand is a view, and so is recorded again as a part of the contraction. A
// gradient then goes straight to what it is a view of.
bool is_spread(const Node& operand);

// What a traced node is recorded from. These are its operands, but a contraction has the sources of its
// views, and a loop or a cond has inputs_of it.
Nodes sources_of(const Node& node);

// The tensors from outside the trace that the results need, in a fixed order.
Tensors captured_by(std::span<const Tensor> results, uint32_t trace);
// The same for all the bodies. It differs from the node's operands as sources do, and has the inputs of
// rules.
Tensors captured_by(const Control& control);
// A loop's initial state or a cond's predicate, which are the first of the operands, and then what is
// captured.
Tensors inputs_of(const Control& control, std::span<Node* const> operands);
// What stands for each of those inside the bodies.
Tensors formal_inputs_of(const Control& control);

// The mode of differentiation that suits all of the traced ops behind the results.
Mode mode_of(std::span<const Tensor> results, uint32_t trace);
Mode mode_of(const Control& control);

// A guess, for weighing values against each other when their extents may be named.
int64_t estimated_elements(const Shape& shape);

// The same for what a product multiplies by, without the axes along which that only repeats.
int64_t estimated_weights(const Node& node);

// Whether the node's own extents mention that size, or those of the views that it spreads.
bool mentions_counter(const Node& node, int counter);

// If the node is a view that takes a different slice of its source at each step, such as x[t] or x[:, 2 * t +
// 1], returns the view that has all of them along a new first axis. No two of its elements are the same.
std::optional<AffineView> slices_over_steps(const Node& node, int counter);

enum class Flow : uint8_t {
  values,
  gradients  // only through floats, and not through stop_gradient
};

class Subgraph {
 public:
  struct Entry {
    Node* node;
    // The places of its sources, and of all that its rule names. A boundary has none.
    absl::InlinedVector<int, 4> needs;
    bool is_boundary;
  };

  // Every node that is not traced must be a boundary.
  Subgraph(std::span<const Tensor> results, absl::FunctionRef<bool(const Node&)> is_boundary);
  // Its boundary is all that is outside the trace.
  Subgraph(std::span<const Tensor> results, uint32_t trace);

  // Each comes after those that it needs.
  std::span<const Entry> entries() const { return entries_; }
  // -1 for a node that is not listed.
  int place_of(const Node& node) const;
  int place_of(const Tensor& x) const { return place_of(*TensorAccess::node(x)); }

  // Each takes and returns a flag for every place. They flag what depends on a flagged node, and what a
  // flagged node depends on. Every result of a loop or a cond is taken to depend on all of its inputs.
  Flags downstream(Flags flags, Flow flow) const;
  Flags upstream(Flags flags, Flow flow) const;

  // Convert between flags for some tensors and flags for places.
  Flags by_place(std::span<const Tensor> tensors, const Flags& flags) const;
  Flags by_tensor(std::span<const Tensor> tensors, const Flags& flags) const;

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<const Node*, int> places_;
};

// Which results of a loop or a cond depend on the flagged inputs_of it, after any number of iterations. A
// carried value whose initial value is flagged is flagged too.
Flags results_reached(const Control& control, Flags inputs, Flow flow);

}  // namespace plait::detail
