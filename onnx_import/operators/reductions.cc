// Reductions and running totals.
#include <algorithm>

#include "onnx_import/operators.h"
#include "onnx_import/operators/movement.h"

namespace plait::onnx_import {
namespace {

using Reduction = Tensor (*)(const Tensor& x, const Axes& axes, KeepDims keep);

KeepDims keeps(Node& n) { return n.flag("keepdims", true) ? keepdims : KeepDims::no; }

Operator reduction(std::string_view name, Reduction reduce) {
  const auto record = [reduce](Node& n) {
    std::vector<int> axes = axes_of(n[0], attribute_or_input(n, "axes", 1).value_or(Ints()));
    if (!n.flag("noop_with_empty_axes") && axes.empty()) axes = axes_from(n[0], 0);
    return reduce(widened(n[0]), axes, keeps(n)).astype(n[0].dtype());
  };
  return {name, "axes keepdims noop_with_empty_axes", record};
}

// The extreme of no elements is the identity, where plait's would be an error.
Tensor extreme(const Tensor& x, const Axes& axes, KeepDims keep, bool is_max) {
  Padding padding(x.ndim(), {0, 0});
  for (const int64_t axis : axes) padding[axis].second = max_extent(1 - x.extent(axis), 0);
  const bool may_be_empty =
      std::ranges::any_of(padding, [](const auto& each) { return !is_same(each.second, 0); });
  const Tensor all = may_be_empty ? pad(x, padding, is_max ? lowest_like(x) : highest_like(x)) : x;
  return is_max ? all.max(axes, keep) : all.min(axes, keep);
}

Tensor as_real(const Tensor& x) { return is_float(x.dtype()) ? x : x.astype(f64); }

auto position_of_extreme(bool is_max) {
  return [is_max](Node& n) {
    const int axis = axis_of(n[0], n.integer("axis", 0));
    const bool takes_last = n.flag("select_last_index");
    const Tensor x = takes_last ? n[0].flip(axis) : n[0];
    const Tensor first = is_max ? x.argmax(axis, keeps(n)) : x.argmin(axis, keeps(n));
    return takes_last ? x.extent(axis) - 1 - first : first;
  };
}

auto running(Tensor (*op)(Arg, Axis), int identity) {
  return [=](Node& n) {
    const int axis = axis_of(n[0], constant_ints(scalar(n[1]), "the axis").front());
    const bool is_reversed = n.flag("reverse");
    Tensor x = is_reversed ? n[0].flip(axis) : n[0];
    if (n.flag("exclusive")) {
      Padding padding(x.ndim(), {0, 0});
      padding[axis].first = 1;
      x = pad(x, padding, identity).narrow(axis, 0, x.extent(axis));
    }
    const Tensor totals = op(x, axis).astype(x.dtype());
    return is_reversed ? totals.flip(axis) : totals;
  };
}

Tensor running_logsumexp(Node& n) {
  const int axis = axis_of(n[0], n.integer("axis", 0));
  const Tensor x = moveaxis(widened(n[0]), axis, 0);
  const Extents shape = extents_of(x);
  const auto step = [](const Tensor& total, const Tensor& next) {
    const Tensor sum = logaddexp(total, next);
    return std::pair(sum, sum);
  };
  const Tensor totals =
      scan(step, lowest_like(x).broadcast_to(Extents(shape.begin() + 1, shape.end())), x).second;
  return moveaxis(totals, 0, axis).astype(n[0].dtype());
}

}  // namespace

Operators reduction_operators() {
  using X = const Tensor&;
  using A = const Axes&;
  return {
      {"ArgMax", "axis keepdims select_last_index", position_of_extreme(true)},
      {"ArgMin", "axis keepdims select_last_index", position_of_extreme(false)},
      {"CumProd", "exclusive reverse", running(cumprod, 1)},
      {"CumSum", "exclusive reverse", running(cumsum, 0)},
      {"LogCumSumExp", "axis", running_logsumexp},
      reduction("ReduceL1", [](X x, A axes, KeepDims keep) { return abs(x).sum(axes, keep); }),
      reduction("ReduceL2",
                [](X x, A axes, KeepDims keep) { return sqrt(square(as_real(x)).sum(axes, keep)); }),
      reduction("ReduceLogSum", [](X x, A axes, KeepDims keep) { return log(as_real(x).sum(axes, keep)); }),
      reduction("ReduceLogSumExp",
                [](X x, A axes, KeepDims keep) { return logsumexp(as_real(x), axes, keep); }),
      reduction("ReduceMax", [](X x, A axes, KeepDims keep) { return extreme(x, axes, keep, true); }),
      reduction("ReduceMean", [](X x, A axes, KeepDims keep) { return x.mean(axes, keep); }),
      reduction("ReduceMin", [](X x, A axes, KeepDims keep) { return extreme(x, axes, keep, false); }),
      reduction("ReduceProd", [](X x, A axes, KeepDims keep) { return x.prod(axes, keep); }),
      reduction("ReduceSum", [](X x, A axes, KeepDims keep) { return x.sum(axes, keep); }),
      reduction("ReduceSumSquare", [](X x, A axes, KeepDims keep) { return square(x).sum(axes, keep); }),
  };
}

}  // namespace plait::onnx_import
