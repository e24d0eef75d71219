#include "frontend/gradients/backward_step.h"

#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "frontend/function/min_cut.h"
#include "frontend/gradients/rules.h"
#include "frontend/transforms/subgraph.h"

namespace plait::detail {
namespace {

using Part = BackwardStep::Part;

// A smaller reduction is recomputed rather than stacked. A product with smaller weights stays in the loop,
// which may then keep everything in registers.
constexpr int64_t kLargeWork = 1024;
// A sum along an axis that is this long is taken to go across a batch. What is kept for each element of that,
// in place of the sum, may be this many times as large as the loop's state.
constexpr int64_t kSmallestBatch = 16;
constexpr int64_t kMaxShareOfState = 4;
// More than all the bytes that a cut could have.
constexpr int64_t kCannotBeStacked = int64_t{1} << 62;

Tensors values_in(const std::vector<Part>& first, const std::vector<Part>& second) {
  Tensors values;
  for (const std::vector<Part>* parts : {&first, &second}) {
    for (const Part& part : *parts) values.push_back(part.value);
  }
  return values;
}

// What is known of each node of the step.
class StepFacts {
 public:
  explicit StepFacts(const BackwardStep& step) : graph_(roots_of(step), step.trace) {
    varies_ = downstream_of([&](const Node& node) {
      return node.form == Form::parameter || mentions_counter(node, step.counter);
    });
    is_rematerialized_ = downstream_of([](const Node& node) { return node.op == ir::Op::barrier; });
    is_forward_ =
        graph_.upstream(graph_.by_place(step.results, Flags(step.results.size(), true)), Flow::values);
  }

  const Subgraph& graph() const { return graph_; }
  // Whether it differs from step to step.
  bool varies(const Node& node) const { return has(varies_, node); }
  // Whether it follows from a barrier, whose purpose is that such values are not kept.
  bool is_rematerialized(const Node& node) const { return has(is_rematerialized_, node); }
  // Whether the forward loop computes it anyway. That includes the residuals of a loop inside it.
  bool is_forward(const Node& node) const {
    return node.is_traced && has(is_forward_, node.form == Form::result ? *node.operands.front() : node);
  }

 private:
  static Tensors roots_of(const BackwardStep& step) {
    Tensors roots = values_in(step.next, step.stacked);
    roots.insert(roots.end(), step.results.begin(), step.results.end());
    return roots;
  }

  Flags downstream_of(absl::FunctionRef<bool(const Node&)> is_start) const {
    Flags flags;
    for (const Subgraph::Entry& entry : graph_.entries())
      flags.push_back(!entry.is_boundary && is_start(*entry.node));
    return graph_.downstream(std::move(flags), Flow::values);
  }

  bool has(const Flags& flags, const Node& node) const {
    const int place = graph_.place_of(node);
    return place >= 0 && flags[place];
  }

  Subgraph graph_;
  Flags varies_;
  Flags is_rematerialized_;
  Flags is_forward_;
};

// Finds the gradients that are better computed after the loop. dW += h.T @ g reads and writes all of dW at
// each step, for a few rows of work, where one product of the stacked h and g runs at full speed. Stacking
// those takes memory like that of the forward products' operands and results.
class Deferral {
 public:
  Deferral(BackwardStep& step, const StepFacts& facts) : step_(step), facts_(facts) {}

  void run() {
    std::vector<Sum> sums;
    for (size_t k = 0; k < step_.next.size(); ++k) sums.push_back(terms_of(k));
    // The second round finds what needs only operands that the first has stacked, such as a bias's gradient.
    for (int round = 0; round < 2; ++round) {
      for (Sum& sum : sums) std::erase_if(sum.terms, [&](const Part& term) { return try_to_defer(term); });
      std::erase_if(step_.stacked, [&](const Part& part) { return try_to_defer(part); });
    }
    for (size_t k = 0; k < sums.size(); ++k) {
      std::erase_if(sums[k].terms, [&](const Part& term) { return try_to_carry_for_each(term); });
      if (sums[k].terms.size() == sums[k].count) continue;
      for (const Part& term : sums[k].terms)
        accumulate(sums[k].rest, {{"grad", node_of(term.value).where}, term.value});
      step_.next[k].value = sums[k].rest;
    }
  }

 private:
  // The next value of a gradient so far is `rest` plus the terms, none of which depends on that gradient.
  struct Sum {
    Tensor rest;
    std::vector<Part> terms;
    size_t count = 0;  // of the terms, before any was deferred
  };

