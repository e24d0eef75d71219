// Operators whose results depend on no input's elements: constants, shapes, ranges and random draws.
#include <algorithm>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

Value constant(Node& n) {
  const auto number = [&](auto given, DType dtype) {
    Value value = full({}, given, dtype, n.device());
    value.number = given;
    return value;
  };
  if (n.has_attribute("value_int")) return number(n.integer("value_int"), i64);
  if (n.has_attribute("value_float")) return number(n.real("value_float"), f32);
  if (n.has_attribute("value_ints")) return tensor(n.integers("value_ints")).to(n.device());
  if (n.has_attribute("value_floats")) {
    const std::vector<double> reals = n.reals("value_floats");
    return tensor(std::vector<float>(reals.begin(), reals.end())).to(n.device());
  }
  return n.constant(n.has_attribute("sparse_value") ? "sparse_value" : "value");
}

Value filled(Node& n) {
  const Value fill = n.has_attribute("value") ? n.constant("value") : zeros({}, f32, n.device());
  return {scalar(fill.tensor).broadcast_to(as_extents(n[0])), fill.narrow_bits};
}

Tensor shape_of(Node& n) {
  const Extents shape = extents_of(n[0]);
  const auto position = [&](int64_t axis) {
    return shape.begin() +
           std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const auto first = position(n.integer("start", 0));
  return vector_of({first, std::max(first, position(n.integer("end", INT64_MAX)))}, n.device());
}

Tensor range(Node& n) {
  if (n.integer("stash_type", 1) != 1) refuse("only stash_type = 1 is supported");
  const Tensor start = widened(scalar(n[0]));
  const Tensor limit = widened(scalar(n[1]));
  const Tensor step = widened(scalar(n[2]));
  const Tensor count = is_float(start.dtype())
                           ? ceil((limit - start) / step).astype(i64)
                           : -floor_divide(start.astype(i64) - limit.astype(i64), step.astype(i64));
  const Tensor steps = arange(as_extents(maximum(count, 0)).front(), i64, n.device());
  if (n.value(0).number == 0 && n.value(2).number == 1) return steps.astype(n[0].dtype());
  return (start + steps.astype(start.dtype()) * step).astype(n[0].dtype());
}

DType dtype_attribute(Node& n, DType fallback) {
  return n.has_attribute("dtype") ? element_type(n.integer("dtype")).dtype : fallback;
}

Tensor eye_like(Node& n) {
  require_rank(n[0], 2, "the input");
  return eye(n[0].extent(0), n[0].extent(1), n.integer("k", 0), dtype_attribute(n, n[0].dtype()), n.device());
}

Tensor normal(Node& n, const Shape& shape, DType dtype) {
  return n.real("mean", 0) + n.real("scale", 1) * randn(n.random_key(), shape, dtype_attribute(n, dtype));
}

Tensor uniform(Node& n, const Shape& shape, DType dtype) {
  const double low = n.real("low", 0);
  return low + (n.real("high", 1) - low) * rand(n.random_key(), shape, dtype_attribute(n, dtype));
}

Tensor bernoulli(Node& n) {
  const Tensor chances = widened(n[0]);
  return (rand(n.random_key(), chances.shape(), chances.dtype()) < chances)
      .astype(dtype_attribute(n, n[0].dtype()));
}

Tensor sampled(Node& n) {
  const Tensor drawn =
      multinomial(n.random_key(), softmax(widened(n[0])), n.size("sample_size", 1), with_replacement);
  return drawn.astype(dtype_attribute(n, i32));
}

Outputs dropout_for_inference(Node& n) {
  const bool drops_nothing = n.value(1).number == 0;
  if (n.has(2) && known_int(n[2]) != 0 && !drops_nothing)
    refuse("training_mode must be a constant that is false");
  n.disregard("ratio");
  n.disregard("seed");
  return {n[0], ones_like(n[0], n.version() < 10 ? n[0].dtype() : boolean)};
}

}  // namespace

Operators constant_operators() {
  return {
      {"Bernoulli", "dtype seed", bernoulli},
      {"Constant", "sparse_value value value_float value_floats value_int value_ints", constant},
      {"ConstantOfShape", "value", filled},
      {"Dropout", "ratio seed", dropout_for_inference, 7},
      {"EyeLike", "dtype k", eye_like},
      {"Multinomial", "dtype sample_size seed", sampled},
      {"RandomNormal", "dtype mean scale seed shape",
       [](Node& n) { return normal(n, n.integers("shape"), f32); }},
      {"RandomNormalLike", "dtype mean scale seed",
       [](Node& n) { return normal(n, n[0].shape(), n[0].dtype()); }},
      {"RandomUniform", "dtype high low seed shape",
       [](Node& n) { return uniform(n, n.integers("shape"), f32); }},
      {"RandomUniformLike", "dtype high low seed",
       [](Node& n) { return uniform(n, n[0].shape(), n[0].dtype()); }},
      {"Range", "stash_type", range},
      {"Shape", "end start", shape_of},
      {"Size", "", [](Node& n) { return full({}, product(extents_of(n[0])), i64, n.device()); }},
  };
}

}  // namespace plait::onnx_import
