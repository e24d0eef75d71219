#include "onnx_import/operators/heads.h"

#include "onnx_import/element_types.h"

namespace plait::onnx_import {

Tensor split_heads(const Tensor& x, int64_t heads) {
  require_rank(x, 3, "an input with packed heads");
  return reshaped(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}).transpose(1, 2);
}

Tensor merge_heads(const Tensor& x) { return x.transpose(1, 2).flatten(2, 3); }

void Masks::add(const Tensor& mask) {
  const bool is_boolean = mask.dtype() == boolean;
  std::optional<Tensor>& total = is_boolean ? visible_ : bias_;
  const Tensor part = is_boolean || is_float(mask.dtype()) ? widened(mask) : mask.astype(f32);
  const Tensors both = total ? aligned({*total, part}) : Tensors();
  total = !total ? part : is_boolean ? both[0] & both[1] : both[0] + both[1];
}

std::optional<Tensor> Masks::combined(const Tensor& q, const Tensor& k) const {
  const Extents shape = {q.extent(0), q.extent(1), q.extent(2), k.extent(2)};
  if (!visible_ && !bias_) return none;
  if (!visible_ || !bias_) return stretch(visible_ ? *visible_ : *bias_, shape);
  return where(stretch(*visible_, shape), stretch(*bias_, shape), lowest_like(*bias_));
}

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Masks& masks,
              AttentionOptions options) {
  for (const Tensor* x : {&q, &k, &v}) require_rank(*x, 4, "a tensor of heads");
  // Only plain numbers of heads can differ.
  const Extent heads = q.extent(1).is_number() && k.extent(1).is_number() ? k.extent(1) : q.extent(1);
  const Tensor keys = conform(conform(conform(k, 0, q.extent(0)), 1, heads), 3, q.extent(3));
  const Tensor values = conform(conform(conform(v, 0, q.extent(0)), 1, heads), 2, k.extent(2));
  options.mask = masks.combined(q, keys);
  return attention(widened(q), widened(keys), widened(values), options).astype(q.dtype());
}

Tensor rotated(const Tensor& heads, const Tensor& cosines, const Tensor& sines, bool is_interleaved) {
  require_rank(cosines, 3, "the table of cosines");
  const Extent pairs = cosines.extent(2);
  const Extents shape = {heads.extent(0), 1, heads.extent(2), pairs};
  const Tensor c = stretch(widened(cosines).unsqueeze(1), shape);
  const Tensor s = stretch(widened(sines).unsqueeze(1), shape);
  const Tensor turned = widened(heads).narrow(3, 0, 2 * pairs);
  const Tensor a = is_interleaved ? turned.slice(3, 0, none, 2) : turned.narrow(3, 0, pairs);
  const Tensor b = is_interleaved ? turned.slice(3, 1, none, 2) : turned.narrow(3, pairs, pairs);
  const Tensors parts = {a * c - b * s, a * s + b * c};
  const Tensor result = is_interleaved ? stack(parts, -1).flatten(3, 4) : concat(parts, 3);
  return concat({result.astype(heads.dtype()), heads.narrow(3, 2 * pairs, heads.extent(3) - 2 * pairs)}, 3);
}

}  // namespace plait::onnx_import
