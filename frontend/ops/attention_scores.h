// The formulas that attention and its gradient share.
#pragma once

#include <plait/attention.h>

#include "frontend/ops/term.h"

namespace plait::detail {

// No context is longer, and positions that lie so far apart can still be counted.
inline constexpr int64_t kLongestWindow = int64_t{1} << 40;

// Throws unless the operands and the options fit one another.
void check_attention(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options);

// Keys or values, with each head as often as it has heads of queries to serve.
Term for_each_head(const Term& x, const Tensor& q);

// a bᵀ, over the last two axes.
Term pairwise_dots(const Term& a, const Term& b);
// By a dot, `scores @ values`, and by a softmax_dot, `softmax(scores) @ values`.
Term mix_values(ir::Combiner combiner, const Term& scores, const Term& values);

// Times the option, or the default for this depth.
Term times_scale(const Term& x, Extent depth, const AttentionOptions& options);
// tanh(scores / cap), which the cap then multiplies.
Term share_of_cap(const Term& scores, double cap);
Term with_mask(const Term& scores, const AttentionOptions& options);
// The table[..., queries, keys], with `fill` where `causal` or `window` hides a key from a query.
Term within_reach(Term table, double fill, const AttentionOptions& options);

// All of those steps, from queries, and keys that have a head for each of theirs.
Term attention_scores(const Term& q, const Term& k, const AttentionOptions& options);

}  // namespace plait::detail
