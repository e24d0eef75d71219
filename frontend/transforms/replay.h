// Records the nodes of a finished trace again, as new ops: on other tensors, with other extents, and for a
// whole batch at once. Maps, and the derivatives of loops and branches, are all made of this.
//
// The new ops are like any others, so they go on a live tape or into the current trace. The rules of
// composite ops and every stop_gradient come along.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "frontend/transforms/batching.h"
#include "frontend/transforms/subgraph.h"

namespace plait::detail {

// The traced tensors must outlive it. Each node is recorded at most once, and only if it is asked for.
class Replay {
 public:
  // A tensor from outside the trace of that number stands for itself, unless it is bound.
  Replay(const Call& call, uint32_t trace, Substitution substitution = {});

  // Every parameter that is used must be bound. Any other node may be.
  void bind(const Tensor& traced, Mapped value);
  void bind(std::span<const Tensor> traced, std::span<const Mapped> values);
  void bind(std::span<const Tensor> traced, std::span<const Tensor> values);
  // For a replay whose batch is the steps of a loop: binds a view that has slices_over_steps to all of those.
  void bind_to_steps(const Tensor& slice, int counter);

  Mapped operator()(const Tensor& traced);
  // For a replay with no batch.
  Tensors operator()(std::span<const Tensor> traced);
  Tensor batched(const Tensor& traced) { return substitution_.batched(call_, (*this)(traced)); }
  // The sum of a float over the batch. It goes through linear ops and into contractions, so that no value for
  // each element is made.
  Tensor summed(const Tensor& traced);

 private:
  Mapped record(Node& node);
  Mapped under_its_rule(const Node& node, const NotedRule& rule);
  std::vector<Mapped> values_of(std::span<Node* const> nodes);
  Tensor record_sum(Node& node);

  Call call_;
  uint32_t trace_;
  Substitution substitution_;
  absl::flat_hash_map<const Node*, Mapped> values_;
  absl::flat_hash_map<const Node*, Tensor> sums_;
  // The results of each control or linalg node, and the outputs of each rule that has several.
  absl::flat_hash_map<const void*, std::vector<Mapped>> groups_;
};

// Records a loop or a cond again, given a Mapped for each of inputs_of it, and returns its results.
std::vector<Mapped> replay_control(const Call& call, const std::shared_ptr<const Control>& control,
                                   std::span<const Mapped> inputs, Substitution substitution);

// Returns the entry, still with no outputs, that gives a rule's outputs their derivatives after a replay.
// `traced_outputs` has their types from before it. All or none of the new ones are batched.
TapeEntry replay_rule(const Call& call, const NotedRule& rule, std::span<const Tensor> traced_outputs,
                      std::span<const Mapped> inputs, bool is_batched, const Substitution& substitution);

}  // namespace plait::detail
