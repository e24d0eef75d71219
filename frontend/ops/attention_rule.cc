#include "frontend/ops/attention_rule.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/attention_scores.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/softmax.h"
#include "frontend/ops/view_builder.h"
#include "ir/graph/chain.h"

namespace plait::detail {
namespace {

using ir::Combiner;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
// Chains take nine products where stored weights take five. They make up for that by the blocks that they
// skip, and else only once the tables are far beyond the caches.
constexpr int64_t kLongSkippingContext = 1024;
constexpr int64_t kLongContext = 2048;
static_assert(kLongSkippingContext >= ir::kMinChainSide);

// The inputs are q, k, v and any mask. The arguments are whether it is causal; then, unless it has neither,
// the cap and the window, with 0 for none; and then any scale.
std::vector<double> arguments_for(const AttentionOptions& options) {
  std::vector<double> arguments = {options.causal ? 1.0 : 0.0};
  if (options.softcap || options.window)
    arguments.insert(arguments.end(),
                     {options.softcap.value_or(0), static_cast<double>(options.window.value_or(0))});
  if (options.scale) arguments.push_back(*options.scale);
  return arguments;
}

AttentionOptions options_of(std::span<const Tensor> inputs, RuleArguments arguments) {
  AttentionOptions options{.causal = arguments[0] != 0};
  if (inputs.size() > 3) options.mask = inputs[3];
  if (arguments.size() % 2 == 0) options.scale = arguments.back();
  if (arguments.size() > 2 && arguments[1] != 0) options.softcap = arguments[1];
  if (arguments.size() > 2 && arguments[2] != 0) options.window = static_cast<int64_t>(arguments[2]);
  return options;
}

Term over_keys(Combiner combiner, const Term& table) {
  return table.reduce(combiner, ir::VariableSet::of(table.tensor().ndim() - 1), keepdims);
}

// What may be subtracted from a row of scores: 0, if the query sees no key.
Term as_shift(const Term& statistic) {
  return where(statistic == statistic.constant(kMinusInfinity), statistic.constant(0), statistic);
}

// Zeros, for a query that sees no key.
Term weights_of(const Term& scores) {
  const Term zero = scores.constant(0);
  const Term powers = exp(scores - as_shift(over_keys(Combiner::max, scores)));
  const Term total = over_keys(Combiner::sum, powers);
  return as_softmax_of(scores, scores.tensor().ndim() - 1, powers * where(total == zero, zero, 1 / total));
}

// Computes the weights once and stores them, which is the fastest way for a short context.
void through_stored_weights(Backward& backward, RuleArguments arguments) {
  const Call call{"attention", backward.call().caller};
  pull_back_through(backward, [&](const Tensors& in) {
    // Without the barrier these scores would be merged with the forward ones, which would then be stored.
    const Term scores = attention_scores(Term(call, in[0]).apply(ir::Op::barrier),
                                         for_each_head({call, in[1]}, in[0]), options_of(in, arguments));
    return Tensors{
        mix_values(Combiner::dot, weights_of(scores), for_each_head({call, in[2]}, in[0])).tensor()};
  });
}

// tableᵀ rows, for keys or values of this shape. The one dot also sums over the heads of queries that share a
// head of theirs.
Term summed_for_each_key(Term table, Term rows, const Shape& shape) {
  const Call call = table.call();
  const int rank = table.tensor().ndim();
  const Extent heads = rank > 2 ? table.shape().extent(-3) : Extent(1);
  const Extent own = shape.size() > 2 ? shape.extent(-3) : Extent(1);
  const bool are_shared = !same(own, heads) && (same(own, 1) || are_numbers(own, heads));
  ExtentList space = extents_of(table.shape());
  space.erase(space.end() - 2, space.end());
  space.insert(space.end(), {table.shape().extent(-1), rows.shape().extent(-1)});
  if (are_shared) {
    const Extent group = heads / own;
    for (Term* x : {&table, &rows}) {
      ViewBuilder by_group(call, x->tensor());
      by_group.keep(0, rank - 3);
      by_group.map_axis(rank - 3, own, same(own, 1) ? 1 : group.value());
      by_group.map_axis(rank - 3, group);
      by_group.keep(rank - 2, rank);
      *x = {call, by_group.finish()};
    }
    space[rank - 3] = own;
    space.push_back(group);
  }
  space.push_back(table.shape().extent(-2));

  const int depth = are_shared ? 2 : 1;
  const auto laid_out = [&](const Term& x, int last_axis) {
    Labels labels = batch_labels(rank - 2, rank - 2, {});
    for (int summed = 0; summed < depth; ++summed) labels.push_back(rank + summed);
    labels.push_back(last_axis);
    return spread(x, labels, Shape(space));
  };
  return contract(Combiner::dot, laid_out(table, rank - 2), laid_out(rows, rank - 1), depth);
}

// Stores only two numbers for each query: the logsumexp of its scores, and the dot of its result with its
// cotangent. The first of those, and each of the three gradients, is a chain (ir/graph/chain.h) that computes
// a table of scores for itself.
class ChainedGradients {
 public:
  ChainedGradients(Backward& backward, AttentionOptions options)
      : backward_(backward),
        options_(std::move(options)),
        q_(with_whole_batch(backward.input(0))),
        k_(for_each_head(backward.input(1), backward.input(0).tensor())),
        v_(for_each_head(backward.input(2), backward.input(0).tensor())),
        latest_q_(q_),
        latest_cotangent_(backward.cotangent()),
        mask_shift_(shift_for_mask()),
        normalizer_(as_shift(over_keys(Combiner::logsumexp, next_table().scores))) {}

