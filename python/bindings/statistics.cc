// Quantiles, reductions that skip NaN, histograms, covariances and interpolation. Those that read an argument
// to check it release the GIL.
#include "python/bindings/bindings.h"

namespace plait::python {

// A tensor, a number, a sequence or another library's array, which is not converted yet.
struct ArrayLike {
  nb::handle object;
};

inline std::optional<ArrayLike> array_like_in(nb::handle object) noexcept {
  PyObject* const raw = object.ptr();
  const bool fits = PyNumber_Check(raw) != 0 || (PySequence_Check(raw) != 0 && !PyUnicode_Check(raw));
  return fits ? std::optional(ArrayLike{object}) : std::nullopt;
}

}  // namespace plait::python

template <>
struct nanobind::detail::type_caster<plait::python::ArrayLike>
    : plait::python::Caster<plait::python::ArrayLike, plait::python::array_like_in> {
  static constexpr auto Name = const_name<plait::python::Array>() +
                               const_name(" | float | collections.abc.Sequence[float | ") +
                               const_name<plait::python::Array>() + const_name("]");
};

namespace plait::python {
namespace {

using MaybeAxes = std::optional<Axes>;
using MaybeTensor = std::optional<Tensor>;

KeepDims keep_if(bool keep) { return keep ? KeepDims::yes : KeepDims::no; }

// A list keeps the digits of its numbers, and may hold tensors of rank 0.
Points points_in(ArrayLike given, const Tensor& beside) {
  const nb::handle object = given.object;
  if (const Tensor* tensor = tensor_in(object)) return *tensor;
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object))
    return as_tensor(object, none, beside.device());
  if (std::all_of(object.begin(), object.end(),
                  [](nb::handle each) { return PyLong_CheckExact(each.ptr()); }))
    return as_tensor(object, i64, beside.device());
  if (nb::len(object) > kMaxAxisItems ||
      std::none_of(object.begin(), object.end(), [](nb::handle each) { return tensor_in(each) != nullptr; }))
    return as_tensor(object, f64, beside.device());
  Tensors parts;
  for (const nb::handle each : object) parts.push_back(as_tensor(each, none, beside.device()));
  return stack(parts, 0, here());
}

template <Tensor (*kOp)(Arg, const Axes&, KeepDims)>
Tensor over_axes(Arg x, const MaybeAxes& axes, bool keep) {
  return kOp(x, axes_or_all(x.tensor(), axes), keep_if(keep));
}

template <Tensor (*kOp)(Arg, const Axes&, KeepDims)>
Tensor position_over_axes(Tensor x, const MaybeAxes& axes, bool keep) {
  return unlocked([&](Caller caller) { return over_axes<kOp>({x, caller}, axes, keep); });
}

template <Tensor (*kOp)(Arg, const Axes&, KeepDims, double)>
Tensor spread_over_axes(Arg x, const MaybeAxes& axes, double correction, double ddof, bool keep) {
  if (correction != 0 && ddof != 0)
    throw nb::value_error("ddof is another name for correction: give only one");
  return kOp(x, axes_or_all(x.tensor(), axes), keep_if(keep), correction + ddof);
}

QuantileMethod method_named(const std::string& name) {
  using enum QuantileMethod;
  return choice<QuantileMethod>("method", name,
                                {{"linear", linear},
                                 {"lower", lower},
                                 {"higher", higher},
                                 {"nearest", nearest},
                                 {"midpoint", midpoint},
                                 {"inverted_cdf", inverted_cdf},
                                 {"averaged_inverted_cdf", averaged_inverted_cdf},
                                 {"closest_observation", closest_observation},
                                 {"interpolated_inverted_cdf", interpolated_inverted_cdf},
                                 {"hazen", hazen},
                                 {"weibull", weibull},
                                 {"median_unbiased", median_unbiased},
                                 {"normal_unbiased", normal_unbiased}});
}

template <Tensor (*kOp)(Arg, const Points&, const Axes&, KeepDims, QuantileMethod)>
Tensor quantiles(Tensor x, ArrayLike q, const MaybeAxes& axes, const std::string& method, bool keep) {
  const Points points = points_in(q, x);
  const Axes reduced = axes_or_all(x, axes);
  return unlocked(
      [&](Caller caller) { return kOp({x, caller}, points, reduced, keep_if(keep), method_named(method)); });
}

std::pair<Tensor, Tensor> histogram_of(Tensor x, ArrayLike bins, std::optional<ArrayLike> range, bool density,
                                       MaybeTensor weights) {
  HistogramOptions options{.weights = std::move(weights), .density = density};
  if (range) options.range = points_in(*range, x);
  const std::optional<int64_t> count = tensor_in(bins.object) == nullptr ? integer_in(bins.object) : none;
  const std::optional<Points> edges = count ? none : std::optional(points_in(bins, x));
  const Histogram found = unlocked([&](Caller caller) {
    return edges ? histogram({x, caller}, *edges, options)
                 : histogram({x, caller}, count.value_or(0), options);
  });
  return {found.counts, found.edges};
}

