#include "frontend/function/graph_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/transforms/replay.h"
#include "ir/graph/regions.h"

namespace plait::detail {
namespace {

bool has_no_elements(const Tensor& x) { return TensorAccess::node(x)->numel == 0; }

// Of those that go into a graph. remat finds the others again as it records.
Tensors graph_inputs_of(const NotedRule& rule) {
  Tensors inputs(rule.inputs.begin(), rule.inputs.end());
  if (rule.name.text == kRematRule)
    std::erase_if(inputs, [](const Tensor& x) { return !TensorAccess::node(x)->is_traced; });
  std::erase_if(inputs, has_no_elements);
  return inputs;
}

Tensor type_of(const Tensor& x) { return record_parameter(x.dtype(), x.shape(), x.device(), Caller()); }

bool is_of_the_library(std::string_view name) {
  while (name.starts_with(kMappedRule)) name.remove_prefix(kMappedRule.size());
  return name == kRematRule || find_rule(name) != nullptr;
}

class RuleCollector {
 public:
  RuleCollector(ir::Graph& graph, std::span<const Node* const> nodes, CodedRules& coded)
      : graph_(graph), coded_(coded) {
    // A node of the walk is decoded into one or more, of which the last is its value.
    const int32_t first_origin = graph[0].origin.id;
    for (ir::NodeId id = 0; id < graph.size(); ++id) ids_[nodes[graph[id].origin.id - first_origin]] = id;
  }

  void add(const Node& node) {
    if (node.form == Form::control) return add_regions(control_of(node), graph_.nodes[ids_.at(&node)]);
    const NotedRule* noted = noted_rule(node);
    if (noted == nullptr || !seen_.insert(noted).second) return;
    const Tensors outputs =
        noted->values.empty() ? Tensors{TensorAccess::handle_to(const_cast<Node*>(&node))} : noted->values;
    ir::CompositeRule rule{noted->name.text.empty() ? "unnamed" : noted->name.text, noted->name.arguments,
                           ids_of(outputs), ids_of(graph_inputs_of(*noted))};
    if (rule.inputs.empty() || rule.outputs.empty()) return;
    // With an empty input the library's ops are constant.
    if (rule.name != kRematRule && is_of_the_library(rule.name) && rule.inputs.size() < noted->inputs.size())
      return;
    if (!is_of_the_library(rule.name)) rule.origin.id = keep_code(*noted, outputs);
    graph_.rules.push_back(std::move(rule));
  }

 private:
  std::vector<ir::NodeId> ids_of(const Tensors& tensors) const {
    std::vector<ir::NodeId> ids;
    for (const Tensor& x : tensors) {
      if (!has_no_elements(x)) ids.push_back(ids_.at(TensorAccess::node(x)));
    }
    return ids;
  }

  void add_regions(const Control& control, ir::Node& owner) {
    const Body* body = control.bodies.data();
    for (ir::Region* region : ir::regions_of(owner)) {
      ir::Graph inner = **region;
      RuleCollector collector(inner, body->nodes, coded_);
      for (const Node* node : std::span(body->nodes).subspan(body->inputs.size())) collector.add(*node);
      *region = ir::Region(std::move(inner));
      ++body;
    }
  }

  int32_t keep_code(NotedRule rule, const Tensors& outputs) {
    for (Tensor& input : rule.inputs) input = type_of(input);
    rule.values.clear();
    for (const Tensor& output : outputs) rule.values.push_back(type_of(output));
    coded_.rules.push_back(std::move(rule));
    return static_cast<int32_t>(coded_.rules.size()) - 1;
  }

