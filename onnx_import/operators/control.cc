// If, Loop and Scan. They become plait's branches and loops, whose shapes may not change. Where they would,
// both branches are computed or one is assumed, and a loop is unrolled.
#include <algorithm>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

constexpr int64_t kMostUnrolledSteps = 1024;
// It stands for every name in a guess, which each call then checks.
constexpr int64_t kUsualSize = 96;

// A state, or a result of a second branch, takes the extents of the first.
Tensors shaped_like(Tensors given, const Tensors& models, std::string_view what) {
  if (given.size() != models.size()) refuse(what, " differ in number");
  for (size_t k = 0; k < given.size(); ++k) {
    const Tensor x = given[k];
    const auto differs = [&](int axis) {
      const Extent gap = x.extent(axis) - models[k].extent(axis);
      return is_always_at_least(gap, 1) || is_always_at_least(-1, gap);
    };
    if (x.dtype() != models[k].dtype() || x.ndim() != models[k].ndim() ||
        std::ranges::any_of(axes_from(x, 0), differs))
      refuse(what, " must agree, and are ", models[k].dtype(), models[k].shape(), " and ", x.dtype(),
             x.shape());
    for (int axis = 0; axis < x.ndim(); ++axis) given[k] = conform(given[k], axis, models[k].extent(axis));
  }
  return given;
}

Values run_branch(Node& n, bool is_true) {
  n.disregard(is_true ? "else_branch" : "then_branch");
  return n.run(is_true ? "then_branch" : "else_branch", {});
}

bool differ_only_in_names(const Tensor& a, const Tensor& b) {
  const auto are_usually_equal = [](Extent x, Extent y) { return extent_if_all(x - y, kUsualSize) == 0; };
  return std::ranges::equal(extents_of(a), extents_of(b), are_usually_equal);
}

Outputs as_cond(Node& n) {
  std::optional<Tensors> first;
  const auto branch = [&](bool is_true) {
    return [&, is_true](const Tensors&) {
      const Tensors results = tensors_in(run_branch(n, is_true));
      if (!first) return first.emplace(results);
      if (!std::ranges::equal(results, *first, differ_only_in_names))
        refuse("the shapes of its branches differ");
      return shaped_like(results, *first, "the results of its branches");
    };
  };
  return cond(scalar(n[0]), branch(true), branch(false), Tensors());
}

// Takes the branch that large sizes would, and has each call check that.
Outputs for_usual_sizes(Node& n) {
  const Extent condition = known_extents(scalar(n[0])).front().value();
  const int64_t usual = extent_if_all(condition, kUsualSize);
  require_equal(condition, usual, "these sizes take the other branch of an If, whose shapes differ");
  return run_branch(n, usual != 0);
}

// Computes both branches, and keeps all of one result and none of the other.
Outputs by_both(Node& n) {
  const Tensors a = tensors_in(run_branch(n, true));
  const Tensors b = tensors_in(run_branch(n, false));
  const auto has_same_kind = [](const Tensor& x, const Tensor& y) {
    return x.ndim() == y.ndim() && x.dtype() == y.dtype();
  };
  if (!std::ranges::equal(a, b, has_same_kind))
    refuse("the results of its branches differ in number, rank or type");
  const Extent yes = as_extents(scalar(n[0])).front();
  const auto kept = [](const Tensor& x, Extent share) {
    return x.reshape({product(extents_of(x))}).narrow(0, 0, share * product(extents_of(x)));
  };
  Tensors results;
  for (size_t k = 0; k < a.size(); ++k) {
    Extents shape;
    for (int axis = 0; axis < a[k].ndim(); ++axis)
      shape.push_back(yes * a[k].extent(axis) + (1 - yes) * b[k].extent(axis));
    results.push_back(reshaped(concat({kept(a[k], yes), kept(b[k], 1 - yes)}), shape));
  }
  return results;
}

Outputs branched(Node& n) {
  const std::optional<Extent> condition = known_extents(scalar(n[0])).front();
  if (condition && condition->is_number()) return run_branch(n, condition->value() != 0);
  for (const auto form : {as_cond, by_both}) {
    if (std::optional<Values> results = n.attempt([&] { return form(n); })) return *results;
  }
  return condition ? for_usual_sizes(n) : by_both(n);
}

class Loop {
 public:
  explicit Loop(Node& n)
      : n_(n), yes_(ones({}, boolean, n.device())), goes_on_(n.has(1) ? scalar(n[1]) : yes_) {
    if (n.has(0)) limit_ = scalar(n[0]);
    for (size_t input = 2; input < n.input_count(); ++input) state_.push_back(n.value(input));
    if (n.output_count() < state_.size()) refuse("it has fewer outputs than states");
    if (!limit_ && !n.has(1)) refuse("it has neither a count nor a condition, and so never ends");
  }

  // It suits a loop whose condition is always true. Otherwise it throws.
  Outputs counted() {
    if (!limit_ || known_int(goes_on_) != 1) refuse("it has a condition");
    return for_count(maximum(*limit_, 0), true);
  }

  // Stacked outputs need the count, so a first loop finds it.
  Outputs conditional() {
    Tensors all = {zeros({}, i64, n_.device()), goes_on_};
    std::ranges::copy(tensors_in(state_), std::back_inserter(all));
    const auto test = [&](const Tensors& now) { return limit_ ? now[1] & (now[0] < *limit_) : now[1]; };
    const auto body = [&](const Tensors& now) {
      const Step next = step(now[0], {now.begin() + 2, now.end()});
      Tensors results = {now[0] + 1, next.goes_on};
      std::ranges::copy(next_state(next), std::back_inserter(results));
      return results;
    };
    const Tensors last = while_loop(test, body, all);
    return stacks_outputs() ? for_count(last[0], false) : Tensors(last.begin() + 2, last.end());
  }

