#include "frontend/regions/control.h"

#include <algorithm>
#include <array>
#include <utility>

#include <plait/function.h>

#include "frontend/extents.h"
#include "frontend/gradients/control_rules.h"
#include "frontend/ops/view_builder.h"
#include "frontend/regions/hoist_products.h"
#include "ir/graph/regions.h"

namespace plait::detail {
namespace {

bool is_empty(const Tensor& x) { return TensorAccess::node(x)->numel == 0; }

// No graph holds an empty value.
Tensors without_empty(Tensors tensors) {
  std::erase_if(tensors, is_empty);
  return tensors;
}

void check_depth(const Call& call, const Trace& trace) {
  if (trace.depth() > ir::kMaxNesting)
    call.fail<Error>("loops and branches are nested more than ", ir::kMaxNesting, " deep");
}

// The line that made a value says best where a body went wrong.
Call call_at(const Call& call, const Tensor& value) {
  const Node& node = *TensorAccess::node(value);
  return {call.op, node.is_traced && node.where.line() != 0 ? node.where : call.caller};
}

// The value, with the very extents of `model`. If it has another type, `what` begins the error.
Tensor with_type_of(const Call& call, const Tensor& model, const Tensor& value, const std::string& what) {
  call.check_same_device(model, value);
  const Call there = call_at(call, value);
  if (value.dtype() != model.dtype()) {
    there.fail<DTypeError>(what, describe(model), " to ", describe(value),
                           ": both must have one dtype, so convert one with astype");
  }
  bool agrees = value.ndim() == model.ndim();
  for (int axis = 0; agrees && axis < model.ndim(); ++axis)
    agrees = there.agree(value.extent(axis), model.extent(axis));
  if (!agrees)
    there.fail<ShapeError>(what, describe(model), " to ", describe(value), ": both must have one shape");
  if (same(value.shape(), model.shape())) return value;
  ViewBuilder view(call, value);
  for (int axis = 0; axis < model.ndim(); ++axis) view.map_axis(axis, model.extent(axis));
  return view.finish();
}

void check_defined(const Call& call, const Tensors& results) {
  for (size_t k = 0; k < results.size(); ++k) {
    if (!results[k].defined()) call.fail<Error>("result ", k, " of the body holds nothing");
  }
}

Shape stacked_shape(const Call& call, const Trace& trace, Extent count, const Tensor& value) {
  ExtentList extents = extents_of(value.shape());
  for (const Extent extent : extents) {
    if (!mentions_size(expression_of(extent), trace.counters().back().size)) continue;
    call_at(call, value)
        .fail<ShapeError>("cannot stack values whose shape changes with the counter: ", describe(value));
  }
  extents.insert(extents.begin(), count);
  call.check_shape(Shape(extents), value.dtype());
  return Shape(extents);
}

// Records the node, and a result of each type. An empty one is none of the node's.
Tensors record_results(const Call& call, ir::Op op, Control control, const Tensors& operands,
                       const std::vector<Spec>& types) {
  Tensors results;
  if (types.empty()) return results;
  const auto shared = std::make_shared<const Control>(std::move(control));
  const Tensor node = record_control(op, shared, operands, types.front().device, call.caller);
  const auto siblings = std::make_shared<Siblings>();
  int index = 0;
  for (const Spec& type : types) {
    results.push_back(record_result(node, siblings, index, type.dtype, type.shape, call.caller));
    if (!is_empty(results.back())) ++index;
  }
  note_control(call, shared, operands, without_empty(results));
  return results;
}

void take_from_same_run(Node& earlier, Node& later) {
  if (earlier.form != Form::result || later.form != Form::result || earlier.is_traced != later.is_traced ||
      (earlier.is_traced && earlier.birth != later.birth) || (later.is_in_doubt() && !earlier.is_in_doubt()))
    return;
  // The two control nodes are claimed as well, so no other thread is collecting their results.
  ScopedGraphWalk walk;
  walk.start(std::array{&earlier, &later}, [&](const Node& node) {
    return &node != &earlier && &node != &later && node.form != Form::control;
  });
  if (earlier.is_materialized() || later.is_materialized()) return;
  const ResultOf& model = *std::get<std::unique_ptr<const ResultOf>>(later.attributes);
  earlier.attributes = std::make_unique<const ResultOf>(model.siblings, &earlier, model.index);
  retain(later.operands.front(), Reference::edge);
  Node* const replaced = std::exchange(earlier.operands.front(), later.operands.front());
  if (!earlier.is_traced) model.siblings->add(&earlier);
  walk.finish();
  release(replaced, Reference::edge);
}

}  // namespace

void share_one_run(std::span<const Tensor> earlier, std::span<const Tensor> later) {
  for (size_t k = 0; k < earlier.size(); ++k)
    take_from_same_run(*TensorAccess::node(earlier[k]), *TensorAccess::node(later[k]));
}

Tensor as_next_state(const Call& call, const Tensor& initial, const Tensor& next, size_t number) {
  if (!next.defined()) call.fail<Error>("state ", number, " holds nothing after the body");
  return with_type_of(call, initial, next, absl::StrCat("the body changes state ", number, " from "));
}

Tensors record_loop(const Call& call, std::optional<Extent> count, const Tensors& initial, LoopBody body) {
  if (count) count = max(*count, 0);
  Control control{.count = count};
  std::vector<Spec> types;
  Tensors operands = without_empty(initial);
  {
    const bool always_runs = count && is_nonnegative(*count - 1) == Certainty::always;
    Trace trace(Trace::Kind::body, count ? std::optional(expression_of(*count)) : std::nullopt);
    if (!always_runs) trace.allow_no_iterations();
    check_depth(call, trace);
    if (count) control.counter = trace.counters().back().size;
    Tensors state;
    for (const Tensor& x : initial) {
      call.check_same_device(initial.front(), x);
      state.push_back(is_empty(x) ? x : record_parameter(x.dtype(), x.shape(), x.device(), call.caller));
    }
    Tensors inputs = without_empty(state);
    Tensors results = body(count ? extent_of(ir::Expr::size(control.counter)) : 0, std::move(state));
    check_defined(call, results);
    for (size_t k = 0; k < results.size(); ++k) {
      Tensor& result = results[k];
      if (k < initial.size()) result = as_next_state(call, initial[k], result, k);
      call.check_same_device(results.front(), result);
      types.push_back(
          {result.dtype(),
           k < initial.size() ? result.shape() : stacked_shape(call, trace, count.value(), result),
           result.device()});
    }
    if (count && same(*count, 0)) {
      Tensors unchanged = initial;
      for (const Spec& type : std::span(types).subspan(initial.size()))
        unchanged.push_back(record_constant({to_ir(type.dtype), 0}, type.shape, type.device));
      return unchanged;
    }
    results = without_empty(std::move(results));
    if (count) results = hoist_products(call, trace, inputs, std::move(results));
    control.carried = static_cast<int>(inputs.size());
    for (const Tensor& captured : find_captured(call, trace, inputs, results)) {
      inputs.push_back(captured);
      operands.push_back(captured);
    }
    control.bodies.push_back(make_body(trace, std::move(inputs), std::move(results)));
  }
  return record_results(call, ir::Op::loop, std::move(control), operands, types);
}

Tensors record_cond(const Call& call, const Tensor& predicate, absl::FunctionRef<Tensors()> if_true,
                    absl::FunctionRef<Tensors()> if_false) {
  Control control;
  std::vector<Spec> types;
  Tensors operands = {predicate};
  {
    const Trace trace(Trace::Kind::branch);
    check_depth(call, trace);
    const Tensors yes = if_true();
    Tensors no = if_false();
    check_defined(call, yes);
    check_defined(call, no);
    if (yes.size() != no.size())
      call.fail<Error>("one branch gives ", yes.size(), " results, and the other ", no.size());
    for (size_t k = 0; k < yes.size(); ++k) {
      call.check_same_device(predicate, yes[k]);
      no[k] =
          with_type_of(call, yes[k], no[k], absl::StrCat("the second branch changes result ", k, " from "));
      types.push_back({yes[k].dtype(), yes[k].shape(), yes[k].device()});
    }
    Tensors both = yes;
    both.insert(both.end(), no.begin(), no.end());
    for (const Tensor& captured : find_captured(call, trace, {}, without_empty(std::move(both)))) {
      if (TensorAccess::node(captured) != TensorAccess::node(predicate)) operands.push_back(captured);
    }
    control.bodies.push_back(make_body(trace, operands, without_empty(yes)));
    control.bodies.push_back(make_body(trace, operands, without_empty(no)));
  }
  return record_results(call, ir::Op::cond, std::move(control), operands, types);
}

}  // namespace plait::detail
