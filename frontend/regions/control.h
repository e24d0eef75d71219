// Records loops and branches as pending nodes. One node of Form::control owns the bodies, and each of its
// results is a node of Form::result. ir::Iteration and ir::Branches say what they mean.
#pragma once

#include <optional>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "frontend/regions/body.h"

namespace plait::detail {

// The attributes of a control node, whose op says whether it is a loop or a cond.
struct Control {
  absl::InlinedVector<Body, 2> bodies;  // A loop has one. A cond has that for true, and then that for false.

  // Of a loop. The first inputs of its body are parameters, which stand for the carried values.
  int carried = 0;
  std::optional<Extent> count;
  int counter = ir::kFirstCounter;  // the number of that size

  bool is_loop() const { return bodies.size() == 1; }
  bool checks_indices() const {
    return std::ranges::any_of(bodies, [](const Body& body) { return !body.checks.empty(); });
  }
};

inline const Control& control_of(const Node& node) {
  return *std::get<std::shared_ptr<const Control>>(node.attributes);
}

// Whether it is a check, or has one inside it.
inline bool can_fail(const Node& node) {
  return node.form == Form::control ? control_of(node).checks_indices() : node.is_check();
}

inline bool can_fail_or_hang(const Node& node) {
  return can_fail(node) || (node.op == ir::Op::loop && !control_of(node).count);
}

// Is called once. It returns the next state, and then any values that are to be stacked. A loop with no count
// gives it 0 for a counter.
using LoopBody = absl::FunctionRef<Tensors(Extent counter, Tensors state)>;

// Returns `next` with the very extents of `initial`. Throws, naming the state by its number, if it has
// another type.
Tensor as_next_state(const Call& call, const Tensor& initial, const Tensor& next, size_t number);

// Returns the last state, and then the stacked values. The count may be negative, which is as good as 0. With
// no count, the first of the state says where the loop goes on. Throws if the body changes a type of the
// state.
Tensors record_loop(const Call& call, std::optional<Extent> count, const Tensors& initial, LoopBody body);

// The predicate is a boolean of rank 0. Each branch is called once, and captures whatever it uses. Throws
// unless the results of the two have the same types.
Tensors record_cond(const Call& call, const Tensor& predicate, absl::FunctionRef<Tensors()> if_true,
                    absl::FunctionRef<Tensors()> if_false);

// Each of `earlier` is a result of one loop or cond, and has the same value as the result of another at that
// position in `later`. Those that are still pending become results of that other, so that only it runs.
void share_one_run(std::span<const Tensor> earlier, std::span<const Tensor> later);

}  // namespace plait::detail
