// An op that is linear is applied to the tangents, and an elementwise op multiplies them by its slopes. Any
// other op has a rule that is linear in its cotangents, and the gradient of that rule is the forward rule.
#include "frontend/gradients/forward.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/transforms/batching.h"

namespace plait::detail {
namespace {

using ir::Combiner;
using NodeSet = absl::flat_hash_set<const Node*>;

// Those that depend on `at`, and that a result needs. The primitives that a rule stands for are not needed.
std::vector<const TapeEntry*> entries_between(std::span<const TapeEntry> entries, const Tensors& at,
                                              const Tensors& results) {
  NodeSet reached;
  for (const Tensor& x : at) reached.insert(TensorAccess::node(x));
  std::vector<const TapeEntry*> dependent;
  for (const TapeEntry& entry : entries) {
    if (std::ranges::none_of(entry.inputs,
                             [&](const Tensor& x) { return reached.contains(TensorAccess::node(x)); }))
      continue;
    dependent.push_back(&entry);
    for (const Tensor& output : entry.outputs) {
      if (is_inexact(output.dtype())) reached.insert(TensorAccess::node(output));
    }
  }
  NodeSet needed;
  for (const Tensor& result : results) needed.insert(TensorAccess::node(result));
  std::vector<const TapeEntry*> between;
  for (const TapeEntry* entry : std::views::reverse(dependent)) {
    size_t taken = 0;
    for (const Tensor& output : entry->outputs)
      taken += is_inexact(output.dtype()) ? needed.erase(TensorAccess::node(output)) : 0;
    if (taken == 0) continue;
    between.push_back(entry);
    for (const Tensor& input : entry->inputs) needed.insert(TensorAccess::node(input));
  }
  std::ranges::reverse(between);
  return between;
}

Tensors by_transposing(const Call& call, const TapeEntry& entry, const Tensors& tangents) {
  Recording recording;
  Tensors cotangents;
  Tensors watched;
  for (const Tensor& output : entry.outputs) {
    Tensor& cotangent = cotangents.emplace_back();
    if (!is_inexact(output.dtype())) continue;
    // Any value would do for a rule that is linear. A user's may clip, and that of a running product tests
    // for 0.
    const Term anywhere = Term(call, output).constant(entry.rule ? 0 : 1, output.shape());
    cotangent = watched.emplace_back(recording.watch(anywhere.tensor(), call.caller));
  }
  Tensors inputs;
  Tensors given;
  for (size_t k = 0; k < tangents.size(); ++k) {
    if (!tangents[k].defined()) continue;
    inputs.push_back(entry.inputs[k]);
    given.push_back(tangents[k]);
  }
  Tensors gradients =
      pull_back({entry}, inputs, {entry.outputs.begin(), entry.outputs.end()}, cotangents, call.caller);
  const Tensors found = pull_back(recording.finish(), watched, gradients, given, call.caller);
  recording.leave_to_outer_ones();
  const Tensor* next = found.data();
  for (Tensor& each : cotangents) {
    if (each.defined()) each = *next++;
  }
  return cotangents;
}

// Whether it is linear in its float operands, taken together.
bool is_linear(const Node& node) {
  if (node.form == Form::reduce) return std::get<Reduce>(node.attributes).reduction.combiner == Combiner::sum;
  if (node.form == Form::scan) return std::get<ir::Scan>(node.attributes).combiner == Combiner::sum;
  return node.form != Form::elementwise && node.form != Form::sort && node.op != ir::Op::scatter_max &&
         node.op != ir::Op::scatter_min;
}

Tensor through_linear(const Call& call, const TapeEntry& entry, const Tensors& tangents) {
  std::vector<Mapped> sources;
  for (size_t k = 0; k < tangents.size(); ++k) {
    const Term input(call, entry.inputs[k]);
    sources.push_back({is_inexact(input.dtype()) ? or_zeros(tangents[k], input) : input.tensor()});
  }
  return record_again(call, *TensorAccess::node(entry.outputs.front()), sources).tensor;
}

// The entry has the two operands after their sources.
Tensor through_dot(const Call& call, const TapeEntry& entry, const Tensors& tangents, const Node& node) {
  Tensor total;
  for (const size_t side : {2, 3}) {
    if (!tangents[side].defined()) continue;
    const Term part(call, record_contraction(Combiner::dot, side == 2 ? tangents[2] : entry.inputs[2],
                                             side == 3 ? tangents[3] : entry.inputs[3],
                                             std::get<Reduce>(node.attributes).reduction.axes, call.caller));
    accumulate(total, part);
  }
  return total;
}

Tensor through_elementwise(const Call& call, const TapeEntry& entry, const Tensors& tangents,
                           const Node& node) {
  Tensor total;
  for (size_t k = 0; k < tangents.size(); ++k) {
    if (!tangents[k].defined()) continue;
    if (const std::optional<Term> part = times_slope(entry, node.op, k, widened({call, tangents[k]})))
      accumulate(total, *part);
  }
  if (!total.defined()) return total;
  const Tensor rounded = in_dtype_of({call, entry.outputs.front()}, {call, total}).tensor();
  return same(rounded.shape(), node.shape) ? rounded : broadcast_view(call, rounded, node.shape);
}

Tensors tangents_after(const TapeEntry& entry, const Tensors& tangents) {
  const Node& node = *TensorAccess::node(entry.outputs.front());
  const Call call{"jvp", node.where};
  if (entry.forward) return entry.forward(entry, tangents);
  if (entry.rule) return by_transposing(call, entry, tangents);
  if (node.form == Form::elementwise) return {through_elementwise(call, entry, tangents, node)};
  if (is_linear(node)) return {through_linear(call, entry, tangents)};
  const bool is_dot =
      node.form == Form::reduce && std::get<Reduce>(node.attributes).reduction.combiner == Combiner::dot;
  return is_dot ? Tensors{through_dot(call, entry, tangents, node)} : by_transposing(call, entry, tangents);
}

}  // namespace

Tensors push_forward(std::span<const TapeEntry> entries, const Tensors& at, const Tensors& tangents,
                     const Tensors& results) {
  absl::flat_hash_map<const Node*, Tensor> known;
  const auto learn = [&](std::span<const Tensor> values, const Tensors& own) {
    for (size_t k = 0; k < values.size(); ++k) known.insert_or_assign(TensorAccess::node(values[k]), own[k]);
  };
  const auto look_up = [&](std::span<const Tensor> values) {
    Tensors own;
    for (const Tensor& x : values) own.push_back(known[TensorAccess::node(x)]);
    return own;
  };
  learn(at, tangents);
  for (const TapeEntry* entry : entries_between(entries, at, results)) {
    const Tensors given = look_up(entry->inputs);
    if (std::ranges::any_of(given, &Tensor::defined)) learn(entry->outputs, tangents_after(*entry, given));
  }
  return look_up(results);
}

std::pair<Tensors, Tensors> push_forward_through(const Formula& formula, std::span<const Tensor> inputs,
                                                 const Tensors& tangents, Caller where) {
  Recording recording;
  Tensors arguments;
  Tensors watched;
  Tensors given;
  for (size_t k = 0; k < inputs.size(); ++k) {
    arguments.push_back(tangents[k].defined() ? watched.emplace_back(recording.watch(inputs[k], where))
                                              : inputs[k]);
    if (tangents[k].defined()) given.push_back(tangents[k]);
  }
  Tensors results = formula(arguments);
  Tensors found = push_forward(recording.finish(), watched, given, results);
  recording.leave_to_outer_ones();
  return {std::move(results), std::move(found)};
}

Mode mode_between(std::span<const TapeEntry> entries, const Tensors& at, const Tensors& results) {
  Mode mode = Mode::either;
  for (const TapeEntry* entry : entries_between(entries, at, results)) mode = std::max(mode, entry->mode);
  return mode;
}

}  // namespace plait::detail
