// Operators that read, write or find elements by position.
#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

std::vector<Index> as_indices(const Tensors& positions) { return {positions.begin(), positions.end()}; }

// A constant index is a view, which fuses where a look-up would need its source stored.
Tensor gathered(Node& n) {
  const Tensor& x = n[0];
  const int axis = axis_of(x, n.integer("axis", 0));
  const bool is_single = is_same(product(extents_of(n[1])), 1);
  const std::optional<Extent> position = is_single ? known_extents(n[1]).front() : none;
  if (!position) return take(x, n[1], axis);
  // Inside a loop or a branch that may not run, a look-up fails only if it is reached.
  const Extent extent = x.extent(axis);
  const bool is_inside = is_always_at_least(extent - 1, *position) && is_always_at_least(*position, -extent);
  if (!is_inside && (n.may_be_skipped() || !position->is_number())) return take(x, n[1], axis);
  Extents shape = extents_of(x);
  shape.insert(shape.erase(shape.begin() + axis), n[1].ndim(), 1);
  return x.narrow(axis, *position, 1).reshape(shape);
}

// The indices may be shorter than the data along the other axes.
Tensor gathered_elements(Node& n) {
  Tensor x = n[0];
  const int axis = axis_of(x, n.integer("axis", 0));
  require_rank(n[1], x.ndim(), "indices");
  for (int other = 0; other < x.ndim(); ++other) {
    if (other != axis && !is_same(x.extent(other), n[1].extent(other)))
      x = x.narrow(other, 0, n[1].extent(other));
  }
  return take_along_axis(x, n[1], axis);
}

// The positions along the first axes, from tuples along the last axis of `indices`.
Tensors positions_in(const Tensor& indices, int64_t batch_axes) {
  if (indices.ndim() <= batch_axes) refuse("indices has too few axes");
  if (indices.size(-1) + batch_axes > 32) refuse("the last axis of indices is too long");
  const Tensor tuples = indices.narrow(-1, 0, std::min<int64_t>(indices.size(-1), 1)).sum(-1);
  Tensors positions;
  for (int axis = 0; axis < batch_axes; ++axis) positions.push_back(positions_along(tuples, axis));
  for (const Tensor& each : unstack(indices, -1)) positions.push_back(each);
  return positions;
}

Tensor gathered_tuples(Node& n) {
  const int64_t batch_axes = n.size("batch_dims", 0, 0);
  const Tensors positions = positions_in(n[1], batch_axes);
  if (n[1].size(-1) == 0) refuse("the last axis of indices is empty");
  Tensor x = n[0];
  for (int axis = 0; axis < batch_axes; ++axis) x = conform(x, axis, n[1].extent(axis));
  return x[as_indices(positions)];
}

// x[rows, ...], with each value combined into the row of its position.
Tensor combined(const Tensor& x, const Tensor& rows, const Tensor& values, std::string_view reduction) {
  if (reduction == "add") return scatter_add(x, rows, values);
  if (reduction == "max") return scatter_max(x, rows, values);
  if (reduction == "min") return scatter_min(x, rows, values);
  if (reduction == "mul") {
    const auto step = [&](const Tensor& i, Tensor state) {
      state.set(rows[i], state[rows[i]] * values[i]);
      return state;
    };
    return fori_loop(0, rows.extent(0), step, x);
  }
  const DType working = is_float(x.dtype()) ? f64 : x.dtype() == u64 ? u64 : i64;
  const Tensor totals = scatter_add(x.astype(working), rows, values.astype(working));
  const Tensor counts = along(scatter_add(ones({x.extent(0)}, working, x.device()), rows, 1), x, 0);
  return (is_float(working) ? totals / counts : floor_divide(totals, counts)).astype(x.dtype());
}

// `positions` are along the first axes of x, and broadcast to `shape`.
Tensor scattered(Node& n, const Tensors& positions, Extents shape) {
  Tensor x = n[0];
  const Extents own = extents_of(x);
  if (positions.size() > own.size()) refuse("there are more indices than axes");
  const std::span<const Extent> slice = std::span(own).subspan(positions.size());
  const Extents outer = shape;
  shape.insert(shape.end(), slice.begin(), slice.end());
  Tensor values = n[2];
  require_rank(values, static_cast<int>(shape.size()), "updates");
  for (int axis = 0; axis < values.ndim(); ++axis) values = conform(values, axis, shape[axis]);
  const std::string_view reduction = n.choice("reduction", {"none", "add", "max", "min", "mul", "mean"});
  if (reduction == "none" && !positions.empty()) {
    x.set(as_indices(positions), values);
    return x;
  }
  // Looking each position up among its axis's own checks it, before it joins the others.
  Tensor rows = zeros(outer, i64, x.device());
  for (size_t axis = 0; axis < positions.size(); ++axis)
    rows = rows * own[axis] + take(arange(own[axis], i64, x.device()), positions[axis]);
  rows = rows.reshape({product(outer)});
  x = x.reshape({product(std::span(own).first(positions.size())), product(slice)});
  values = values.reshape({product(outer), product(slice)});
  if (reduction != "none") return combined(x, rows, values, reduction).reshape(own);
  x.set(rows, values);
  return x.reshape(own);
}

