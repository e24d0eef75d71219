// Tracing, exporting and gradients.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <filesystem>

#include "python/bindings/bindings.h"
#include "python/bindings/stages.h"

namespace plait::python {
namespace {

struct Callable {
  Function function;
  bool gives_tuple = false;  // even for one result
  size_t parameter_count = function.parameters().size();
};

// A call never overwrites its arguments, so an update of one can only show in the results.
void check_updates(const nb::tuple& parameters, const Tensors& results) {
  for (size_t position = 0; position < parameters.size(); ++position) {
    Array& parameter = *Array::in(parameters[position]);
    if (!parameter.was_written() || detail::depends_on(results, parameter.value())) continue;
    throw std::runtime_error("parameter " + std::to_string(position) +
                             " of the traced function is updated, and no result depends on that. A call "
                             "leaves its arguments as they were, so return the parameter");
  }
}

Callable traced(const nb::callable& body, const std::vector<Spec>& parameters,
                const std::optional<Sizes>& typical) {
  bool gives_tuple = false;
  const auto record = [&](const Tensors& arguments) {
    const TraceScope scope;
    const nb::tuple given = to_tuple(arguments);
    const nb::object returned = body(*given);
    gives_tuple = PyTuple_Check(returned.ptr()) || PyList_Check(returned.ptr());
    Tensors results = tensors_in(gives_tuple ? returned : nb::make_tuple(returned));
    check_updates(given, results);
    return results;
  };
  Function function = trace(record, parameters, typical.value_or(Sizes()), here());
  return {std::move(function), gives_tuple};
}

nb::object call(const Callable& self, const nb::args& given, const nb::kwargs& named) {
  if (given.size() != self.parameter_count) {
    throw nb::type_error(nb::str("the function takes {} tensors by position, and got {}")
                             .format(self.parameter_count, given.size())
                             .c_str());
  }
  Sizes sizes;
  if (!nb::try_cast(named, sizes))
    throw nb::type_error("a keyword gives a named extent its value, which is an integer");
  const Tensors results = unlocked([&, arguments = tensors_in(given)](Caller at) mutable {
    return self.function(std::move(arguments), sizes, at);
  });
  return self.gives_tuple || results.size() != 1 ? nb::object(to_tuple(results)) : nb::cast(results.front());
}

void bind_spec(nb::module_& module) {
  nb::class_<Spec>(module, "Spec",
                   "A parameter of trace. Its extents may be names: Spec(float32, ('rows', 768)).")
      .def(
          "__init__",
          [](Spec* self, DType dtype, const Shape& shape, std::optional<Device> device,
             const std::string& name) { new (self) Spec{dtype, shape, device.value_or(cpu), name}; },
          "dtype"_a, "shape"_a, nb::kw_only(), "device"_a = nb::none(), "name"_a = "")
      .def_ro("dtype", &Spec::dtype)
      .def_ro("shape", &Spec::shape)
      .def_ro("device", &Spec::device)
      .def_ro("name", &Spec::name)
      .def("__repr__",
           [](const Spec& spec) { return nb::str("Spec({!r}, {})").format(spec.dtype, spec.shape); });
}

}  // namespace

void bind_functions(nb::module_& module) {
  bind_spec(module);
  nb::class_<Callable>(module, "Function", "A computation that was recorded once, and serves any size.")
      .def_static(
          "parse", [](const std::string& text) { return Callable{Function::parse(text, here())}; }, "text"_a,
          "From the text that dump gives.")
      .def("__call__", call, nb::sig("def __call__(self, *arguments: Tensor, **sizes: int) -> typing.Any"))
      .def("__getstate__",
           [](const Callable& self) {
             return std::pair(self.function.dump(Stage::graph, "", here()), self.gives_tuple);
           })
      .def("__setstate__",
           [](Callable* self, const std::pair<std::string, bool>& state) {
             new (self) Callable{Function::parse(state.first, here()), state.second};
           })
      .def_prop_ro("parameters", [](const Callable& self) { return self.function.parameters(); })
      .def_prop_ro("size_names", [](const Callable& self) { return self.function.size_names(); })
      .def(
          "dump",
          [](const Callable& self, const std::string& stage, const std::string& target) {
            return decoded(
                unlocked([&](Caller at) { return self.function.dump(stage_named(stage), target, at); }));
          },
          "stage"_a = "graph", "target"_a = "")
      .def("explain",
           [](const Callable& self) {
             return decoded(unlocked([&](Caller at) { return self.function.explain(at); }));
           })
      .def(
          "export_to",
          [](const Callable& self, const std::filesystem::path& directory, const std::string& name,
             const std::string& target, bool shared_library, const std::string& linker) {
            unlocked([&](Caller at) {
              self.function.export_to(directory, name, {target, shared_library, linker}, at);
            });
          },
          "directory"_a, "name"_a, nb::kw_only(), "target"_a = "", "shared_library"_a = true, "linker"_a = "",
          "Writes NAME.h, libNAME.a and libNAME.so, which need no part of plait.");
  module
      .def("trace", traced, "body"_a, "parameters"_a, "typical"_a = nb::none(),
           "Calls body once, with a tensor that stands for each parameter, and records what it computes.")
      .def("_value_and_grad", [](const nb::callable& loss, const Tensors& at) {
        return value_and_grad(
            [&](const Tensors& watched) { return tensors_in(nb::make_tuple(loss(watched))).front(); }, at,
            here());
      });
}

}  // namespace plait::python
