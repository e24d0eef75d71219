// Normalizations.
#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

constexpr double kEpsilon = 1e-5F;

// The type of the statistics. Half types would only lose digits, so the arithmetic is in f32 at least.
DType stash_type(Node& n) { return element_type(n.integer("stash_type", 1)).dtype; }

Tensor fitted(const Tensor& parameter, const Tensor& x) { return stretch(widened(parameter), extents_of(x)); }

struct Normalized {
  Tensor output;
  Tensor mean;
  Tensor inverse_deviation;
};

// Over the axes from `axis` on. Unless it is centered, it divides by the root of the mean square.
Normalized normalize(Tensor x, int axis, bool is_centered, double epsilon, const Tensor& scale,
                     const std::optional<Tensor>& bias) {
  x = widened(x);
  for (int last = -1; last >= std::max(axis - x.ndim(), -scale.ndim()); --last) {
    if (!x.extent(last).is_number() && !is_same(scale.extent(last), 1))
      x = conform(x, last, scale.extent(last));
  }
  const std::vector<int> axes = axes_from(x, axis);
  const Tensor inverse =
      rsqrt((is_centered ? x.var(axes, keepdims) : square(x).mean(axes, keepdims)) + epsilon);
  const Tensor unit =
      is_centered ? layer_norm(x.flatten(axis, -1), none, none, epsilon).reshape(x.shape()) : x * inverse;
  const Tensor scaled = unit * fitted(scale, x);
  return {bias ? scaled + fitted(*bias, x) : scaled, x.mean(axes, keepdims), inverse};
}

Normalized normalize_input(Node& n, bool is_centered) {
  const int axis = axis_of(n[0], n.integer("axis", -1));
  return normalize(stash_type(n) == f64 ? n[0].astype(f64) : n[0], axis, is_centered,
                   n.real("epsilon", kEpsilon), n[1], is_centered ? n.optional(2) : none);
}

Outputs layer_normalized(Node& n) {
  const auto [output, mean, inverse] = normalize_input(n, true);
  return {output.astype(n[0].dtype()), mean.astype(stash_type(n)), inverse.astype(stash_type(n))};
}

Outputs rms_normalized(Node& n) {
  const auto [output, mean, inverse] = normalize_input(n, false);
  return {output.astype(n[1].dtype()), inverse.astype(stash_type(n))};
}

// The skip may lack the batch, or have one of 1.
Outputs skip_normalized(Node& n, bool is_centered) {
  Tensor sum = widened(n[0]) + fitted(n[1], n[0]);
  if (const size_t bias = is_centered ? 4 : 3; n.has(bias)) sum = sum + fitted(n[bias], sum);
  const auto [output, mean, inverse] =
      normalize(sum, axis_of(sum, -1), is_centered, n.real("epsilon", 1e-12F), n[2],
                is_centered ? n.optional(3) : none);
  return {output.astype(n[0].dtype()), is_centered ? mean : zeros_like(mean), inverse,
          sum.astype(n[0].dtype())};
}

Outputs embedded_and_normalized(Node& n) {
  const Tensor& ids = n[0];
  require_rank(ids, 2, "input_ids");
  const auto rows = [&](size_t table, size_t indices) {
    return widened(take(n[table], stretch(n[indices], extents_of(ids))));
  };
  Tensor sum = rows(2, 0) + (n.has(8) ? rows(3, 8) : widened(n[3].narrow(0, 0, ids.extent(1))));
  if (n.has(4) && n.value(1).is_present()) sum = sum + rows(4, 1);
  n.disregard("mask_index_type");  // It only says whether the mask index is wanted.
  const Tensor lengths = n.has(7) ? (n[7] != 0).sum(-1).astype(i32) : zeros({ids.extent(0)}, i32, n.device());
  const Tensor output = normalize(sum, 2, true, n.real("epsilon", 1e-12F), n[5], n[6]).output;
  return {output.astype(n[2].dtype()), lengths, sum.astype(n[2].dtype())};
}

