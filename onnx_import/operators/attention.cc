// ONNX's own attention operators.
#include <cmath>

#include "onnx_import/operators.h"
#include "onnx_import/operators/heads.h"

namespace plait::onnx_import {
namespace {

// A mask that is shorter than the keys hides the rest.
Tensor covering_all_keys(const Tensor& mask, Extent keys) {
  if (mask.ndim() == 0 || is_same(mask.extent(-1), keys)) return mask;
  Padding padding(mask.ndim(), {0, 0});
  padding.back().second = keys - mask.extent(-1);
  return pad(mask, padding, lowest_like(mask));
}

// The scores as the fourth output has them, after so many of their steps.
Tensor scores_after(int64_t steps, const Tensor& q, const Tensor& k, const Masks& masks,
                    const AttentionOptions& options) {
  Tensor scores = multiplied(widened(q), repeat(widened(k), q.extent(1) / k.extent(1), 1).t());
  scores = scores * options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(3))));
  if (steps >= 1 && options.softcap) scores = *options.softcap * tanh(scores / *options.softcap);
  if (const std::optional<Tensor> mask = masks.combined(q, k); steps >= 2 && mask)
    scores = mask->dtype() == boolean ? where(*mask, scores, lowest_like(scores)) : scores + *mask;
  if (steps == 3) scores = where(scores.max(-1, keepdims) == lowest_like(scores), 0, softmax(scores));
  return scores.astype(q.dtype());
}

Outputs attended(Node& n) {
  const bool is_packed = n[0].ndim() == 3;
  const auto heads_of = [&](size_t input, const char* count) {
    if (is_packed) return split_heads(n[input], n.size(count));
    require_rank(n[input], 4, "each of Q, K and V");
    return n.has_attribute(count) ? conform(n[input], 1, n.size(count)) : n[input];
  };
  const Tensor q = heads_of(0, "q_num_heads");
  const Tensor k = n.has(4) ? joined({n[4], heads_of(1, "kv_num_heads")}, 2) : heads_of(1, "kv_num_heads");
  const Tensor v = n.has(5) ? joined({n[5], heads_of(2, "kv_num_heads")}, 2) : heads_of(2, "kv_num_heads");
  AttentionOptions options;
  if (n.has_attribute("scale")) options.scale = n.real("scale");
  if (n.real("softcap", 0) != 0) options.softcap = n.real("softcap");

  Masks masks;
  if (n.has(3)) masks.add(covering_all_keys(n[3], k.extent(2)));
  const Extent past = n.has(4) ? n[4].extent(2) : 0;
  const Tensor keys = positions_along(k.t(), 3);
  Tensor queries = positions_along(q, 2) + past;
  if (n.has(6)) {
    const Tensor lengths = reshaped(n[6], {q.extent(0), 1, 1, 1});
    masks.add(keys < lengths);
    queries = queries + lengths - q.extent(2);
  }
  // plait's causal attention skips the hidden keys, but its last query sees them all.
  const bool is_causal = n.flag("is_causal");
  options.causal = is_causal && !n.has(6) && !n.wants(3) && is_same(past + q.extent(2), k.extent(2));
  if (is_causal && !options.causal) masks.add(keys <= queries);
  if (const int64_t left = n.size("left_window_size", -1, -1); left >= 0) masks.add(keys >= queries - left);
  if (const int64_t right = n.size("right_window_size", -1, -1); right >= 0)
    masks.add(keys <= queries + right);

  // A precision under f32 allows that one.
  const bool is_wide = element_type(n.integer("softmax_precision", 1)).dtype == f64;
  const Tensor result = attend(is_wide ? q.astype(f64) : q, k, v, masks, options).astype(q.dtype());
  const int64_t steps = n.size("qk_matmul_output_mode", 0, 0);
  if (steps > 3) refuse("qk_matmul_output_mode = ", steps, " is not supported");
  return {is_packed ? merge_heads(result) : result, k, v,
          n.wants(3) ? scores_after(steps, q, k, masks, options) : Value()};
}

Tensor rotary(Node& n) {
  const bool is_packed = n[0].ndim() == 3;
  if (!is_packed) n.disregard("num_heads");
  const Tensor heads = is_packed ? split_heads(n[0], n.size("num_heads")) : n[0];
  require_rank(heads, 4, "the input");
  const int64_t width = n.size("rotary_embedding_dim", 0, 0);
  const auto table = [&](size_t input) {
    return conform(n.has(3) ? take(n[input], n[3]) : n[input], -1,
                   (width == 0 ? heads.extent(3) : width) / 2);
  };
  const Tensor result = rotated(heads, table(1), table(2), n.flag("interleaved"));
  return is_packed ? merge_heads(result) : result;
}

// Each head's state is a matrix, which decays and takes in one outer product for each token.
Outputs linear_attention(Node& n) {
  n.disregard("chunk_size");  // a hint
  const std::string_view rule = n.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int64_t query_heads = n.size("q_num_heads");
  const int64_t key_heads = n.size("kv_num_heads");
  const int64_t heads = std::max(n.size("v_num_heads", 0, 0), key_heads);
  const int64_t result_heads = std::max(heads, query_heads);
  // [tokens, batch, wanted, depth]
  const auto by_token = [&](size_t input, int64_t own, int64_t wanted) {
    const Tensor x = conform(conform(n[input], 0, n[0].extent(0)), 1, n[0].extent(1)).astype(f32);
    return repeat(split_heads(x, own), wanted / own, 1).permute({2, 0, 1, 3});
  };
  Tensors xs = {by_token(0, query_heads, result_heads), by_token(1, key_heads, heads),
                by_token(2, heads, heads)};
  const bool decays = rule.starts_with("gated");
  const bool corrects = rule.ends_with("delta");
  if (decays) xs.push_back(exp(by_token(4, heads, heads)));
  if (corrects) xs.push_back(by_token(5, is_same(n[5].extent(2), 1) ? 1 : heads, heads));
  const Extents shape = {n[0].extent(0), heads, xs[1].extent(3), xs[2].extent(3)};
  const Tensor first = n.has(3) ? stretch(n[3], shape).astype(f32) : zeros(shape, f32, n.device());
  const auto step = [&](const Tensors& state, const Tensors& x) {
    const Tensor kept = decays ? state[0] * x[3].unsqueeze(-1) : state[0];
    const Tensor key = x[1].unsqueeze(-1);
    const Tensor news = corrects ? x.back() * (x[2] - (kept * key).sum(-2)) : x[2];
    const Tensor next = kept + key * news.unsqueeze(-2);
    Tensors results = {(repeat(next, result_heads / heads, 1) * x[0].unsqueeze(-1)).sum(-2)};
    if (n.wants(2)) results.push_back(next);
    return std::pair(Tensors{next}, results);
  };
  const auto [last, stacked] = scan(step, Tensors{first}, xs);
  const double given = n.real("scale", 0);
  const Tensor result = stacked[0] * (given != 0 ? given : 1 / std::sqrt(static_cast<double>(xs[0].size(3))));
  const DType state_type = n[n.has(3) ? 3 : 0].dtype();
  return {result.transpose(0, 1).flatten(2, 3).astype(n[0].dtype()), last[0].astype(state_type),
          n.wants(2) ? stacked[1].transpose(0, 1).astype(state_type) : Value()};
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
       "softcap softmax_precision",
       attended, 23},
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       linear_attention},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary, 23},
  };
}

}  // namespace plait::onnx_import
