#include "passes/strategies/attention/attention.h"

#include <algorithm>

#include "ir/literal.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ir::Combiner;
using Kind = Nest::Value::Kind;

// Inner ones first, if they are dots and then one that can take in scores, in the loops of every store.
std::vector<Nest::ValueId> find_reductions(const Nest& nest) {
  std::vector<Nest::ValueId> found;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (!value.is_loop()) continue;
    const bool follows_dots = found.empty() || nest.values[found.back()].reduction.combiner == Combiner::dot;
    if (!follows_dots || value.reduction.fixed_order || value.reduction.merges_states ||
        std::ssize(value.operands) != info(value.reduction.combiner).arity)
      return {};
    found.push_back(id);
  }
  if (found.size() < 2) return {};
  const Nest::Value& last = nest.values[found.back()];
  const auto has_its_dtype = [&](Nest::ValueId id) { return nest.values[id].dtype == last.dtype; };
  const auto is_around = [&](const Nest::Store& store) { return store.loops == last.variables; };
  const bool suits =
      last.reduction.combiner == Combiner::softmax_dot
          ? found.size() == 2 && last.reduction.loops.size() == 1
          : last.reduction.combiner == Combiner::dot || last.reduction.combiner == Combiner::logsumexp;
  if (!suits || !std::ranges::all_of(found, has_its_dtype) || !std::ranges::all_of(nest.stores, is_around))
    return {};
  return found;
}

// Takes the loops that a dot does not depend on from around it, and from all that is computed from it. It
// stays in the loops `kept` in any case.
void hoist_dots(Attention& found, VariableSet kept) {
  Nest& nest = found.nest;
  for (Nest::ValueId id = found.dots.front().value; id < found.value; ++id) {
    Nest::Value& value = nest.values[id];
    if (value.operands.empty()) continue;
    value.variables = value.is_loop() ? kept : value.index.variables();
    for (const Expr& condition : value.conditions) value.variables |= condition.variables();
    for (const Nest::ValueId operand : value.operands) value.variables |= nest.values[operand].variables;
    value.variables = value.variables - value.own_variables();
    if (value.is_loop()) value.reduction.within = value.variables;
  }
}

std::optional<int> longest_of(VariableSet loops, const Nest& nest, ir::SizeOracle& sizes) {
  std::optional<int> longest;
  for (const int variable : loops) {
    if (!longest || sizes.estimate(nest.extents[variable]) >= sizes.estimate(nest.extents[*longest]))
      longest = variable;
  }
  return longest;
}

int count_dots_behind(const Attention& found, Nest::ValueId id) {
  const std::vector<bool> needed = needed_by(found.nest, {&id, 1});
  return static_cast<int>(std::ranges::count_if(
      found.dots, [&](const Attention::Dot& dot) -> bool { return needed[dot.value]; }));
}

// Finds which operand is which, and gives whether they all depend on what they should.
bool sort_operands(Attention& found) {
  const Nest& nest = found.nest;
  const auto variables = [&](Nest::ValueId id) { return nest.values[id].variables; };
  const Nest::Value& last = nest.values[found.value];
  found.scores = last.operands.front();
  if (last.operands.size() > 1) found.values = last.operands.back();
  if (found.combiner == Combiner::dot && count_dots_behind(found, found.scores) == 0)
    std::swap(found.scores, *found.values);
  if (count_dots_behind(found, found.scores) != std::ssize(found.dots) ||
      (found.values && count_dots_behind(found, *found.values) > 0))
    return false;

  const VariableSet not_of_values =
      last.variables - (found.values ? variables(*found.values) : VariableSet());
  // If all the keys are alike, their operand is the one with fewer of the loops that the queries may have.
  const auto likeness_to_query = [&](Nest::ValueId id) {
    return variables(id).contains(found.keys) ? -1 : (variables(id) & not_of_values).size();
  };
  for (Attention::Dot& dot : found.dots) {
    if (likeness_to_query(dot.query) < likeness_to_query(dot.key)) std::swap(dot.query, dot.key);
    if (variables(dot.query).contains(found.keys) || count_dots_behind(found, dot.value) > 1) return false;
  }
  return true;
}

