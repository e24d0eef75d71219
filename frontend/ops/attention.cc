// Attention is a softmax_dot of scores and values, where the scores are elementwise ops on a dot.
#include <cmath>
#include <limits>
#include <utility>

#include <plait/attention.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/softmax.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::batch_labels, detail::Call, detail::describe, detail::same, detail::Term;

void check_shapes(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto fail = [&](const char* problem) {
    call.fail<ShapeError>(problem, ": q is ", describe(q), ", k is ", describe(k), " and v is ", describe(v));
  };
  if (q.ndim() < 2 || k.ndim() < 2 || v.ndim() < 2) fail("each operand needs at least two axes");
  if (!call.agree(q.extent(-1), k.extent(-1))) fail("queries and keys differ in depth");
  if (!call.agree(k.extent(-2), v.extent(-2))) fail("there must be a value for each key");
}

// Keys or values, with each head as often as it has heads of queries to serve.
Term for_each_head(const Term& x, const Tensor& q) {
  if (x.tensor().ndim() < 3 || q.ndim() < 3) return x;
  const Extent own = x.shape().extent(-3);
  const Extent heads = q.extent(-3);
  if (!detail::are_numbers(own, heads) || own.value() <= 1 || own.value() >= heads.value()) return x;
  const Call& call = x.call();
  if (heads.value() % own.value() != 0) {
    call.fail<ShapeError>("the ", heads.value(), " heads of ", describe(q), " are no multiple of the ",
                          own.value(), " heads of ", describe(x.shape()));
  }
  detail::ExtentList extents = detail::extents_of(x.shape());
  extents.end()[-3] = heads;
  const Tensor repeated = insert_axis(call, x.tensor(), x.tensor().ndim() - 2, heads / own);
  return {call, detail::record_reshape(repeated, Shape(extents), call.caller)};
}

// Two views of one iota, so that the compiler sees a condition on positions and can skip what it hides.
Term is_not_later(const Call& call, Extent queries, Extent keys, Device device) {
  const Tensor times = Term::iota(call, call.add(queries, keys), device).tensor();
  const Term key(call, narrow_view(call, times, 0, queries, keys));
  return key <= Term(call, insert_axis(call, narrow_view(call, times, 0, keys, queries), 1));
}

Term masked(Term scores, const AttentionOptions& options) {
  const Call call = scores.call();
  const auto hidden = [&] { return scores.constant(-std::numeric_limits<double>::infinity()); };
  if (options.mask) {
    const Term mask(call, call.defined(*options.mask));
    call.check_same_device(scores.tensor(), mask.tensor());
    if (detail::kind_of(mask.dtype()) == detail::NumberKind::integer)
      call.fail<DTypeError>("a mask must be boolean or a float, and is ", describe(mask.tensor()));
    if (!broadcasts_to(call, mask.shape(), scores.shape())) {
      call.fail<ShapeError>("cannot broadcast the mask ", describe(mask.tensor()), " to the scores ",
                            describe(scores.shape()));
    }
    scores = mask.dtype() == boolean ? where(mask, scores, hidden())
                                     : scores + Term(call, promoted(call, mask.tensor(), scores.dtype()));
  }
  const Extent queries = scores.shape().extent(-2);
  if (!options.causal || same(queries, 1)) return scores;
  return where(is_not_later(call, queries, scores.shape().extent(-1), scores.tensor().device()), scores,
               hidden());
}

Term scaled(const Term& scores, Extent depth, std::optional<double> scale) {
  const ir::DefaultFloatEnvironment environment;
  if (scale) return scores * scores.scalar(*scale);
  if (depth.is_number()) return scores * scores.scalar(1 / std::sqrt(std::max<int64_t>(depth.value(), 1)));
  const Term count = scores.cast(f64).count(detail::max(depth, 1));
  return scores * scores.rounded_alike(1 / count.apply(ir::Op::sqrt));
}

// The batch, and then three axes.
Shape space_of(detail::ExtentList batch, Extent rows, Extent columns, Extent depth) {
  batch.insert(batch.end(), {rows, columns, depth});
  return Shape(batch);
}

// Lays the last two axes of x along two of the three that end the space.
Term along(const Term& x, const Shape& space, int first, int second) {
  const int batch = static_cast<int>(space.size()) - 3;
  return spread(x, batch_labels(x.tensor().ndim() - 2, batch, {batch + first, batch + second}), space);
}

