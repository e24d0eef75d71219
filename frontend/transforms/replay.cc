#include "frontend/transforms/replay.h"

#include <algorithm>
#include <utility>

#include "frontend/gradients/rules.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {
namespace {

using ir::Op;

bool is_of_an_open_trace(const Node& node) {
  for (const Trace* trace = Trace::current(); trace != nullptr; trace = trace->outer()) {
    if (trace->number() == node.birth) return true;
  }
  return false;
}

[[noreturn]] void refuse_stray(const Call& call) {
  call.fail<Error>(
      "a result depends on a tensor from inside another loop, branch, map or trace, or of another thread. If "
      "the "
      "rule of a custom gradient has captured it, make it an input of that function");
}

// Whether a sum of its results is the same op on the sums of its operands.
bool commutes_with_sums(const Node& node) {
  if (node.form != Form::elementwise) {
    return node.form == Form::affine || node.form == Form::reshape || node.form == Form::pad ||
           node.form == Form::concat || node.form == Form::update;
  }
  const Node& first = *node.operands.front();
  if (node.op == Op::cast)
    return is_inexact(node.dtype) && is_inexact(first.dtype) && first.element_size() >= node.element_size();
  return !ir::is_narrow_float(to_ir(node.dtype)) &&
         (node.op == Op::add || node.op == Op::sub || node.op == Op::neg);
}

bool is_zeros(const Node& node) {
  return node.form == Form::constant && std::get<Filling>(node.attributes).value.bits == 0;
}

Nodes nodes_behind(std::span<const Tensor> tensors) {
  Nodes nodes;
  for (const Tensor& x : tensors) nodes.push_back(TensorAccess::node(x));
  return nodes;
}

}  // namespace

Replay::Replay(const Call& call, uint32_t trace, Substitution substitution)
    : call_(call), trace_(trace), substitution_(std::move(substitution)) {}

void Replay::bind(const Tensor& traced, Mapped value) {
  values_.insert_or_assign(TensorAccess::node(traced), std::move(value));
}

void Replay::bind(std::span<const Tensor> traced, std::span<const Mapped> values) {
  for (size_t k = 0; k < traced.size(); ++k) bind(traced[k], values[k]);
}

void Replay::bind(std::span<const Tensor> traced, std::span<const Tensor> values) {
  for (size_t k = 0; k < traced.size(); ++k) bind(traced[k], {values[k]});
}

void Replay::bind_to_steps(const Tensor& slice, int counter) {
  const Node& node = *TensorAccess::node(slice);
  const Tensor source = (*this)(TensorAccess::handle_to(node.operands.front())).tensor;
  bind(slice, {record_view(source, substitution_.of(node.shape, true),
                           slices_over_steps(node, counter).value(), node.where),
               true});
}

Mapped Replay::operator()(const Tensor& traced) {
  if (const auto known = values_.find(TensorAccess::node(traced)); known != values_.end())
    return known->second;
  const Subgraph graph({&traced, 1},
                       [&](const Node& node) { return values_.contains(&node) || !is_inside(node, trace_); });
  for (const Subgraph::Entry& entry : graph.entries()) {
    if (!values_.contains(entry.node)) values_.emplace(entry.node, record(*entry.node));
  }
  return values_.at(TensorAccess::node(traced));
}

Tensors Replay::operator()(std::span<const Tensor> traced) {
  Tensors results;
  for (const Tensor& x : traced) results.push_back((*this)(x).tensor);
  return results;
}

std::vector<Mapped> Replay::values_of(std::span<Node* const> nodes) {
  std::vector<Mapped> values;
  for (Node* node : nodes) values.push_back((*this)(TensorAccess::handle_to(node)));
  return values;
}

