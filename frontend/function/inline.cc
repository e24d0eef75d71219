#include "frontend/function/inline.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <plait/transforms.h>

#include "frontend/engine/recipes.h"
#include "frontend/function/inline_indices.h"
#include "frontend/function/recording.h"
#include "frontend/gradients/backward.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/view_builder.h"
#include "frontend/regions/control.h"
#include "ir/graph/graph_exprs.h"
#include "ir/plan/steps.h"

namespace plait::detail {
namespace {

using ir::Combiner, ir::NodeId, ir::Op;

// Beyond this depth a remat inside another is left out, which changes no value.
constexpr int kMaxNestedRemats = 8;

// Of a reduction over no elements.
ir::Literal identity_of(Combiner combiner, ir::DType dtype) {
  if (combiner == Combiner::prod) return ir::Literal::from_int(1, dtype);
  if (combiner == Combiner::max || combiner == Combiner::logsumexp) return ir::Literal::lowest(dtype);
  return combiner == Combiner::min ? ir::Literal::highest(dtype) : ir::Literal{dtype, 0};
}

// Only attention's rule differentiates the primitive. This formula of it needs none.
Term spelled_out_softmax_dot(const Term& scores, const Term& values, ir::VariableSet axes) {
  const Term total = scores.reduce(Combiner::logsumexp, axes, keepdims);
  const Term is_void = total == total.constant(-std::numeric_limits<double>::infinity());
  const Term weights = exp(scores - where(is_void, total.constant(0), total));
  return {scores.call(),
          record_contraction(Combiner::dot, weights.tensor(), values.tensor(), axes, scores.call().caller)};
}

// What the graph and all its regions have in common during one call.
class Inlining {
 public:
  Inlining(const Call& call, const FunctionState& function, const ExtentList& given)
      : call(call), function(function), program(function.program()) {
    const ir::SourceLine* last = nullptr;
    for (const ir::SourceLine& source : program.origins) {
      places_.push_back(last != nullptr && *last == source
                            ? places_.back()
                            : Caller::named(source.file, source.line, source.name));
      last = &source;
    }
    for (int size = 0; size < std::ssize(given); ++size) bind(size, given[size]);
    require_up_to(static_cast<int>(given.size()) - 1, std::numeric_limits<int>::min());
  }

  void bind(int size, Extent value) {
    sizes.set(size, value);
    const std::vector<int>& traced = function.coded_rules().sizes;
    if (size >= ir::kFirstCounter || size < std::ssize(traced))
      for_coded_rules.set(size >= ir::kFirstCounter ? size : traced[size], value);
  }

  void measure(const ir::Node& node, const Tensor& count) {
    const int size = node.as<ir::Measurement>().size;
    // The name of a measured size is that of its op, and a number.
    const std::string& name = program.sizes[size].name;
    const std::string op = name.substr(0, name.find_last_not_of("_0123456789") + 1);
    bind(size, measured_extent({op.empty() ? call.op : op, call_at(node).caller}, count));
    require_up_to(size, size);
  }

  Call call_at(const ir::Node& node) const {
    const bool is_known = node.origin.id >= 0 && places_[node.origin.id].line() != 0;
    return {call.op, is_known ? places_[node.origin.id] : call.caller};
  }

  Call call;
  const FunctionState& function;
  const ir::Program& program;
  SizeBinding sizes;
  Substitution for_coded_rules;

 private:
  // Those whose last size is in that range.
  void require_up_to(int last, int first) const {
    for (const ir::Program::Requirement& requirement : program.requirements) {
      const int own = last_size_in(requirement.nonnegative);
      if (own < first || own > last) continue;
      const Extent margin = sizes.extent(requirement.nonnegative);
      const auto complaint = [&] { return requirement.complaint; };
      // One with no complaint always holds, but a call must still see that it does not overflow.
      if (requirement.complaint.empty() && !margin.is_number() && Trace::current() != nullptr)
        Trace::current()->require(expression_of(margin), complaint);
      call.require<ShapeError>(margin, complaint);
    }
  }

  std::vector<Caller> places_;  // for each origin
};

// One run of a graph or of a region. It records only the nodes that are asked for, each after all that it
// needs.
class GraphInliner {
 public:
  GraphInliner(Inlining& inlining, const ir::Graph& graph, Tensors inputs)
      : inlining_(inlining), graph_(graph), inputs_(std::move(inputs)), slots_(graph.nodes.size()) {
    for (const ir::CompositeRule& rule : graph.rules) {
      for (const NodeId output : rule.outputs) slots_[output].rule = &rule;
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == Op::measure) measures_.push_back(id);
    }
  }