// From scores of the form `condition ? any : nothing`, however many such choices there are, where `nothing`
// adds nothing to the result and the condition bounds the key on one side.
void find_visible_keys(Attention& found) {
  const Nest& nest = found.nest;
  const DType dtype = nest.values[found.scores].dtype;
  const uint64_t nothing = found.combiner == Combiner::dot ? 0 : ir::Literal::lowest(dtype).bits;
  const auto rises = [&](const Expr& bound) {
    const std::optional<Expr> rise = found.queries ? bound.coefficient(*found.queries) : Expr(0);
    return rise && rise->as_constant().value_or(-1) >= 0;
  };
  for (const Nest::Value* scores = &nest.values[found.scores]; scores->op == ir::Op::select;
       scores = &nest.values[scores->operands[1]]) {
    const Nest::Value& test = nest.values[scores->operands[0]];
    const Nest::Value& otherwise = nest.values[scores->operands[2]];
    if (otherwise.kind != Kind::constant || otherwise.bits != nothing) return;
    if (test.kind != Kind::predicate) continue;
    for (const Expr& condition : test.conditions) {
      const std::optional<Expr> step = condition.coefficient(found.keys);
      const Expr rest = condition.substitute(found.keys, 0);
      if (step == Expr(-1) && rises(rest))
        found.hidden_from = found.hidden_from ? min(*found.hidden_from, rest + 1) : rest + 1;
      if (step == Expr(1) && rises(-rest))
        found.visible_from = found.visible_from ? max(*found.visible_from, -rest) : -rest;
    }
  }
}

}  // namespace

const char* Attention::in_words() const {
  if (combiner == Combiner::softmax_dot) return "attention";
  return values ? "a chain of products" : "a logsumexp of products";
}

bool Attention::takes_single_queries(ir::SizeOracle& sizes) const {
  return combiner == Combiner::softmax_dot &&
         (!queries || sizes.is_at_most(nest.extents[*queries], kTinyExtent));
}

tree::Loop Attention::visible_keys(int64_t tile, int64_t grain) const {
  tree::Loop loop{.kind = tree::Loop::Kind::tiles,
                  .variables = VariableSet::of(keys),
                  .tile = tile,
                  .limit = hidden_from};
  if (visible_from) loop.start = floor_div(*visible_from, grain) * grain;
  return loop;
}

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes) {
  const std::vector<Nest::ValueId> reductions = find_reductions(nest);
  if (reductions.empty()) return std::nullopt;
  const Nest::Value& last = nest.values[reductions.back()];
  Attention found{.nest = nest, .combiner = last.reduction.combiner, .value = reductions.back()};
  for (const Nest::ValueId id : std::span(reductions).first(reductions.size() - 1)) {
    const Nest::Value& dot = nest.values[id];
    found.dots.push_back({id, dot.operands[0], dot.operands[1], dot.reduction.loops});
  }
  found.keys = last.reduction.loops.last();
  found.around_keys = last.reduction.loops - VariableSet::of(found.keys);
  hoist_dots(found, last.reduction.loops);
  if (!sort_operands(found)) return std::nullopt;

  const auto variables = [&](Nest::ValueId id) { return found.nest.values[id].variables; };
  VariableSet of_queries;
  for (const Attention::Dot& dot : found.dots) of_queries |= variables(dot.value) & last.variables;
  for (const Attention::Dot& dot : found.dots) of_queries = of_queries - variables(dot.key);
  if (found.values) {
    const std::optional<int> width = longest_of(last.variables - variables(found.scores), nest, sizes);
    if (!width) return std::nullopt;
    found.width = VariableSet::of(*width);
    of_queries = of_queries - variables(*found.values);
  }
  found.queries = longest_of(of_queries, nest, sizes);
  if (!found.queries && found.combiner != Combiner::softmax_dot) return std::nullopt;
  const VariableSet queries = found.queries ? VariableSet::of(*found.queries) : VariableSet();
  found.batch = last.variables - found.width - queries;
  hoist_dots(found, last.reduction.loops | queries);
  find_visible_keys(found);
  return found;
}

}  // namespace plait::passes
