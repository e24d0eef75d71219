// Attention. Its dtypes promote, and its sums round, as those of a matrix product do.
#pragma once

#include <cstdint>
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
  // The scaled scores become softcap * tanh(scores / softcap), before any mask.
  std::optional<double> softcap = none;
  // A query sees only the keys that are fewer than so many positions from its own, counted as for `causal`.
  std::optional<int64_t> window = none;
};

// softmax(scale * q kᵀ) v, in one kernel that never stores the scores. The shapes are q[..., heads, queries,
// depth], k[..., key heads, keys, depth] and v[..., key heads, keys, width]. With fewer key heads, each
// serves a run of adjacent heads. A query that sees no key gives zeros. No time is spent on the keys that
// `causal` or `window` hides, and the gradient of a long context takes memory linear in its length.
[[nodiscard]] Tensor attention(Arg q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
