// The operators of object detectors.
#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

// The lower and the upper ends of boxes[..., 4] along their two axes.
std::pair<Tensor, Tensor> corners_of(const Tensor& boxes, bool has_centers) {
  const Tensor first = boxes.narrow(-1, 0, 2);
  const Tensor second = boxes.narrow(-1, 2, 2);
  if (has_centers) return {first - second / 2, first + second / 2};
  return {minimum(first, second), maximum(first, second)};
}

// In each step, every class of every image keeps its best box that is left, and drops those that it overlaps.
Tensor suppressed(Node& n) {
  require_rank(n[0], 3, "boxes");
  require_rank(n[1], 3, "scores");
  const Tensor& scores = n[1];
  const Tensor order = argsort(scores, 2, descending);
  const Tensor given = conform(conform(conform(n[0], 0, scores.extent(0)), 1, scores.extent(2)), 2, 4);
  const Tensor boxes = take_along_axis(given.unsqueeze(1), order.unsqueeze(3), 2);
  const auto [lower, upper] = corners_of(boxes, n.flag("center_point_box"));
  const Tensor areas = (upper - lower).prod(-1);
  const Tensor most = n.has(2) ? scalar(n[2]) : zeros({}, i64, n.device());
  const Tensor allowed = n.has(3) ? scalar(n[3]) : zeros({}, f32, n.device());
  const Tensor candidates =
      n.has(4) ? take_along_axis(scores, order, 2) > scalar(n[4]) : ones_like(scores, boolean);

  const auto step = [&, &lower = lower, &upper = upper](const Tensors& state) {
    const Tensor& left = state[1];
    const Tensor is_best = left & (cumsum(left, 2) == 1);
    const auto of_best = [&](const Tensor& x) { return where(is_best.unsqueeze(3), x, 0).sum(2, keepdims); };
    const Tensor shared =
        maximum(minimum(upper, of_best(upper)) - maximum(lower, of_best(lower)), 0).prod(-1);
    const Tensor overlaps = shared / (areas + of_best(areas.unsqueeze(3)).squeeze(3) - shared) > allowed;
    return Tensors{state[0] + 1, left & ~is_best & ~overlaps, state[2] | is_best};
  };
  const auto goes_on = [&](const Tensors& state) { return (state[0] < most) & state[1].any(); };
  const Tensors kept = nonzero(
      while_loop(goes_on, step, Tensors{zeros({}, i64, n.device()), candidates, zeros_like(candidates)})[2]);
  return stack({kept[0], kept[1], order[{kept[0], kept[1], kept[2]}]}, 1);
}

// Along one axis of every region: where each sample of each bin lies, and how much each of its two neighbours
// counts. All are [regions, bins, samples, 2].
struct Samples {
  Tensor positions;
  Tensor weights;
  Tensor counts;  // [regions, 1, 1, 1]: the samples that a bin of the region has
  Tensor is_used;
};

Samples samples_along(Node& n, int axis, int64_t bins) {
  const Extent extent = n[0].extent(2 + axis);
  const bool is_centered = n.version() >= 16 && n.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto edge = [&](int column) {
    return expand_dims(widened(n[1][{Slice(), column}]), {1, 2, 3}) * n.real("spatial_scale", 1) -
           (is_centered ? 0.5 : 0);
  };
  const Tensor start = edge(1 - axis);
  const Tensor length = edge(3 - axis) - start;
  const Tensor bin = (is_centered ? length : maximum(length, 1)) / bins;
  const int64_t ratio = n.size("sampling_ratio", 0, 0);
  const Tensor counts = ratio > 0 ? full_like(bin, ratio) : ceil(bin);
  const Extent most =
      ratio > 0 ? ratio : as_extents(pad(counts.flatten().astype(i64), {{1, 0}}, 1).max()).front();
  const Tensor samples = arange(most, bin.dtype(), n.device()).unsqueeze(1);
  const Tensor places = start + expand_dims(arange(bins, bin.dtype(), n.device()), {1, 2}) * bin +
                        (samples + 0.5) * bin / maximum(counts, 1);
  const Tensor inside = clip(places, 0, extent - 1);
  const Tensor taps = floor(inside) + arange(2, bin.dtype(), n.device());
  const Tensor is_used = samples < counts;
  const Tensor weights = where(is_used & (places >= -1) & (places <= extent), 1 - abs(taps - inside), 0);
  return {minimum(taps.astype(i64), extent - 1), weights, counts, is_used};
}

Tensor regions_aligned(Node& n) {
  require_rank(n[0], 4, "X");
  require_rank(n[1], 2, "rois");
  const Samples rows = samples_along(n, 0, n.size("output_height", 1));
  const Samples columns = samples_along(n, 1, n.size("output_width", 1));
  // [regions, channels, then the three axes of the rows, and those of the columns]
  const auto down = [](const Tensor& x) { return expand_dims(x, {1, 5, 6, 7}); };
  const auto across = [](const Tensor& x) { return expand_dims(x, {1, 2, 3, 4}); };
  const Tensor images = expand_dims(conform(n[2], 0, n[1].extent(0)), {1, 2, 3, 4, 5, 6, 7});
  const Tensor channels = expand_dims(arange(n[0].extent(1), i64, n.device()), {1, 2, 3, 4, 5, 6});
  const Tensor terms = widened(n[0])[{images, channels, down(rows.positions), across(columns.positions)}] *
                       down(rows.weights) * across(columns.weights);
  const Axes samples = {3, 4, 6, 7};
  if (n.choice("mode", {"avg", "max"}) == "avg")
    return (terms.sum(samples) / maximum(rows.counts * columns.counts, 1)).astype(n[0].dtype());
  const Tensor largest =
      where(down(rows.is_used) & across(columns.is_used), terms, lowest_like(terms)).max(samples);
  return where((rows.counts > 0) & (columns.counts > 0), largest, 0).astype(n[0].dtype());
}

}  // namespace

Operators detection_operators() {
  return {
      {"NonMaxSuppression", "center_point_box", suppressed},
      {"RoiAlign",
       "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
       regions_aligned},
  };
}

}  // namespace plait::onnx_import
