#include "passes/strategies/attention/attention.h"

#include <algorithm>

#include "ir/literal.h"
#include "passes/nest/nest_builder.h"
#include "passes/nest/product.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// Takes the loops that the dot does not depend on from around it, and from all that is computed from it.
// It stays in the loops of the softmax_dot at `end` in any case.
void hoist(Nest& nest, Nest::ValueId dot, Nest::ValueId end) {
  for (Nest::ValueId id = dot; id < end; ++id) {
    Nest::Value& value = nest.values[id];
    if (value.operands.empty()) continue;
    value.variables = id == dot ? nest.values[end].reduction.loops : value.index.variables();
    for (const Expr& condition : value.conditions) value.variables |= condition.variables();
    for (const Nest::ValueId operand : value.operands) value.variables |= nest.values[operand].variables;
    value.variables = value.variables - value.reduction.loops;
  }
  nest.values[dot].reduction.within = nest.values[dot].variables;
}

std::optional<int> longest_of(VariableSet loops, const Nest& nest, ir::SizeOracle& sizes) {
  std::optional<int> longest;
  for (const int variable : loops) {
    if (!longest || sizes.estimate(nest.extents[variable]) >= sizes.estimate(nest.extents[*longest]))
      longest = variable;
  }
  return longest;
}

// From scores of the form `limit - key - 1 >= 0 ? any : -inf`.
std::optional<Expr> find_hidden_keys(const Attention& found) {
  const Nest& nest = found.nest;
  const Nest::Value& scores = nest.values[found.scores];
  if (scores.op != ir::Op::select) return std::nullopt;
  const Nest::Value& test = nest.values[scores.operands[0]];
  const Nest::Value& otherwise = nest.values[scores.operands[2]];
  if (test.kind != Kind::predicate || otherwise.kind != Kind::constant ||
      otherwise.bits != ir::Literal::lowest(scores.dtype).bits)
    return std::nullopt;
  for (const Expr& condition : test.conditions) {
    const std::optional<Expr> rise = found.queries ? condition.coefficient(*found.queries) : Expr(0);
    if (condition.coefficient(found.keys) == Expr(-1) && rise && rise->as_constant().value_or(-1) >= 0)
      return condition.substitute(found.keys, 0) + 1;
  }
  return std::nullopt;
}

// Adds the values that stand for the softmax_dot, and gives the last.
Nest::ValueId add_softmax(NestBuilder& builder, const Nest::Value& mix, VariableSet of_scores,
                          OnlineSoftmax& softmax) {
  using ir::Op;
  const auto constant = [&](ir::Literal number) {
    return builder.add(Nest::Value{.dtype = mix.dtype, .bits = number.bits});
  };
  const auto compute = [&](Op op, absl::InlinedVector<Nest::ValueId, 4> operands) {
    const DType dtype = op == Op::equal ? DType::boolean : mix.dtype;
    return builder.add(
        Nest::Value{.kind = Kind::compute, .dtype = dtype, .op = op, .operands = std::move(operands)});
  };
  const auto reduce = [&](ir::Combiner combiner, VariableSet within,
                          absl::InlinedVector<Nest::ValueId, 4> operands) {
    return builder.add(
        Nest::Value{.kind = Kind::reduce,
                    .dtype = mix.dtype,
                    .reduction = {.combiner = combiner, .loops = mix.reduction.loops, .within = within},
                    .operands = std::move(operands)});
  };
  const Nest::ValueId scores = mix.operands[0];
  const Nest::ValueId zero = constant({mix.dtype, 0});
  softmax.maximum = reduce(ir::Combiner::max, of_scores, {scores});
  const Nest::ValueId all_hidden =
      compute(Op::equal, {softmax.maximum, constant(ir::Literal::lowest(mix.dtype))});
  const Nest::ValueId shift = compute(Op::select, {all_hidden, zero, softmax.maximum});
  softmax.weights = compute(Op::exp, {compute(Op::sub, {scores, shift})});
  softmax.total = reduce(ir::Combiner::sum, of_scores, {softmax.weights});
  softmax.attention.value = reduce(ir::Combiner::dot, mix.variables, {softmax.weights, mix.operands[1]});
  const Nest::ValueId has_no_weight = compute(Op::equal, {softmax.total, zero});
  return compute(Op::select,
                 {has_no_weight, zero, compute(Op::div, {softmax.attention.value, softmax.total})});
}

}  // namespace

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes) {
  const std::vector<Nest::ValueId> contractions =
      find_contractions(nest, {ir::Combiner::dot, ir::Combiner::softmax_dot});
  if (contractions.empty()) return std::nullopt;
  Attention found{.nest = nest, .value = contractions[1], .dot = contractions[0]};
  hoist(found.nest, found.dot, found.value);
  const Nest::Value& mix = found.nest.values[found.value];
  const Nest::Value& dot = found.nest.values[found.dot];
  const auto variables = [&](Nest::ValueId id) { return found.nest.values[id].variables; };
  if (mix.reduction.loops.size() != 1) return std::nullopt;

  found.keys = mix.reduction.loops.first();
  found.depth = dot.reduction.loops;
  found.scores = mix.operands[0];
  found.values = mix.operands[1];
  found.query = dot.operands[0];
  found.key = dot.operands[1];
  if (variables(found.query).contains(found.keys)) std::swap(found.query, found.key);
  const std::optional<int> width = longest_of(mix.variables - variables(found.scores), nest, sizes);
  const std::vector<bool> for_values = needed_by(nest, {&found.values, 1});
  if (!width || variables(found.query).contains(found.keys) || for_values[found.dot] ||
      !needed_by(nest, {&found.scores, 1})[found.dot])
    return std::nullopt;

  found.width = *width;
  found.queries = longest_of((mix.variables & dot.variables) - variables(found.key) - variables(found.values),
                             nest, sizes);
  found.batch = mix.variables - VariableSet::of(found.width);
  if (found.queries) found.batch.erase(*found.queries);
  found.hidden_from = find_hidden_keys(found);
  return found;
}