Tensor scattered_elements(Node& n) {
  const int axis = axis_of(n[0], n.integer("axis", 0));
  require_rank(n[1], n[0].ndim(), "indices");
  Tensors positions;
  for (int each = 0; each < n[0].ndim(); ++each)
    positions.push_back(each == axis ? n[1] : positions_along(n[1], each));
  return scattered(n, positions, extents_of(n[1]));
}

Tensor scattered_tuples(Node& n) {
  const Tensors positions = positions_in(n[1], 0);
  const Extents shape = extents_of(n[1]);
  return scattered(n, positions, {shape.begin(), shape.end() - 1});
}

Tensor cache_updated(Node& n) {
  Tensor cache = n[0];
  const int axis = axis_of(cache, n.integer("axis", -2));
  if (axis == 0) refuse("the axis cannot be that of the batch");
  require_rank(n[1], cache.ndim(), "update");
  Tensor update = moveaxis(n[1], axis, 1);
  cache = moveaxis(cache, axis, 1);
  for (int other = 0; other < cache.ndim(); ++other) {
    if (other != 1) update = conform(update, other, cache.extent(other));
  }
  Tensor places = arange(update.extent(1), i64, n.device());
  if (n.has(2)) places = places + reshaped(n[2], {cache.extent(0), 1});
  if (n.choice("mode", {"linear", "circular"}) == "circular") places = places % cache.extent(1);
  cache.set({arange(cache.extent(0), i64, n.device()).unsqueeze(1), places}, update);
  return moveaxis(cache, 1, axis);
}

// An index outside the depth gives no hot element.
Tensor hot(Node& n) {
  const Extent depth = as_extents(scalar(n[1]).astype(i64)).front();
  const int axis = axis_of(n[0], n.integer("axis", -1), 1);
  const Tensor given = n[0].astype(i64).unsqueeze(axis);
  Extents shape(given.ndim() - axis, 1);
  shape.front() = depth;
  const Tensor classes = arange(depth, i64, n.device()).reshape(shape);
  const Tensor values = reshaped(n[2], {2});
  return where(where(given < 0, given + depth, given) == classes, values[1], values[0]);
}

Tensor compressed(Node& n) {
  require_rank(n[1], 1, "condition");
  const Tensor kept = nonzero(n[1]).front();
  if (!n.has_attribute("axis")) return take(n[0].reshape({product(extents_of(n[0]))}), kept);
  return take(n[0], kept, axis_of(n[0], n.integer("axis")));
}

Tensor positions_of_nonzero(Node& n) {
  if (n[0].ndim() > 0) return stack(nonzero(n[0]));
  return nonzero(n[0].reshape({1})).front().unsqueeze(0).narrow(0, 0, 0);
}

Outputs distinct(Node& n) {
  if (n.has_attribute("axis") && (axis_of(n[0], n.integer("axis")) != 0 || n[0].ndim() != 1))
    refuse("the attribute axis is supported only for a vector");
  const auto [values, indices, inverse, counts] = unique(n[0].reshape({product(extents_of(n[0]))}));
  if (n.flag("sorted", true)) return {values, indices, inverse, counts};
  const Tensor order = argsort(indices);
  return {values[order], indices[order], argsort(order)[inverse], counts[order]};
}

Outputs best(Node& n) {
  n.disregard("sorted");  // The order is free if it is 0.
  const Extent count = n.version() < 10 ? n.size("k", none, 0) : as_extents(scalar(n[1])).front();
  const auto [values, indices] = topk(n[0], count, axis_of(n[0], n.integer("axis", -1)),
                                      n.flag("largest", true) ? descending : ascending);
  return {values, indices};
}

Tensor sequences_reversed(Node& n) {
  const Tensor& x = n[0];
  const int time = axis_of(x, n.integer("time_axis", 0));
  const Tensor lengths = along(n[1], x, axis_of(x, n.integer("batch_axis", 1)));
  const Tensor steps = positions_along(x, time);
  return take_along_axis(x, where(steps < lengths, lengths - 1 - steps, steps).broadcast_to(x.shape()), time);
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Compress", "axis", compressed},
      {"Gather", "axis", gathered},
      {"GatherElements", "axis", gathered_elements},
      {"GatherND", "batch_dims", gathered_tuples},
      {"NonZero", "", positions_of_nonzero},
      {"OneHot", "axis", hot},
      {"ReverseSequence", "batch_axis time_axis", sequences_reversed},
      {"Scatter", "axis", scattered_elements},
      {"ScatterElements", "axis reduction", scattered_elements},
      {"ScatterND", "reduction", scattered_tuples},
      {"TensorScatter", "axis mode", cache_updated},
      {"TopK", "axis k largest sorted", best},
      {"Unique", "axis sorted", distinct},
  };
}

}  // namespace plait::onnx_import
