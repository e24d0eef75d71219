#include "frontend/gradients/taped_call.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "frontend/gradients/captures.h"
#include "frontend/gradients/forward.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {
namespace {

using laziness::WholeExpression;

void check_arguments(const Call& call, const Tensors& at) {
  for (size_t k = 0; k < at.size(); ++k) {
    if (!is_inexact(call.defined(at[k]).dtype())) {
      call.fail<DTypeError>(
          "argument ", k, " is ", describe(at[k]),
          ", and only floats have gradients: capture it in the function, or convert with astype");
    }
  }
}

// The arguments whose captured originals a result is computed from.
std::vector<size_t> captured_among(const Captures& captures, size_t count, const Tensors& results) {
  std::vector<size_t> captured;
  for (size_t k = 0; k < count; ++k) {
    if (std::ranges::any_of(results, [&](const Tensor& result) { return captures.reaches(k, result); }))
      captured.push_back(k);
  }
  return captured;
}

void refuse_if_ignored(const Call& call, const std::vector<size_t>& captured, const Tensors& watched,
                       const std::vector<TapeEntry>& entries, const Tensors& results) {
  if (captured.empty()) return;
  absl::flat_hash_set<const Node*> used;
  for (const Tensor& result : results) used.insert(TensorAccess::node(result));
  for (const TapeEntry& entry : entries) {
    for (const Tensor& input : entry.inputs) used.insert(TensorAccess::node(input));
  }
  for (const size_t k : captured) {
    if (used.contains(TensorAccess::node(watched[k]))) continue;
    call.fail<Error>("the function ignores its argument ", k, ", ", describe(watched[k]),
                     ", and uses the tensor that was passed for it, which is a constant there: use the "
                     "argument, or if a constant is meant, stop_gradient or item");
  }
}

void evaluate_if_a_step_ended(const Call& call, const WholeExpression& whole, const Tensors& at) {
  // A call of grad marks the end of the previous training step. Evaluating the parameters at this point each
  // time lets all the steps share one plan.
  const auto follows_a_step = [](const Tensor& x) {
    return WholeExpression::follows_a_step(*TensorAccess::node(x));
  };
  if (whole.is_outermost() && std::ranges::any_of(at, follows_a_step)) eval(at, call.caller);
}

Tensors as_results(const Call& call, Tensors derivatives, const Tensors& of) {
  for (size_t k = 0; k < of.size(); ++k) {
    Tensor own =
        derivatives[k].defined() ? record_copy(derivatives[k], call.caller) : or_zeros({}, {call, of[k]});
    TensorAccess::swap(derivatives[k], own);
  }
  return derivatives;
}

}  // namespace

Differentiation::Differentiation(const Call& call, const TensorFunction& function, const Tensors& at) {
  if (!function) call.fail<Error>("there is no function");
  check_arguments(call, at);
  evaluate_if_a_step_ended(call, whole_, at);
  for (const Tensor& x : at) taped_.watched.push_back(recording_.watch(x, call.caller));
  std::optional<Captures> captures(std::in_place, at);
  taped_.results = function(taped_.watched);
  const std::vector<size_t> captured = captured_among(*captures, at.size(), taped_.results);
  captures.reset();
  for (size_t k = 0; k < taped_.results.size(); ++k) {
    if (!taped_.results[k].defined()) call.fail<Error>("result ", k, " of the function holds nothing");
  }
  taped_.entries = recording_.finish();
  refuse_if_ignored(call, captured, taped_.watched, taped_.entries, taped_.results);
}

void Differentiation::finish() {
  recording_.leave_to_outer_ones();
  count_as_one_step(taped_.results);
}

void Differentiation::count_as_one_step(const Tensors& tensors) {
  for (const Tensor& x : tensors) WholeExpression::count_as_one_step(*TensorAccess::node(x));
}

Tensors gradients_of(const Call& call, TapedCall taped, const Tensors& cotangents) {
  return as_results(
      call, pull_back(std::move(taped.entries), taped.watched, taped.results, cotangents, call.caller),
      taped.watched);
}

Tensors tangents_of(const Call& call, const TapedCall& taped, const Tensors& tangents) {
  return as_results(call, push_forward(taped.entries, taped.watched, tangents, taped.results), taped.results);
}

Tensor fitted(const Call& call, const Tensor& given, const Tensor& x, const std::string& what) {
  call.check_same_device(x, given);
  if (!is_inexact(x.dtype()) || !is_inexact(given.dtype()))
    call.fail<DTypeError>(what, " is ", describe(given), " for ", describe(x), ", and both must be floats");
  if (!is_complex(x.dtype())) call.real(given);
  bool agrees = given.ndim() == x.ndim();
  for (int axis = 0; agrees && axis < x.ndim(); ++axis)
    agrees = call.agree(given.extent(axis), x.extent(axis));
  if (!agrees)
    call.fail<ShapeError>(what, " is ", describe(given), ", and must have the shape of ", describe(x));
  return record_reshape(promoted(call, given, x.dtype()), x.shape(), call.caller);
}

}  // namespace plait::detail
