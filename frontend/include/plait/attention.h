// Attention. Its dtypes promote, and its sums round, as those of a matrix product do.
#pragma once

#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

struct AttentionOptions {
  bool causal = false;  // aligned at the end: the last query sees every key
  // It broadcasts to [..., heads, queries, keys]. A boolean is true where a query may see a key, and a float
  // is added to the scores.
  std::optional<Tensor> mask = none;
  std::optional<double> scale = none;  // by default, 1 / sqrt(depth)
};

// softmax(scale * q kᵀ) v, in one kernel that never stores the scores. The shapes are q[..., heads, queries,
// depth], k[..., key heads, keys, depth] and v[..., key heads, keys, width]. With fewer key heads, each
// serves a run of adjacent heads. A query that sees no key gives zeros.
[[nodiscard]] Tensor attention(Arg q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