Outputs batch_normalized(Node& n) {
  if (n.integer("spatial", 1) != 1) refuse("only spatial = 1 is supported");
  const Tensor given = n[0].ndim() == 1 ? n[0].unsqueeze(1) : n[0];
  const Tensor x = conform(widened(given), 1, n[1].extent(0));
  const auto each = [&](size_t input) { return conform(n[input], 0, x.extent(1)).astype(x.dtype()); };
  const auto finish = [&](const Tensor& y) {
    return reshaped(y.astype(n[0].dtype()), n[0].ndim() == 1 ? extents_of(n[0]) : extents_of(x));
  };
  const double epsilon = n.real("epsilon", kEpsilon);
  const double momentum = n.real("momentum", 0.9F);
  if (!n.flag("training_mode")) return finish(batch_norm(x, each(3), each(4), each(1), each(2), epsilon));
  const auto [output, mean, variance] = batch_norm_training(x, each(1), each(2), epsilon);
  const auto running = [&](size_t input, const Tensor& now) {
    return (each(input) * momentum + now * (1 - momentum)).astype(n[input].dtype());
  };
  return {finish(output), running(3, mean), running(4, variance)};
}

Tensor instance_normalized(Node& n) {
  const Tensor x = conform(widened(n[0]), 1, n[1].extent(0));
  const Tensor unit =
      layer_norm(x.flatten(2, -1), none, none, n.real("epsilon", kEpsilon)).reshape(x.shape());
  return (unit * along(widened(n[1]), x, 1) + along(widened(n[2]), x, 1)).astype(n[0].dtype());
}

// Before opset 21, the scale and the bias have an entry for each group.
Tensor group_normalized(Node& n) {
  const int64_t groups = n.size("num_groups");
  const Tensor x = stash_type(n) == f64 ? n[0].astype(f64) : widened(n[0]);
  const auto each = [&](size_t input) {
    return repeat(n[input].astype(x.dtype()), n.version() < 21 ? x.extent(1) / groups : 1, 0);
  };
  return group_norm(conform(x, 1, each(1).extent(0)), groups, each(1), each(2), n.real("epsilon", kEpsilon))
      .astype(n[0].dtype());
}

Tensor standardized(Node& n) {
  const Tensor x = widened(n[0]);
  std::vector<int> axes = axes_of(x, n.has_attribute("axes") ? n.integers("axes") : Ints{0, 2, 3});
  if (axes.empty()) axes = axes_from(x, 0);
  return ((x - x.mean(axes, keepdims)) / (x.stddev(axes, keepdims) + n.real("epsilon", 1e-9F)))
      .astype(n[0].dtype());
}

Tensor unit_vectors(Node& n) {
  const Tensor x = widened(n[0]);
  const int axis = axis_of(x, n.integer("axis", -1));
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) refuse("p must be 1 or 2");
  const Tensor norm = p == 1 ? abs(x).sum(axis, keepdims) : sqrt(square(x).sum(axis, keepdims));
  return where(norm == 0, 0, x / norm).astype(n[0].dtype());
}

Tensor locally_normalized(Node& n) {
  const Tensor x = widened(n[0]);
  const int64_t size = n.size("size");
  Padding padding(x.ndim(), {0, 0});
  padding.at(1) = {(size - 1) / 2, size / 2};
  const Tensor mean_square = pad(square(x), padding).unfold(1, size, 1).mean(-1);
  return (x / pow(n.real("bias", 1) + n.real("alpha", 1e-4F) * mean_square, n.real("beta", 0.75)))
      .astype(n[0].dtype());
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", "epsilon momentum spatial training_mode", batch_normalized, 7},
      {"GroupNormalization", "epsilon num_groups stash_type", group_normalized},
      {"InstanceNormalization", "epsilon", instance_normalized},
      {"LRN", "alpha beta bias size", locally_normalized},
      {"LayerNormalization", "axis epsilon stash_type", layer_normalized},
      {"LpNormalization", "axis p", unit_vectors},
      {"MeanVarianceNormalization", "axes epsilon", standardized},
      {"RMSNormalization", "axis epsilon stash_type", rms_normalized},
      {"SimplifiedLayerNormalization", "axis epsilon stash_type", rms_normalized},
      {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", embedded_and_normalized},
      {"com.microsoft.SkipLayerNormalization", "epsilon", [](Node& n) { return skip_normalized(n, true); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon",
       [](Node& n) { return skip_normalized(n, false); }},
  };
}

}  // namespace plait::onnx_import
