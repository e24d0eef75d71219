#include "frontend/gradients/control_rules.h"

#include <algorithm>
#include <utility>

#include "frontend/gradients/forward.h"
#include "frontend/transforms/replay.h"

namespace plait::detail {
namespace {

// One run of a body, as a function of the inputs_of its loop or cond.
Formula formula_of_body(const Call& call, const Control& control, int which, Substitution substitution = {}) {
  return [call, &control, which, substitution = std::move(substitution)](const Tensors& inputs) {
    const Body& body = control.bodies[which];
    const Tensors formals = formal_inputs_of(control);
    Replay replay(call, body.trace, substitution);
    replay.bind(formals, inputs);
    return replay(body.results);
  };
}

// The taken branch is computed again, so the forward pass keeps nothing of either.
void cond_rule(const Call& call, const Control& control, Backward& backward) {
  const Tensors so_far = backward.take_totals();
  const auto branch = [&](int which) {
    const Tensors all = gradients_through(backward, formula_of_body(call, control, which), so_far);
    Tensors wanted;
    for (size_t k = 0; k < all.size(); ++k) {
      if (backward.wants(k)) wanted.push_back(or_zeros(all[k], backward.input(k)));
    }
    return wanted;
  };
  const Tensors gradients =
      record_cond(call, backward.input(0).tensor(), [&] { return branch(0); }, [&] { return branch(1); });
  const Tensor* next = gradients.data();
  for (size_t k = 0; k < backward.input_count(); ++k) {
    if (backward.wants(k)) backward.add(k, {call, *next++});
  }
}

[[noreturn]] void refuse_while_loop(const Call& call) {
  call.fail<Error>(
      "a loop whose number of steps is not known in advance has no gradient in reverse mode. Use scan, or "
      "fori_loop with bounds that are numbers or named extents, and skip the extra steps with where or cond. "
      "Or "
      "use forward mode: jvp or jacobian. Or give the loop a custom_gradient");
}

// The results of a loop or a cond that also computes the tangents of some: first those that are carried, each
// kind before its tangents, and then the others.
class WithTangents {
 public:
  WithTangents(const Call& call, const Control& control, const Tensors& tangents)
      : call_(call), carried_(control.carried) {
    Flags given;
    for (const Tensor& tangent : tangents) given.push_back(tangent.defined());
    has_tangent_ = results_reached(control, std::move(given), Flow::gradients);
  }

  // There may be only the carried values.
  Tensors join(std::span<const Tensor> values, const Tensors& tangents) const {
    Tensors all;
    for (const auto& [first, end] : parts(values.size())) {
      all.insert(all.end(), values.begin() + first, values.begin() + end);
      for (int k = first; k < end; ++k) {
        if (has_tangent_[k]) all.push_back(or_zeros(tangents[k], {call_, values[k]}));
      }
    }
    return all;
  }

  // Sets the first `count` of the values and the tangents.
  void split(const Tensors& all, size_t count, Tensors& values, Tensors& tangents) const {
    const Tensor* next = all.data();
    for (const auto& [first, end] : parts(count)) {
      for (int k = first; k < end; ++k) values[k] = *next++;
      for (int k = first; k < end; ++k) tangents[k] = has_tangent_[k] ? *next++ : Tensor();
    }
  }

 private:
  std::array<std::pair<int, int>, 2> parts(size_t count) const {
    return {{{0, carried_}, {carried_, count}}};
  }

  Call call_;
  int carried_;
  Flags has_tangent_;
};

Tensors push_forward_control(const Call& call, const Control& control, const TapeEntry& entry,
                             const Tensors& tangents) {
  const WithTangents layout(call, control, tangents);
  const auto run = [&](int which, Substitution substitution, const Tensors& state) {
    Tensors inputs(entry.inputs.begin(), entry.inputs.end());
    Tensors given = tangents;
    layout.split(state, control.carried, inputs, given);
    const auto [results, found] = push_forward_through(
        formula_of_body(call, control, which, std::move(substitution)), inputs, given, call.caller);
    return layout.join(results, found);
  };
  const auto step = [&](Extent counter, const Tensors& state) {
    Substitution substitution;
    if (control.count) substitution.set(control.counter, counter);
    return run(0, std::move(substitution), state);
  };
  const Tensors all =
      control.is_loop()
          ? record_loop(call, control.count,
                        layout.join(std::span(entry.inputs).first(control.carried), tangents), step)
          : record_cond(
                call, entry.inputs.front(), [&] { return run(0, {}, {}); }, [&] { return run(1, {}, {}); });
  Tensors results(entry.outputs.size());
  Tensors found(entry.outputs.size());
  layout.split(all, results.size(), results, found);
  share_one_run(entry.outputs, results);
  return found;
}

}  // namespace

void note_control(const Call& call, const std::shared_ptr<const Control>& control, const Tensors& operands,
                  const Tensors& results) {
  Nodes nodes;
  for (const Tensor& operand : operands) nodes.push_back(TensorAccess::node(operand));
  const Tensors inputs = inputs_of(*control, nodes);
  if (results.empty() || std::ranges::none_of(inputs, is_watched)) return;
  TapeEntry entry{.inputs = {inputs.begin(), inputs.end()}, .outputs = {results.begin(), results.end()}};
  entry.rule = [call, control](Backward& backward) {
    if (!control->is_loop()) return cond_rule(call, *control, backward);
    if (!control->count) refuse_while_loop(call);
    counted_loop_rule(call, *control, backward);
  };
  entry.forward = [call, control](const TapeEntry& own, const Tensors& tangents) {
    return push_forward_control(call, *control, own, tangents);
  };
  entry.mode = mode_of(*control);
  put_on_tape(std::move(entry));
}

}  // namespace plait::detail