  void add_all() {
    const Extent depth = q_.shape().extent(-1);
    if (backward_.wants(2)) {
      backward_.add(2, summed_for_each_key(visible(weights(next_table())), backward_.cotangent(),
                                           backward_.input(2).shape()));
    }
    if (!backward_.wants(0) && !backward_.wants(1)) return;
    const Term mean = mean_of_weight_gradients();
    if (backward_.wants(1)) {
      const Term sums = summed_for_each_key(next_score_gradients(mean), q_, backward_.input(1).shape());
      backward_.add(1, times_scale(sums, depth, options_));
    }
    if (backward_.wants(0))
      backward_.add(0,
                    times_scale(mix_values(Combiner::dot, next_score_gradients(mean), k_), depth, options_));
  }

 private:
  struct Table {
    Term scores;
    std::optional<Term> share_of_cap;
  };

  // So that no table is broadcast, which would store it.
  Term with_whole_batch(const Term& q) const {
    ExtentList extents = extents_of(backward_.output().shape());
    extents.back() = q.shape().extent(-1);
    return {q.call(), broadcast_view(q.call(), q.tensor(), Shape(extents))};
  }

  // The highest element of a float mask that each query sees. Some masks put -1e9 on a whole row, beside
  // which a logsumexp would round away the count of its terms.
  std::optional<Term> shift_for_mask() const {
    if (!options_.mask || options_.mask->dtype() == boolean) return std::nullopt;
    const Call& call = q_.call();
    const Tensor mask = promoted(call, *options_.mask, q_.dtype());
    ExtentList extents = extents_of(shape_of(mask));
    while (extents.size() < 2) extents.insert(extents.begin(), 1);
    extents.back() = k_.shape().extent(-2);
    if (options_.causal || options_.window) extents.end()[-2] = q_.shape().extent(-2);
    const Term table(call, broadcast_view(call, mask, Shape(extents)));
    return as_shift(over_keys(Combiner::max, within_reach(detached(table), kMinusInfinity, options_)));
  }

  // Each table comes after one more barrier, so that it is merged with no other.
  Table next_table() {
    latest_q_ = latest_q_.apply(ir::Op::barrier);
    Table table{times_scale(pairwise_dots(latest_q_, k_), q_.shape().extent(-1), options_), std::nullopt};
    if (options_.softcap) {
      table.share_of_cap = share_of_cap(table.scores, *options_.softcap);
      table.scores = *table.share_of_cap * q_.scalar(*options_.softcap);
    }
    table.scores = with_mask(table.scores, options_);
    if (mask_shift_) table.scores = table.scores - *mask_shift_;
    table.scores = within_reach(table.scores, kMinusInfinity, options_);
    return table;
  }

  Term weights(const Table& table) const { return exp(table.scores - normalizer_); }

