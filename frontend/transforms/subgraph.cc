#include "frontend/transforms/subgraph.h"

#include <algorithm>
#include <utility>

#include "frontend/extents.h"
#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {
namespace {

// What a named extent or a counter is taken to be, and a limit that keeps sums of estimates from overflowing.
constexpr int64_t kGuessedSize = 256;
constexpr double kLargestEstimate = 0x1p44;

Nodes needs_of(const Node& node) {
  Nodes needs = sources_of(node);
  if (const NotedRule* rule = noted_rule(node)) {
    for (const Tensor& input : rule->inputs) needs.push_back(TensorAccess::node(input));
    for (const Tensor& value : rule->values) needs.push_back(TensorAccess::node(value));
  }
  return needs;
}

bool carries(const Node& node, Flow flow) {
  return flow == Flow::values || node.form == Form::control ||
         (is_inexact(node.dtype) && node.op != ir::Op::stop_gradient);
}

Tensors all_results_of(const Control& control) {
  Tensors results;
  for (const Body& body : control.bodies)
    results.insert(results.end(), body.results.begin(), body.results.end());
  return results;
}

size_t leading_inputs(const Control& control) { return control.is_loop() ? control.carried : 1; }

}  // namespace

bool is_inside(const Node& node, uint32_t trace) {
  // When a body leaves a loop to the trace around it, the results that it did not use go too.
  return node.is_traced &&
         (node.form == Form::result ? is_inside(*node.operands.front(), trace) : node.birth >= trace);
}

bool is_sum_or_dot(const Node& node) {
  const auto* reduce = std::get_if<Reduce>(&node.attributes);
  return reduce != nullptr &&
         (reduce->reduction.combiner == ir::Combiner::sum || reduce->reduction.combiner == ir::Combiner::dot);
}

// A strided view keeps its operand even once that is evaluated.
bool is_spread(const Node& operand) {
  return operand.form == Form::affine &&
         (operand.is_traced ? noted_rule(operand) == nullptr : operand.layout != nullptr);
}

Nodes sources_of(const Node& node) {
  Nodes sources;
  if (node.form == Form::control) {
    for (const Tensor& input : inputs_of(control_of(node), node.operands))
      sources.push_back(TensorAccess::node(input));
    return sources;
  }
  for (Node* operand : node.operands)
    sources.push_back(is_contraction(node) && is_spread(*operand) ? operand->operands.front() : operand);
  return sources;
}

Tensors captured_by(std::span<const Tensor> results, uint32_t trace) {
  const Subgraph graph(results, trace);
  Tensors captured;
  for (const Subgraph::Entry& entry : graph.entries()) {
    if (entry.is_boundary) captured.push_back(TensorAccess::handle_to(entry.node));
  }
  return captured;
}

Tensors captured_by(const Control& control) {
  return captured_by(all_results_of(control), control.bodies.front().trace);
}

Tensors inputs_of(const Control& control, std::span<Node* const> operands) {
  Tensors inputs;
  for (Node* operand : operands.first(leading_inputs(control)))
    inputs.push_back(TensorAccess::handle_to(operand));
  for (Tensor& captured : captured_by(control)) inputs.push_back(std::move(captured));
  return inputs;
}

Tensors formal_inputs_of(const Control& control) {
  Nodes own;
  for (const Tensor& input : control.bodies.front().inputs) own.push_back(TensorAccess::node(input));
  return inputs_of(control, own);
}

Mode mode_of(std::span<const Tensor> results, uint32_t trace) {
  const Subgraph graph(results, trace);
  Mode mode = Mode::either;
  for (const Subgraph::Entry& entry : graph.entries()) {
    if (entry.is_boundary) continue;
    if (entry.node->form == Form::control) mode = std::max(mode, mode_of(control_of(*entry.node)));
    if (const NotedRule* rule = noted_rule(*entry.node)) mode = std::max(mode, rule->mode);
  }
  return mode;
}

Mode mode_of(const Control& control) {
  if (control.is_loop() && !control.count) return Mode::forward;
  return mode_of(all_results_of(control), control.bodies.front().trace);
}

int64_t estimated_elements(const Shape& shape) {
  double count = 1;
  for (const Extent extent : extents_of(shape)) {
    const ir::Expr guess =
        expression_of(extent).replace([](const ir::Atom& /*size*/) { return kGuessedSize; });
    count *= static_cast<double>(
        std::max<int64_t>(guess.constant_term(), extent.is_number() ? 1 : kGuessedSize / 2));
  }
  return static_cast<int64_t>(std::min(count, kLargestEstimate));
}

int64_t estimated_weights(const Node& node) {
  if (node.is_traced || node.layout == nullptr) return estimated_elements(node.shape);
  int64_t count = 1;
  for (int axis = 0; axis < node.rank(); ++axis)
    count *= node.layout->strides[axis] == 0 ? 1 : node.shape[axis];
  return count;
}

bool mentions_counter(const Node& node, int counter) {
  const auto mentions = [counter](const Node* each) {
    return counters_of(*each).contains(counter - ir::kFirstCounter);
  };
  return mentions(&node) || (is_contraction(node) && std::ranges::any_of(node.operands, mentions));
}

