// Loops and branches under a replay. With a batch, each element leaves a loop or takes a branch by itself.
#include <algorithm>
#include <utility>

#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/transforms/replay.h"

namespace plait::detail {
namespace {

using ir::Combiner;

Flags batched_among(std::span<const Mapped> values) {
  Flags flags;
  for (const Mapped& value : values) flags.push_back(value.is_batched);
  return flags;
}

bool has_any(const Flags& flags) { return std::ranges::find(flags, true) != flags.end(); }

Flags batched_results(const Control& control, const Flags& inputs, const Substitution& substitution) {
  if (substitution.batches_users_rules) return Flags(control.bodies.front().results.size(), true);
  return has_any(inputs) ? results_reached(control, inputs, Flow::values)
                         : Flags(control.bodies.front().results.size());
}

// The shape of a while loop's condition must begin that of every carried value.
Flags batched_state(const Control& control, std::span<const Mapped> inputs,
                    const Substitution& substitution) {
  Flags flags = batched_results(control, batched_among(inputs), substitution);
  flags.resize(control.carried);
  if (!control.count &&
      (flags.front() || (control.bodies.front().inputs.front().ndim() > 0 && has_any(flags))))
    flags.assign(flags.size(), true);
  return flags;
}

// A while loop must not start for an inactive element.
Tensor only_if_active(const Call& call, const Mapped& condition, const Substitution& substitution) {
  if (!substitution.active.defined() || (!condition.is_batched && substitution.some_is_active))
    return condition.tensor;
  const Term active(call, condition.is_batched
                              ? aligned_to_rank(call, substitution.active, condition.tensor.ndim())
                              : substitution.is_any_active(call));
  return (Term(call, condition.tensor) & active).tensor();
}

Substitution inside_while_loop(const Call& call, const Mapped& condition, Substitution substitution) {
  substitution.some_is_active = true;
  if (!condition.is_batched) return substitution;
  const ir::VariableSet inner = ir::VariableSet::below(condition.tensor.ndim()) - ir::VariableSet::of(0);
  substitution.active = Term(call, condition.tensor).reduce(Combiner::max, inner, KeepDims::no).tensor();
  return substitution;
}

std::vector<Mapped> replay_loop(const Call& call, const Control& control, std::span<const Mapped> inputs,
                                const Substitution& substitution) {
  const Body& body = control.bodies.front();
  const Tensors formals = formal_inputs_of(control);
  Flags is_batched = batched_state(control, inputs, substitution);
  Tensors initial;
  for (int k = 0; k < control.carried; ++k)
    initial.push_back(is_batched[k] ? substitution.batched(call, inputs[k]) : inputs[k].tensor);
  if (!control.count)
    initial.front() = only_if_active(call, {initial.front(), is_batched.front()}, substitution);

  const auto step = [&](Extent counter, const Tensors& state) {
    Substitution inside = control.count
                              ? substitution
                              : inside_while_loop(call, {state.front(), is_batched.front()}, substitution);
    if (control.count) inside.set(control.counter, counter);
    Replay replay(call, body.trace, std::move(inside));
    replay.bind(formals, inputs);
    for (int k = 0; k < control.carried; ++k) replay.bind(formals[k], {state[k], is_batched[k]});
    Tensors results;
    for (size_t k = 0; k < body.results.size(); ++k) {
      if (k == is_batched.size()) is_batched.push_back(replay(body.results[k]).is_batched);
      results.push_back(is_batched[k] ? replay.batched(body.results[k]) : replay(body.results[k]).tensor);
    }
    return results;
  };
  const Tensors results = record_loop(
      call, control.count ? std::optional(substitution.of(*control.count)) : std::nullopt, initial, step);
  std::vector<Mapped> mapped;
  for (int k = 0; k < std::ssize(results); ++k) {
    const bool follows_the_steps = is_batched[k] && k >= control.carried;
    mapped.push_back({follows_the_steps ? moved_axis(call, results[k], 1, 0) : results[k], is_batched[k]});
  }
  return mapped;
}

Tensors replay_branch(const Call& call, const Control& control, int branch, std::span<const Mapped> inputs,
                      const Flags& is_batched, Substitution substitution) {
  const Body& body = control.bodies[branch];
  const Tensors formals = formal_inputs_of(control);
  Replay replay(call, body.trace, std::move(substitution));
  replay.bind(formals, inputs);
  Tensors results;
  for (size_t k = 0; k < body.results.size(); ++k)
    results.push_back(is_batched[k] ? replay.batched(body.results[k]) : replay(body.results[k]).tensor);
  return results;
}

std::vector<Mapped> replay_cond(const Call& call, const Control& control, std::span<const Mapped> inputs,
                                const Substitution& substitution) {
  const Flags is_batched = batched_results(control, batched_among(inputs), substitution);
  const auto branch = [&](int which) {
    return replay_branch(call, control, which, inputs, is_batched, substitution);
  };
  std::vector<Mapped> mapped;
  for (Tensor& result :
       record_cond(call, inputs.front().tensor, [&] { return branch(0); }, [&] { return branch(1); }))
    mapped.push_back({std::move(result), is_batched[mapped.size()]});
  return mapped;
}

// A cond whose predicate is batched: both branches are computed, and each element selects its results.
//
// A branch may give NaN for the elements that did not take it. A cotangent of 0 times that is NaN again, so
// the gradient is taken of another formula, in which those elements do no harm.
class BatchedCond {
 public:
  BatchedCond(const Call& call, std::shared_ptr<const Control> control, std::span<const Mapped> inputs,
              Substitution substitution)
      : call_(call),
        control_(std::move(control)),
        is_batched_(batched_among(inputs)),
        substitution_(std::move(substitution)) {
    substitution_.active = Tensor();
  }