// Every value that is added is used, so the builder's numbers are final.
OnlineSoftmax spell_out_softmax(Attention attention, ir::SizeOracle& sizes) {
  const Nest nest = std::move(attention.nest);
  const Nest::ValueId mix = attention.value;
  const VariableSet of_scores = nest.values[attention.scores].variables - VariableSet::of(attention.keys);
  OnlineSoftmax softmax{std::move(attention)};
  NestBuilder builder(nest.extents, nest.memories, sizes);
  std::vector<Nest::ValueId> copies;
  for (Nest::Value value : nest.values) {
    for (Nest::ValueId& operand : value.operands) operand = copies[operand];
    copies.push_back(std::ssize(copies) == mix ? add_softmax(builder, value, of_scores, softmax)
                                               : builder.add(value));
  }
  for (Nest::Store store : nest.stores) {
    store.value = copies[store.value];
    builder.add(std::move(store));
  }
  Attention& parts = softmax.attention;
  parts.nest = std::move(builder).finish();
  for (Nest::ValueId* id : {&parts.scores, &parts.values, &parts.dot, &parts.query, &parts.key})
    *id = copies[*id];
  return softmax;
}

tree::Body OnlineSoftmax::take_in_block(int buffer, tree::Loop scoring, tree::Loop weighing,
                                        tree::Loop width) const {
  const Nest::ValueId scores = attention.scores;
  tree::Reduce highest{{maximum}, inside({std::move(scoring)}, {tree::Compute{scores}, tree::Accumulate{}})};
  tree::Reduce sum{{total}, inside({std::move(weighing)}, {tree::Compute{weights}, tree::Accumulate{}})};
  width.body = {tree::Rescale{attention.value, maximum}};
  return {tree::Stage{.value = scores, .buffer = buffer, .body = {std::move(highest)}},
          tree::Rescale{total, maximum}, std::move(width), std::move(sum)};
}

tree::Stage OnlineSoftmax::accumulate(const tree::Buffer& statistics, int weighted_buffer,
                                      ir::Schedule& schedule, tree::Body body) const {
  tree::Stage stage{attention.value, weighted_buffer, true, std::move(body)};
  for (const Nest::ValueId statistic : {total, maximum})
    stage = {statistic, schedule.add_buffer(statistics), true, {std::move(stage)}};
  return stage;
}

}  // namespace plait::passes