Tensor interp_at(ArrayLike x, ArrayLike xp, ArrayLike fp, std::optional<double> left,
                 std::optional<double> right, std::optional<double> period) {
  std::optional<Device> device;
  for (const nb::handle each : {fp.object, xp.object, x.object}) {
    if (const Tensor* tensor = tensor_in(each)) device = tensor->device();
  }
  // Only what is no tensor yet goes to that device.
  const auto converted = [&](ArrayLike given) {
    return as_tensor(given.object, none, tensor_in(given.object) == nullptr ? device : none);
  };
  return interp({converted(x), here()}, converted(xp), converted(fp), {left, right, period});
}

void bind_skipping_reductions(nb::module_& module) {
  const auto def = [&](const char* name, auto function, const std::string& about, const auto&... options) {
    module.def(name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(), options..., "keepdims"_a = false,
               (about + " It reduces the given axes, or all.").c_str());
  };
  def("median", over_axes<median>, "The middle element, or the mean of the middle two. NaN wins.");
  def("nanmedian", over_axes<nanmedian>, "The median of the elements that are not NaN.");
  def("nansum", over_axes<nansum>, "The sum of the elements that are not NaN.");
  def("nanprod", over_axes<nanprod>, "The product of the elements that are not NaN.");
  def("nanmean", over_axes<nanmean>, "The mean of the elements that are not NaN.");
  def("nanmin", over_axes<nanmin>, "The smallest element that is not NaN.");
  def("nanmax", over_axes<nanmax>, "The largest element that is not NaN.");
  def("nanvar", spread_over_axes<nanvar>,
      "The variance of the elements that are not NaN. ddof is NumPy's name for correction.",
      "correction"_a = 0.0, "ddof"_a = 0.0);
  def("nanstd", spread_over_axes<nanstd>, "The square root of nanvar.", "correction"_a = 0.0, "ddof"_a = 0.0);
  const std::string if_none = " If all are NaN it raises ValueError, or gives -1 for a traced x.";
  def("nanargmin", position_over_axes<nanargmin>,
      "The position of the first smallest element that is not NaN." + if_none);
  def("nanargmax", position_over_axes<nanargmax>,
      "The position of the first largest element that is not NaN." + if_none);
}

}  // namespace

void bind_statistics(nb::module_& module) {
  bind_skipping_reductions(module);
  const auto def_quantile = [&](const char* name, auto function, const char* about) {
    module.def(name, function, "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "method"_a = "linear",
               "keepdims"_a = false, about);
  };
  def_quantile(
      "quantile", quantiles<quantile>,
      "The value that a fraction q of the elements lie below, along the given axes or all. q is a number, a "
      "list or a tensor, and its axes come first in the result. The methods are NumPy's. NaN wins.");
  def_quantile("percentile", quantiles<percentile>, "As quantile, with q from 0 to 100.");
  def_quantile("nanquantile", quantiles<nanquantile>, "The quantiles of the elements that are not NaN.");
  def_quantile("nanpercentile", quantiles<nanpercentile>, "As nanquantile, with q from 0 to 100.");
  module
      .def("histogram", histogram_of, "x"_a, "bins"_a = 10, "range"_a = nb::none(), "density"_a = false,
           "weights"_a = nb::none(),
           "The counts of the elements in bins, and the edges of those. bins is the edges, or a number of "
           "equal bins "
           "over the range, which by default is that of x. A bin holds its left edge, and the last holds "
           "both.")
      .def(
          "bincount",
          [](Tensor x, MaybeTensor weights, Extent minlength, std::optional<Extent> length) {
            return unlocked(
                [&](Caller caller) { return bincount({x, caller}, {weights, minlength, length}); });
          },
          "x"_a, "weights"_a = nb::none(), "minlength"_a = 0, nb::kw_only(), "length"_a = nb::none(),
          "How often each of 0, 1, 2, ... occurs in a vector, or the sum of its weights. With a length, the "
          "shape "
          "does not depend on the elements, and those outside it are left out.")
      .def(
          "cov",
          [](Tensor x, MaybeTensor y, bool rowvar, bool bias, std::optional<double> ddof,
             MaybeTensor fweights, MaybeTensor aweights) {
            return unlocked(
                [&](Caller caller) { return cov({x, caller}, {y, rowvar, bias, ddof, fweights, aweights}); });
          },
          "x"_a, "y"_a = nb::none(), "rowvar"_a = true, "bias"_a = false, "ddof"_a = nb::none(),
          "fweights"_a = nb::none(), "aweights"_a = nb::none(),
          "The covariance of each pair of variables, which are the rows of x and then of y, or the columns "
          "if rowvar "
          "is false. The divisor is the number of observations less ddof: by default 1, or 0 with bias.")
      .def("corrcoef", &corrcoef, "x"_a, "y"_a = nb::none(), "rowvar"_a = true,
           "Pearson's correlation of each pair of variables, which are laid out as for cov.")
      .def("interp", interp_at, "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(),
           "period"_a = nb::none(),
           "At each x, the piecewise linear function through the points (xp, fp), where xp rises. Beyond "
           "them it is "
           "left and right, by default the ends of fp, unless it repeats with a period.");
}

}  // namespace plait::python
