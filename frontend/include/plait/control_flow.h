// Loops and branches inside the graph. Each of these calls its functions once, with traced tensors, and
// records one op that runs what they recorded. Its results are pending like any others.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <utility>
#include <variant>

#include <plait/caller.h>
#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// One end of a fori_loop's range: a number, a named extent, or an integer tensor of rank 0.
struct LoopBound {
  template <std::integral T>
  LoopBound(T number) : value(Extent(number)) {}
  LoopBound(Extent extent) : value(extent) {}
  LoopBound(Tensor tensor) : value(std::move(tensor)) {}

  std::variant<Extent, Tensor> value;
};

struct ScanOptions {
  bool reverse = false;  // It goes from the last slice to the first. The ys keep the order of the xs.
  std::optional<Extent> length = {};  // It is needed if there are no xs.
};

// For i from `first` to below `end`, state = body(i, state). i is an i64 of rank 0. The state keeps its
// shapes and dtypes. If a bound is a tensor, and no formula of counters, this is a while_loop.
[[nodiscard]] Tensors fori_loop(const LoopBound& first, const LoopBound& end,
                                const std::function<Tensors(const Tensor& i, Tensors state)>& body,
                                const Tensors& state, Caller = Caller::current());
[[nodiscard]] Tensor fori_loop(const LoopBound& first, const LoopBound& end,
                               const std::function<Tensor(const Tensor& i, Tensor state)>& body,
                               const Tensor& state, Caller = Caller::current());

// While condition(state), which is one boolean, state = body(state). It has no gradient in reverse mode.
[[nodiscard]] Tensors while_loop(const std::function<Tensor(const Tensors& state)>& condition,
                                 const std::function<Tensors(Tensors state)>& body, const Tensors& state,
                                 Caller = Caller::current());
[[nodiscard]] Tensor while_loop(const std::function<Tensor(const Tensor& state)>& condition,
                                const std::function<Tensor(Tensor state)>& body, const Tensor& state,
                                Caller = Caller::current());

// For each slice x along the first axis of the xs, [state, y] = body(state, x). Returns the last state, and
// the ys stacked along a new first axis.
[[nodiscard]] std::pair<Tensors, Tensors> scan(
    const std::function<std::pair<Tensors, Tensors>(Tensors state, const Tensors& x)>& body,
    const Tensors& state, const Tensors& xs, const ScanOptions& options = {}, Caller = Caller::current());
[[nodiscard]] std::pair<Tensor, Tensor> scan(
    const std::function<std::pair<Tensor, Tensor>(Tensor state, const Tensor& x)>& body, const Tensor& state,
    const Tensor& xs, const ScanOptions& options = {}, Caller = Caller::current());

// if_true(operands) or if_false(operands), by one boolean. Only that one is computed. The results of the two
// must have the same shapes and dtypes.
[[nodiscard]] Tensors cond(Arg predicate, const std::function<Tensors(Tensors)>& if_true,
                           const std::function<Tensors(Tensors)>& if_false, const Tensors& operands = {});
[[nodiscard]] Tensor cond(Arg predicate, const std::function<Tensor(Tensor)>& if_true,
                          const std::function<Tensor(Tensor)>& if_false, const Tensor& operand);

// A formula of the counters of loops, such as 2 * i + 1, as an extent: for the bounds of a Slice.
[[nodiscard]] Extent as_extent(Arg formula);

}  // namespace plait
#pragma GCC visibility pop
