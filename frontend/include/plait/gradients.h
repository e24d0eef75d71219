// Gradients. Each of these calls a function once, and records the ops of its derivative as any others are
// recorded, so they stay pending, fuse, can be traced, and can be differentiated again.
#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include <plait/lambdas.h>
#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// It gives one float. Only what it computes from its arguments counts, not what it has captured. It is an
// error to ignore an argument, and use the captured tensor that was passed for it.
using Loss = std::function<Tensor(const Tensors&)>;
using TensorFunction = std::function<Tensors(const Tensors&)>;

// The derivative by each of the tensors, which are floats, with that tensor's shape and dtype.
[[nodiscard]] Tensors grad(const Loss& loss, const Tensors& at, Caller = Caller::current());
[[nodiscard]] std::pair<Tensor, Tensors> value_and_grad(const Loss& loss, const Tensors& at,
                                                        Caller = Caller::current());

// The same for a loss that takes a Tensor for each of the list.
template <detail::TakesPlainTensors F>
[[nodiscard]] std::pair<Tensor, Tensors> value_and_grad(F loss, const Tensors& at,
                                                        Caller caller = Caller::current()) {
  return value_and_grad([&](const Tensors& in) { return detail::call_with_list("grad", loss, in, caller); },
                        at, caller);
}
template <detail::TakesPlainTensors F>
[[nodiscard]] Tensors grad(F loss, const Tensors& at, Caller caller = Caller::current()) {
  return grad([&](const Tensors& in) { return detail::call_with_list("grad", loss, in, caller); }, at,
              caller);
}

// With no lists. grad(loss, w) is a Tensor, and grad(loss, w, b) is a tuple of two. value_and_grad returns a
// pair of the loss and that.
template <std::same_as<Tensor> First, std::same_as<Tensor>... Rest>
[[nodiscard]] auto value_and_grad(detail::PlainLoss<First, Rest...> loss, const First& first,
                                  const Rest&... rest) {
  auto [value, gradients] = value_and_grad(std::move(loss.value), Tensors{first, rest...}, loss.caller);
  return std::pair(std::move(value), detail::from_list<1 + sizeof...(Rest)>(std::move(gradients)));
}
template <std::same_as<Tensor> First, std::same_as<Tensor>... Rest>
[[nodiscard]] auto grad(detail::PlainLoss<First, Rest...> loss, const First& first, const Rest&... rest) {
  return detail::from_list<1 + sizeof...(Rest)>(
      grad(std::move(loss.value), Tensors{first, rest...}, loss.caller));
}

// The function's results, and the gradients of the sum of each times its cotangent. A cotangent has its
// result's shape. One that holds nothing counts as zeros, as that of a result which is no float must.
[[nodiscard]] std::pair<Tensors, Tensors> vjp(const TensorFunction& function, const Tensors& at,
                                              const Tensors& cotangents, Caller = Caller::current());
// The results, and a function from cotangents to those gradients, to be called any number of times. While it
// lives, it keeps every value that the function computed from its arguments.
[[nodiscard]] std::pair<Tensors, TensorFunction> vjp(const TensorFunction& function, const Tensors& at,
                                                     detail::NoList = Caller::current());
// Both take the same kinds of function as trace does.
template <detail::PlainFunction F>
[[nodiscard]] std::pair<Tensors, Tensors> vjp(F function, const Tensors& at, const Tensors& cotangents,
                                              Caller caller = Caller::current()) {
  return vjp(detail::on_lists("vjp", function, caller), at, cotangents, caller);
}
template <detail::PlainFunction F>
[[nodiscard]] std::pair<Tensors, TensorFunction> vjp(F function, const Tensors& at,
                                                     detail::NoList place = Caller::current()) {
  return vjp(detail::on_lists("vjp", function, place.caller), at, place);
}

// The same elements, as a constant to every gradient that is being taken.
[[nodiscard]] Tensor stop_gradient(Arg x);

// Gives a gradient for each input, or a tensor that holds nothing for zeros.
using GradientRule =
    std::function<Tensors(const Tensors& inputs, const Tensors& outputs, const Tensors& cotangents)>;
// The function, with the rule in place of its own derivative.
[[nodiscard]] TensorFunction custom_gradient(TensorFunction function, GradientRule rule,
                                             Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
