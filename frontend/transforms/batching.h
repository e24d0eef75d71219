// Records one primitive again, on other operands, which may have a batch axis in front of their own.
#pragma once

#include <optional>
#include <span>

#include <absl/container/btree_map.h>

#include "frontend/engine/node.h"
#include "frontend/errors.h"

namespace plait::detail {

// What takes the place of a traced tensor: one tensor, or one for each element of the batch.
struct Mapped {
  Tensor tensor;
  bool is_batched = false;
};

// How the new ops differ from the traced ones, apart from their operands.
struct Substitution {
  absl::btree_map<int, Extent> sizes;  // what stands for some counters and named extents, by their numbers
  std::optional<Extent> batch;
  // boolean[batch], or nothing if all elements are active. An inactive one has left its loop or has taken the
  // other branch. Its results are unused, so it must not fail an index check or keep a loop running.
  Tensor active;
  bool some_is_active = true;  // If this is false, it is not known.
  // Whether an op with a user's rule is batched even if none of its inputs is: see must_stay_in_a_body.
  bool batches_users_rules = false;

  void set(int size, Extent value);
  Extent of(Extent extent) const;
  // With the batch in front, if it is batched.
  Shape of(const Shape& shape, bool is_batched = false) const;
  AffineView of(AffineView view) const;

  // x with a batch axis, along which it repeats if it had none.
  Tensor batched(const Call& call, const Mapped& x) const;
  // The result has rank 0.
  Tensor is_any_active(const Call& call) const;
};

// There is a Mapped for each of sources_of(node), which is no parameter, input, control or result. Only of a
// contraction does this read the operands, so any other node may have been evaluated.
Mapped record_again(const Call& call, const Node& node, std::span<const Mapped> sources,
                    const Substitution& substitution = {});

// The sum over the batch of a reduction by sum or dot, as one reduction. Or that of a scatter_add, as one
// scatter: its base must then be summed already.
Tensor record_summed(const Call& call, const Node& node, std::span<const Mapped> sources,
                     const Substitution& substitution);

// The view with one more axis in front. That runs along a new first axis of the source, or else repeats it.
AffineView with_batch_axis(AffineView view, bool source_is_batched);

// x with axes of extent 1 after its first, until it has the rank. So a mask lines up with a batch of values.
Tensor aligned_to_rank(const Call& call, const Tensor& x, int rank);

// Moves one axis of x to another position.
Tensor moved_axis(const Call& call, const Tensor& x, int from, int to);

}  // namespace plait::detail
