// Takes cotangents back through the entries of a tape, and what a rule sees of that.
#pragma once

#include <cstddef>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "frontend/gradients/tape.h"
#include "frontend/ops/term.h"

namespace plait::detail {

struct Node;

// The gradient so far of each node that depends on the tensors that it is taken by. One that holds nothing is
// zero.
using Gradients = absl::flat_hash_map<const Node*, Tensor>;

// One tape entry during the backward pass. The ops that its rule records get the entry's source line.
class Backward {
 public:
  Backward(const TapeEntry& entry, Tensors cotangents, Gradients& gradients);

  const Call& call() const { return call_; }
  const TapeEntry& entry() const { return entry_; }
  size_t input_count() const { return entry_.inputs.size(); }
  Term input(size_t position = 0) const { return {call_, entry_.inputs[position]}; }
  Term output() const { return {call_, entry_.outputs.front()}; }
  Term cotangent() const { return {call_, cotangents_.front()}; }
  const Tensors& cotangents() const { return cotangents_; }

  // Whether anything needs the gradient of that input. If not, adding to it does nothing.
  bool wants(size_t position) const;
  // The gradient is summed over the axes that the input is broadcast along, and cast to its dtype.
  void add(size_t position, const Term& gradient);
  // For a rule that changes a few elements of a wanted gradient, which may then be done in place.
  Tensor& total(size_t position);

 private:
  Call call_;
  const TapeEntry& entry_;
  Tensors cotangents_;
  Gradients& gradients_;
};

// The gradients by `at`, whose nodes the entries start from. A cotangent may hold nothing.
Tensors pull_back(std::vector<TapeEntry> entries, const Tensors& at, const Tensors& results,
                  const Tensors& cotangents, Caller where);

// For the rule of an op whose derivative is that of another formula for it, which is recorded only now.
void pull_back_through(Backward& backward, const std::function<Tensor(const Tensors&)>& formula);

// The same elements, watched by nothing.
Term detached(const Term& x);

}  // namespace plait::detail
