#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <plait/gradients.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/gradients/backward.h"
#include "frontend/gradients/captures.h"
#include "frontend/ops/promotion.h"

namespace plait {
namespace {

using detail::Backward, detail::Call, detail::describe, detail::is_float, detail::Term, detail::TensorAccess;
using detail::laziness::WholeExpression;

Tensor zeros_for(const Call& call, const Tensor& x) { return Term(call, x).constant(0, x.shape()).tensor(); }

// Throws unless `given` can stand for a gradient of x. It may have another float's dtype.
Tensor fitted(const Call& call, const Tensor& given, const Tensor& x, const std::string& what) {
  call.check_same_device(x, given);
  if (!is_float(x.dtype()) || !is_float(given.dtype()))
    call.fail<DTypeError>(what, " is ", describe(given), " for ", describe(x), ", and both must be floats");
  bool agrees = given.ndim() == x.ndim();
  for (int axis = 0; agrees && axis < x.ndim(); ++axis)
    agrees = call.agree(given.extent(axis), x.extent(axis));
  if (!agrees)
    call.fail<ShapeError>(what, " is ", describe(given), ", and must have the shape of ", describe(x));
  return detail::record_reshape(promoted(call, given, x.dtype()), x.shape(), call.caller);
}

void check_arguments(const Call& call, const Tensors& at) {
  for (size_t k = 0; k < at.size(); ++k) {
    if (!is_float(call.defined(at[k]).dtype())) {
      call.fail<DTypeError>(
          "argument ", k, " is ", describe(at[k]),
          ", and only floats have gradients: capture it in the function, or convert with astype");
    }
  }
}

// The arguments whose captured originals a result is computed from.
std::vector<size_t> captured_among(const detail::Captures& captures, size_t count, const Tensors& results) {
  std::vector<size_t> captured;
  for (size_t k = 0; k < count; ++k) {
    if (std::ranges::any_of(results, [&](const Tensor& result) { return captures.reaches(k, result); }))
      captured.push_back(k);
  }
  return captured;
}

void refuse_if_ignored(const Call& call, const std::vector<size_t>& captured, const Tensors& watched,
                       const std::vector<detail::TapeEntry>& entries, const Tensors& results) {
  if (captured.empty()) return;
  absl::flat_hash_set<const detail::Node*> used;
  for (const Tensor& result : results) used.insert(TensorAccess::node(result));
  for (const detail::TapeEntry& entry : entries) {
    for (const Tensor& input : entry.inputs) used.insert(TensorAccess::node(input));
  }
  for (const size_t k : captured) {
    if (used.contains(TensorAccess::node(watched[k]))) continue;
    call.fail<Error>("the function ignores its argument ", k, ", ", describe(watched[k]),
                     ", and uses the tensor that was passed for it, which is a constant there: use the "
                     "argument, or if a constant is meant, stop_gradient or item");
  }
}

// One call of a function, with its ops on a tape.
struct ForwardPass {
  Tensors watched;  // the function's arguments
  Tensors results;
  std::vector<detail::TapeEntry> entries;
};

void evaluate_if_a_step_ended(const Call& call, const WholeExpression& whole, const Tensors& at) {
  // A call of grad marks the end of the previous training step. Evaluating the parameters at this point each
  // time lets all the steps share one plan.
  const auto follows_a_step = [](const Tensor& x) {
    return WholeExpression::follows_a_step(*TensorAccess::node(x));
  };
  if (whole.is_outermost() && std::ranges::any_of(at, follows_a_step)) eval(at, call.caller);
}

ForwardPass run_forward(const Call& call, detail::Recording& recording, const TensorFunction& function,
                        const Tensors& at) {
  ForwardPass pass;
  for (const Tensor& x : at) pass.watched.push_back(recording.watch(x, call.caller));
  std::optional<detail::Captures> captures(std::in_place, at);
  pass.results = function(pass.watched);
  const std::vector<size_t> captured = captured_among(*captures, at.size(), pass.results);
  captures.reset();
  for (size_t k = 0; k < pass.results.size(); ++k) {
    if (!pass.results[k].defined()) call.fail<Error>("result ", k, " of the function holds nothing");
  }
  pass.entries = recording.finish();
  refuse_if_ignored(call, captured, pass.watched, pass.entries, pass.results);
  return pass;
}

// It takes the pass's tape entries.
Tensors run_backward(const Call& call, ForwardPass& pass, const Tensors& cotangents) {
  Tensors gradients =
      detail::pull_back(std::move(pass.entries), pass.watched, pass.results, cotangents, call.caller);
  for (size_t k = 0; k < gradients.size(); ++k) {
    // As any op's result, it is row-major and shares no storage.
    Tensor gradient = gradients[k].defined() ? detail::record_copy(gradients[k], call.caller)
                                             : zeros_for(call, pass.watched[k]);
    TensorAccess::swap(gradients[k], gradient);
  }
  return gradients;
}

void count_as_one_step(const Tensors& tensors) {
  for (const Tensor& x : tensors) WholeExpression::count_as_one_step(*TensorAccess::node(x));
}

Tensors fitted_cotangents(const Call& call, const Tensors& results, const Tensors& cotangents) {
  if (results.size() != cotangents.size())
    call.fail<Error>("there are ", cotangents.size(), " cotangents for ", results.size(), " results");
  Tensors seeds(results.size());
  for (size_t k = 0; k < results.size(); ++k) {
    if (cotangents[k].defined())
      seeds[k] = fitted(call, cotangents[k], results[k], absl::StrCat("cotangent ", k));
  }
  return seeds;
}

// `seed` checks the function's results, and returns their cotangents.
std::pair<Tensors, Tensors> differentiate(const Call& call, const TensorFunction& function, const Tensors& at,
                                          absl::FunctionRef<Tensors(const Tensors&)> seed) {
  check_arguments(call, at);
  const WholeExpression whole;
  evaluate_if_a_step_ended(call, whole, at);
  detail::Recording recording;
  ForwardPass pass = run_forward(call, recording, function, at);
  Tensors gradients = run_backward(call, pass, seed(pass.results));
  recording.leave_to_outer_ones();
  count_as_one_step(pass.results);
  count_as_one_step(gradients);
  return {std::move(pass.results), std::move(gradients)};
}

std::pair<Tensor, Tensors> differentiate(const Call& call, const Loss& loss, const Tensors& at) {
  if (!loss) call.fail<Error>("there is no function");
  const auto seed = [&](const Tensors& results) {
    const Tensor& value = results.front();
    if (!is_float(value.dtype())) call.fail<DTypeError>("the loss must be a float, and is ", describe(value));
    if (!detail::same(detail::element_count(value.shape()), 1))
      call.fail<ShapeError>("the loss must have one element, and is ", describe(value),
                            ": reduce it, or use vjp");
    return Tensors{Term(call, value).constant(1, value.shape()).tensor()};
  };
  auto [results, gradients] =
      differentiate(call, [&](const Tensors& in) { return Tensors{loss(in)}; }, at, seed);
  return {std::move(results.front()), std::move(gradients)};
}

void apply_rule(const Call& call, const GradientRule& rule, Backward& backward) {
  const Tensors inputs(backward.entry().inputs.begin(), backward.entry().inputs.end());
  const Tensors outputs(backward.entry().outputs.begin(), backward.entry().outputs.end());
  Tensors cotangents = backward.cotangents();
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!cotangents[k].defined()) cotangents[k] = zeros_for(call, outputs[k]);
  }
  const Tensors gradients = rule(inputs, outputs, cotangents);
  if (gradients.size() != inputs.size())
    call.fail<Error>("the rule gives ", gradients.size(), " gradients for ", inputs.size(), " inputs");
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (gradients[k].defined() && backward.wants(k))
      backward.add(k, {call, fitted(call, gradients[k], inputs[k], absl::StrCat("gradient ", k))});
  }
}

}  // namespace

