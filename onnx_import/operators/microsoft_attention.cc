// The attention operators that ONNX Runtime's optimizer and quantizer write.
#include "onnx_import/operators.h"
#include "onnx_import/operators/heads.h"
#include "onnx_import/operators/movement.h"
#include "onnx_import/operators/quantization.h"

namespace plait::onnx_import {
namespace {

void require_off(Node& n, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (n.flag(name)) refuse("the attribute ", name, " is supported only if it is 0");
  }
}

AttentionOptions options_of(Node& n) {
  const double scale = n.real("scale", 0);
  return {.causal = n.flag("unidirectional"), .scale = scale == 0 ? none : std::optional(scale)};
}

// A padding mask is a length for each sample, or a flag for each key, or for each query and key. What it
// hides has its score lowered by a finite amount.
Masks masks_of(Node& n, size_t padding, std::optional<size_t> bias, const Tensor& k) {
  Masks masks;
  const double filter = n.real("mask_filter_value", -10000);
  if (n.has(padding)) {
    const Tensor& given = n[padding];
    if (given.ndim() < 1 || given.ndim() > 3) refuse("a mask of rank ", given.ndim(), " is not supported");
    const Tensor visible =
        given.ndim() == 1
            ? positions_along(k.t(), 3) < conform(given, 0, k.extent(0)).reshape({k.extent(0), 1, 1, 1})
        : given.ndim() == 2 ? expand_dims(given > 0, {1, 2})
                            : (given > 0).unsqueeze(1);
    masks.add(where(visible, zeros({}, f32, n.device()), filter));
  }
  if (bias && n.has(*bias)) masks.add(n[*bias]);
  return masks;
}

// `projected` has the queries, the keys and the values side by side. The past is [2, batch, heads, ...].
Outputs self_attention(Node& n, const Tensor& projected, size_t padding, size_t past,
                       std::optional<size_t> bias) {
  require_off(n, {"do_rotary", "past_present_share_buffer"});
  n.disregard("rotary_embedding_dim");
  require_rank(projected, 3, "the input");
  const Ints given = n.integers("qkv_hidden_sizes");
  Tensors heads = split_by_lengths(
      projected, 2,
      given.empty() ? Extents(3, projected.extent(2) / 3) : Extents(given.begin(), given.end()));
  for (Tensor& x : heads) x = split_heads(x, n.size("num_heads"));
  const Tensor k = n.has(past) ? joined({n[past][0], heads.at(1)}, 2) : heads.at(1);
  const Tensor v = n.has(past) ? joined({n[past][1], heads.at(2)}, 2) : heads.at(2);
  const Tensor result = merge_heads(attend(heads[0], k, v, masks_of(n, padding, bias, k), options_of(n)));
  return {result, n.wants(1) ? stack({k, v}) : Value()};
}

Outputs projected_attention(Node& n) {
  const Tensor projected = multiplied(n[0], n[1]);
  return self_attention(n, n.has(2) ? projected + n[2] : projected, 3, 4, 5);
}

Outputs quantized_attention(Node& n) {
  const Tensor sums = integer_product(n[0], n.optional(6), n[1], n.optional(7));
  return self_attention(n, sums.astype(f32) * (scalar(n[3]) * along(n[4], sums, -1)) + n[2], 5, 8, none);
}

Outputs multi_head_attention(Node& n) {
  const int64_t count = n.size("num_heads");
  const Tensors given = n[0].ndim() == 5 ? unstack(n[0], 3)
                        : n.has(1) && n[1].ndim() == 5
                            ? Tensors{n[0], n[1][{ellipsis, 0, Slice()}], n[1][{ellipsis, 1, Slice()}]}
                            : Tensors{n[0], n[1], n[2]};
  // Keys and values of rank 4 that were not packed are a cache, which has had its bias.
  const bool is_cached = n[0].ndim() == 3 && n[1].ndim() == 4;
  Tensors heads;
  Extent offset = 0;
  for (const Tensor& x : given) {
    if (is_cached && !heads.empty()) {
      heads.push_back(x);
      continue;
    }
    const Tensor flat = x.flatten(2, -1);
    heads.push_back(split_heads(n.has(3) ? flat + n[3].narrow(0, offset, flat.extent(2)) : flat, count));
    offset = offset + flat.extent(2);
  }
  const Tensor k = n.has(6) ? joined({n[6], heads.at(1)}, 2) : heads.at(1);
  const Tensor v = n.has(7) ? joined({n[7], heads.at(2)}, 2) : heads.at(2);
  const AttentionOptions options = options_of(n);
  if (options.causal)
    require_equal(heads[0].extent(2), heads[1].extent(2),
                  "a causal attention needs a new key for each query");
  return {merge_heads(attend(heads[0], k, v, masks_of(n, 4, 5, k), options)), k, v};
}

// The cache of each sample has its own length, after which the new entries go.
Tensor appended(const std::optional<Tensor>& past, const Tensor& added, const Tensor& starts, Extent length) {
  const Extent count = added.extent(2);
  const Tensor places = arange(length, i64, added.device()).unsqueeze(1) - starts;
  const Tensor recent = take_along_axis(added, clip(places, 0, count - 1), 2);
  const Tensor fresh = where((places >= 0) & (places < count), recent, 0);
  if (!past) return fresh;
  const Tensor old =
      pad(conform(*past, 0, added.extent(0)), {{0, 0}, {0, 0}, {0, length - past->extent(2)}, {0, 0}});
  return where(places < 0, old, fresh);
}

Outputs grouped_attention(Node& n) {
  require_off(n, {"qk_output", "sliding_window_cache"});
  if (n.integer("smooth_softmax", -1) == 1 || !n.flag("causal", true))
    refuse("only a causal, plain softmax is supported");
  const int64_t query_heads = n.size("num_heads");
  const int64_t key_heads = n.size("kv_num_heads");
  Tensors heads = n.has(1) ? Tensors{split_heads(n[0], query_heads), split_heads(n[1], key_heads),
                                     split_heads(n[2], key_heads)}
                           : split_by_lengths(split_heads(n[0], query_heads + 2 * key_heads), 1,
                                              {query_heads, key_heads, key_heads});
  const Extent batch = heads[0].extent(0);
  const Extent count = heads[0].extent(2);
  for (Tensor& x : heads) x = conform(conform(x, 0, batch), 2, count);
  const Extent total = as_extents(scalar(n[6])).front();
  const Tensor lengths = reshaped(n[5], {batch, 1, 1, 1}).astype(i64) + 1;
  // A prompt starts at 0, even if it is padded.
  const Tensor starts = where(scalar(n[6]) == count, 0, lengths - count);
  const Tensor queries = positions_along(heads[0], 2) + starts;
  const bool is_interleaved = n.flag("rotary_interleaved");
  if (n.flag("do_rotary")) {
    const Tensor positions = n.has(9) ? stretch(n[9], {batch, count}) : queries.reshape({batch, count});
    for (Tensor* x : {&heads[0], &heads[1]})
      *x = rotated(*x, take(n[7], positions), take(n[8], positions), is_interleaved);
  }
  const Extent length = n.has(3) ? max_extent(total, n[3].extent(2)) : total;
  const Tensor k = appended(n.optional(3), heads[1], starts, length);
  const Tensor v =
      appended(n.has(4) ? std::optional(conform(n[4], 2, n[3].extent(2))) : none, heads[2], starts, length);

  Masks masks;
  const Tensor keys = arange(total, i64, n.device());
  masks.add(keys <= queries);
  if (const int64_t window = n.size("local_window_size", -1, -1); window >= 0)
    masks.add(keys > queries - window);
  if (n.has(10)) masks.add(n[10]);
  AttentionOptions options = options_of(n);
  if (n.real("softcap", 0) != 0) options.softcap = n.real("softcap");
  return {merge_heads(attend(heads[0], k.narrow(2, 0, total), v.narrow(2, 0, total), masks, options)), k, v};
}

Tensor rotary_by_positions(Node& n) {
  require_off(n, {"is_packed_batching"});
  if (n.real("scale", 1) != 1) refuse("only scale = 1 is supported");
  const bool is_packed = n[0].ndim() == 3;
  const int64_t width = n.size("rotary_embedding_dim", 0, 0);
  const int64_t given = n.size("num_heads", 0, 0);
  require_rank(n[2], 2, "cos_cache");
  if (n[2].size(1) == 0) refuse("cos_cache is empty");
  const Tensor heads =
      is_packed
          ? split_heads(n[0], given != 0 ? given : std::max<int64_t>(n[0].size(2) / (2 * n[2].size(1)), 1))
          : n[0];
  require_rank(heads, 4, "the input");
  // One position is that of the first token.
  const bool is_offset = n[1].ndim() < 2;
  const Tensor positions = is_offset ? (scalar(n[1]) + arange(heads.extent(2), i64, n.device())).unsqueeze(0)
                                     : conform(n[1], 1, heads.extent(2));
  const auto table = [&](size_t input) {
    return take(n[input], positions).narrow(2, 0, (width == 0 ? heads.extent(3) : width) / 2);
  };
  const Tensor result = rotated(heads, table(2), table(3), n.flag("interleaved"));
  return is_packed ? merge_heads(result) : result;
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention",
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
       "rotary_embedding_dim scale unidirectional",
       projected_attention},
      {"com.microsoft.GroupQueryAttention",
       "causal do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale "
       "sliding_window_cache smooth_softmax softcap",
       grouped_attention},
      {"com.microsoft.MultiHeadAttention", "mask_filter_value num_heads scale unidirectional",
       multi_head_attention},
      {"com.microsoft.QAttention",
       "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
       quantized_attention},
      {"com.microsoft.RotaryEmbedding", "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
       rotary_by_positions},
  };
}

}  // namespace plait::onnx_import
