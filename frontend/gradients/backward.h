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
  // Leaves zero in its place. The caller adds it back, with whatever it has added.
  Tensor take_total(size_t position) { return std::move(total(position)); }
  // The same for every input. One that is not wanted has nothing.
  Tensors take_totals();

 private:
  Call call_;
  const TapeEntry& entry_;
  Tensors cotangents_;
  Gradients& gradients_;
};

// The gradients by `at`, whose nodes the entries start from. A cotangent may hold nothing.
Tensors pull_back(std::vector<TapeEntry> entries, const Tensors& at, const Tensors& results,
                  const Tensors& cotangents, Caller where);

using Formula = std::function<Tensors(const Tensors&)>;

// For the rule of an op whose derivative is that of another formula for it, which is recorded only now.
void pull_back_through(Backward& backward, const Formula& formula);
// The same, but it returns the gradient of each input, added to its gradient so far. Any may hold nothing.
Tensors gradients_through(const Backward& backward, const Formula& formula, const Tensors& so_far);

// Formulas for the same values. None may capture a tensor that may need a gradient.
struct Formulas {
  Formula values;
  Formula for_tangents;  // which only forward mode records
  Formula for_gradient;  // which only reverse mode records
  Mode mode;
  std::string_view name;  // of the rule
};
// No tape keeps the values on the way to the results.
Tensors record_formulas(const Call& call, const Formulas& formulas, const Tensors& inputs);

// The same elements, as a constant to every gradient: also to one that is taken of a replay.
Term detached(const Term& x);
// The same elements, on no live tape.
Tensor unwatched(const Tensor& x, Caller where);

// The gradient or tangent of x, with zeros if it holds nothing.
Tensor or_zeros(Tensor derivative, const Term& x);

}  // namespace plait::detail
