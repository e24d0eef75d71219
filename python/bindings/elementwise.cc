#include <string>
#include <utility>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Unary = Tensor (*)(Arg);
using Binary = Tensor (*)(Operand, Operand);

// Of real numbers.
Tensor conjugate(Arg x) { return lazy_copy(x.tensor()); }
Tensor imaginary_part(Arg x) { return zeros_like(x); }

#define PLAIT_NAMED(op) {#op, op}
constexpr std::pair<const char*, Unary> kUnary[] = {
    PLAIT_NAMED(abs),           PLAIT_NAMED(acos),        PLAIT_NAMED(acosh),    PLAIT_NAMED(asin),
    PLAIT_NAMED(asinh),         PLAIT_NAMED(atan),        PLAIT_NAMED(atanh),    PLAIT_NAMED(bitwise_invert),
    PLAIT_NAMED(ceil),          PLAIT_NAMED(cos),         PLAIT_NAMED(cosh),     PLAIT_NAMED(erf),
    PLAIT_NAMED(exp),           PLAIT_NAMED(exp2),        PLAIT_NAMED(expm1),    PLAIT_NAMED(floor),
    PLAIT_NAMED(gelu),          PLAIT_NAMED(gelu_tanh),   PLAIT_NAMED(isfinite), PLAIT_NAMED(isinf),
    PLAIT_NAMED(isnan),         PLAIT_NAMED(log),         PLAIT_NAMED(log10),    PLAIT_NAMED(log1p),
    PLAIT_NAMED(log2),          PLAIT_NAMED(logical_not), PLAIT_NAMED(negative), PLAIT_NAMED(positive),
    PLAIT_NAMED(reciprocal),    PLAIT_NAMED(relu),        PLAIT_NAMED(round),    PLAIT_NAMED(rsqrt),
    PLAIT_NAMED(sigmoid),       PLAIT_NAMED(sign),        PLAIT_NAMED(signbit),  PLAIT_NAMED(silu),
    PLAIT_NAMED(sin),           PLAIT_NAMED(sinh),        PLAIT_NAMED(sqrt),     PLAIT_NAMED(square),
    PLAIT_NAMED(stop_gradient), PLAIT_NAMED(tan),         PLAIT_NAMED(tanh),     PLAIT_NAMED(trunc),
    {"conj", conjugate},        {"imag", imaginary_part}};

constexpr std::pair<const char*, Binary> kBinary[] = {
    PLAIT_NAMED(add),         PLAIT_NAMED(atan2),
    PLAIT_NAMED(bitwise_and), PLAIT_NAMED(bitwise_left_shift),
    PLAIT_NAMED(bitwise_or),  PLAIT_NAMED(bitwise_right_shift),
    PLAIT_NAMED(bitwise_xor), PLAIT_NAMED(copysign),
    PLAIT_NAMED(divide),      PLAIT_NAMED(floor_divide),
    PLAIT_NAMED(greater),     PLAIT_NAMED(greater_equal),
    PLAIT_NAMED(hypot),       PLAIT_NAMED(less),
    PLAIT_NAMED(less_equal),  PLAIT_NAMED(logaddexp),
    PLAIT_NAMED(logical_and), PLAIT_NAMED(logical_or),
    PLAIT_NAMED(logical_xor), PLAIT_NAMED(maximum),
    PLAIT_NAMED(minimum),     PLAIT_NAMED(multiply),
    PLAIT_NAMED(nextafter),   PLAIT_NAMED(not_equal),
    PLAIT_NAMED(pow),         PLAIT_NAMED(remainder),
    PLAIT_NAMED(subtract),    {"equal", [](Operand a, Operand b) { return a.lend() == b.lend(); }}};
#undef PLAIT_NAMED

// As in NumPy, an integer below all of the dtype is no lower bound, and one above all no upper bound.
std::optional<Operand> bound_in(nb::handle bound, DType dtype, bool is_upper) {
  if (bound.is_none()) return none;
  if (PyLong_CheckExact(bound.ptr()) && dtype != boolean && dtype < f16) {
    const nb::object limits = nb::module_::import_("plait._dtypes").attr("iinfo")(dtype);
    if (is_upper ? bound > limits.attr("max") : bound < limits.attr("min")) return none;
  }
  if (const std::optional<Operand> operand = operand_in(bound)) return operand;
  throw nb::type_error("a bound is a tensor, a number or None");
}

// The standard keeps the dtype of x, where C++ promotes. But nobody asked for a default float.
Tensor clip_in_dtype(Arg x, nb::handle low, nb::handle high) {
  const DType dtype = x.tensor().dtype();
  const Tensor clipped = clip(x, bound_in(low, dtype, false), bound_in(high, dtype, true));
  const bool is_same_kind = (clipped.dtype() >= f16) == (dtype >= f16);
  const bool stays = clipped.dtype() == dtype || !is_same_kind || detail::has_default_float(x.tensor());
  return stays ? clipped : clipped.astype(dtype, x.caller());
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  // With no names for their arguments, calls take nanobind's quickest path.
  for (const auto& [name, op] : kUnary)
    module.def(name, op, nb::sig(("def " + std::string(name) + "(x: Tensor, /) -> Tensor").c_str()));
  for (const auto& [name, op] : kBinary) {
    module.def(
        name, op,
        nb::sig(
            ("def " + std::string(name) + "(x1: Tensor | float, x2: Tensor | float, /) -> Tensor").c_str()));
  }
  module
      .def("clip", clip_in_dtype, "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
           nb::sig("def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = "
                   "None) -> Tensor"))
      .def(
          "real", [](nb::handle_t<Array> x) { return x; }, nb::sig("def real(x: Tensor, /) -> Tensor"))
      .def("where", &where, "condition"_a, "x1"_a, "x2"_a)
      .def("fma", static_cast<Tensor (*)(Operand, Operand, Operand)>(fma), "a"_a, "b"_a, "c"_a,
           "a * b + c, rounded once.");
}

}  // namespace plait::python
