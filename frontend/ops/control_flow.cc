// The public loops and branches, as the one kind of loop and the one kind of branch that graphs have.
#include <algorithm>
#include <utility>

#include <plait/control_flow.h>
#include <plait/reductions.h>

#include "frontend/extents.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "frontend/regions/control.h"
#include "frontend/regions/counter.h"
#include "frontend/transforms/subgraph.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

void check_state(const Call& call, bool has_functions, const Tensors& state) {
  if (!has_functions) call.fail<Error>("there is no function");
  for (const Tensor& x : state) call.defined(x);
}

Tensors checked_state(const Call& call, Tensors next, size_t count) {
  if (next.size() != count)
    call.fail<Error>("the body takes a state of ", count, " tensors, and returns one of ", next.size());
  return next;
}

Tensor one_boolean(const Call& call, const Tensor& x, const char* what) {
  if (call.defined(x).dtype() != boolean)
    call.fail<DTypeError>(what, " must be a boolean, and is ", describe(x), ": compare it with something");
  if (!detail::same(detail::element_count(x.shape()), 1)) {
    call.fail<ShapeError>(what, " must have one element, and is ", describe(x),
                          ": reduce it with any or all, or use vmap to decide for each element");
  }
  return detail::record_reshape(x, {}, call.caller);
}

// Nothing, if it is known only when the loop runs.
std::optional<Extent> extent_at(const Call& call, const LoopBound& bound) {
  const auto* tensor = std::get_if<Tensor>(&bound.value);
  if (tensor == nullptr) return std::get<Extent>(bound.value);
  const ir::DType dtype = detail::to_ir(call.defined(*tensor).dtype());
  if (!is_integer(dtype)) call.fail<DTypeError>("a bound must be an integer, and is ", describe(*tensor));
  if (tensor->ndim() != 0) call.fail<ShapeError>("a bound must have rank 0, and is ", describe(*tensor));
  return detail::formula_of(*tensor);
}

Tensor tensor_at(const Call& call, const LoopBound& bound, Device device) {
  if (const auto* tensor = std::get_if<Tensor>(&bound.value)) return Term(call, *tensor).cast(i64).tensor();
  return filled_with(call, {std::get<Extent>(bound.value), call.caller}, i64, {}, device);
}

// A bad index reads some other element, and is reported only afterwards. So a loop whose condition depends on
// one must stop, or it might never end. `next` has the next value of each of the state, the condition first.
Tensor stopping_at_bad_indices(const Call& call, const Tensors& state, const Tensors& next) {
  const uint32_t trace = detail::Trace::current()->number();
  const detail::Subgraph graph(next, trace);
  detail::Flags matters(next.size());
  matters.front() = true;
  detail::Flags needed;
  for (detail::Flags before; before != matters;) {
    before = matters;
    needed = graph.upstream(graph.by_place(next, matters), detail::Flow::values);
    matters = graph.by_tensor(state, needed);
    matters.front() = true;
  }
  Term goes_on(call, next.front());
  for (size_t place = 0; place < needed.size(); ++place) {
    const auto& [node, needs, is_boundary] = graph.entries()[place];
    if (!needed[place] || is_boundary || node->op != ir::Op::check_index) continue;
    const Term is_good = Term(call, detail::TensorAccess::handle_to(node)) > -1;
    goes_on = goes_on & Term(call, all({is_good.tensor(), call.caller}));
  }
  return goes_on.tensor();
}

Tensors record_while(const Call& call, absl::FunctionRef<Tensor(const Tensors&)> condition,
                     absl::FunctionRef<Tensors(Tensors)> body, const Tensors& initial) {
  const auto with_condition = [&](Tensors state) {
    state.insert(state.begin(), one_boolean(call, condition(state), "the condition"));
    return state;
  };
  Tensors results =
      record_loop(call, std::nullopt, with_condition(initial), [&](Extent /*none*/, const Tensors& state) {
        Tensors next = checked_state(call, body({state.begin() + 1, state.end()}), initial.size());
        // If the state has changed its type, that is the error to report, and not what the condition makes of
        // it.
        for (size_t k = 0; k < next.size(); ++k)
          next[k] = detail::as_next_state(call, initial[k], next[k], k);
        next = with_condition(std::move(next));
        next.front() = stopping_at_bad_indices(call, state, next);
        return next;
      });
  results.erase(results.begin());
  return results;
}

// The counter comes last in the state, so that errors number the user's own from 0.
Tensors count_by_condition(const Call& call, const Tensor& first, const Tensor& end,
                           absl::FunctionRef<Tensors(const Tensor&, Tensors)> body, Tensors initial) {
  const size_t count = initial.size();
  initial.push_back(first);
  const auto goes_on = [&](const Tensors& state) {
    return (Term(call, state.back()) < Term(call, end)).tensor();
  };
  const auto step = [&](Tensors state) {
    const Term i(call, state.back());
    state.pop_back();
    state = checked_state(call, body(i.tensor(), std::move(state)), count);
    state.push_back((i + 1).tensor());
    return state;
  };
  Tensors results = record_while(call, goes_on, step, initial);
  results.pop_back();
  return results;
}

Extent length_of(const Call& call, const Tensors& xs, std::optional<Extent> length) {
  for (const Tensor& x : xs) {
    if (call.defined(x).ndim() == 0)
      call.fail<ShapeError>("cannot scan ", describe(x), ", which has no axis");
    if (!length) length = x.extent(0);
    if (!call.agree(*length, x.extent(0)))
      call.fail<ShapeError>("the scan has ", describe(*length), " steps, and one of the xs is ", describe(x));
  }
  if (!length) call.fail<Error>("there are no xs, so give a length");
  call.require<ShapeError>(*length, [&] { return "the length " + describe(*length) + " is negative"; });
  return *length;
}

