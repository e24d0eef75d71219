// Notes the ops on the tensors that a gradient is being taken of, in the order that they are recorded.
//
// A node that is evaluated drops its operands, so the tape holds them itself. A node is watched if it has a
// live tape's number. Any thread may record an op on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <plait/tensor.h>

namespace plait::detail {

class Backward;
using Rule = std::function<void(Backward&)>;

struct TapeEntry {
  absl::InlinedVector<Tensor, 4> inputs;
  absl::InlinedVector<Tensor, 1> outputs;
  Rule rule;  // empty for a primitive, whose node tells its rule
};

bool is_watched(const Tensor& x);

// For a new node that has a watched operand.
void note_primitive(const Tensor& result);

// If an input is watched, the outputs get their gradients by the rule, and not through the ops that made
// them. They are no input's nodes.
void note_rule(TapeEntry entry);
template <class SomeRule>
void note_rule(std::initializer_list<const Tensor*> inputs, const Tensor& output, SomeRule&& rule) {
  for (const Tensor* candidate : inputs) {
    if (!is_watched(*candidate)) continue;
    TapeEntry entry{.outputs = {output}, .rule = std::forward<SomeRule>(rule)};
    for (const Tensor* input : inputs) entry.inputs.push_back(*input);
    return note_rule(std::move(entry));
  }
}

// One call of a function that is being differentiated. Those inside it, on its thread, share its tape.
class Recording {
 public:
  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // A new node with the same elements, whose ops go on the tape.
  Tensor watch(const Tensor& x, Caller where) const;
  // Returns the entries since this recording began. If it is the outermost, nothing is watched any more.
  std::vector<TapeEntry> finish();
  // Afterwards, of all that was recorded since it began, only what those around it need is still watched.
  void leave_to_outer_ones();

 private:
  uint32_t tape_;
  size_t first_entry_ = 0;
  bool owns_tape_;
};

}  // namespace plait::detail
