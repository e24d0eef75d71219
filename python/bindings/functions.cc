// Tracing and exporting. plait/_tracing.py adds nested containers.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <filesystem>

#include <plait/onnx.h>

#include "python/bindings/bindings.h"
#include "python/bindings/stages.h"

namespace plait::python {
namespace {

struct Callable {
  Function function;
  // For a function of plain tensors, whether it returns a tuple even of one. For one that takes or returns
  // nested containers, those, with Ellipsis for each tensor. Pickles hold it.
  nb::object structure = nb::bool_(false);
  std::vector<Spec> parameters = function.parameters();
};

// A call never overwrites its arguments, so an update of one can only show in the results. State must be
// among them: that is what an optimizer has updated, and what lies in a container. Another parameter may
// serve as scratch space for a result. `now` is what the body left in the parameter's place.
bool is_update_dropped(nb::handle parameter, nb::handle now, bool is_nested, const nb::list& results) {
  Array& current = *Array::in(now);
  if (!current.was_written() && now.is(parameter)) return false;
  if (!is_nested && !current.was_replaced()) return !detail::depends_on(tensors_in(results), current.value());
  return std::none_of(results.begin(), results.end(), [&](nb::handle result) {
    return Array::in(result)->base_identity() == current.base_identity();
  });
}

// `body` returns its results, the structure, and for each parameter what is then in its place and whether it
// is nested.
Callable traced(const nb::callable& body, const std::vector<Spec>& parameters,
                const std::optional<Sizes>& typical) {
  nb::object structure;
  const auto record = [&](const Tensors& arguments) {
    const TraceScope scope;
    const nb::tuple given = to_tuple(arguments);
    const nb::object returned = body(given);
    const nb::list results(returned[0]);
    structure = returned[1];
    for (size_t position = 0; position < parameters.size(); ++position) {
      const nb::tuple left(returned[2][position]);
      if (!is_update_dropped(given[position], left[0], left[1].is(Py_True), results)) continue;
      const std::string& name = parameters[position].name;
      throw std::runtime_error(
          "parameter " + (name.empty() ? std::to_string(position) : name) +
          " of the traced function is updated, and is not returned. A call leaves its arguments "
          "as they were, so return the parameter, or update a copy of it");
    }
    return tensors_in(results);
  };
  Function function = trace(record, parameters, typical.value_or(Sizes()), here());
  return {std::move(function), std::move(structure)};
}

Tensors call_flat(const Callable& self, Tensors arguments, const nb::kwargs& named) {
  if (Sizes sizes; nb::try_cast(named, sizes))
    return unlocked([&](Caller at) { return self.function(std::move(arguments), sizes, at); });
  NamedExtents extents;
  for (const auto& [name, value] : named) {
    const Tensor* counter = tensor_in(value);
    const std::optional<Extent> extent =
        counter != nullptr && counter->is_traced() ? as_extent({*counter, here()}) : extent_in(value);
    if (!extent || nb::isinstance<nb::str>(value))
      throw nb::type_error("a keyword gives a named size its value, which is an integer");
    extents.emplace(nb::cast<std::string>(name), *extent);
  }
  return unlocked([&](Caller at) { return self.function(arguments, extents, at); });
}

// The parameters after those that came by position may come by name. Such keywords leave `named`.
void take_named_arguments(const Callable& self, Tensors& arguments, const nb::kwargs& named) {
  const auto take = [&](const std::string& name) {
    if (name.empty() || !named.contains(name)) return false;
    arguments.push_back(tensors_in(nb::make_tuple(named.attr("pop")(name)), name.c_str()).front());
    return true;
  };
  const size_t by_position = arguments.size();
  while (arguments.size() < self.parameters.size() && take(self.parameters[arguments.size()].name)) {
  }
  const std::span<const Spec> missing =
      std::span(self.parameters).subspan(std::min(arguments.size(), self.parameters.size()));
  const auto is_given = [&](const Spec& spec) { return named.contains(spec.name); };
  if (!missing.empty() && (arguments.size() > by_position || std::ranges::any_of(missing, is_given)))
    throw nb::type_error(("no tensor is given for the parameter '" + missing.front().name + "'").c_str());
  if (arguments.size() == self.parameters.size() && self.function.takes_random_key())
    take(std::string(kRandomKeyName));
}

nb::object call(const Callable& self, const nb::args& given, const nb::kwargs& named) {
  if (!nb::isinstance<nb::bool_>(self.structure)) {
    const nb::module_ tracing = nb::module_::import_("plait._tracing");
    const Tensors results = call_flat(
        self,
        tensors_in(tracing.attr("flat_arguments")(self.structure, given, self.function.takes_random_key())),
        named);
    return tracing.attr("nested_results")(self.structure, results);
  }
  Tensors arguments = tensors_in(given, "arguments");
  if (named.size() != 0) take_named_arguments(self, arguments, named);
  const size_t count = self.parameters.size();
  if (arguments.size() != count && (arguments.size() != count + 1 || !self.function.takes_random_key())) {
    throw nb::type_error(nb::str("the function takes {} tensors by position, and got {}")
                             .format(count, arguments.size())
                             .c_str());
  }
  const Tensors results = call_flat(self, std::move(arguments), named);
  return self.structure.is(Py_True) || results.size() != 1 ? nb::object(to_tuple(results))
                                                           : nb::cast(results.front());
}

void bind_spec(nb::module_& module) {
  nb::class_<Spec>(module, "Spec",
                   "A parameter of trace. The length of an axis may be a name, which leaves it free: "
                   "Spec(float32, ('rows', 768)).")
      .def(
          "__init__",
          [](Spec* self, DType dtype, const Shape& shape, std::optional<Device> device,
             const std::string& name) { new (self) Spec{dtype, shape, device.value_or(cpu), name}; },
          "dtype"_a, "shape"_a, nb::kw_only(), "device"_a = nb::none(), "name"_a = "")
      .def_ro("dtype", &Spec::dtype, "The dtype of the parameter.")
      .def_ro("shape", &Spec::shape, "Its shape, with an Extent for each name.")
      .def_ro("device", &Spec::device, "Its device.")
      .def_ro("name", &Spec::name, "What messages and exported headers call it.")
      .def("__repr__",
           [](const Spec& spec) { return nb::str("Spec({!r}, {})").format(spec.dtype, spec.shape); });
}

}  // namespace

void bind_functions(nb::module_& module) {
  bind_spec(module);
  nb::class_<Callable>(module, "Function", "A computation that was recorded once, and serves any size.")
      .def_static(
          "parse", [](const std::string& text) { return Callable{Function::parse(text, here())}; }, "text"_a,
          "The function of a graph file, which is the text that dump gives.")
      .def(
          "__call__", call,
          nb::sig("def __call__(self, *arguments: typing.Any, **sizes: int | Extent | Tensor) -> typing.Any"),
          "Computes the results now or, inside a trace, a loop or a transformation, records its ops. "
          "Keywords give the named sizes that are no axis of an argument and, unless the function takes or "
          "returns nested containers, any parameters that have names.")
      .def("__getstate__",
           [](const Callable& self) {
             return std::pair(self.function.dump(Stage::graph, "", here()), self.structure);
           })
      .def("__setstate__",
           [](Callable* self, const std::pair<std::string, nb::object>& state) {
             new (self) Callable{Function::parse(state.first, here()), state.second};
           })
      .def_prop_ro(
          "parameters", [](const Callable& self) { return self.function.parameters(); },
          "A Spec for each tensor that it takes, with nested containers flattened in order.")
      .def_prop_ro(
          "takes_random_key", [](const Callable& self) { return self.function.takes_random_key(); },
          "Whether a key for random draws may follow the arguments. Without one, a call takes the "
          "generator's next.")
      .def_prop_ro(
          "results", [](const Callable& self) { return self.function.results(); },
          "A Spec for each tensor that it returns, with nested containers flattened in order.")
      .def(
          "with_result_names",
          [](const Callable& self, const std::vector<std::string>& names) {
            return Callable{self.function.with_result_names(names, here()), self.structure};
          },
          "names"_a,
          "The same function, with a name for each result, which exported headers and graph files then use.")
      .def_prop_ro(
          "size_names", [](const Callable& self) { return self.function.size_names(); },
          "The named sizes, in the order of their first appearance.")
      .def(
          "dump",
          [](const Callable& self, const std::string& stage, const std::string& target) {
            return decoded(
                unlocked([&](Caller at) { return self.function.dump(stage_named(stage), target, at); }));
          },
          "stage"_a = "graph", "target"_a = "",
          "The function at one stage of the compiler, as plait.dump gives it. The stage 'graph' is its graph "
          "file.")
      .def(
          "explain",
          [](const Callable& self) {
            return decoded(unlocked([&](Caller at) { return self.function.explain(at); }));
          },
          "Each kernel that a call launches, its lines, and why it ends where it does.")
      .def(
          "export_to",
          [](const Callable& self, const std::filesystem::path& directory, const std::string& name,
             const std::string& target, bool shared_library, const std::string& linker,
             const std::vector<std::string>& row_pitch, bool weights_file) {
            unlocked([&](Caller at) {
              self.function.export_to(directory, name,
                                      {target, shared_library, linker, row_pitch, weights_file}, at);
            });
          },
          "directory"_a, "name"_a, nb::kw_only(), "target"_a = "", "shared_library"_a = true, "linker"_a = "",
          "row_pitch"_a = nb::tuple(), "weights_file"_a = false,
          "Writes NAME.h, libNAME.a and libNAME.so, which need no part of plait. target lists CPUs, of which "
          "the "
          "library runs the best that it can, or GPU architectures. row_pitch names the arrays "
          "of the header whose rows may lie further apart than they are long. With weights_file, the "
          "captured "
          "tensors go to NAME.weights.safetensors, which the library opens.");
  module.def(
      "export_functions",
      [](const std::map<std::string, Callable>& callables, const std::filesystem::path& directory,
         const std::string& name, const std::string& target, bool shared_library, const std::string& linker,
         const std::vector<std::string>& row_pitch, bool weights_file) {
        std::map<std::string, Function> functions;
        for (const auto& [key, callable] : callables) functions.emplace(key, callable.function);
        unlocked([&](Caller at) {
          export_functions(functions, directory, name,
                           {target, shared_library, linker, row_pitch, weights_file}, at);
        });
      },
      "functions"_a, "directory"_a, "name"_a, nb::kw_only(), "target"_a = "", "shared_library"_a = true,
      "linker"_a = "", "row_pitch"_a = nb::tuple(), "weights_file"_a = false,
      "As Function.export_to, for one library with an entry point NAME_KEY for each item of a dict. Tensors "
      "that "
      "several of the functions capture are stored once. An array of row_pitch is named as 'KEY.ARRAY'.");
  module.def(
      "load_onnx",
      [](const std::filesystem::path& path, const std::optional<Sizes>& sizes,
         const std::optional<Sizes>& typical, std::optional<Device> device) {
        const OnnxOptions options{sizes.value_or(Sizes()), typical.value_or(Sizes()), device.value_or(cpu)};
        return Callable{unlocked([&](Caller at) { return load_onnx(path, options, at); })};
      },
      "path"_a, nb::kw_only(), "sizes"_a = nb::none(), "typical"_a = nb::none(), "device"_a = nb::none(),
      "The Function of an ONNX model, with the model's names for its parameters, results and sizes. sizes "
      "fixes dimensions by name, and typical is as for trace. If plait lacks anything that the model needs, "
      "one error lists it all.");
  module.def("onnx_operators", &onnx_operators,
             "The operators that load_onnx takes. Those of another domain are as 'com.microsoft.Attention'.");
  module.def("_trace", traced, "body"_a, "parameters"_a, "typical"_a.none());
}

}  // namespace plait::python