std::optional<AffineView> slices_over_steps(const Node& node, int counter) {
  if (node.form != Form::affine || !node.is_traced || noted_rule(node) != nullptr) return std::nullopt;
  const auto moves = [&](Extent extent) { return mentions_size(expression_of(extent), counter); };
  const AffineView& view = view_of(node);
  if (std::ranges::count_if(view.starts, moves) != 1 || std::ranges::any_of(extents_of(node.shape), moves))
    return std::nullopt;
  const auto along = static_cast<int>(std::ranges::find_if(view.starts, moves) - view.starts.begin());
  ir::VariableSet axes;
  ir::VariableSet source_axes = ir::VariableSet::of(along);
  for (const AffineView::AxisMapping& mapping : view.mappings) {
    if (same(node.shape.extent(mapping.axis), 1)) continue;
    if (axes.contains(mapping.axis) || source_axes.contains(mapping.source_axis)) return std::nullopt;
    axes.insert(mapping.axis);
    source_axes.insert(mapping.source_axis);
  }
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (!axes.contains(axis) && !same(node.shape.extent(axis), 1)) return std::nullopt;
  }

  const ir::Expr start = expression_of(view.starts[along]);
  const auto at = [&](int64_t step) {
    return start.replace([&](const ir::Atom& size) { return size.id == counter ? step : ir::Expr(size); });
  };
  const std::optional<int64_t> stride = (at(1) - at(0)).as_constant();
  if (!stride || start != at(0) + ir::Expr::size(counter) * *stride) return std::nullopt;
  AffineView all = view;
  for (AffineView::AxisMapping& mapping : all.mappings) ++mapping.axis;
  all.starts[along] = extent_of(at(0));
  all.mappings.push_back({0, along, *stride});
  return all;
}

Subgraph::Subgraph(std::span<const Tensor> results, absl::FunctionRef<bool(const Node&)> is_boundary) {
  struct Frame {
    Entry entry;
    Nodes needs;
  };
  std::vector<Frame> path;
  const auto enter = [&](Node* node) {
    const bool stops = is_boundary(*node);
    path.push_back({{node, {}, stops}, stops ? Nodes() : needs_of(*node)});
  };
  for (const Tensor& result : results) {
    if (place_of(result) < 0) enter(TensorAccess::node(result));
    while (!path.empty()) {
      auto& [entry, needs] = path.back();
      if (entry.needs.size() == needs.size()) {
        places_.emplace(entry.node, entries_.size());
        entries_.push_back(std::move(entry));
        path.pop_back();
      } else if (const int place = place_of(*needs[entry.needs.size()]); place >= 0) {
        entry.needs.push_back(place);
      } else {
        enter(needs[entry.needs.size()]);
      }
    }
  }
}

Subgraph::Subgraph(std::span<const Tensor> results, uint32_t trace)
    : Subgraph(results, [trace](const Node& node) { return !is_inside(node, trace); }) {}

int Subgraph::place_of(const Node& node) const {
  const auto found = places_.find(&node);
  return found == places_.end() ? -1 : found->second;
}

Flags Subgraph::downstream(Flags flags, Flow flow) const {
  for (size_t place = 0; place < entries_.size(); ++place) {
    const Entry& entry = entries_[place];
    if (carries(*entry.node, flow) && std::ranges::any_of(entry.needs, [&](int need) { return flags[need]; }))
      flags[place] = true;
  }
  return flags;
}

Flags Subgraph::upstream(Flags flags, Flow flow) const {
  for (size_t place = entries_.size(); place-- > 0;) {
    if (!flags[place] || !carries(*entries_[place].node, flow)) continue;
    for (const int need : entries_[place].needs) flags[need] = true;
  }
  return flags;
}

Flags Subgraph::by_place(std::span<const Tensor> tensors, const Flags& flags) const {
  Flags places(entries_.size());
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (const int place = place_of(tensors[k]); flags[k] && place >= 0) places[place] = true;
  }
  return places;
}

Flags Subgraph::by_tensor(std::span<const Tensor> tensors, const Flags& flags) const {
  Flags own;
  for (const Tensor& x : tensors) own.push_back(place_of(x) >= 0 && flags[place_of(x)]);
  return own;
}

Flags results_reached(const Control& control, Flags inputs, Flow flow) {
  const Tensors formals = formal_inputs_of(control);
  Flags reached(control.bodies.front().results.size());
  for (const Body& body : control.bodies) {
    const Subgraph graph(body.results, body.trace);
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      const Flags own =
          graph.by_tensor(body.results, graph.downstream(graph.by_place(formals, inputs), flow));
      for (int k = 0; k < std::ssize(own); ++k) {
        const bool is_carried = k < control.carried;
        if (own[k] || (is_carried && inputs[k])) reached[k] = true;
        if (own[k] && is_carried && !inputs[k]) has_grown = inputs[k] = true;
      }
    }
  }
  return reached;
}

}  // namespace plait::detail