Tensor slice_at(const Call& call, const Tensor& x, Extent position) {
  detail::ViewBuilder view(call, x);
  view.start_at(0, position);
  view.keep(1, x.ndim());
  if (!detail::same(x.extent(0), 0)) return view.finish();
  return Term(call, x).constant(0, view.shape()).tensor();  // The body will never run.
}

}  // namespace

Tensors fori_loop(const LoopBound& first, const LoopBound& end,
                  const std::function<Tensors(const Tensor&, Tensors)>& body, const Tensors& state,
                  Caller caller) {
  const Call call{"fori_loop", caller};
  check_state(call, body != nullptr, state);
  const Device device = state.empty() ? cpu : state.front().device();
  const std::optional<Extent> from = extent_at(call, first);
  const std::optional<Extent> to = extent_at(call, end);
  if (!from || !to)
    return count_by_condition(call, tensor_at(call, first, device), tensor_at(call, end, device), body,
                              state);
  return record_loop(call, *to - *from, state, [&](Extent counter, Tensors current) {
    Term i(call, tensor_at(call, counter, device));
    if (!detail::same(*from, 0)) i = i + Term(call, tensor_at(call, *from, device));
    return checked_state(call, body(i.tensor(), std::move(current)), state.size());
  });
}

Tensor fori_loop(const LoopBound& first, const LoopBound& end,
                 const std::function<Tensor(const Tensor&, Tensor)>& body, const Tensor& state,
                 Caller caller) {
  check_state({"fori_loop", caller}, body != nullptr, {});
  const auto step = [&](const Tensor& i, Tensors current) {
    return Tensors{body(i, std::move(current.front()))};
  };
  return fori_loop(first, end, step, Tensors{state}, caller).front();
}

Tensors while_loop(const std::function<Tensor(const Tensors&)>& condition,
                   const std::function<Tensors(Tensors)>& body, const Tensors& state, Caller caller) {
  const Call call{"while_loop", caller};
  check_state(call, condition && body, state);
  return record_while(call, condition, body, state);
}

Tensor while_loop(const std::function<Tensor(const Tensor&)>& condition,
                  const std::function<Tensor(Tensor)>& body, const Tensor& state, Caller caller) {
  const Call call{"while_loop", caller};
  check_state(call, condition && body, {state});
  return record_while(
             call, [&](const Tensors& current) { return condition(current.front()); },
             [&](Tensors current) { return Tensors{body(std::move(current.front()))}; }, {state})
      .front();
}

std::pair<Tensors, Tensors> scan(
    const std::function<std::pair<Tensors, Tensors>(Tensors, const Tensors&)>& body, const Tensors& state,
    const Tensors& xs, const ScanOptions& options, Caller caller) {
  const Call call{"scan", caller};
  check_state(call, body != nullptr, state);
  const Extent length = length_of(call, xs, options.length);
  Tensors results = record_loop(call, length, state, [&](Extent counter, Tensors current) {
    Tensors slices;
    for (const Tensor& x : xs)
      slices.push_back(slice_at(call, x, options.reverse ? length - 1 - counter : counter));
    auto [next, y] = body(std::move(current), slices);
    next = checked_state(call, std::move(next), state.size());
    next.insert(next.end(), y.begin(), y.end());
    return std::move(next);
  });
  Tensors ys(results.begin() + std::ssize(state), results.end());
  results.resize(state.size());
  if (options.reverse) {
    for (Tensor& y : ys) y = slice_axis(call, y, 0, Slice(none, none, -1));
  }
  return {std::move(results), std::move(ys)};
}

std::pair<Tensor, Tensor> scan(const std::function<std::pair<Tensor, Tensor>(Tensor, const Tensor&)>& body,
                               const Tensor& state, const Tensor& xs, const ScanOptions& options,
                               Caller caller) {
  check_state({"scan", caller}, body != nullptr, {});
  const auto step = [&](Tensors current, const Tensors& x) {
    auto [next, y] = body(std::move(current.front()), x.front());
    return std::pair(Tensors{std::move(next)}, Tensors{std::move(y)});
  };
  auto [last, ys] = scan(step, Tensors{state}, Tensors{xs}, options, caller);
  return {std::move(last.front()), std::move(ys.front())};
}

Tensors cond(Arg predicate, const std::function<Tensors(Tensors)>& if_true,
             const std::function<Tensors(Tensors)>& if_false, const Tensors& operands) {
  const Call call{"cond", predicate.caller()};
  check_state(call, if_true && if_false, operands);
  return record_cond(
      call, one_boolean(call, predicate.tensor(), "the predicate"), [&] { return if_true(operands); },
      [&] { return if_false(operands); });
}

Tensor cond(Arg predicate, const std::function<Tensor(Tensor)>& if_true,
            const std::function<Tensor(Tensor)>& if_false, const Tensor& operand) {
  const Call call{"cond", predicate.caller()};
  check_state(call, if_true && if_false, {operand});
  return record_cond(
             call, one_boolean(call, predicate.tensor(), "the predicate"),
             [&] { return Tensors{if_true(operand)}; }, [&] { return Tensors{if_false(operand)}; })
      .front();
}

Extent as_extent(Arg formula) {
  const Call call{"as_extent", formula.caller()};
  const std::optional<Extent> extent = detail::formula_of(call.defined(formula.tensor()));
  if (!extent) {
    call.fail<IndexError>(
        "the bound of a slice must be a number, or a formula of the counters of fori_loops. For other "
        "positions, index with a tensor: x[start + arange(length)]");
  }
  return *extent;
}

}  // namespace plait