// All that the node needs has been recorded.
Mapped Replay::record(Node& node) {
  if (!is_inside(node, trace_)) {
    if (node.is_traced && !is_of_an_open_trace(node)) refuse_stray(call_);
    return {TensorAccess::handle_to(&node)};
  }
  if (node.form == Form::parameter) refuse_stray(call_);
  if (node.form == Form::result)
    return groups_.at(
        node.operands.front())[std::get<std::unique_ptr<const ResultOf>>(node.attributes)->index];
  if (node.form == Form::control) {
    groups_.emplace(&node, replay_control({call_.op, node.where},
                                          std::get<std::shared_ptr<const Control>>(node.attributes),
                                          values_of(sources_of(node)), substitution_));
    return {};
  }
  if (node.form == Form::linalg) {
    groups_.emplace(&node, replay_routine({call_.op, node.where}, std::get<ir::Linalg>(node.attributes),
                                          values_of(sources_of(node)), substitution_));
    return {};
  }
  if (const NotedRule* rule = noted_rule(node)) return under_its_rule(node, *rule);
  return record_again(call_, node, values_of(sources_of(node)), substitution_);
}

Mapped Replay::under_its_rule(const Node& node, const NotedRule& rule) {
  const bool has_values = !rule.values.empty();
  const auto position =
      std::ranges::find(rule.values, node.operands.front(), TensorAccess::node) - rule.values.begin();
  if (const auto known = groups_.find(&rule); known != groups_.end()) return known->second[position];

  const std::vector<Mapped> inputs = values_of(nodes_behind(rule.inputs));
  const std::vector<Mapped> values =
      has_values ? values_of(nodes_behind(rule.values))
                 : std::vector{record_again(call_, node, values_of(sources_of(node)), substitution_)};
  // The rule needs a cotangent for each element, even of an output that is the same for all.
  const bool is_batched = (substitution_.batches_users_rules && rule.mode == Mode::reverse) ||
                          std::ranges::any_of(inputs, &Mapped::is_batched) ||
                          std::ranges::any_of(values, &Mapped::is_batched);
  Tensors outputs;
  for (const Mapped& value : values)
    outputs.push_back(is_batched ? substitution_.batched(call_, value) : value.tensor);
  const Tensors traced =
      has_values ? rule.values : Tensors{TensorAccess::handle_to(const_cast<Node*>(&node))};
  TapeEntry entry = replay_rule(call_, rule, traced, inputs, is_batched, substitution_);

  if (!has_values) {
    // A view may have been recorded as no op at all.
    const bool is_new = node.form == Form::elementwise || node.form == Form::reduce;
    entry.outputs = {is_new ? outputs.front() : record_alias(outputs.front(), node.where)};
    Mapped output{entry.outputs.front(), is_batched};
    note_rule(std::move(entry));
    return output;
  }
  std::vector<Mapped>& group = groups_[&rule];
  for (Tensor& output : with_rule(std::move(entry), outputs, node.where))
    group.push_back({std::move(output), is_batched});
  return group[position];
}

Tensor Replay::summed(const Tensor& traced) {
  Node* const node = TensorAccess::node(traced);
  if (!sums_.contains(node)) sums_.emplace(node, record_sum(*node));
  return sums_.at(node);
}

Tensor Replay::record_sum(Node& node) {
  const Tensor traced = TensorAccess::handle_to(&node);
  if (is_zeros(node)) return (*this)(traced).tensor;
  const bool can_look_inside =
      is_inside(node, trace_) && noted_rule(node) == nullptr && !values_.contains(&node);
  if (can_look_inside && commutes_with_sums(node)) {
    std::vector<Mapped> sums;
    for (Node* operand : node.operands) sums.push_back({summed(TensorAccess::handle_to(operand))});
    return record_again(call_, node, sums, substitution_).tensor;
  }
  if (can_look_inside && is_sum_or_dot(node))
    return record_summed(call_, node, values_of(sources_of(node)), substitution_);
  if (can_look_inside && node.op == Op::scatter_add) {
    std::vector<Mapped> sources = values_of(std::span(node.operands).subspan(1));
    sources.insert(sources.begin(), {summed(TensorAccess::handle_to(node.operands.front()))});
    return record_summed(call_, node, sources, substitution_);
  }
  const Term each(call_, batched(traced));
  if (same(substitution_.batch.value(), 0)) return each.constant(0, substitution_.of(node.shape)).tensor();
  return widened(each)
      .reduce(ir::Combiner::sum, ir::VariableSet::of(0), KeepDims::no)
      .cast(node.dtype)
      .tensor();
}

}  // namespace plait::detail
