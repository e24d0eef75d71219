// Each of these is a function and a method.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using MaybeAxes = std::optional<Axes>;
using Reduction = Tensor (*)(Arg, const Axes&, KeepDims);
using Spread = Tensor (*)(Arg, const Axes&, KeepDims, double);

KeepDims keeping(bool keep) { return keep ? KeepDims::yes : KeepDims::no; }

template <Reduction kOp>
Tensor reduced(Arg x, const MaybeAxes& axes, bool keep) {
  return kOp(x, axes_or_all(x.tensor(), axes), keeping(keep));
}

template <Reduction kOp>
Tensor accumulated(Arg x, const MaybeAxes& axes, std::optional<DType> dtype, bool keep) {
  if (!dtype) return reduced<kOp>(x, axes, keep);
  return reduced<kOp>({astype(x, *dtype), x.caller()}, axes, keep).astype(*dtype, x.caller());
}

template <Spread kOp>
Tensor spread(Arg x, const MaybeAxes& axes, double correction, bool keep) {
  return kOp(x, axes_or_all(x.tensor(), axes), keeping(keep), correction);
}

}  // namespace

void bind_reductions(nb::module_& module, TensorClass& tensor) {
  const auto def = [&](const char* name, auto function, const std::string& about, const auto&... options) {
    const std::string text = about + " It reduces the given axes, or all.";
    module.def(name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(), options..., "keepdims"_a = false,
               text.c_str());
    tensor.def(name, function, "axis"_a = nb::none(), nb::kw_only(), options..., "keepdims"_a = false,
               text.c_str());
  };
  def("sum", accumulated<sum>, "The sum. Integers give 64 bits.", "dtype"_a = nb::none());
  def("prod", accumulated<prod>, "The product. Integers give 64 bits.", "dtype"_a = nb::none());
  def("var", spread<var>, "The variance, with the count less `correction` as its divisor.",
      "correction"_a = 0.0);
  def("std", spread<stddev>, "The square root of var.", "correction"_a = 0.0);
  def("mean", reduced<mean>, "The arithmetic mean.");
  def("max", reduced<max>, "The largest element. NaN wins.");
  def("min", reduced<min>, "The smallest element. NaN wins.");
  def("argmax", reduced<argmax>, "The position of the first NaN, or else of the first largest element.");
  def("argmin", reduced<argmin>, "The position of the first NaN, or else of the first smallest element.");
  def("any", reduced<any>, "Whether any element is not zero.");
  def("all", reduced<all>, "Whether no element is zero.");
  def("count_nonzero", reduced<count_nonzero>, "How many elements are not zero.");
  def("logsumexp", reduced<logsumexp>, "log(sum(exp(x))), with no needless overflow.");
}

}  // namespace plait::python