  // Those elements are zero already. Saying so lets the kernel skip them.
  Term visible(Term table) const { return within_reach(std::move(table), 0, options_); }

  // For each query, by its own weights.
  Term mean_of_weight_gradients() const {
    const Term g = backward_.cotangent();
    const Shape& shape = g.shape();
    const Labels in_order = batch_labels(g.tensor().ndim(), g.tensor().ndim(), {});
    const Term means =
        contract(Combiner::dot, spread(g, in_order, shape), spread(backward_.output(), in_order, shape), 1);
    return {g.call(), insert_axis(g.call(), means.tensor(), means.tensor().ndim())};
  }

  // By the scaled scores, before the cap.
  Term next_score_gradients(const Term& mean) {
    latest_cotangent_ = latest_cotangent_.apply(ir::Op::barrier);
    const Table table = next_table();
    const Term gradients = weights(table) * (pairwise_dots(latest_cotangent_, v_) - mean);
    if (!table.share_of_cap) return visible(gradients);
    return visible(gradients * (q_.constant(1) - *table.share_of_cap * *table.share_of_cap));
  }

  Backward& backward_;
  AttentionOptions options_;
  Term q_;
  Term k_;
  Term v_;
  Term latest_q_;
  Term latest_cotangent_;
  std::optional<Term> mask_shift_;
  Term normalizer_;
};

// Whether fusion will take the tables for those of chains, and they are worth it. A named extent may be of
// any length.
bool has_long_context(std::span<const Tensor> in, const AttentionOptions& options) {
  int64_t shortest = options.causal || options.window ? kLongSkippingContext : kLongContext;
  for (const Extent width : {in[0].extent(-1), in[2].extent(-1)}) {
    if (!width.is_number() || width.value() < 2 || width.value() > ir::kMaxChainWidth) return false;
    shortest = std::max(shortest, width.value() * ir::kMinChainExpansion);
  }
  return is_nonnegative(in[0].extent(-2) - shortest) != Certainty::never &&
         is_nonnegative(in[1].extent(-2) - shortest) != Certainty::never;
}

void attention_rule(Backward& backward, RuleArguments arguments) {
  // The gradient of a mask is a table itself.
  const bool wants_mask = backward.input_count() > 3 && backward.wants(3);
  const AttentionOptions options = options_of(backward.entry().inputs, arguments);
  if (wants_mask || !has_long_context(backward.entry().inputs, options))
    return through_stored_weights(backward, arguments);
  ChainedGradients(backward, options).add_all();
}

bool fits_attention(const TapeEntry& entry, RuleArguments arguments) {
  const Tensor& result = entry.outputs.front();
  if (entry.inputs.size() < 3 || arguments.empty() || arguments.size() > 4 || !is_wide_float(result))
    return false;
  if (arguments.size() > 2 && !is_integer_in(arguments[2], 0, kLongestWindow + 1)) return false;
  const Call call{"attention", Caller()};
  Tensors in;
  for (const Tensor& x : entry.inputs) in.push_back(record_parameter(x.dtype(), x.shape(), x.device(), {}));
  if (std::ranges::count(in.begin(), in.begin() + 3, result.dtype(), &Tensor::dtype) != 3) return false;
  const AttentionOptions options = options_of(in, arguments);
  check_attention(call, in[0], in[1], in[2], options);
  const Term scores = attention_scores({call, in[0]}, for_each_head({call, in[1]}, in[0]), options);
  return same(mix_values(Combiner::dot, scores, for_each_head({call, in[2]}, in[0])).shape(), result.shape());
}

}  // namespace

const NamedRule kAttentionRule{"attention", attention_rule, fits_attention};

void note_attention_rule(const Term& q, const Term& k, const Term& v, const AttentionOptions& options,
                         const Term& result) {
  if (!may_need_gradient(result.tensor())) return;
  TapeEntry entry{.inputs = {q.tensor(), k.tensor(), v.tensor()}, .outputs = {result.tensor()}};
  if (options.mask) entry.inputs.push_back(*options.mask);
  note_rule(with_named_rule(std::move(entry), kAttentionRule, arguments_for(options)));
}

}  // namespace plait::detail
