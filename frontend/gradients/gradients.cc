#include <memory>
#include <utility>

#include <plait/gradients.h>
#include <plait/transforms.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/captures.h"
#include "frontend/gradients/taped_call.h"
#include "frontend/ops/promotion.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Differentiation, detail::is_float, detail::TapedCall,
    detail::Term;
using detail::laziness::WholeExpression;

// `kind` is "cotangent" or "tangent", and `owners` says what the tensors are.
Tensors fitted_to(const Call& call, const Tensors& tensors, const char* owners, const Tensors& given,
                  const char* kind) {
  if (tensors.size() != given.size())
    call.fail<Error>("there are ", given.size(), " ", kind, "s for ", tensors.size(), " ", owners);
  Tensors seeds(tensors.size());
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (given[k].defined())
      seeds[k] = fitted(call, given[k], call.defined(tensors[k]), absl::StrCat(kind, " ", k));
  }
  return seeds;
}

Tensors fitted_cotangents(const Call& call, const Tensors& results, const Tensors& cotangents) {
  return fitted_to(call, results, "results", cotangents, "cotangent");
}

// `seed` checks the function's results, and returns their cotangents.
std::pair<Tensors, Tensors> differentiate(const Call& call, const TensorFunction& function, const Tensors& at,
                                          absl::FunctionRef<Tensors(const Tensors&)> seed) {
  Differentiation differentiation(call, function, at);
  TapedCall& taped = differentiation.taped();
  const Tensors cotangents = seed(taped.results);
  // The entries go as they are used, and with them the values that only they kept.
  Tensors gradients =
      gradients_of(call, {taped.watched, taped.results, std::move(taped.entries)}, cotangents);
  differentiation.finish();
  Differentiation::count_as_one_step(gradients);
  return {std::move(taped.results), std::move(gradients)};
}

std::pair<Tensor, Tensors> differentiate(const Call& call, const Loss& loss, const Tensors& at) {
  if (!loss) call.fail<Error>("there is no function");
  const auto seed = [&](const Tensors& results) {
    const Tensor& value = results.front();
    if (!is_float(value.dtype()))
      call.fail<DTypeError>("the loss must be a real float, and is ", describe(value));
    if (!detail::same(detail::element_count(value.shape()), 1))
      call.fail<ShapeError>("the loss must have one element, and is ", describe(value),
                            ": reduce it, or use vjp");
    return Tensors{Term(call, value).constant(1, value.shape()).tensor()};
  };
  auto [results, gradients] =
      differentiate(call, [&](const Tensors& in) { return Tensors{loss(in)}; }, at, seed);
  return {std::move(results.front()), std::move(gradients)};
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
  return differentiate(call, function, at,
                       [&](const Tensors& results) { return fitted_cotangents(call, results, cotangents); });
}

std::pair<Tensors, TensorFunction> vjp(const TensorFunction& function, const Tensors& at,
                                       detail::NoList place) {
  const Call call{"vjp", place.caller};
  Differentiation differentiation(call, function, at);
  differentiation.finish();
  auto taped = std::make_shared<const TapedCall>(std::move(differentiation.taped()));
  const auto pull_back = [call, taped](const Tensors& cotangents) {
    const WholeExpression backward;
    Tensors gradients = gradients_of(call, *taped, fitted_cotangents(call, taped->results, cotangents));
    Differentiation::count_as_one_step(gradients);
    return gradients;
  };
  return {taped->results, pull_back};
}

std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& at, const Tensors& tangents,
                                Caller caller) {
  const Call call{"jvp", caller};
  const Tensors directions = fitted_to(call, at, "arguments", tangents, "tangent");
  Differentiation differentiation(call, function, at);
  Tensors derivatives = tangents_of(call, differentiation.taped(), directions);
  differentiation.finish();
  Differentiation::count_as_one_step(derivatives);
  return {std::move(differentiation.taped().results), std::move(derivatives)};
}

Tensor stop_gradient(Arg x) {
  return detail::Captures::excuse(detached(Term("stop_gradient", x)).tensor(), x.caller());
}

}  // namespace plait
