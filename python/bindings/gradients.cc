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
    return or_undefined(nb::cast<MaybeTensors>((*rule)(in, out, cotangents)));
  };
  return custom_gradient([&](const Tensors& in) { return tensors_in(function(in)); }, backward,
                         here())(inputs);
}

}  // namespace

void bind_gradients(nb::module_& module) {
  module.def("_value_and_grad", differentiated)
      .def("_vjp", with_pullback)
      .def("_call_with_rule", call_with_rule);
}

}  // namespace plait::python