  Tensors outputs() {
    std::vector<NodeId> ids;
    for (const ir::Output& output : graph_.outputs) ids.push_back(output.node);
    for (const NodeId measure : measures_) finish(measure);
    return values_of(ids);
  }

 private:
  struct Slot {
    const ir::CompositeRule* rule = nullptr;
    bool is_started = false;
    std::optional<Tensors> values;  // one, but for a loop, a cond or a linalg
  };

  Tensors values_of(std::span<const NodeId> ids) {
    Tensors values;
    for (const NodeId id : ids) {
      finish(id);
      values.push_back(slots_[id].values->front());
    }
    return values;
  }

  static bool is_remat(const ir::CompositeRule& rule) { return rule.name == kRematRule; }

  // A size is measured after those before it, and before the nodes that mention it.
  void add_measure_needed(const ir::Node& node, std::vector<NodeId>& needs) const {
    const int first = inlining_.program.graph.size_count - static_cast<int>(measures_.size());
    int last = node.op == Op::measure ? node.as<ir::Measurement>().size - 1 : -1;
    for_each_nested_node(node, [&](const ir::Node& each, auto /*counters*/) {
      for_each_own_expr(each, [&](const ir::Expr& expr) {
        for (int size = std::max(last + 1, first); size < inlining_.program.graph.size_count; ++size) {
          if (mentions_size(expr, size)) last = size;
        }
      });
    });
    if (last >= first) needs.push_back(measures_[last - first]);
  }

  // The outputs of a rule are recorded together, since nothing may use one before it has its rule.
  std::vector<NodeId> needs_of(NodeId id) const {
    const ir::CompositeRule* rule = slots_[id].rule;
    std::vector<NodeId> needs = rule != nullptr ? rule->inputs : std::vector<NodeId>();
    for (const NodeId each : rule != nullptr ? std::span(rule->outputs) : std::span<const NodeId>(&id, 1)) {
      if (rule == nullptr || !is_remat(*rule))
        needs.insert(needs.end(), graph_[each].operands.begin(), graph_[each].operands.end());
      if (!measures_.empty()) add_measure_needed(graph_[each], needs);
    }
    std::ranges::reverse(needs);
    return needs;
  }

  void finish(NodeId wanted) {
    std::vector<std::pair<NodeId, std::vector<NodeId>>> path;
    const auto enter = [&](NodeId id) {
      if (slots_[id].values) return;
      if (std::exchange(slots_[id].is_started, true))
        inlining_.call.fail<Error>("the graph's gradient rules make a node depend on itself");
      path.emplace_back(id, needs_of(id));
    };
    for (enter(wanted); !path.empty();) {
      auto& [id, needs] = path.back();
      if (needs.empty()) {
        if (!slots_[id].values) slots_[id].rule != nullptr ? record(*slots_[id].rule) : record(id);
        path.pop_back();
        continue;
      }
      const NodeId next = needs.back();
      needs.pop_back();
      enter(next);
    }
  }

  void record(NodeId id) {
    const ir::Node& node = graph_[id];
    slots_[id].values = has_results(node.op) ? results_of(node) : Tensors{value_of(node, false)};
  }

  void record(const ir::CompositeRule& rule) {
    const Call call = inlining_.call_at(graph_[rule.outputs.front()]);
    const Tensors inputs = values_of(rule.inputs);
    Tensors values;
    if (is_remat(rule)) {
      values = rematerialized(call, rule, inputs);
    } else {
      for (const NodeId output : rule.outputs) values.push_back(value_of(graph_[output], true));
      values =
          under_rule(call, rule, inlining_.function.coded_rules(), inlining_.for_coded_rules, inputs, values);
    }
    for (size_t k = 0; k < values.size(); ++k) {
      if (slots_[rule.outputs[k]].rule == &rule) slots_[rule.outputs[k]].values = Tensors{values[k]};
    }
  }

  Tensors rematerialized(const Call& call, const ir::CompositeRule& rule, const Tensors& inputs) {
    GraphInliner inner = *this;
    for (Slot& slot : inner.slots_) {
      slot.is_started = false;
      if (slot.rule == &rule) slot.rule = nullptr;
    }
    inner.remat_depth_ = remat_depth_ + 1;
    if (inner.remat_depth_ == kMaxNestedRemats) inner.forget_remats();
    const auto between = [&](const Tensors& given) {
      for (size_t k = 0; k < given.size(); ++k) inner.slots_[rule.inputs[k]].values = Tensors{given[k]};
      return inner.values_of(rule.outputs);
    };
    if (std::ranges::none_of(inputs, may_need_gradient)) return between(inputs);
    return remat(between, call.caller)(inputs);
  }

