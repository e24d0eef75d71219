// Computing with named extents, and saying where ops come from.
#include <nanobind/stl/string_view.h>

#include "python/bindings/bindings.h"

namespace plait::python {

void bind_sizes(nb::module_& module) {
  module.def("min_extent", &min_extent, "a"_a, "b"_a, "The smaller of two integers or named extents.")
      .def("max_extent", &max_extent, "a"_a, "b"_a, "The larger of two integers or named extents.")
      .def("is_always_at_least", &is_always_at_least, "a"_a, "b"_a,
           "Whether a >= b for all sizes that the checks so far allow. It is False if that cannot be proved.")
      .def(
          "extent_if_all", [](Extent extent, int64_t size) { return extent_if_all(extent, size, here()); },
          "extent"_a, "size"_a,
          "The extent's value if every name stood for size. It suits a guess, which a requirement then "
          "checks.")
      .def(
          "require_at_least",
          [](Extent a, Extent b, std::string_view message) { require_at_least(a, b, message, here()); },
          "a"_a, "b"_a, "message"_a,
          "Raises ValueError with the message unless a >= b. If that depends on a name, each call of the "
          "Function checks it.")
      .def(
          "require_equal",
          [](Extent a, Extent b, std::string_view message) { require_equal(a, b, message, here()); }, "a"_a,
          "b"_a, "message"_a, "As require_at_least, for a == b.")
      .def(
          "as_extents", [](Arg x) { return nb::tuple(nb::cast(as_extents(x))); }, "x"_a,
          "The elements of a small tensor of integers, in row-major order. Inside trace, arithmetic on "
          "extents and constants folds into formulas, and any other element becomes a measured size.")
      .def(
          "known_extents", [](Arg x) { return nb::tuple(nb::cast(known_extents(x))); }, "x"_a,
          "As as_extents, but an element that would be measured is None.");
  module.def("_exchange_attribution", [](std::string_view file, uint32_t line, std::string_view name) {
    const Caller outer = detail::exchange_attribution(Caller::named(file, line, name));
    return nb::make_tuple(outer.file_name(), outer.line(), outer.name());
  });
}

}  // namespace plait::python
