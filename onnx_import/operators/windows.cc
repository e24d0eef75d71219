#include "onnx_import/operators/windows.h"

namespace plait::onnx_import {

Padding Windows::padding() const {
  Padding amounts(2, {0, 0});
  for (size_t axis = 0; axis < rank(); ++axis) amounts.emplace_back(before[axis], after[axis]);
  return amounts;
}

Windows explicit_windows(Node& n, const Tensor& x, Ints kernel) {
  const size_t rank = kernel.size();
  if (rank < 1 || rank > 3) refuse("only 1 to 3 spatial axes are supported");
  require_rank(x, static_cast<int>(rank) + 2, "the input");
  const Ints pads = n.sizes("pads", 2 * rank, 0, 0);
  const auto middle = pads.begin() + std::ssize(kernel);
  return {std::move(kernel),
          n.sizes("strides", rank, 1),
          n.sizes("dilations", rank, 1),
          {pads.begin(), middle},
          {middle, pads.end()}};
}

Windows windows_of(Node& n, const Tensor& x, Ints kernel) {
  Windows windows = explicit_windows(n, x, std::move(kernel));
  const std::string_view rule = n.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t axis = 0; axis < windows.rank() && rule != "NOTSET" && !rule.empty(); ++axis) {
    if (!is_same(windows.before[axis] + windows.after[axis], 0)) refuse("it has both auto_pad and pads");
    if (rule == "VALID") continue;
    const Extent length = x.extent(axis + 2);
    const int64_t stride = windows.strides[axis];
    const Extent total = max_extent((length - 1) / stride * stride + windows.span(axis) - length, 0);
    windows.before[axis] = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
    windows.after[axis] = total - windows.before[axis];
  }
  return windows;
}

Ints kernel_of(Node& n, const Tensor& weight) {
  Ints kernel;
  for (const int axis : axes_from(weight, 2)) kernel.push_back(weight.size(axis));
  if (n.has_attribute("kernel_shape") && n.integers("kernel_shape") != kernel)
    refuse("kernel_shape is not that of the weight, ", weight.shape());
  return kernel;
}

}  // namespace plait::onnx_import
