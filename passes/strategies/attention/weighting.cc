#include "passes/strategies/attention/weighting.h"

#include <numbers>

#include "ir/literal.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// Adds the values that stand for a softmax_dot or a logsumexp, and gives the last.
Nest::ValueId add_softmax(NestBuilder& builder, const Nest::Value& whole, VariableSet of_scores,
                          const ir::Target& target, Weighting& weighting) {
  using ir::Op;
  const auto compute = [&](Op op, absl::InlinedVector<Nest::ValueId, 4> operands) {
    return builder.compute(op, op == Op::equal ? DType::boolean : whole.dtype, std::move(operands));
  };
  const auto reduce = [&](ir::Combiner combiner, VariableSet within,
                          absl::InlinedVector<Nest::ValueId, 4> operands) {
    return builder.add(
        Nest::Value{.kind = Kind::reduce,
                    .dtype = whole.dtype,
                    .reduction = {.combiner = combiner, .loops = whole.reduction.loops, .within = within},
                    .operands = std::move(operands)});
  };
  const Nest::ValueId scores = whole.operands[0];
  const Nest::ValueId zero = builder.constant({whole.dtype, 0});
  const Nest::ValueId maximum = reduce(ir::Combiner::max, of_scores, {scores});
  const Nest::ValueId all_hidden =
      compute(Op::equal, {maximum, builder.constant(ir::Literal::lowest(whole.dtype))});
  const Nest::ValueId shift = compute(Op::select, {all_hidden, zero, maximum});
  const Nest::ValueId power = compute(Op::sub, {scores, shift});
  // A GPU has an instruction for exp2. Rounding the product hurts only weights that are too small to matter.
  weighting.weights =
      target.is_gpu() && whole.dtype == DType::f32
          ? compute(Op::exp2, {compute(Op::mul, {power, builder.constant(ir::Literal::from_double(
                                                            std::numbers::log2e, whole.dtype))})})
          : compute(Op::exp, {power});
  const Nest::ValueId total = reduce(ir::Combiner::sum, of_scores, {weighting.weights});
  weighting.statistics = Weighting::Statistics{maximum, total};
  if (whole.reduction.combiner == ir::Combiner::logsumexp) {
    weighting.attention.value = total;
    // The total is NaN then.
    const Nest::ValueId is_infinite =
        compute(Op::equal, {maximum, builder.constant(ir::Literal::highest(whole.dtype))});
    return compute(Op::select, {is_infinite, maximum, compute(Op::add, {compute(Op::log, {total}), shift})});
  }
  weighting.attention.value =
      reduce(ir::Combiner::dot, whole.variables, {weighting.weights, whole.operands[1]});
  const Nest::ValueId has_no_weight = compute(Op::equal, {total, zero});
  return compute(Op::select, {has_no_weight, zero, compute(Op::div, {weighting.attention.value, total})});
}

}  // namespace

// Every value that is added is used, so the builder's numbers are final.
Weighting spell_out_weights(Attention attention, const ir::Target& target, ir::SizeOracle& sizes) {
  Weighting weighting{std::move(attention)};
  Attention& parts = weighting.attention;
  weighting.weights = parts.scores;
  if (parts.combiner == ir::Combiner::dot) return weighting;

  const Nest nest = std::move(parts.nest);
  const Nest::ValueId whole = parts.value;
  const VariableSet of_scores = parts.values
                                    ? nest.values[parts.scores].variables - VariableSet::of(parts.keys)
                                    : nest.values[whole].variables;
  NestBuilder builder(nest.extents, nest.memories, sizes);
  std::vector<Nest::ValueId> copies;
  for (Nest::Value value : nest.values) {
    for (Nest::ValueId& operand : value.operands) operand = copies[operand];
    copies.push_back(std::ssize(copies) == whole ? add_softmax(builder, value, of_scores, target, weighting)
                                                 : builder.add(value));
  }
  for (Nest::Store store : nest.stores) {
    store.value = copies[store.value];
    builder.add(std::move(store));
  }
  parts.nest = std::move(builder).finish();
  parts.scores = copies[parts.scores];
  if (parts.values) parts.values = copies[*parts.values];
  for (Attention::Dot& dot : parts.dots)
    dot = {copies[dot.value], copies[dot.query], copies[dot.key], dot.depth};
  return weighting;
}

tree::Body Weighting::take_in_block(int buffer, tree::Loop scoring, tree::Loop weighing,
                                    tree::Loop width) const {
  if (!statistics) return inside({std::move(weighing)}, {tree::Compute{weights}});
  const auto [maximum, total] = *statistics;
  const Nest::ValueId scores = attention.scores;
  tree::Reduce highest{{maximum}, inside({std::move(scoring)}, {tree::Compute{scores}, tree::Accumulate{}})};
  tree::Body body = {tree::Stage{.value = scores, .buffer = buffer, .body = {std::move(highest)}},
                     tree::Rescale{total, maximum}};
  if (attention.values) {
    width.body = {tree::Rescale{attention.value, maximum}};
    body.emplace_back(std::move(width));
    weighing.body.emplace_back(tree::Compute{weights});
  }
  body.emplace_back(tree::Reduce{{total}, inside({std::move(weighing)}, {tree::Accumulate{}})});
  return body;
}

tree::Body Weighting::accumulate(const tree::Buffer& statistic, std::optional<int> weighted_buffer,
                                 ir::Schedule& schedule, tree::Body body) const {
  if (weighted_buffer) body = {tree::Stage{attention.value, *weighted_buffer, true, std::move(body)}};
  if (!statistics) return body;
  for (const Nest::ValueId id : {statistics->total, statistics->maximum})
    body = {tree::Stage{id, schedule.add_buffer(statistic), true, std::move(body)}};
  return body;
}

}  // namespace plait::passes
