// The gradient of a loop that has a count. backward_step.h describes its three parts.
#include <algorithm>
#include <utility>

#include "frontend/gradients/backward_step.h"
#include "frontend/gradients/control_rules.h"
#include "frontend/gradients/rules.h"
#include "frontend/gradients/view_adjoint.h"
#include "frontend/ops/view_builder.h"
#include "frontend/transforms/replay.h"

namespace plait::detail {
namespace {

using BatchSum = BackwardStep::BatchSum;
using Part = BackwardStep::Part;

class LoopGradient {
 public:
  LoopGradient(const Call& call, const Control& control, Backward& backward)
      : call_(call),
        control_(control),
        body_(control.bodies.front()),
        count_(control.count.value()),
        carried_(control.carried),
        backward_(backward),
        formals_(formal_inputs_of(control)),
        graph_(body_.results, body_.trace) {}

  void record() {
    trace_step();
    const Tensors residuals = run_forward();
    const Tensors operands = run_backward(residuals);
    run_deferred(residuals, operands);
  }

 private:
  // The carried values that depend on a wanted input, and on which a result with a cotangent depends.
  Flags state_with_cotangents() const {
    Flags wanted;
    for (size_t k = 0; k < formals_.size(); ++k) wanted.push_back(backward_.wants(k));
    Flags flags = results_reached(control_, std::move(wanted), Flow::gradients);
    Flags matters;
    for (const Tensor& cotangent : backward_.cotangents()) matters.push_back(cotangent.defined());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      const Flags own = graph_.by_tensor(
          formals_, graph_.upstream(graph_.by_place(body_.results, matters), Flow::gradients));
      for (size_t k = 0; k < carried_; ++k) {
        if (own[k] && !matters[k]) has_grown = matters[k] = true;
      }
    }
    flags.resize(carried_);
    for (size_t k = 0; k < carried_; ++k) flags[k] = flags[k] && matters[k];
    return flags;
  }

  Tensor parameter_like(const Tensor& x) const {
    return record_parameter(x.dtype(), x.shape(), x.device(), call_.caller);
  }

  // The slice of a stack that one step has, or the leading part of that with the given shape.
  Tensor slice_at(const Tensor& stack, Extent step, const Shape& shape) const {
    ViewBuilder view(call_, stack);
    view.start_at(0, step);
    for (int axis = 0; axis < std::ssize(shape); ++axis) view.map_axis(axis + 1, shape.extent(axis));
    return view.finish();
  }

  // The gradient of x[t] is stacked, where that of other uses of x is carried. Returns the watched slices.
  Tensors watch_slices(const Recording& recording, const Substitution& substitution, Replay& replay) {
    Tensors watched;
    for (const Subgraph::Entry& entry : graph_.entries()) {
      std::optional<AffineView> slices =
          entry.is_boundary ? std::nullopt : slices_over_steps(*entry.node, control_.counter);
      if (!slices) continue;
      const size_t input =
          std::ranges::find(formals_, entry.node->operands.front(), TensorAccess::node) - formals_.begin();
      if (input < carried_ || input == formals_.size() || !backward_.wants(input)) continue;
      const Mapped source{backward_.entry().inputs[input]};
      watched.push_back(
          recording.watch(record_again(call_, *entry.node, {&source, 1}, substitution).tensor, call_.caller));
      replay.bind(TensorAccess::handle_to(entry.node), {watched.back()});
      step_.stacked.push_back({input, {}, std::move(slices)});
    }
    return watched;
  }

  void trace_step() {
    const Flags has_cotangent = state_with_cotangents();
    const Trace trace(Trace::Kind::body, expression_of(count_));
    step_.trace = trace.number();
    step_.counter = trace.counters().back().size;
    const Extent counter = extent_of(ir::Expr::size(step_.counter));
    Substitution substitution;
    substitution.set(control_.counter, counter);
    Replay replay(call_, body_.trace, substitution);

    Recording recording;
    Tensors watched;
    Tensors cotangents(body_.results.size());
    Tensors totals;  // The gradients so far start as the cotangents of the captured tensors themselves.
    for (size_t k = 0; k < formals_.size(); ++k) {
      Tensor input =
          k < carried_ ? step_.state.emplace_back(parameter_like(formals_[k])) : backward_.entry().inputs[k];
      if (k < carried_ ? has_cotangent[k] : backward_.wants(k)) {
        input = watched.emplace_back(recording.watch(input, call_.caller));
        step_.next.push_back({k});
        (k < carried_ ? cotangents[k] : cotangents.emplace_back()) =
            step_.carried.emplace_back(parameter_like(input));
        if (k >= carried_) totals.push_back(input);
      }
      replay.bind(formals_[k], {input});
    }
    for (Tensor& slice : watch_slices(recording, substitution, replay)) watched.push_back(std::move(slice));
    for (size_t k = carried_; k < body_.results.size(); ++k) {
      const Tensor& stack = backward_.cotangents()[k];
      if (stack.defined()) cotangents[k] = slice_at(stack, counter, body_.results[k].shape());
    }

    step_.results = replay(body_.results);
    Tensors ends = step_.results;
    ends.insert(ends.end(), totals.begin(), totals.end());
    const Tensors gradients = pull_back(recording.finish(), watched, ends, cotangents, call_.caller);
    recording.leave_to_outer_ones();
    const size_t count = step_.next.size();
    for (size_t k = 0; k < count; ++k) step_.next[k].value = or_zeros(gradients[k], {call_, watched[k]});
    for (size_t k = count; k < gradients.size(); ++k) step_.stacked[k - count].value = gradients[k];
    std::erase_if(step_.stacked, [](const Part& part) { return !part.value.defined(); });
    plan_backward_step(step_);
  }