Tensors grad(const Loss& loss, const Tensors& at, Caller caller) {
  return differentiate({"grad", caller}, loss, at).second;
}

std::pair<Tensor, Tensors> value_and_grad(const Loss& loss, const Tensors& at, Caller caller) {
  return differentiate({"value_and_grad", caller}, loss, at);
}

std::pair<Tensors, Tensors> vjp(const TensorFunction& function, const Tensors& at, const Tensors& cotangents,
                                Caller caller) {
  const Call call{"vjp", caller};
  if (!function) call.fail<Error>("there is no function");
  return differentiate(call, function, at,
                       [&](const Tensors& results) { return fitted_cotangents(call, results, cotangents); });
}

std::pair<Tensors, TensorFunction> vjp(const TensorFunction& function, const Tensors& at,
                                       detail::NoList place) {
  const Call call{"vjp", place.caller};
  if (!function) call.fail<Error>("there is no function");
  check_arguments(call, at);
  const WholeExpression whole;
  evaluate_if_a_step_ended(call, whole, at);
  detail::Recording recording;
  auto pass = std::make_shared<const ForwardPass>(run_forward(call, recording, function, at));
  recording.leave_to_outer_ones();
  count_as_one_step(pass->results);
  const auto pull_back = [call, pass](const Tensors& cotangents) {
    const WholeExpression backward;
    ForwardPass copy = *pass;
    Tensors gradients = run_backward(call, copy, fitted_cotangents(call, pass->results, cotangents));
    count_as_one_step(gradients);
    return gradients;
  };
  return {pass->results, pull_back};
}

Tensor stop_gradient(Arg x) {
  return detail::Captures::excuse(detached(Term("stop_gradient", x)).tensor(), x.caller());
}

TensorFunction custom_gradient(TensorFunction function, GradientRule rule, Caller caller) {
  const Call call{"custom_gradient", caller};
  if (!function || !rule) call.fail<Error>("it needs a function and a rule");
  return [call, function = std::move(function), rule = std::move(rule)](const Tensors& inputs) {
    Tensors constants;
    for (const Tensor& input : inputs)
      constants.push_back(detail::detached({call, call.defined(input)}).tensor());
    Tensors outputs = function(constants);
    for (const Tensor& output : outputs) {
      if (detail::is_watched(call.defined(output)))
        call.fail<Error>(
            "the function uses a tensor whose gradient is being taken, and that is none of its inputs");
    }
    if (outputs.empty() || std::ranges::none_of(inputs, detail::is_watched)) return outputs;
    // The function may return a tensor that others use too.
    for (Tensor& output : outputs) output = detail::record_alias(output, call.caller);
    detail::note_rule({.inputs = {inputs.begin(), inputs.end()},
                       .outputs = {outputs.begin(), outputs.end()},
                       .rule = [call, rule](Backward& backward) { apply_rule(call, rule, backward); }});
    return outputs;
  };
}

}  // namespace plait
