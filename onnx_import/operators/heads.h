// What the attention operators share. A tensor of heads is [batch, heads, positions, depth].
#pragma once

#include "onnx_import/node.h"

namespace plait::onnx_import {

// From [batch, positions, heads * depth], and back.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor merge_heads(const Tensor& x);

// What hides keys from queries. Each part broadcasts to [batch, heads, queries, keys].
class Masks {
 public:
  // A boolean is true where a query sees a key, and a float is added to the scores.
  void add(const Tensor& mask);
  // One mask for plait's attention.
  std::optional<Tensor> combined(const Tensor& q, const Tensor& k) const;

 private:
  std::optional<Tensor> visible_;
  std::optional<Tensor> bias_;
};

// plait's attention, for operands whose extents may have different names.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Masks& masks,
              AttentionOptions options);

// Rotates pairs among the first elements of each head. The tables are [batch, positions, pairs].
Tensor rotated(const Tensor& heads, const Tensor& cosines, const Tensor& sines, bool is_interleaved);

}  // namespace plait::onnx_import
