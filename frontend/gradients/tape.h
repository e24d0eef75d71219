// Notes the ops on the tensors that a gradient is being taken of, in the order that they are recorded.
//
// A node that is evaluated drops its operands, so the tape holds them itself. A node is watched if it has a
// live tape's number. Any thread may record an op on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <plait/tensor.h>

namespace plait::detail {

class Backward;
struct TapeEntry;
using Rule = std::function<void(Backward&)>;
// From a tangent for each input to one for each output. One that holds nothing is zero.
using ForwardRule = std::function<Tensors(const TapeEntry&, const Tensors& tangents)>;

// Which mode of differentiation suits an op. Of two, the later one here prevails.
enum class Mode : uint8_t {
  either,
  reverse,  // A user wrote its rule, which forward mode can use only if it is linear.
  forward   // It has no gradient in reverse mode.
};

// A user's rule need not be linear, so it must get the cotangent of each iteration or element, and not their
// sum. Inside a loop or a map its op is therefore traced, even if its inputs are the same for all.
bool must_stay_in_a_body(Mode mode);

// What a graph file calls a rule: see named_rule.h.
struct RuleName {
  std::string text;
  std::vector<double> arguments;
};
// The name of a library's rule after vmap has this in front, and one more argument: a bit for each input,
// which is set if that has the batch axis.
inline constexpr std::string_view kMappedRule = "mapped_";
// Its outputs are computed again for their gradients.
inline constexpr std::string_view kRematRule = "remat";

// A rule holds no tensor: whatever it uses is among the inputs, even if that gets no gradient. Then it can be
// applied to other tensors, when a traced op is replayed.
struct TapeEntry {
  absl::InlinedVector<Tensor, 4> inputs;
  absl::InlinedVector<Tensor, 1> outputs;
  Rule rule;            // empty for a primitive, whose node tells its rule
  ForwardRule forward;  // If it is empty, it is derived from the rule.
  Mode mode = Mode::either;
  RuleName name = {};
};

bool is_watched(const Tensor& x);
// Whether it is a float that is watched, or that is traced and so may stand for one that is.
bool may_need_gradient(const Tensor& x);

// For a new node that has a watched operand.
void note_primitive(const Tensor& result);

// If an input is watched, the outputs get their gradients by the rule, and not through the ops that made
// them. They are no input's nodes.
void put_on_tape(TapeEntry entry);

// The same for one output, which is computed from every input that may need a gradient. If it is traced, it
// also keeps the rule: see noted_rule.h.
void note_rule(TapeEntry entry);
template <class SomeRule>
void note_rule(std::initializer_list<const Tensor*> inputs, const Tensor& output, SomeRule&& rule) {
  for (const Tensor* candidate : inputs) {
    if (!may_need_gradient(*candidate)) continue;
    TapeEntry entry{.outputs = {output}, .rule = std::forward<SomeRule>(rule)};
    for (const Tensor* input : inputs) entry.inputs.push_back(*input);
    return note_rule(std::move(entry));
  }
}

// The same for any values, which others may use too. The entry has no outputs yet. Returns the values, as new
// tensors that have the rule.
Tensors with_rule(TapeEntry entry, const Tensors& values, Caller where);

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