  Substitution at_step(Extent step) const {
    Substitution substitution;
    substitution.set(step_.counter, step);
    return substitution;
  }

  // A residual whose shape changes with the counter is padded to its largest.
  Tensor stackable(const Tensor& value, const Shape& traced) const {
    const ir::Counter counter{step_.counter, expression_of(count_)};
    ExtentList largest = extents_of(traced);
    for (Extent& extent : largest) {
      if (mentions_size(expression_of(extent), counter.size))
        extent = max(extent_of(highest(expression_of(extent), {&counter, 1})), 0);
    }
    if (same(Shape(largest), traced)) return value;
    return record_pad(value, Shape(ExtentList(largest.size(), 0)), Shape(largest),
                      Term(call_, value).constant(0).tensor(), call_.caller);
  }

  // Returns the stack of each residual.
  Tensors run_forward() const {
    if (step_.residuals.empty()) return {};
    const auto& inputs = backward_.entry().inputs;
    const Tensors initial(inputs.begin(), inputs.begin() + control_.carried);
    const Tensors all = record_loop(call_, count_, initial, [&](Extent counter, const Tensors& state) {
      Replay replay(call_, step_.trace, at_step(counter));
      replay.bind(step_.state, state);
      Tensors results = replay(step_.results);
      for (const Tensor& residual : step_.residuals)
        results.push_back(stackable(replay(residual).tensor, residual.shape()));
      return results;
    });
    share_one_run(backward_.entry().outputs, all);
    return {all.begin() + std::ssize(step_.results), all.end()};
  }

  // Returns the stack of each of the step's backward_operands.
  Tensors run_backward(const Tensors& residuals) {
    Tensors initial;
    for (const Part& part : step_.next) {
      const size_t k = part.input;
      initial.push_back(
          or_zeros(k < carried_ ? backward_.cotangents()[k] : backward_.take_total(k), backward_.input(k)));
    }
    Tensors carried = step_.carried;
    for (const BatchSum& sum : step_.batch_sums) {
      carried.push_back(sum.carried);
      initial.push_back(or_zeros({}, {call_, sum.carried}));
    }
    const Tensors all = record_loop(call_, count_, initial, [&](Extent counter, const Tensors& state) {
      const Extent step = count_ - 1 - counter;
      const Substitution substitution = at_step(step);
      Replay replay(call_, step_.trace, substitution);
      replay.bind(carried, state);
      for (size_t k = 0; k < residuals.size(); ++k)
        replay.bind(step_.residuals[k],
                    {slice_at(residuals[k], step, substitution.of(step_.residuals[k].shape()))});
      Tensors results;
      for (const Part& part : step_.next) results.push_back(replay(part.value).tensor);
      for (const BatchSum& sum : step_.batch_sums) results.push_back(replay(sum.next).tensor);
      for (const Part& part : step_.stacked) results.push_back(replay(part.value).tensor);
      for (const Tensor& operand : step_.backward_operands) results.push_back(replay(operand).tensor);
      return results;
    });
    const Tensor* next = all.data();
    const auto next_stack = [&] { return slice_axis(call_, *next++, 0, Slice(none, none, -1)); };
    for (const Part& part : step_.next) backward_.add(part.input, {call_, *next++});
    for (const BatchSum& sum : step_.batch_sums) add_batch_sum(sum, {call_, *next++});
    for (const Part& part : step_.stacked) add_slices(part, next_stack());
    Tensors operands;
    while (operands.size() < step_.backward_operands.size()) operands.push_back(next_stack());
    return operands;
  }

  void run_deferred(const Tensors& residuals, const Tensors& operands) {
    Replay replay(call_, step_.trace, {.batch = count_});
    for (size_t k = 0; k < residuals.size(); ++k) replay.bind(step_.residuals[k], {residuals[k], true});
    for (size_t k = 0; k < operands.size(); ++k) replay.bind(step_.backward_operands[k], {operands[k], true});
    for (const Tensor& slice : step_.sliced_operands) replay.bind_to_steps(slice, step_.counter);
    for (const Part& part : step_.deferred) {
      if (part.slices) {
        add_slices(part, replay.batched(part.value));
      } else {
        backward_.add(part.input, {call_, replay.summed(part.value)});
      }
    }
  }

  void add_batch_sum(const BatchSum& sum, const Term& totals) {
    Replay replay(call_, step_.trace);
    const Term total = totals.reduce(ir::Combiner::sum, sum.axes, KeepDims::no);
    replay.bind(sum.reduction, {record_reshape(total.tensor(), sum.reduction.shape(), call_.caller)});
    backward_.add(sum.term.input, {call_, replay(sum.term.value).tensor});
  }

  void add_slices(const Part& part, const Tensor& gradients) {
    add_view_gradient(backward_, part.input, part.slices.value(), {call_, gradients});
  }

  Call call_;
  const Control& control_;
  const Body& body_;
  Extent count_;
  size_t carried_;
  Backward& backward_;
  Tensors formals_;
  Subgraph graph_;  // of the body
  BackwardStep step_;
};

}  // namespace

void counted_loop_rule(const Call& call, const Control& control, Backward& backward) {
  LoopGradient(call, control, backward).record();
}

}  // namespace plait::detail
