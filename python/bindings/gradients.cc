// Gradients of functions on flat lists, for plait/_gradients.py.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using MaybeTensors = std::vector<std::optional<Tensor>>;

// None stands for zeros.
Tensors or_undefined(const MaybeTensors& given) {
  Tensors tensors;
  for (const std::optional<Tensor>& each : given) tensors.push_back(each.value_or(Tensor()));
  return tensors;
}

// A rule stays on the tape, which may be dropped on any thread.
std::shared_ptr<nb::callable> shared(const nb::callable& function) {
  return {new nb::callable(function), [](nb::callable* last) {
            const nb::gil_scoped_acquire gil;
            if (!gil.is_valid()) last->release();
            delete last;
          }};
}

std::pair<Tensor, Tensors> differentiated(const nb::callable& loss, const Tensors& at) {
  return value_and_grad(
      [&](const Tensors& watched) { return tensors_in(nb::make_tuple(loss(watched))).front(); }, at, here());
}

std::pair<Tensors, nb::callable> with_pullback(const nb::callable& function, const Tensors& at) {
  auto [results, pullback] =
      vjp([&](const Tensors& watched) { return tensors_in(function(watched)); }, at, here());
  const auto pull_back = [pullback = std::move(pullback)](const MaybeTensors& cotangents) {
    return pullback(or_undefined(cotangents));
  };
  return {std::move(results), nb::borrow<nb::callable>(nb::cpp_function(pull_back))};
}

Tensors call_with_rule(const nb::callable& function, const nb::callable& rule, const Tensors& inputs) {
  const auto backward = [rule = shared(rule)](const Tensors& in, const Tensors& out,
                                              const Tensors& cotangents) {
    // After a map or a loop, the rule is traced.
    std::optional<TraceScope> scope;
    if (TraceScope::current() == 0 && std::ranges::any_of(cotangents, &Tensor::is_traced)) scope.emplace();
    return or_undefined(nb::cast<MaybeTensors>((*rule)(in, out, cotangents)));
  };
  return custom_gradient([&](const Tensors& in) { return tensors_in(function(in)); }, backward,
                         here())(inputs);
}

// The function owns the traced tensors that it is given, and may write to no others.
TensorFunction as_traced(const nb::callable& function) {
  return [&function](const Tensors& arguments) {
    const TraceScope scope;
    return tensors_in(function(to_tuple(arguments)));
  };
}

using MapAxes = std::vector<std::optional<int>>;

// `out_axes` is called after the function, since the axes follow the structure of its results.
Tensors call_mapped(const nb::callable& function, const Tensors& arguments, const MapAxes& in_axes,
                    const nb::callable& out_axes) {
  MapOptions options{.in_axes = in_axes};
  const auto traced = [&](const Tensors& elements) {
    Tensors results = as_traced(function)(elements);
    options.out_axes = nb::cast<MapAxes>(out_axes());
    return results;
  };
  return detail::call_mapped("vmap", traced, arguments, options, here());
}

Tensors call_rematerialized(const nb::callable& function, const Tensors& arguments) {
  return remat(as_traced(function), here())(arguments);
}

std::pair<Tensors, Tensors> with_tangents(const nb::callable& function, const Tensors& at,
                                          const MaybeTensors& tangents) {
  return jvp([&](const Tensors& watched) { return tensors_in(function(watched)); }, at,
             or_undefined(tangents), here());
}

std::vector<Tensors> jacobian_blocks(const nb::callable& function, const Tensors& at) {
  return jacobian([&](const Tensors& watched) { return tensors_in(function(watched)); }, at, here());
}

}  // namespace

void bind_gradients(nb::module_& module) {
  module.def("_value_and_grad", differentiated)
      .def("_vjp", with_pullback)
      .def("_jvp", with_tangents)
      .def("_jacobian", jacobian_blocks)
      .def("_vmap", call_mapped)
      .def("_remat", call_rematerialized)
      .def("_call_with_rule", call_with_rule);
}

}  // namespace plait::python
