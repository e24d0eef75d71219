// Reductions, and the normalizations built on them. With no axes a reduction takes all of them, and with an
// empty list none. Half types accumulate in f32. Results do not depend on the number of threads.
#pragma once

#include <concepts>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Signed integers and booleans give i64, and unsigned integers u64.
[[nodiscard]] Tensor sum(Arg x);
[[nodiscard]] Tensor sum(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor prod(Arg x);
[[nodiscard]] Tensor prod(Arg x, const Axes& axes, KeepDims keep = {});

// NaN wins. Reducing an axis of extent 0 throws.
[[nodiscard]] Tensor max(Arg x);
[[nodiscard]] Tensor max(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor min(Arg x);
[[nodiscard]] Tensor min(Arg x, const Axes& axes, KeepDims keep = {});
// The row-major position, among the reduced axes, of the first NaN or else of the first extreme, as i64.
[[nodiscard]] Tensor argmax(Arg x);
[[nodiscard]] Tensor argmax(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor argmin(Arg x);
[[nodiscard]] Tensor argmin(Arg x, const Axes& axes, KeepDims keep = {});

// Anything but zero counts as true.
[[nodiscard]] Tensor any(Arg x);
[[nodiscard]] Tensor any(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor all(Arg x);
[[nodiscard]] Tensor all(Arg x, const Axes& axes, KeepDims keep = {});
// How many are true, as i64.
[[nodiscard]] Tensor count_nonzero(Arg x);
[[nodiscard]] Tensor count_nonzero(Arg x, const Axes& axes, KeepDims keep = {});

// Booleans and integers give the default float, but mean, var and stddev give f64 for integers of 32 or 64
// bits.
[[nodiscard]] Tensor mean(Arg x);
[[nodiscard]] Tensor mean(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor logsumexp(Arg x);
[[nodiscard]] Tensor logsumexp(Arg x, const Axes& axes, KeepDims keep = {});
// The sum of squared deviations is divided by the count less `correction`.
[[nodiscard]] Tensor var(Arg x);
[[nodiscard]] Tensor var(Arg x, const Axes& axes, KeepDims keep = {}, double correction = 0);
[[nodiscard]] Tensor stddev(Arg x);
[[nodiscard]] Tensor stddev(Arg x, const Axes& axes, KeepDims keep = {}, double correction = 0);

// max(x, 0) looks like maximum(x, 0), so it is refused. To reduce an axis, write x.max(0) or max(x, {0}).
template <class T>
  requires Number<T> || std::same_as<T, Tensor>
void max(const Tensor&, const T&) = delete;
template <class T>
  requires Number<T> || std::same_as<T, Tensor>
void min(const Tensor&, const T&) = delete;

[[nodiscard]] Tensor softmax(Arg x, Axis axis = -1);
[[nodiscard]] Tensor log_softmax(Arg x, Axis axis = -1);

// Over the last axis: (x - mean) / sqrt(variance + eps) * weight + bias.
[[nodiscard]] Tensor layer_norm(Arg x, const std::optional<Tensor>& weight = none,
                                const std::optional<Tensor>& bias = none, double eps = 1e-5);
// Over the last axis: x / sqrt(mean(x * x) + eps) * weight.
[[nodiscard]] Tensor rms_norm(Arg x, const Tensor& weight, double eps = 1e-6);

// These take [batch, channels, ...], and their statistics, weights and biases are [channels].
// With the statistics given: (x - mean) / sqrt(variance + eps) * weight + bias.
[[nodiscard]] Tensor batch_norm(Arg x, const Tensor& mean, const Tensor& variance,
                                const std::optional<Tensor>& weight = none,
                                const std::optional<Tensor>& bias = none, double eps = 1e-5);
// With the statistics of x itself, over every axis but the channels. They are f32 if x has a half type.
struct NormalizedBatch {
  Tensor output;
  Tensor mean;
  Tensor variance;  // with no correction
};
[[nodiscard]] NormalizedBatch batch_norm_training(Arg x, const std::optional<Tensor>& weight = none,
                                                  const std::optional<Tensor>& bias = none,
                                                  double eps = 1e-5);
// With the statistics of each sample's groups of adjacent channels.
[[nodiscard]] Tensor group_norm(Arg x, int64_t groups, const std::optional<Tensor>& weight = none,
                                const std::optional<Tensor>& bias = none, double eps = 1e-5);

}  // namespace plait
#pragma GCC visibility pop