  void forget_remats() {
    for (Slot& slot : slots_) {
      if (slot.rule != nullptr && is_remat(*slot.rule)) slot.rule = nullptr;
    }
  }

  Tensors results_of(const ir::Node& node) {
    const Call call = inlining_.call_at(node);
    const Tensors operands = values_of(node.operands);
    if (const auto* linalg = std::get_if<ir::Linalg>(&node.attributes))
      return record_routine(call, *linalg, operands);
    if (const auto* branches = std::get_if<ir::Branches>(&node.attributes)) {
      return record_cond(
          call, operands.front(),
          [&] { return GraphInliner(inlining_, *branches->if_true, operands).outputs(); },
          [&] { return GraphInliner(inlining_, *branches->if_false, operands).outputs(); });
    }
    const auto& loop = node.as<ir::Iteration>();
    const std::optional<Extent> count =
        loop.count ? std::optional(inlining_.sizes.extent(*loop.count)) : std::nullopt;
    const Tensors initial(operands.begin(), operands.begin() + loop.carried);
    if (!count && same(element_count(initial.front().shape()), 0)) return initial;
    return record_loop(call, count, initial, [&](Extent counter, Tensors inputs) {
      if (count) inlining_.bind(loop.counter, counter);
      inputs.insert(inputs.end(), operands.begin() + loop.carried, operands.end());
      return GraphInliner(inlining_, *loop.body, std::move(inputs)).outputs();
    });
  }

  Tensor value_of(const ir::Node& node, bool has_rule) {
    if (node.op == Op::input) return inputs_[node.as<ir::Input>().index];
    if (node.op == Op::result)
      return (*slots_[node.operands.front()].values)[node.as<ir::Projection>().index];
    const Call call = inlining_.call_at(node);
    const Device device = inlining_.function.device();
    const Shape shape = inlining_.sizes.shape(node.shape);
    if (same(call.check_shape(shape, from_ir(node.dtype)), 0))
      return record_constant({node.dtype, 0}, shape, device);
    const Tensors x = values_of(node.operands);
    switch (node.op) {
      case Op::scalar:
        return record_scalar(inlining_.program.scalars[node.as<ir::Scalar>().index], {}, device);
      case Op::constant:
        return record_constant(node.as<ir::Literal>(), {}, device);
      case Op::iota:
        return record_iota(shape.extent(0), device, call.caller);
      case Op::concat:
        return record_concat(x, node.as<ir::Concatenation>().axis, shape, call.caller);
      case Op::reduce:
        return reduced(call, node, shape, x, has_rule);
      case Op::scan:
        return record_scan(node.as<ir::Scan>().combiner, x[0], node.as<ir::Scan>().axis, call.caller);
      case Op::sort:
        return record_sort(node.as<ir::Sorting>(), x[0], shape.extent(node.as<ir::Sorting>().axis),
                           call.caller);
      case Op::fourier:
        return record_fourier(node.as<ir::Fourier>(), x[0], call.caller);
      case Op::check_index:
        return record_index_check(x[0], inlining_.sizes.extent(node.as<ir::IndexCheck>().extent), "index",
                                  call.caller);
      case Op::stop_gradient:
        return stop_gradient({x[0], call.caller});
      case Op::barrier:
        return Term(call, x[0]).apply(Op::barrier).tensor();
      case Op::measure:
        inlining_.measure(node, x[0]);
        return x[0];
      default:
        return is_elementwise(node.op) ? elementwise(call, node, shape, x)
                                       : inline_indexing(call, graph_, node, x, inlining_.sizes);
    }
  }

  static Tensor elementwise(const Call& call, const ir::Node& node, const Shape& shape, const Tensors& x) {
    const auto of = [&](std::initializer_list<const Tensor*> operands) {
      return record_elementwise(node.op, from_ir(node.dtype), shape, operands, call.caller);
    };
    const Tensor* first = x.data();
    return x.size() == 1   ? of({first})
           : x.size() == 2 ? of({first, first + 1})
                           : of({first, first + 1, first + 2});
  }

  static Tensor reduced(const Call& call, const ir::Node& node, const Shape& shape, const Tensors& x,
                        bool has_rule) {
    const auto& [combiner, axes, fixed_order] = node.as<ir::Reduction>();
    if (same(element_count(x[0].shape()), 0))
      return record_constant(identity_of(combiner, node.dtype), shape, x[0].device());
    if (x.size() == 1) return record_reduce(combiner, x[0], axes, KeepDims::no, call.caller);
    if (combiner == Combiner::softmax_dot && !has_rule && std::ranges::any_of(x, may_need_gradient))
      return spelled_out_softmax_dot({call, x[0]}, {call, x[1]}, axes).tensor();
    return record_contraction(combiner, x[0], x[1], axes, call.caller);
  }

