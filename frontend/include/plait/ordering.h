// Ops in which the order along an axis matters: running totals, sorting, and choosing the largest.
#pragma once

#include <cstdint>
#include <utility>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Each element combined with all before it along the axis. The dtypes are those of sum and prod, and half
// types accumulate in f32. Results do not depend on the number of threads.
[[nodiscard]] Tensor cumsum(Arg x, Axis axis);
[[nodiscard]] Tensor cumprod(Arg x, Axis axis);
// The largest or smallest so far. NaN wins.
[[nodiscard]] Tensor cummax(Arg x, Axis axis);
[[nodiscard]] Tensor cummin(Arg x, Axis axis);

// Each element less the one before it, taken `order` times over. Booleans give whether they differ.
[[nodiscard]] Tensor diff(Arg x, Axis axis = -1, int64_t order = 1);

// NaN counts as above every number, and -0 as equal to +0. Equal elements keep their order in both.
enum class SortOrder : uint8_t { ascending, descending };
inline constexpr SortOrder ascending = SortOrder::ascending;
inline constexpr SortOrder descending = SortOrder::descending;

[[nodiscard]] Tensor sort(Arg x, Axis axis = -1, SortOrder order = ascending);
// The positions along the axis that sort takes its elements from, as i64.
[[nodiscard]] Tensor argsort(Arg x, Axis axis = -1, SortOrder order = ascending);
// The first k of sort and of argsort, for much less work if k is small. By default those are the largest.
[[nodiscard]] std::pair<Tensor, Tensor> topk(Arg x, Extent k, Axis axis = -1, SortOrder order = descending);

}  // namespace plait
#pragma GCC visibility pop