  static Node& node_of(const Tensor& x) { return *TensorAccess::node(x); }

  Sum terms_of(size_t k) const {
    const size_t input = step_.next[k].input;
    const Tensor& value = step_.next[k].value;
    Sum sum{value};
    if (input < step_.state.size()) return sum;
    const Subgraph& graph = facts_.graph();
    const Flags follows = graph.downstream(graph.by_place({&step_.carried[k], 1}, {true}), Flow::values);
    for (const Node* node = &node_of(value); node->op == ir::Op::add && noted_rule(*node) == nullptr;) {
      Node* rest = node->operands.front();
      Node* term = node->operands.back();
      if (follows[graph.place_of(*term)]) std::swap(rest, term);
      if (follows[graph.place_of(*term)] || !follows[graph.place_of(*rest)] ||
          !same(term->shape, node->shape) || !same(rest->shape, node->shape))
        break;
      sum.terms.insert(sum.terms.begin(), {input, TensorAccess::handle_to(term)});
      sum.rest = TensorAccess::handle_to(rest);
      node = rest;
    }
    sum.count = sum.terms.size();
    return sum;
  }

  bool try_to_defer(const Part& part) {
    Nodes needed;
    if (!reaches_operands(node_of(part.value), part.slices.has_value(), needed)) return false;
    for (Node* node : needed) {
      if (!operands_.insert(node).second) continue;
      Tensors& list = is_slice(*node)            ? step_.sliced_operands
                      : facts_.is_forward(*node) ? step_.residuals
                                                 : step_.backward_operands;
      list.push_back(TensorAccess::handle_to(node));
    }
    step_.deferred.push_back(part);
    return true;
  }

  // Those that a sum or a dot reduces. There are none if keeping them would take too much memory.
  ir::VariableSet batch_axes_of(const Node& node) const {
    if (!is_sum_or_dot(node) || noted_rule(node) != nullptr) return {};
    const Shape& space = node.operands.front()->shape;
    ir::VariableSet axes;
    ExtentList kept = extents_of(node.shape);
    for (const int axis : std::get<Reduce>(node.attributes).reduction.axes) {
      const Extent extent = space.extent(axis);
      if (estimated_elements({extent}) < kSmallestBatch ||
          mentions_size(expression_of(extent), step_.counter))
        continue;
      axes.insert(axis);
      kept.push_back(extent);
    }
    int64_t state = 0;
    for (const Tensor& x : step_.state) state += estimated_elements(x.shape());
    return estimated_elements(Shape(kept)) <= kMaxShareOfState * state ? axes : ir::VariableSet();
  }

  bool try_to_carry_for_each(const Part& term) {
    Node* node = &node_of(term.value);
    while (is_inside(*node, step_.trace) && !mentions_counter(*node, step_.counter) &&
           noted_rule(*node) == nullptr && (node->form == Form::affine || node->form == Form::reshape))
      node = node->operands.front();
    const ir::VariableSet batch = is_inside(*node, step_.trace) ? batch_axes_of(*node) : ir::VariableSet();
    if (batch.empty() || counters_of(*node).contains(step_.counter - ir::kFirstCounter)) return false;

    const Call call{"grad", node->where};
    const ir::VariableSet inner = std::get<Reduce>(node->attributes).reduction.axes - batch;
    Term each(call, TensorAccess::handle_to(node->operands.front()));
    if (is_contraction(*node)) each = each * Term(call, TensorAccess::handle_to(node->operands.back()));
    if (!inner.empty()) each = each.reduce(ir::Combiner::sum, inner, keepdims);
    const Term carried(call, record_parameter(each.dtype(), each.shape(), node->device, node->where));
    step_.batch_sums.push_back(
        {term, TensorAccess::handle_to(node), carried.tensor(), (carried + each).tensor(), batch});
    return true;
  }

  bool is_slice(const Node& node) const {
    return slices_over_steps(node, step_.counter) && !facts_.varies(*node.operands.front());
  }

  // Whether only views and sums lie between the node and what is better done for all the steps at once, or
  // operands that are stacked already.
  bool reaches_operands(Node& node, bool is_stacked, Nodes& needed) const {
    if (!facts_.varies(node) || operands_.contains(&node)) return true;
    if (mentions_counter(node, step_.counter) || facts_.is_rematerialized(node) ||
        noted_rule(node) != nullptr)
      return false;
    if (is_stacked && !batch_axes_of(node).empty()) return add_operands(node, needed);
    if (is_contraction(node)) return weights_of(node, is_stacked) >= kLargeWork && add_operands(node, needed);
    const bool moves = node.form == Form::affine || node.form == Form::reshape || node.form == Form::pad ||
                       node.op == ir::Op::cast;
    return (is_sum_or_dot(node) || moves) && std::ranges::all_of(node.operands, [&](Node* operand) {
             return reaches_operands(*operand, is_stacked, needed);
           });
  }

