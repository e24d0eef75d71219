#include "frontend/ops/attention_scores.h"

#include <cmath>
#include <limits>

#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "ir/float_environment.h"

namespace plait::detail {
namespace {

constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

// The batch, and then these axes.
Shape space_of(ExtentList batch, std::initializer_list<Extent> last) {
  batch.insert(batch.end(), last);
  return Shape(batch);
}

// Lays the last two axes of x along two of the three that end the space.
Term along(const Term& x, const Shape& space, int first, int second) {
  const int batch = static_cast<int>(space.size()) - 3;
  return spread(x, batch_labels(x.tensor().ndim() - 2, batch, {batch + first, batch + second}), space);
}

void check_mask(const Term& q, const Term& keys, const Tensor& mask) {
  const Call& call = q.call();
  call.check_same_device(q.tensor(), call.defined(mask));
  if (kind_of(mask.dtype()) == NumberKind::integer)
    call.fail<DTypeError>("a mask must be boolean or a float, and is ", describe(mask));
  const Shape scores = space_of(batch_extents(call, q.tensor(), keys.tensor(), 2),
                                {q.shape().extent(-2), keys.shape().extent(-2)});
  if (!broadcasts_to(call, shape_of(mask), scores))
    call.fail<ShapeError>("cannot broadcast the mask ", describe(mask), " to the scores ", describe(scores));
}

enum class Direction : uint8_t { ahead, behind };

// Whether the key is at most so far from the query in that direction. This compares two views of one iota,
// so that the compiler sees a condition on positions and can skip what it hides.
Term is_within(const Term& table, int64_t distance, Direction direction) {
  const Call& call = table.call();
  const Extent queries = table.shape().extent(-2);
  const Extent keys = table.shape().extent(-1);
  const Tensor times =
      Term::iota(call, call.add(call.add(queries, keys), distance), table.tensor().device()).tensor();
  const auto key = [&](int64_t later) {
    return Term(call, narrow_view(call, times, 0, queries + later, keys));
  };
  const auto query = [&](int64_t later) {
    return Term(call, insert_axis(call, narrow_view(call, times, 0, keys + later, queries), 1));
  };
  return direction == Direction::ahead ? key(0) <= query(distance) : query(0) <= key(distance);
}

}  // namespace

void check_attention(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options) {
  const auto fail = [&](const char* problem) {
    call.fail<ShapeError>(problem, ": q is ", describe(q), ", k is ", describe(k), " and v is ", describe(v));
  };
  if (q.ndim() < 2 || k.ndim() < 2 || v.ndim() < 2) fail("each operand needs at least two axes");
  if (!call.agree(q.extent(-1), k.extent(-1))) fail("queries and keys differ in depth");
  if (!call.agree(k.extent(-2), v.extent(-2))) fail("there must be a value for each key");
  if (options.mask) check_mask({call, q}, for_each_head({call, k}, q), *options.mask);
  using Limits = std::numeric_limits<float>;
  if (options.softcap && !(*options.softcap >= Limits::min() && *options.softcap <= Limits::max()))
    call.fail<Error>("softcap must be positive and within the range of f32, not ", *options.softcap);
  if (options.window && *options.window < 1)
    call.fail<ShapeError>("the window must be at least 1, not ", *options.window);
}

Term for_each_head(const Term& x, const Tensor& q) {
  if (x.tensor().ndim() < 3 || q.ndim() < 3) return x;
  const Extent own = x.shape().extent(-3);
  const Extent heads = q.extent(-3);
  if (!are_numbers(own, heads) || own.value() <= 1 || own.value() >= heads.value()) return x;
  const Call& call = x.call();
  if (heads.value() % own.value() != 0) {
    call.fail<ShapeError>("the ", heads.value(), " heads of ", describe(q), " are no multiple of the ",
                          own.value(), " heads of ", describe(x.shape()));
  }
  ExtentList extents = extents_of(x.shape());
  extents.end()[-3] = heads;
  const Tensor repeated = insert_axis(call, x.tensor(), x.tensor().ndim() - 2, heads / own);
  return {call, record_reshape(repeated, Shape(extents), call.caller)};
}

Term pairwise_dots(const Term& a, const Term& b) {
  const Shape pairs = space_of(batch_extents(a.call(), a.tensor(), b.tensor(), 2),
                               {a.shape().extent(-2), b.shape().extent(-2), a.shape().extent(-1)});
  return contract(ir::Combiner::dot, along(a, pairs, 0, 2), along(b, pairs, 1, 2), 1);
}

Term mix_values(ir::Combiner combiner, const Term& scores, const Term& values) {
  const Shape mixes =
      space_of(batch_extents(scores.call(), scores.tensor(), values.tensor(), 2),
               {scores.shape().extent(-2), values.shape().extent(-1), scores.shape().extent(-1)});
  return contract(combiner, along(scores, mixes, 0, 2), along(values, mixes, 2, 1), 1);
}

Term times_scale(const Term& x, Extent depth, const AttentionOptions& options) {
  const ir::DefaultFloatEnvironment environment;
  if (options.scale) return x * x.scalar(*options.scale);
  if (depth.is_number()) return x * x.scalar(1 / std::sqrt(std::max<int64_t>(depth.value(), 1)));
  const Term count = x.cast(f64).count(max(depth, 1));
  return x * x.rounded_alike(1 / count.apply(ir::Op::sqrt));
}

Term share_of_cap(const Term& scores, double cap) {
  const ir::DefaultFloatEnvironment environment;
  return (scores * scores.scalar(1 / cap)).apply(ir::Op::tanh);
}

Term with_mask(const Term& scores, const AttentionOptions& options) {
  if (!options.mask) return scores;
  const Call& call = scores.call();
  if (options.mask->dtype() == boolean)
    return where({call, *options.mask}, scores, scores.constant(kHiddenScore));
  return scores + Term(call, promoted(call, *options.mask, scores.dtype()));
}

Term within_reach(Term table, double fill, const AttentionOptions& options) {
  // No key is as many positions ahead of a query as there are queries, or as many behind as there are keys.
  const auto hide_beyond = [&](int64_t distance, Direction direction) {
    const Extent farthest = table.shape().extent(direction == Direction::ahead ? -2 : -1) - 1;
    if (is_nonnegative(distance - farthest) != Certainty::always)
      table = where(is_within(table, distance, direction), table, table.constant(fill));
  };
  if (options.causal || options.window)
    hide_beyond(options.causal ? 0 : *options.window - 1, Direction::ahead);
  if (options.window) hide_beyond(*options.window - 1, Direction::behind);
  return table;
}

Term attention_scores(const Term& q, const Term& k, const AttentionOptions& options) {
  Term scores = times_scale(pairwise_dots(q, k), q.shape().extent(-1), options);
  if (options.softcap) scores = share_of_cap(scores, *options.softcap) * scores.scalar(*options.softcap);
  return within_reach(with_mask(scores, options), kHiddenScore, options);
}

}  // namespace plait::detail
