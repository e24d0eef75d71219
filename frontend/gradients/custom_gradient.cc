#include <algorithm>
#include <utility>

#include <plait/gradients.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/taped_call.h"
#include "frontend/transforms/subgraph.h"

namespace plait {
namespace {

using detail::Backward, detail::Call, detail::Node, detail::Subgraph, detail::TensorAccess;

[[noreturn]] void refuse_captured(const Call& call) {
  call.fail<Error>(
      "the function uses a tensor whose gradient is being taken, and that is none of its inputs");
}

// The parameters of traces from which a gradient could reach the outputs, other than through the inputs.
// Whether one is taken of them is known only after a replay.
Tensors captured_parameters(const Tensors& inputs, const Tensors& outputs) {
  const Subgraph graph(outputs, [&](const Node& node) {
    return !node.is_traced || std::ranges::count(inputs, &node, TensorAccess::node) > 0;
  });
  const detail::Flags matters =
      graph.upstream(graph.by_place(outputs, detail::Flags(outputs.size(), true)), detail::Flow::gradients);
  Tensors captured;
  for (size_t place = 0; place < matters.size(); ++place) {
    const Subgraph::Entry& entry = graph.entries()[place];
    if (matters[place] && !entry.is_boundary && entry.node->form == detail::Form::parameter)
      captured.push_back(TensorAccess::handle_to(entry.node));
  }
  return captured;
}

// The entry has `count` inputs, and then the captured parameters.
void apply_rule(const Call& call, const GradientRule& rule, size_t count, Backward& backward) {
  for (size_t k = count; k < backward.input_count(); ++k) {
    if (backward.wants(k)) refuse_captured(call);
  }
  const Tensors inputs(backward.entry().inputs.begin(), backward.entry().inputs.begin() + count);
  const Tensors outputs(backward.entry().outputs.begin(), backward.entry().outputs.end());
  Tensors cotangents = backward.cotangents();
  for (size_t k = 0; k < outputs.size(); ++k)
    cotangents[k] = detail::or_zeros(cotangents[k], {call, outputs[k]});
  const Tensors gradients = rule(inputs, outputs, cotangents);
  if (gradients.size() != inputs.size())
    call.fail<Error>("the rule gives ", gradients.size(), " gradients for ", inputs.size(), " inputs");
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (gradients[k].defined() && backward.wants(k))
      backward.add(k, {call, fitted(call, gradients[k], inputs[k], absl::StrCat("gradient ", k))});
  }
}

Tensors call_with_rule(const Call& call, const TensorFunction& function, const GradientRule& rule,
                       const Tensors& inputs) {
  // New nodes, which tell the function's use of an input from that of the same tensor, captured.
  Tensors constants;
  for (const Tensor& x : inputs)
    constants.push_back(detail::may_need_gradient(call.defined(x)) ? detail::record_alias(x, call.caller)
                                                                   : x);
  const Tensors outputs = function(constants);
  for (const Tensor& output : outputs) {
    if (detail::is_watched(call.defined(output))) refuse_captured(call);
  }
  detail::TapeEntry entry{.inputs = {inputs.begin(), inputs.end()},
                          .rule = [call, rule, count = inputs.size()](
                                      Backward& backward) { apply_rule(call, rule, count, backward); },
                          .mode = detail::Mode::reverse,
                          .name = {"custom_gradient", {}}};
  for (Tensor& parameter : captured_parameters(constants, outputs))
    entry.inputs.push_back(std::move(parameter));
  return with_rule(std::move(entry), outputs, call.caller);
}

}  // namespace

TensorFunction custom_gradient(TensorFunction function, GradientRule rule, Caller caller) {
  const Call call{"custom_gradient", caller};
  if (!function || !rule) call.fail<Error>("it needs a function and a rule");
  return [call, function = std::move(function), rule = std::move(rule)](const Tensors& inputs) {
    return call_with_rule(call, function, rule, inputs);
  };
}

}  // namespace plait