  // The weights are the result of a sum over the steps, and an operand of a product for each step.
  int64_t weights_of(const Node& product, bool is_stacked) const {
    if (!is_stacked) return estimated_elements(product.shape);
    for (const Node* source : sources_of(product)) {
      if (!facts_.varies(*source)) return estimated_weights(*source);
    }
    return 0;
  }

  bool add_operands(const Node& reduction, Nodes& needed) const {
    for (Node* source : sources_of(reduction)) {
      if (!facts_.varies(*source)) continue;
      while (source->form == Form::affine && !mentions_counter(*source, step_.counter) &&
             noted_rule(*source) == nullptr &&
             estimated_elements(source->operands.front()->shape) <= estimated_elements(source->shape))
        source = source->operands.front();
      if (std::ranges::any_of(extents_of(source->shape),
                              [&](Extent x) { return mentions_size(expression_of(x), step_.counter); }))
        return false;
      needed.push_back(source);
    }
    return true;
  }

  BackwardStep& step_;
  const StepFacts& facts_;
  absl::flat_hash_set<const Node*> operands_;
};

bool is_costly(const Node& node) {
  if (node.form == Form::parameter || node.form == Form::result) return true;
  const bool combines = node.form == Form::reduce || node.form == Form::scan || node.form == Form::sort ||
                        node.form == Form::fourier;
  return combines && estimated_elements(node.operands.front()->shape) >= kLargeWork;
}

// The residuals are the cut of fewest bytes between the backward step and what it must not recompute. So of a
// large state that a step reads one row of, only the row is stacked.
void choose_residuals(BackwardStep& step, const StepFacts& facts) {
  Tensors roots = values_in(step.next, step.stacked);
  roots.insert(roots.end(), step.backward_operands.begin(), step.backward_operands.end());
  for (const BackwardStep::BatchSum& sum : step.batch_sums) roots.push_back(sum.next);
  const auto is_free = [&](const Node& node) {
    return !is_inside(node, step.trace) || std::ranges::count(step.residuals, &node, TensorAccess::node) > 0;
  };
  const auto is_state = [&](const Node& node) {
    return std::ranges::count(step.state, &node, TensorAccess::node) > 0;
  };
  const auto is_source = [&](const Node& node) {
    if (node.form == Form::parameter) return is_state(node);
    return facts.is_forward(node) && facts.varies(node) && is_costly(node);
  };
  const Subgraph graph(roots, [&](const Node& node) { return is_free(node) || is_source(node); });
  MinVertexCut cut;
  for (const Subgraph::Entry& entry : graph.entries()) {
    const Node& node = *entry.node;
    const bool starts = entry.is_boundary && !is_free(node);
    const bool can_stack = starts || (facts.is_forward(node) && !node.has_results());
    const int vertex =
        cut.add_vertex(can_stack ? estimated_elements(node.shape) * node.element_size() : kCannotBeStacked);
    if (starts) cut.mark_source(vertex);
    for (const int need : entry.needs) cut.add_edge(need, vertex);
  }
  for (const Tensor& root : roots) cut.mark_sink(graph.place_of(root));
  const Flags is_cut = std::move(cut).solve();
  for (size_t place = 0; place < is_cut.size(); ++place) {
    if (is_cut[place]) step.residuals.push_back(TensorAccess::handle_to(graph.entries()[place].node));
  }
}

}  // namespace

void plan_backward_step(BackwardStep& step) {
  const StepFacts facts(step);
  Deferral(step, facts).run();
  // A gradient to which no step adds anything need not be carried.
  for (size_t k = step.next.size(); k-- > 0;) {
    if (step.next[k].input < step.state.size() ||
        TensorAccess::node(step.next[k].value) != TensorAccess::node(step.carried[k]))
      continue;
    step.next.erase(step.next.begin() + static_cast<std::ptrdiff_t>(k));
    step.carried.erase(step.carried.begin() + static_cast<std::ptrdiff_t>(k));
  }
  choose_residuals(step, facts);
}

}  // namespace plait::detail
