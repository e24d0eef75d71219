// Transformations of functions. They compose with each other, with gradients, with loops and with trace. Each
// calls its function once.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <plait/gradients.h>

#pragma GCC visibility push(default)
namespace plait {

// Each list has an axis for each tensor, or one for all. An argument with `none` is shared by the whole
// batch, and a result with `none` must be the same for all of it.
struct MapOptions {
  std::vector<std::optional<int>> in_axes = {0};
  std::vector<std::optional<int>> out_axes = {0};
};

namespace detail {
// One call of vmap(function). It reads out_axes only once the function has returned.
Tensors call_mapped(std::string_view op, const TensorFunction& function, const Tensors& arguments,
                    const MapOptions& options, Caller caller);
}  // namespace detail

// The function, applied to each slice along an axis of its arguments, with the results stacked. It is called
// with traced tensors. Each slice leaves a while_loop, or takes a branch of a cond, by itself.
[[nodiscard]] TensorFunction vmap(TensorFunction function, MapOptions options = {},
                                  Caller = Caller::current());

// The function, whose gradient computes its intermediate values again, and does not keep them. It is called
// with traced tensors.
[[nodiscard]] TensorFunction remat(TensorFunction function, Caller = Caller::current());

// The function's results, and their derivatives in the direction of the tangents: forward mode. A tangent has
// its argument's shape. One that holds nothing counts as zeros.
[[nodiscard]] std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& at,
                                              const Tensors& tangents, Caller = Caller::current());

// Element [r][a] is the derivative of result r by argument a. It has the result's axes and then the
// argument's, and the argument's dtype. The mode is forward or reverse, whichever is cheaper or possible.
[[nodiscard]] std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& at,
                                            Caller = Caller::current());
[[nodiscard]] Tensor jacobian(const std::function<Tensor(const Tensor&)>& function, const Tensor& at,
                              Caller = Caller::current());

// Element [a][b] is the second derivative by arguments a and b. It has the result's axes, and then theirs.
[[nodiscard]] std::vector<Tensors> hessian(const Loss& function, const Tensors& at,
                                           Caller = Caller::current());
[[nodiscard]] Tensor hessian(const std::function<Tensor(const Tensor&)>& function, const Tensor& at,
                             Caller = Caller::current());

// These take the same kinds of function as trace does.
template <detail::PlainFunction F>
[[nodiscard]] TensorFunction vmap(F function, MapOptions options = {}, Caller caller = Caller::current()) {
  return vmap(detail::kept_on_lists("vmap", std::move(function), caller), std::move(options), caller);
}
template <detail::PlainFunction F>
[[nodiscard]] TensorFunction remat(F function, Caller caller = Caller::current()) {
  return remat(detail::kept_on_lists("remat", std::move(function), caller), caller);
}
template <detail::PlainFunction F>
[[nodiscard]] std::pair<Tensors, Tensors> jvp(F function, const Tensors& at, const Tensors& tangents,
                                              Caller caller = Caller::current()) {
  return jvp(detail::on_lists("jvp", function, caller), at, tangents, caller);
}
template <detail::PlainFunction F>
[[nodiscard]] std::vector<Tensors> jacobian(F function, const Tensors& at,
                                            Caller caller = Caller::current()) {
  return jacobian(detail::on_lists("jacobian", function, caller), at, caller);
}
template <detail::TakesPlainTensors F>
[[nodiscard]] std::vector<Tensors> hessian(F function, const Tensors& at, Caller caller = Caller::current()) {
  return hessian([&](const Tensors& in) { return detail::call_with_list("hessian", function, in, caller); },
                 at, caller);
}

}  // namespace plait
#pragma GCC visibility pop
