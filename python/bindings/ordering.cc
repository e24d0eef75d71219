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

template <Tensor (*kScan)(Arg, Axis)>
Tensor scanned(Arg x, std::optional<Axis> axis) {
  return axis ? kScan(x, *axis) : kScan({flattened(x), x.caller()}, 0);
}

template <Tensor (*kSort)(Arg, Axis, SortOrder)>
Tensor sorted(Arg x, Axis axis, bool descends, bool /*stable*/) {
  return kSort(x, axis, order_of(descends));
}

// As in NumPy, a number is one more element along the axis, in every line.
Tensor differences(Arg x, int64_t order, Axis axis, const std::optional<Operand>& before,
                   const std::optional<Operand>& after) {
  if (order == 0 || (!before && !after)) return diff(x, axis, order);
  const auto end = [&](const Operand& given) {
    if (given.tensor() != nullptr && given.tensor()->ndim() > 0) return *given.tensor();
    // A number takes a float's dtype. Integers widen beside it, so that a difference does not wrap.
    const bool adapts =
        given.tensor() == nullptr && x.tensor().dtype() >= f16 && !detail::has_default_float(x.tensor());
    const Shape line = x.tensor().any(axis, keepdims, x.caller()).shape();
    return full(line, given.lend(), adapts ? std::optional(x.tensor().dtype()) : none, x.tensor().device());
  };
  Tensors parts = {x.tensor()};
  if (before) parts.insert(parts.begin(), end(*before));
  if (after) parts.push_back(end(*after));
  return diff({concat(parts, axis, x.caller()), x.caller()}, axis, order);
}

Tensor searched(Arg table, Operand values, const std::string& side, const std::optional<Tensor>& sorter) {
  return searchsorted({sorter ? take_along_axis(table, *sorter) : table.tensor(), table.caller()}, values,
                      choice<Side>("side", side, {{"left", Side::left}, {"right", Side::right}}));
}

}  // namespace

void bind_ordering(nb::module_& module) {
  const auto def_total = [&](const char* name, auto function, const char* about) {
    module.def(name, function, "x"_a, nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(),
               "include_initial"_a = false, about);
  };
  def_total("cumulative_sum", cumulative<cumsum, 0>,
            "Running sums along an axis, which only a vector may leave out. include_initial puts a 0 first.");
  def_total(
      "cumulative_prod", cumulative<cumprod, 1>,
      "Running products along an axis, which only a vector may leave out. include_initial puts a 1 first.");
  const auto def_scan = [&](const char* name, auto function, const std::string& about) {
    module.def(name, function, "x"_a, "axis"_a = nb::none(),
               (about + " With no axis, x is flattened first.").c_str());
  };
  def_scan("cumsum", scanned<cumsum>, "Running sums along an axis.");
  def_scan("cumprod", scanned<cumprod>, "Running products along an axis.");
  def_scan("cummax", scanned<cummax>, "The largest element so far along an axis. NaN wins.");
  def_scan("cummin", scanned<cummin>, "The smallest element so far along an axis. NaN wins.");
  const auto def_sort = [&](const char* name, auto function, const char* about) {
    module.def(name, function, "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true,
               about);
  };
  def_sort("sort", sorted<sort>,
           "The elements in order along an axis. It is always stable, and NaN counts as above every number.");
  def_sort("argsort", sorted<argsort>,
           "The positions along the axis that sort takes its elements from, as int64.");
  module
      .def(
          "topk",
          [](Arg x, Extent k, int axis, bool descends) { return topk(x, k, axis, order_of(descends)); },
          "x"_a, "k"_a, nb::kw_only(), "axis"_a = -1, "descending"_a = true,
          "The k largest elements along an axis, in order, and their positions. With descending=False, the "
          "smallest.")
      .def("diff", differences, "x"_a, "n"_a = 1, "axis"_a = -1, nb::kw_only(), "prepend"_a = nb::none(),
           "append"_a = nb::none(),
           "Each element less the one before it along an axis, taken n times over. prepend and append extend "
           "x first.")
      .def("searchsorted", searched, "x1"_a, "x2"_a, nb::kw_only(), "side"_a = "left",
           "sorter"_a = nb::none(),
           "Where each of x2 would be inserted to keep x1 ascending: before its equals for side='left', and "
           "after them for 'right'.")
      .def(
          "isin",
          [](Operand elements, Operand candidates, bool inverts) {
            const Tensor found = isin(elements, candidates);
            return inverts ? logical_not({found, elements.caller()}) : found;
          },
          "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false, "Whether each element of x1 equals any of x2.")
      .def(
          "_unique",
          [](Tensor x) {
            const Unique found = unlocked([&](Caller caller) { return unique({x, caller}); });
            return to_tuple({found.values, found.indices, found.inverse, found.counts});
          },
          "x"_a);
}

}  // namespace plait::python