  Inlining& inlining_;
  const ir::Graph& graph_;
  Tensors inputs_;
  std::vector<Slot> slots_;
  std::vector<NodeId> measures_;
  int remat_depth_ = 0;
};

// A file may give a constant a named shape or named strides. It is then a view of all of its data.
Tensor constant_for(const Inlining& inlining, const ir::Node& input) {
  const auto& layout = input.as<ir::Input>();
  const Shape shape = inlining.sizes.shape(input.shape);
  if (same(element_count(shape), 0))
    return record_constant({input.dtype, 0}, shape, inlining.function.device());
  const Tensor first = inlining.function.constant(layout.index);
  if (FunctionRecording* recording = FunctionRecording::current()) recording->share(first);
  const Node& stored = *TensorAccess::node(first);
  const auto stored_as = [&](const Shape& own, Strides strides, int64_t byte_offset) {
    return make_stored(stored.owner().buffer, from_ir(input.dtype), own, first.device(),
                       std::make_unique<Layout>(Layout{{}, std::move(strides), byte_offset}));
  };
  const auto is_number = [](const ir::Expr& each) { return each.is_constant(); };
  if (std::ranges::all_of(input.shape, is_number) && std::ranges::all_of(layout.strides, is_number)) {
    std::vector<int64_t> steps;
    for (const ir::Expr& stride : layout.strides) steps.push_back(stride.constant_term());
    return stored_as(shape, Strides(steps), stored.byte_offset());
  }
  const auto offset = static_cast<int64_t>(inlining.program.inputs[layout.index].data->first);
  const int64_t length = (offset + static_cast<int64_t>(first.nbytes())) / byte_size(input.dtype);
  ir::Expr index = offset / byte_size(input.dtype);
  for (int axis = 0; axis < input.rank(); ++axis)
    index = index + layout.strides[axis] * ir::Expr::variable(axis);
  ir::Graph graph;
  const ir::Node view{Op::view,
                      input.dtype,
                      input.shape,
                      {graph.add({Op::input, input.dtype, {length}})},
                      ir::IndexMap{{index}, {}}};
  return inline_indexing(inlining.call, graph, view,
                         {stored_as({length}, {1}, stored.byte_offset() - offset)}, inlining.sizes);
}

// The argument with the parameter's very extents, and with the dtype that the call would have taken it for.
Tensor argument_for(const Call& call, const Tensor& argument, const Shape& shape) {
  if (same(argument.shape(), shape)) return asked_for(argument, call.caller);
  ViewBuilder view(call, argument);
  for (int axis = 0; axis < argument.ndim(); ++axis) view.map_axis(axis, shape.extent(axis));
  return asked_for(view.finish(), call.caller);
}

}  // namespace

bool must_be_inlined(std::span<const Tensor> arguments) {
  return Trace::is_inside_a_branch() || std::ranges::any_of(arguments, [](const Tensor& x) {
           if (!x.defined()) return false;
           const Node& node = *TensorAccess::node(x);
           return node.is_traced || is_watched(x) ||
                  (node.numel == 0 && std::ranges::any_of(words_of(node.shape), is_name));
         });
}

Tensors inline_call(const Call& call, const FunctionState& function, std::span<const Tensor> arguments,
                    const NamedExtents& given) {
  call.check_device(function.device());
  Inlining inlining(call, function, function.signature().bind_extents(call, arguments, given));
  const ir::Program& program = function.program();
  Tensors inputs;
  const Tensor* next = arguments.data();
  for (const NodeId id : program.input_nodes()) {
    const ir::Node& input = program.graph[id];
    inputs.push_back(program.inputs[inputs.size()].data
                         ? constant_for(inlining, input)
                         : argument_for(call, *next++, inlining.sizes.shape(input.shape)));
  }
  Tensors results;
  for (const Tensor& value : GraphInliner(inlining, program.graph, std::move(inputs)).outputs()) {
    // As the result of any call, it is row-major and shares no storage.
    const Node& node = *TensorAccess::node(value);
    const bool is_shared = !node.is_traced && (node.layout != nullptr || node.form == Form::input ||
                                               std::ranges::count(arguments, &node, TensorAccess::node) > 0);
    results.push_back(is_shared ? record_copy(value, call.caller) : value);
  }
  if (program.knows_gradients) return results;
  return with_unknown_gradients(call, {arguments.begin(), arguments.end()}, results);
}

}  // namespace plait::detail
