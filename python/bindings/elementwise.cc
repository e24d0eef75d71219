#include <string>
#include <utility>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Unary = Tensor (*)(Arg);
using Binary = Tensor (*)(Operand, Operand);

template <class Op>
struct Entry {
  const char* name;
  Op op;
  const char* about;
};

constexpr Entry<Unary> kUnary[] = {
    {"abs", abs, "The absolute value."},
    {"acos", acos, "The inverse cosine, in radians."},
    {"acosh", acosh, "The inverse hyperbolic cosine."},
    {"asin", asin, "The inverse sine, in radians."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"atan", atan, "The inverse tangent, in radians."},
    {"atanh", atanh, "The inverse hyperbolic tangent."},
    {"bitwise_invert", bitwise_invert, "~x, of integers or booleans."},
    {"ceil", ceil, "Rounds up, and keeps the dtype."},
    {"cos", cos, "The cosine of angles in radians."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"digamma", digamma, "The derivative of lgamma."},
    {"erf", erf, "The error function."},
    {"erfc", erfc, "1 - erf(x), accurate where that is tiny."},
    {"erfinv", erfinv, "The inverse of erf. It is infinite at -1 and 1, and NaN beyond."},
    {"exp", exp, "e ** x."},
    {"exp2", exp2, "2 ** x."},
    {"expm1", expm1, "exp(x) - 1, accurate near 0."},
    {"floor", floor, "Rounds down, and keeps the dtype."},
    {"gelu", gelu, "x times the standard normal distribution function of x."},
    {"gelu_tanh", gelu_tanh, "The usual approximation of gelu by tanh."},
    {"isfinite", isfinite, "Whether each element is neither infinite nor NaN."},
    {"isinf", isinf, "Whether each element is infinite."},
    {"isnan", isnan, "Whether each element is NaN."},
    {"lgamma", lgamma, "The logarithm of the magnitude of the gamma function."},
    {"log", log, "The natural logarithm."},
    {"log10", log10, "The logarithm to base 10."},
    {"log1p", log1p, "log(1 + x), accurate near 0."},
    {"log2", log2, "The logarithm to base 2."},
    {"logical_not", logical_not, "Whether each element is zero."},
    {"negative", negative, "-x."},
    {"positive", positive, "+x: a new tensor with the same elements."},
    {"reciprocal", reciprocal, "1 / x."},
    {"relu", relu, "maximum(x, 0), in the same dtype."},
    {"round", round, "Rounds to the nearest integer, with ties to even, and keeps the dtype."},
    {"rsqrt", rsqrt, "1 / sqrt(x)."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
    {"sign", sign, "-1, 0 or 1, and NaN for NaN. Of a complex number that is not 0, x / abs(x)."},
    {"signbit", signbit, "Whether the sign bit is set, as it is in -0.0."},
    {"silu", silu, "x * sigmoid(x)."},
    {"sin", sin, "The sine of angles in radians."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"sqrt", sqrt, "The square root."},
    {"square", square, "x * x."},
    {"stop_gradient", stop_gradient,
     "The same elements, as a constant to every gradient that is being taken."},
    {"tan", tan, "The tangent of angles in radians."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"trunc", trunc, "Rounds toward zero, and keeps the dtype."},
    {"conj", conj, "The complex conjugate."},
    {"angle", angle, "The angle of a complex number, in radians from -pi to pi."},
};

constexpr Entry<Binary> kBinary[] = {
    {"add", add, "x1 + x2."},
    {"atan2", atan2, "The angle of the point (x2, x1), in radians from -pi to pi."},
    {"bitwise_and", bitwise_and, "x1 & x2, of integers or booleans."},
    {"bitwise_left_shift", bitwise_left_shift,
     "x1 << x2. A count that is negative or too large shifts every bit out."},
    {"bitwise_or", bitwise_or, "x1 | x2, of integers or booleans."},
    {"bitwise_right_shift", bitwise_right_shift,
     "x1 >> x2. A count that is negative or too large shifts every bit out."},
    {"bitwise_xor", bitwise_xor, "x1 ^ x2, of integers or booleans."},
    {"copysign", copysign, "The magnitude of x1 with the sign of x2."},
    {"divide", divide, "x1 / x2. Integers give the default float."},
    {"floor_divide", floor_divide, "x1 // x2: the quotient, rounded down."},
    {"greater", greater, "x1 > x2."},
    {"greater_equal", greater_equal, "x1 >= x2."},
    {"hypot", hypot, "sqrt(x1 * x1 + x2 * x2), with no needless overflow."},
    {"less", less, "x1 < x2."},
    {"less_equal", less_equal, "x1 <= x2."},
    {"logaddexp", logaddexp, "log(exp(x1) + exp(x2)), with no needless overflow."},
    {"logical_and", logical_and, "Whether both are not zero."},
    {"logical_or", logical_or, "Whether either is not zero."},
    {"logical_xor", logical_xor, "Whether exactly one is not zero."},
    {"make_complex", make_complex, "x1 + x2 * 1j, exactly: an infinite part makes no NaN."},
    {"maximum", maximum, "The larger of each pair. NaN wins."},
    {"minimum", minimum, "The smaller of each pair. NaN wins."},
    {"multiply", multiply, "x1 * x2."},
    {"nextafter", nextafter, "The next float after x1 in the direction of x2."},
    {"not_equal", not_equal, "x1 != x2."},
    {"pow", pow, "x1 ** x2."},
    {"remainder", remainder, "x1 % x2, which has the sign of x2."},
    {"subtract", subtract, "x1 - x2."},
    {"equal", [](Operand a, Operand b) { return a.lend() == b.lend(); },
     "x1 == x2, for each element. array_equal compares whole tensors."},
};

// As in NumPy, an integer below all of the dtype is no lower bound, and one above all no upper bound.
std::optional<Operand> bound_in(nb::handle bound, DType dtype, bool is_upper) {
  if (bound.is_none()) return none;
  if (PyLong_CheckExact(bound.ptr()) && dtype != boolean && dtype < f16) {
    const nb::object limits = nb::module_::import_("plait._dtypes").attr("iinfo")(dtype);
    if (is_upper ? bound > limits.attr("max") : bound < limits.attr("min")) return none;
  }
  if (const std::optional<Operand> operand = operand_in(bound)) return operand;
  throw nb::type_error(nb::str("clip(): {} must be a tensor, a number or None, not a {}")
                           .format(is_upper ? "max" : "min", nb::inst_name(bound))
                           .c_str());
}

// The standard keeps the dtype of x, where C++ promotes. But nobody asked for a default float.
Tensor clip_in_dtype(Arg x, nb::handle low, nb::handle high) {
  const DType dtype = x.tensor().dtype();
  const Tensor clipped = clip(x, bound_in(low, dtype, false), bound_in(high, dtype, true));
  const bool is_same_kind = (clipped.dtype() >= f16) == (dtype >= f16);
  const bool stays = clipped.dtype() == dtype || !is_same_kind || detail::has_default_float(x.tensor());
  return stays ? clipped : clipped.astype(dtype, x.caller());
}

// NumPy's meaning: C++'s `equal` compares dtypes and bytes.
bool are_equal(Tensor a, Tensor b) {
  return a.shape() == b.shape() &&
         unlocked([&](Caller caller) { return (Operand(a, caller) == b).all(caller).item<bool>(caller); });
}

bool are_close(Tensor a, Operand given, double rtol, double atol) {
  const Tensor b = given.tensor() != nullptr ? *given.tensor() : full({}, given.lend(), c128, a.device());
  return unlocked([&](Caller caller) { return allclose({a, caller}, b, rtol, atol); });
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  // With no names for their arguments, calls take nanobind's quickest path.
  for (const auto& [name, op, about] : kUnary)
    module.def(name, op, nb::sig(("def " + std::string(name) + "(x: Tensor, /) -> Tensor").c_str()), about);
  for (const auto& [name, op, about] : kBinary) {
    const std::string signature =
        "def " + std::string(name) + "(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor";
    module.def(name, op, nb::sig(signature.c_str()), about);
  }
  module
      .def("clip", clip_in_dtype, "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
           nb::sig("def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = "
                   "None) -> Tensor"),
           "minimum(maximum(x, min), max), in the dtype of x. A bound of None is no bound.")
      .def("where", &where, "condition"_a, "x1"_a, "x2"_a,
           "x1 where the boolean condition is true, and x2 elsewhere. Both are computed.")
      .def("fma", static_cast<Tensor (*)(Operand, Operand, Operand)>(fma), "a"_a, "b"_a, "c"_a,
           "a * b + c, rounded once.")
      .def("bitcast", &bitcast, "x"_a, "dtype"_a,
           "The same bits as another dtype of the same size. Neither may be bool.")
      .def("array_equal", are_equal, "x1"_a, "x2"_a,
           "Whether the shapes are the same, and x1 == x2 everywhere. It computes both.")
      .def("allclose", are_close, "x1"_a, "x2"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
           "Whether abs(x1 - x2) <= atol + rtol * abs(x2) everywhere. NaN is close to nothing, and an "
           "infinity only to itself. It computes both.");
}

}  // namespace plait::python