  Outputs unrolled() {
    const std::optional<int64_t> limit = limit_ ? known_int(*limit_) : INT64_MAX;
    Step last{goes_on_, state_, {}};
    std::vector<Tensors> stacked(n_.output_count() - state_.size());
    for (int64_t i = 0; limit != i && known_int(last.goes_on) != 0; ++i) {
      if (!limit || *limit < 0 || !known_int(last.goes_on) || i == kMostUnrolledSteps)
        refuse("it cannot be unrolled");
      last = step(full({}, i, i64, n_.device()), last.state);
      for (size_t k = 0; k < stacked.size(); ++k) stacked[k].push_back(last.outputs[k].unsqueeze(0));
    }
    n_.disregard("body");  // if it has no iterations
    for (const Tensors& slices : stacked) last.state.emplace_back(joined(slices, 0));
    return last.state;
  }

 private:
  struct Step {
    Tensor goes_on;
    Values state;
    Tensors outputs;
  };

  bool stacks_outputs() const { return n_.output_count() > state_.size(); }

  Step step(const Tensor& i, const Values& state) {
    Values arguments = {i, yes_};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Values results = n_.run("body", arguments, i);
    if (results.size() != n_.output_count() + 1) refuse("its body must have one output more than it has");
    const auto outputs = results.begin() + 1 + std::ssize(state);
    // With no condition among its inputs, the body's counts for nothing.
    return {n_.has(1) ? scalar(tensors_in({results[0]})[0]) : yes_,
            {results.begin() + 1, outputs},
            tensors_in({outputs, results.end()})};
  }

  Tensors next_state(const Step& next) const {
    return shaped_like(tensors_in(next.state), tensors_in(state_),
                       "a state's values before and after a step");
  }

  Outputs for_count(const Tensor& count, bool must_go_on) {
    const auto body = [&](const Tensor& i, const Tensors& now) {
      const Step next = step(i, {now.begin(), now.end()});
      if (must_go_on && known_int(next.goes_on) != 1) refuse("it has a condition");
      return std::pair(next_state(next), next.outputs);
    };
    if (!stacks_outputs()) {
      const std::optional<Extent> known = known_extents(count).front();
      const auto advance = [&](const Tensor& i, const Tensors& now) { return body(i, now).first; };
      return fori_loop(0, known ? LoopBound(*known) : LoopBound(count), advance, tensors_in(state_));
    }
    const auto advance = [&](const Tensors& now, const Tensors& x) { return body(x[0], now); };
    auto [results, stacked] =
        scan(advance, tensors_in(state_), Tensors{arange(as_extents(count).front(), i64, n_.device())});
    results.insert(results.end(), stacked.begin(), stacked.end());
    return results;
  }

  Node& n_;
  Tensor yes_;
  Tensor goes_on_;
  std::optional<Tensor> limit_;
  Values state_;
};

// If no form serves, the general one is tried again, so that its problems are the ones that are listed.
Outputs looped(Node& n) {
  Loop loop(n);
  for (const auto form : {&Loop::counted, &Loop::conditional, &Loop::unrolled}) {
    if (std::optional<Values> results = n.attempt([&] { return (loop.*form)(); })) return *results;
  }
  return loop.conditional();
}

Outputs scanned(Node& n) {
  const Tensors inputs = n.tensors();
  const auto count = static_cast<size_t>(n.size("num_scan_inputs"));
  if (count > inputs.size() || n.output_count() < inputs.size() - count)
    refuse("num_scan_inputs does not fit its inputs and outputs");
  const Tensors first(inputs.begin(), inputs.end() - static_cast<int64_t>(count));
  const size_t stacked_count = n.output_count() - first.size();
  const Ints input_axes = n.sizes("scan_input_axes", count, 0, -32);
  const Ints input_ways = n.sizes("scan_input_directions", count, 0, 0);
  const Ints output_axes = n.sizes("scan_output_axes", stacked_count, 0, -32);
  const Ints output_ways = n.sizes("scan_output_directions", stacked_count, 0, 0);
  Tensors xs;
  for (size_t k = 0; k < count; ++k) {
    const Tensor& given = inputs[first.size() + k];
    const Tensor x = moveaxis(given, axis_of(given, input_axes[k]), 0);
    xs.push_back(conform(input_ways[k] != 0 ? x.flip(0) : x, 0, (k == 0 ? x : xs[0]).extent(0)));
  }
  xs.push_back(arange(xs[0].extent(0), i64, n.device()));
  const auto step = [&](const Tensors& state, const Tensors& x) {
    Values arguments(state.begin(), state.end());
    arguments.insert(arguments.end(), x.begin(), x.end() - 1);
    const Tensors results = tensors_in(n.run("body", arguments, x.back()));
    if (results.size() != n.output_count()) refuse("its body must have as many outputs as it has");
    const auto middle = results.begin() + std::ssize(first);
    return std::pair(
        shaped_like({results.begin(), middle}, first, "a state's values before and after a step"),
        Tensors(middle, results.end()));
  };
  auto [results, stacked] = scan(step, first, xs);
  for (size_t k = 0; k < stacked_count; ++k)
    results.push_back(moveaxis(output_ways[k] != 0 ? stacked[k].flip(0) : stacked[k], 0,
                               axis_of(stacked[k], output_axes[k])));
  return results;
}

}  // namespace

Operators control_operators() {
  return {
      {"If", "else_branch then_branch", branched},
      {"Loop", "body", looped},
      {"Scan",
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
       scanned, 9},
  };
}

}  // namespace plait::onnx_import