  // These take the cond's inputs, and then the mask of active elements if there is one.
  Tensors values(const Tensors& inputs) const {
    return select(inputs,
                  [&](int branch, const Term& takes) { return masked(branch, takes, mapped(inputs)); });
  }

  Tensors for_gradient(const Tensors& inputs) const {
    bool shares = false;
    for (size_t k = 0; k < is_batched_.size(); ++k) shares |= !is_batched_[k] && may_need_gradient(inputs[k]);
    return select(inputs, [&](int branch, const Term& takes) {
      return shares ? on_takers_only(branch, takes, mapped(inputs))
                    : masked(branch, takes, guarded(mapped(inputs), takes, [](const Term& x) { return x; }));
    });
  }

 private:
  std::vector<Mapped> mapped(const Tensors& inputs) const {
    std::vector<Mapped> all;
    for (size_t k = 0; k < is_batched_.size(); ++k) all.push_back({inputs[k], is_batched_[k]});
    return all;
  }

  Term choose(const Term& mask, const Term& a, const Term& b) const {
    return where({call_, aligned_to_rank(call_, mask.tensor(), a.tensor().ndim())}, a, b);
  }

  Tensors select(const Tensors& inputs, absl::FunctionRef<Tensors(int, const Term&)> compute) const {
    const Term predicate(call_, inputs.front());
    const auto among_active = [&](const Term& x) {
      return inputs.size() > is_batched_.size() ? x & Term(call_, inputs.back()) : x;
    };
    const Tensors yes = compute(0, among_active(predicate));
    const Tensors no = compute(1, among_active(predicate.apply(ir::Op::bit_not)));
    Tensors results;
    for (size_t k = 0; k < yes.size(); ++k)
      results.push_back(choose(predicate, {call_, yes[k]}, {call_, no[k]}).tensor());
    return results;
  }

  Tensors replay(int branch, std::span<const Mapped> inputs, Substitution substitution) const {
    const Flags all(control_->bodies[branch].results.size(), true);
    return replay_branch(call_, *control_, branch, inputs, all, std::move(substitution));
  }

  Tensors masked(int branch, const Term& takes, std::span<const Mapped> inputs) const {
    Substitution substitution = substitution_;
    substitution.active = takes.tensor();
    substitution.some_is_active = false;
    return replay(branch, inputs, std::move(substitution));
  }

  // The elements that do not take the branch get stand-ins, through which no gradient goes.
  std::vector<Mapped> guarded(std::vector<Mapped> inputs, const Term& takes,
                              absl::FunctionRef<Term(const Term&)> stand_in) const {
    for (auto& [tensor, is_batched] : inputs) {
      if (is_batched) tensor = choose(takes, {call_, tensor}, stand_in(detached({call_, tensor}))).tensor();
    }
    return inputs;
  }

  // The gradient of a shared input is summed before anything could be selected. So the other elements repeat
  // the work of one that does take the branch, and if there is none, the branch is skipped.
  Tensors on_takers_only(int branch, const Term& takes, const std::vector<Mapped>& inputs) const {
    const auto over_batch = [&](Combiner combiner) {
      return takes.reduce(combiner, ir::VariableSet::of(0), KeepDims::no);
    };
    const auto taken = [&] {
      const Tensor taker = over_batch(Combiner::argmax).tensor();
      const auto of_taker = [&](const Term& x) {
        ViewBuilder rest(call_, x.tensor());
        rest.keep(1, x.tensor().ndim());
        return Term(
            call_,
            Selection(call_, rest, {{.indices = taker, .source_axis = 0, .end_axis = 0}}).gather(x.tensor()));
      };
      return replay(branch, guarded(inputs, takes, of_taker), substitution_);
    };
    const auto skipped = [&] {
      Tensors zeros;
      for (const Tensor& x : control_->bodies[branch].results)
        zeros.push_back(
            record_constant({to_ir(x.dtype()), 0}, substitution_.of(x.shape(), true), x.device()));
      return zeros;
    };
    return record_cond(call_, over_batch(Combiner::max).tensor(), taken, skipped);
  }

  Call call_;
  std::shared_ptr<const Control> control_;
  Flags is_batched_;
  Substitution substitution_;
};

std::vector<Mapped> replay_batched_cond(const Call& call, const std::shared_ptr<const Control>& control,
                                        std::span<const Mapped> inputs, const Substitution& substitution) {
  const auto cond = std::make_shared<const BatchedCond>(call, control, inputs, substitution);
  Tensors given;
  for (const Mapped& input : inputs) given.push_back(input.tensor);
  if (substitution.active.defined()) given.push_back(substitution.active);
  const Formula guarded = [cond](const Tensors& x) { return cond->for_gradient(x); };
  // Tangents come from the guarded formula too, since a gradient may be taken of them.
  const Formulas formulas{[cond](const Tensors& x) { return cond->values(x); }, guarded, guarded,
                          mode_of(*control), "vmap_of_cond"};
  std::vector<Mapped> mapped;
  for (Tensor& result : record_formulas(call, formulas, given)) mapped.push_back({std::move(result), true});
  return mapped;
}

}  // namespace

std::vector<Mapped> replay_control(const Call& call, const std::shared_ptr<const Control>& control,
                                   std::span<const Mapped> inputs, Substitution substitution) {
  substitution.batches_users_rules = substitution.batches_users_rules && mode_of(*control) == Mode::reverse;
  if (control->is_loop()) return replay_loop(call, *control, inputs, substitution);
  if (inputs.front().is_batched) return replay_batched_cond(call, control, inputs, substitution);
  return replay_cond(call, *control, inputs, substitution);
}

}  // namespace plait::detail
