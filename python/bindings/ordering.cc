// Scans, sorting, searching and sets.
#include <nanobind/stl/pair.h>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

SortOrder order_of(bool descends) { return descends ? descending : ascending; }

template <Tensor (*kScan)(Arg, Axis), int kIdentity>
Tensor cumulative(Arg x, std::optional<int> axis, std::optional<DType> dtype, bool includes_initial) {
  const int rank = x.tensor().ndim();
  if (!axis && rank != 1) throw nb::value_error("only a vector needs no axis");
  const int along = axis.value_or(0);
  const Tensor totals =
      dtype ? kScan({astype(x, *dtype), x.caller()}, along).astype(*dtype, x.caller()) : kScan(x, along);
  if (!includes_initial) return totals;
  Padding padding(rank, {0, 0});
  padding[(along + rank) % rank].first = 1;
  return pad({totals, x.caller()}, padding, kIdentity);
}

template <Tensor (*kSort)(Arg, Axis, SortOrder)>
Tensor sorted(Arg x, int axis, bool descends, bool /*stable*/) {
  return kSort(x, axis, order_of(descends));
}

Tensor differences(Arg x, int axis, int64_t order, const std::optional<Tensor>& before,
                   const std::optional<Tensor>& after) {
  if (!before && !after) return diff(x, axis, order);
  Tensors parts = {x.tensor()};
  if (before) parts.insert(parts.begin(), *before);
  if (after) parts.push_back(*after);
  return diff({concat(parts, axis, x.caller()), x.caller()}, axis, order);
}

Tensor searched(Arg table, Operand values, const std::string& side, const std::optional<Tensor>& sorter) {
  if (side != "left" && side != "right") throw nb::value_error("side is 'left' or 'right'");
  return searchsorted({sorter ? take_along_axis(table, *sorter) : table.tensor(), table.caller()}, values,
                      side == "left" ? Side::left : Side::right);
}

}  // namespace

void bind_ordering(nb::module_& module) {
  const auto def_scan = [&](const char* name, auto function) {
    module.def(name, function, "x"_a, nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(),
               "include_initial"_a = false);
  };
  def_scan("cumulative_sum", cumulative<cumsum, 0>);
  def_scan("cumulative_prod", cumulative<cumprod, 1>);
  const auto def_sort = [&](const char* name, auto function) {
    module.def(name, function, "x"_a, nb::kw_only(), "axis"_a = -1, "descending"_a = false,
               "stable"_a = true);
  };
  def_sort("sort", sorted<sort>);
  def_sort("argsort", sorted<argsort>);
  module
      .def(
          "topk",
          [](Arg x, Extent k, int axis, bool descends) { return topk(x, k, axis, order_of(descends)); },
          "x"_a, "k"_a, nb::kw_only(), "axis"_a = -1, "descending"_a = true,
          "The first k of sort, and of argsort.")
      .def("diff", differences, "x"_a, nb::kw_only(), "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(),
           "append"_a = nb::none())
      .def("searchsorted", searched, "x1"_a, "x2"_a, nb::kw_only(), "side"_a = "left",
           "sorter"_a = nb::none())
      .def(
          "isin",
          [](Operand elements, Operand candidates, bool inverts) {
            const Tensor found = isin(elements, candidates);
            return inverts ? logical_not({found, elements.caller()}) : found;
          },
          "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false)
      .def("_unique", [](Tensor x) {
        const Unique found = unlocked([&](Caller caller) { return unique({x, caller}); });
        return to_tuple({found.values, found.indices, found.inverse, found.counts});
      });
}

}  // namespace plait::python
