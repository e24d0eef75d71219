// Attention is a softmax_dot of scores and values, where the scores are elementwise ops on a dot.
#include <algorithm>

#include <plait/attention.h>

#include "frontend/ops/attention_rule.h"
#include "frontend/ops/attention_scores.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::Term;

// Leaves out the first keys, if the window hides them from every query. So a few queries against a long cache
// cost what the window does, whichever kernel takes them.
void drop_old_keys(Extent queries, Term& keys, Term& values, AttentionOptions& options) {
  const Call call = keys.call();
  const Extent all = keys.shape().extent(-2);
  const Extent reached = call.add(queries, *options.window - 1);
  if (detail::is_nonnegative(reached - all) == detail::Certainty::always) return;
  const Extent kept = detail::min(all, reached);
  const auto last_along = [&](const Tensor& x, int axis) {
    return narrow_view(call, x, x.ndim() + axis, all - kept, kept);
  };
  keys = {call, last_along(keys.tensor(), -2)};
  values = {call, last_along(values.tensor(), -2)};
  if (options.mask && options.mask->ndim() > 0 && !detail::same(options.mask->extent(-1), 1))
    options.mask = last_along(*options.mask, -1);
}

}  // namespace

Tensor attention(Arg queries, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const Call call{"attention", queries.caller()};
  const Tensor& q = queries.tensor();
  detail::ContractionTypes types(call, q);
  types.add(k);
  types.add(v);
  types.make_float();
  check_attention(call, q, k, v, options);
  Term keys = types.working(k);
  Term values = types.working(v);
  AttentionOptions settled = options;
  if (options.window) {
    settled.window = std::min(*options.window, detail::kLongestWindow);
    drop_old_keys(q.extent(-2), keys, values, settled);
  }

  const Term keys_by_head = for_each_head(keys, q);
  const Term values_by_head = for_each_head(values, q);
  const Term given = types.working(q);
  const Term result =
      mix_values(ir::Combiner::softmax_dot, attention_scores(given, keys_by_head, settled), values_by_head);
  note_attention_rule(given, keys, values, settled, result);
  return types.finish(result);
}

}  // namespace plait
