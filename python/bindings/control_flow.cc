// Loops and branches on flat lists, for plait/_control_flow.py.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

LoopBound bound_in(nb::handle given) {
  if (const Tensor* tensor = tensor_in(given)) return *tensor;
  const std::optional<Extent> extent = PyUnicode_Check(given.ptr()) ? none : extent_in(given);
  if (!extent) {
    throw nb::type_error(
        nb::str("fori_loop(): a bound must be an integer, a named extent or a tensor, not {!r}")
            .format(given)
            .c_str());
  }
  return *extent;
}

// The function owns the tensors that it is given, and may write to no others.
template <class... Lists>
nb::object call_as_body(const nb::callable& function, const Lists&... lists) {
  const TraceScope scope;
  return function(to_tuple(lists)...);
}

Tensors counted(nb::handle first, nb::handle end, const nb::callable& body, const Tensors& state) {
  const auto step = [&](const Tensor& i, const Tensors& current) {
    return tensors_in(call_as_body(body, Tensors{i}, current));
  };
  return fori_loop(bound_in(first), bound_in(end), step, state, here());
}

Tensors repeated(const nb::callable& condition, const nb::callable& body, const Tensors& state) {
  // The condition does not own the state, so a write to that raises, and is not lost.
  const auto goes_on = [&](const Tensors& current) {
    const nb::tuple given = to_tuple(current);
    const TraceScope scope;
    return tensors_in(condition(given)).front();
  };
  return while_loop(
      goes_on, [&](const Tensors& current) { return tensors_in(call_as_body(body, current)); }, state,
      here());
}

std::pair<Tensors, Tensors> scanned(const nb::callable& body, const Tensors& state, const Tensors& xs,
                                    std::optional<Extent> length, bool reverse) {
  const auto step = [&](const Tensors& current, const Tensors& x) {
    const nb::object returned = call_as_body(body, current, x);
    return std::pair(tensors_in(returned[0]), tensors_in(returned[1]));
  };
  return scan(step, state, xs, {reverse, length}, here());
}

Tensors chosen(const Tensor& predicate, const nb::callable& if_true, const nb::callable& if_false,
               const Tensors& operands) {
  return cond(
      {predicate, here()}, [&](const Tensors& given) { return tensors_in(call_as_body(if_true, given)); },
      [&](const Tensors& given) { return tensors_in(call_as_body(if_false, given)); }, operands);
}

}  // namespace

void bind_control_flow(nb::module_& module) {
  module.def("_fori_loop", counted)
      .def("_while_loop", repeated)
      .def("_scan", scanned, "body"_a, "state"_a, "xs"_a, "length"_a.none(), "reverse"_a)
      .def("_cond", chosen);
}

}  // namespace plait::python