Term scores_of(const Term& q, const Term& k, const AttentionOptions& options) {
  const Extent depth = q.shape().extent(-1);
  const Shape pairs = space_of(batch_extents(q.call(), q.tensor(), k.tensor(), 2), q.shape().extent(-2),
                               k.shape().extent(-2), depth);
  const Term products = contract(ir::Combiner::dot, along(q, pairs, 0, 2), along(k, pairs, 1, 2), 1);
  return masked(scaled(products, depth, options.scale), options);
}

Term mixed(ir::Combiner combiner, const Term& scores, const Term& values) {
  const Shape mixes =
      space_of(batch_extents(scores.call(), scores.tensor(), values.tensor(), 2), scores.shape().extent(-2),
               values.shape().extent(-1), scores.shape().extent(-1));
  return contract(combiner, along(scores, mixes, 0, 2), along(values, mixes, 2, 1), 1);
}

// Zeros, for a query that sees no key.
Term weights_of(const Term& scores) {
  const int axis = scores.tensor().ndim() - 1;
  const auto over_keys = [&](ir::Combiner combiner, const Term& x) {
    return x.reduce(combiner, ir::VariableSet::of(axis), keepdims);
  };
  const Term zero = scores.constant(0);
  const Term highest = over_keys(ir::Combiner::max, scores);
  const Term powers = exp(
      scores - where(highest == scores.constant(-std::numeric_limits<double>::infinity()), zero, highest));
  const Term total = over_keys(ir::Combiner::sum, powers);
  return as_softmax_of(scores, axis, powers * where(total == zero, zero, 1 / total));
}

// The inputs are q, k, v and any mask. The arguments are whether it is causal, and any scale.
AttentionOptions options_of(std::span<const Tensor> inputs, detail::RuleArguments arguments) {
  return {arguments[0] != 0, inputs.size() > 3 ? std::optional(inputs[3]) : none,
          arguments.size() > 1 ? std::optional(arguments[1]) : none};
}

// The forward pass keeps no scores, so the backward pass computes them again, a layer at a time.
void attention_rule(detail::Backward& backward, detail::RuleArguments arguments) {
  const Call call{"attention", backward.call().caller};
  pull_back_through(backward, [&](const Tensors& in) {
    // Without the barrier these scores would be merged with the forward ones, which would then be stored.
    const Term scores =
        scores_of(Term(call, in[0]).apply(ir::Op::barrier), {call, in[1]}, options_of(in, arguments));
    return Tensors{mixed(ir::Combiner::dot, weights_of(scores), {call, in[2]}).tensor()};
  });
}

bool fits_attention(const detail::TapeEntry& entry, detail::RuleArguments arguments) {
  const Tensor& result = entry.outputs.front();
  if (entry.inputs.size() < 3 || arguments.empty() || !detail::is_wide_float(result)) return false;
  const Call call{"attention", Caller()};
  Tensors in;
  for (const Tensor& x : entry.inputs)
    in.push_back(detail::record_parameter(x.dtype(), x.shape(), x.device(), {}));
  if (std::ranges::count(in.begin(), in.begin() + 3, result.dtype(), &Tensor::dtype) != 3) return false;
  check_shapes(call, in[0], in[1], in[2]);
  const Term scores = scores_of({call, in[0]}, {call, in[1]}, options_of(in, arguments));
  return same(mixed(ir::Combiner::dot, scores, {call, in[2]}).shape(), result.shape());
}

void note_attention(const Term& q, const Term& k, const Term& v, const AttentionOptions& options,
                    const Term& result) {
  if (!detail::may_need_gradient(result.tensor())) return;
  detail::TapeEntry entry{.inputs = {q.tensor(), k.tensor(), v.tensor()}, .outputs = {result.tensor()}};
  if (options.mask) entry.inputs.push_back(*options.mask);
  std::vector<double> arguments = {options.causal ? 1.0 : 0.0};
  if (options.scale) arguments.push_back(*options.scale);
  note_rule(with_named_rule(std::move(entry), detail::kAttentionRule, arguments));
}

}  // namespace

const detail::NamedRule detail::kAttentionRule{"attention", attention_rule, fits_attention};

Tensor attention(Arg queries, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const Call call{"attention", queries.caller()};
  const Tensor& q = queries.tensor();
  detail::ContractionTypes types(call, q);
  types.add(k);
  types.add(v);
  types.make_float();
  check_shapes(call, q, k, v);
  const Term keys = for_each_head(types.working(k), q);
  const Term values = for_each_head(types.working(v), q);

  const Term given = types.working(q);
  const Term result = mixed(ir::Combiner::softmax_dot, scores_of(given, keys, options), values);
  note_attention(given, keys, values, options, result);
  return types.finish(result);
}

}  // namespace plait
