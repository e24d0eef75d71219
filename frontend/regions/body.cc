#include "frontend/regions/body.h"

#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "frontend/extents.h"
#include "frontend/function/graph_rules.h"
#include "frontend/function/recording.h"
#include "frontend/gradients/noted_rule.h"
#include "frontend/regions/control.h"
#include "frontend/transforms/subgraph.h"
#include "ir/overloaded.h"

namespace plait::detail {
namespace {

ir::VariableSet own_counter_of(const Trace& trace) {
  return trace.has_own_counter() ? ir::VariableSet::of(trace.counters().back().size - ir::kFirstCounter)
                                 : ir::VariableSet();
}

// The rule of a custom gradient may use inputs that its outputs are not computed from.
// It must also run in each iteration: see must_stay_in_a_body.
bool has_a_custom_rule(const Node& node) {
  if (node.form == Form::control) return mode_of(control_of(node)) == Mode::reverse;
  return noted_rule(node) != nullptr && !noted_rule(node)->values.empty();
}

// It computes nothing, so it need not wait for a branch to be taken. The gradient of a loop around the branch
// then keeps only the view, and not all of its source.
bool is_view_of_traced(const Node& node) {
  return node.form == Form::affine && node.operands.front()->is_traced && noted_rule(node) == nullptr;
}

std::vector<Node*> nodes_of(const Tensors& first, const Tensors& second) {
  std::vector<Node*> nodes;
  for (const Tensors* tensors : {&first, &second}) {
    for (const Tensor& tensor : *tensors) nodes.push_back(TensorAccess::node(tensor));
  }
  return nodes;
}

Tensors needed_by_rules(const Trace& trace, const Tensors& results) {
  return FunctionRecording::current() == nullptr ? Tensors() : tensors_of_rules(results, trace.number());
}

void add_check(Body& body, const Trace& trace, InnerCheck check) {
  if (auto* limit = std::get_if<IndexLimit>(&check.subject); limit != nullptr && trace.has_own_counter())
    limit->extent = extent_of(highest(expression_of(limit->extent), trace.counters().last(1)));
  body.checks.push_back(check);
}

}  // namespace

ir::VariableSet counters_of(const Node& node) {
  ir::VariableSet counters;
  const auto add = [&](Extent extent) {
    if (!extent.is_number()) counters |= ir::counters_in(expression_of(extent));
  };
  std::ranges::for_each(extents_of(node.shape), add);
  std::visit(
      ir::Overloaded{
          [&](const IndexLimit& limit) { add(limit.extent); },
          [&](const std::unique_ptr<const Affine>& affine) {
            std::ranges::for_each(affine->view.starts, add);
          },
          [&](const std::unique_ptr<const Pad>& pad) { std::ranges::for_each(extents_of(pad->before), add); },
          [&](const std::shared_ptr<const Control>& control) {
            if (control->count) add(*control->count);
            for (const Body& body : control->bodies) counters |= body.outer_counters;
          },
          [](const auto& /*no extents*/) {},
      },
      node.attributes);
  return counters;
}

Tensors find_captured(const Call& call, const Trace& trace, const Tensors& parameters,
                      const Tensors& results) {
  ScopedGraphWalk walk;
  std::vector<Node*> roots = nodes_of(parameters, results);
  for (const Tensor& x : needed_by_rules(trace, results)) roots.push_back(TensorAccess::node(x));
  walk.start(roots, [&](const Node& node) { return !node.is_traced || node.birth < trace.number(); });
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  std::vector<bool> is_inside(entries.size());
  std::vector<bool> is_used(entries.size());
  for (size_t place = 0; place < entries.size(); ++place) {
    if (entries[place].is_input) continue;
    Node& node = *entries[place].node;
    const bool is_parameter = place < parameters.size();
    if (node.birth != trace.number() || (node.form == Form::parameter && !is_parameter))
      call.fail<Error>(
          "a result depends on a tensor from inside another loop, branch or trace, or of another thread");
    const std::span<const uint32_t> operands = walk.operands(entries[place]);
    is_inside[place] = is_parameter || (trace.kind() == Trace::Kind::branch && !is_view_of_traced(node)) ||
                       (trace.may_not_run() && can_fail_or_hang(node)) || has_a_custom_rule(node) ||
                       counters_of(node).intersects(own_counter_of(trace)) ||
                       std::ranges::any_of(operands, [&](uint32_t operand) { return is_inside[operand]; });
    if (is_inside[place]) {
      for (const uint32_t operand : operands) is_used[operand] = true;
    } else if (trace.outer() != nullptr) {
      node.birth = trace.outer()->number();
    }
  }
  for (const uint32_t root : walk.roots()) is_used[root] = true;
  Tensors captured;
  for (size_t place = 0; place < entries.size(); ++place) {
    if (is_used[place] && !is_inside[place]) captured.push_back(TensorAccess::handle_to(entries[place].node));
  }
  return captured;
}

Body make_body(const Trace& trace, Tensors inputs, Tensors results) {
  Body body{std::move(inputs), std::move(results), trace.number()};
  body.tensors_of_rules = needed_by_rules(trace, body.results);
  std::vector<Node*> roots = nodes_of(body.inputs, body.results);
  for (const Tensor& x : body.tensors_of_rules) roots.push_back(TensorAccess::node(x));
  const absl::flat_hash_set<const Node*> boundary(roots.begin(), roots.begin() + std::ssize(body.inputs));
  ScopedGraphWalk walk;
  walk.start(roots, [&](const Node& node) { return boundary.contains(&node); });
  body.encoding = encode_region(walk, walk.roots().subspan(body.inputs.size(), body.results.size()));
  std::vector<Caller> inner_places;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    const Node& node = *entry.node;
    body.places.push_back(node.where);
    if (FunctionRecording::current() != nullptr) body.nodes.push_back(&node);
    if (entry.is_input) continue;
    body.outer_counters |= counters_of(node) - own_counter_of(trace);
    if (node.is_check()) add_check(body, trace, {subject_of(node), node.where});
    if (node.form != Form::control) continue;
    for (const Body& inner : control_of(node).bodies) {
      for (const InnerCheck& check : inner.checks) add_check(body, trace, check);
      inner_places.insert(inner_places.end(), inner.places.begin(), inner.places.end());
    }
  }
  body.places.insert(body.places.end(), inner_places.begin(), inner_places.end());
  return body;
}

}  // namespace plait::detail