  ir::Graph& graph_;
  CodedRules& coded_;
  absl::flat_hash_map<const Node*, ir::NodeId> ids_;
  absl::flat_hash_set<const NotedRule*> seen_;
};

Tensors refusing_gradients(const Call& call, RuleName name, const Tensors& inputs, const Tensors& values,
                           std::string reason) {
  const auto refuse = [call, reason = std::move(reason)](Backward& /*backward*/) {
    call.fail<Error>(reason);
  };
  return with_rule({.inputs = {inputs.begin(), inputs.end()}, .rule = refuse, .name = std::move(name)},
                   values, call.caller);
}

// A graph leaves out the tensors that are always empty. Their types tell where they belong.
Tensors with_empty_ones(std::span<const Tensor> types, const Tensors& others,
                        const Substitution& substitution) {
  Tensors all;
  const Tensor* next = others.data();
  for (const Tensor& type : types) {
    all.push_back(has_no_elements(type) ? record_constant({to_ir(type.dtype()), 0},
                                                          substitution.of(type.shape()), type.device())
                                        : *next++);
  }
  return all;
}

Tensors under_coded_rule(const Call& call, const NotedRule& rule, const Substitution& substitution,
                         const Tensors& inputs, const Tensors& values) {
  std::vector<Mapped> all_inputs;
  for (Tensor& input : with_empty_ones(rule.inputs, inputs, substitution))
    all_inputs.push_back({std::move(input)});
  const Tensors all = with_rule(replay_rule(call, rule, rule.values, all_inputs, false, substitution),
                                with_empty_ones(rule.values, values, substitution), call.caller);
  Tensors outputs;
  for (size_t k = 0; k < all.size(); ++k) {
    if (!has_no_elements(rule.values[k])) outputs.push_back(all[k]);
  }
  return outputs;
}

std::optional<TapeEntry> entry_of_library(const Call& call, std::string_view name, RuleArguments arguments,
                                          TapeEntry entry);

// The last argument has a bit for each input that has the batch as its first axis, as the output has.
std::optional<TapeEntry> mapped_entry(const Call& call, std::string_view name, RuleArguments arguments,
                                      const TapeEntry& entry) {
  constexpr size_t kMaxInputs = 16;
  const Tensor& output = entry.outputs.front();
  if (arguments.empty() || entry.inputs.size() > kMaxInputs || output.ndim() == 0 ||
      !is_integer_in(arguments.back(), 0, 1 << kMaxInputs))
    return std::nullopt;
  const Extent batch = output.extent(0);
  const auto element_of = [](const Tensor& x) {
    const ExtentList extents = extents_of(x.shape());
    return record_parameter(x.dtype(), Shape(std::span(extents).subspan(1)), x.device(), Caller());
  };
  TapeEntry element{.outputs = {element_of(output)}};
  std::vector<Mapped> inputs;
  for (const Tensor& input : entry.inputs) {
    const bool is_batched = (static_cast<unsigned>(arguments.back()) >> inputs.size() & 1) != 0;
    if (is_batched && (input.ndim() == 0 || !same(input.extent(0), batch))) return std::nullopt;
    inputs.push_back({input, is_batched});
    element.inputs.push_back(is_batched ? element_of(input) : input);
  }
  const std::optional<TapeEntry> own =
      entry_of_library(call, name, arguments.first(arguments.size() - 1), element);
  if (!own) return std::nullopt;
  NotedRule rule{*own, {}, {}};
  if (const Trace* trace = Trace::current())
    rule.counters.assign(trace->counters().begin(), trace->counters().end());
  TapeEntry mapped = replay_rule(call, rule, element.outputs, inputs, true, {.batch = batch});
  mapped.outputs = entry.outputs;
  return mapped;
}

// Nothing, if the rule does not fit the entry's tensors.
std::optional<TapeEntry> entry_of_library(const Call& call, std::string_view name, RuleArguments arguments,
                                          TapeEntry entry) {
  if (name.starts_with(kMappedRule))
    return mapped_entry(call, name.substr(kMappedRule.size()), arguments, entry);
  const NamedRule* rule = find_rule(name);
  if (rule == nullptr || !rule->fits(entry, arguments)) return std::nullopt;
  return with_named_rule(std::move(entry), *rule, arguments);
}

}  // namespace

Tensors tensors_of_rules(std::span<const Tensor> results, uint32_t trace) {
  Tensors tensors;
  const Subgraph graph(results, trace);
  for (const Subgraph::Entry& entry : graph.entries()) {
    const NotedRule* rule = entry.is_boundary ? nullptr : noted_rule(*entry.node);
    if (rule == nullptr) continue;
    for (Tensor& input : graph_inputs_of(*rule)) tensors.push_back(std::move(input));
    tensors.insert(tensors.end(), rule->values.begin(), rule->values.end());
  }
  std::erase_if(tensors, has_no_elements);
  return tensors;
}

void add_rules(ir::Graph& graph, std::span<const Node* const> nodes, CodedRules& coded) {
  RuleCollector collector(graph, nodes, coded);
  for (const Node* node : nodes) collector.add(*node);
}

Tensors under_rule(const Call& call, const ir::CompositeRule& rule, const CodedRules& coded,
                   const Substitution& substitution, const Tensors& inputs, const Tensors& values) {
  if (std::ranges::none_of(inputs, may_need_gradient)) return values;
  if (rule.origin.id >= 0)
    return under_coded_rule(call, coded.rules[rule.origin.id], substitution, inputs, values);
  const RuleName name{rule.name, rule.arguments};
  if (!is_of_the_library(rule.name)) {
    return refusing_gradients(
        call, name, inputs, values,
        absl::StrCat(
            "no gradient goes through '", rule.name,
            "' here, since a graph file or a pickle cannot hold the code of its rule. Trace the function "
            "again in this process, or trace its gradient and save that, or wrap the call in "
            "custom_gradient"));
  }
  if (std::ranges::any_of(inputs, has_no_elements) || has_no_elements(values.front())) return values;
  const Tensor output = record_alias(values.front(), call.caller);
  std::optional<TapeEntry> entry;
  if (values.size() == 1 && is_inexact(output.dtype()))
    entry = entry_of_library(call, rule.name, rule.arguments, {{inputs.begin(), inputs.end()}, {output}});
  if (!entry)
    call.fail<Error>("the graph's gradient rule '", rule.name, "' does not fit its nodes or arguments");
  note_rule(*std::move(entry));
  return {output};
}

Tensors with_unknown_gradients(const Call& call, const Tensors& arguments, const Tensors& results) {
  return refusing_gradients(
      call, {"unknown", {}}, arguments, results,
      "no gradient goes through this Function, since its graph file does not say where gradients stop or "
      "have "
      "rules of their own. A file of version 1 cannot, and neither does the dump of pending tensors or of "
      "plait "
      "opt. Trace the function again, or wrap the call in custom_gradient or stop_gradient");
}

}  // namespace plait::detail
