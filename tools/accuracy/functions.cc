#include "tools/accuracy/functions.h"

#include <cmath>
#include <concepts>

#include "runtime/interpreter/special_functions.h"

namespace accuracy {
namespace {

// One spelling serves numbers and tensors: a tensor finds plait's function through its namespace.
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::cos, std::cosh,
    std::erf, std::erfc, std::exp, std::exp2, std::expm1, std::hypot, std::log, std::log10, std::log1p,
    std::log2, std::pow, std::sin, std::sinh, std::tan, std::tanh;
using enum Symmetry;
namespace interpreter = plait::runtime::interpreter;

template <std::floating_point Float>
Float rsqrt(Float x) {
  return 1 / std::sqrt(x);
}

constexpr bool kPeriodic = true;

template <class Formula>
constexpr Function unary(std::string_view name, int bound, Symmetry symmetry, Formula formula,
                         bool is_periodic = false) {
  const auto compute = [](const plait::Tensor& x, const plait::Tensor& y) { return Formula()(x, y); };
  return {name, 1, bound, symmetry, is_periodic, compute, formula, formula};
}

template <class Formula>
constexpr Function binary(std::string_view name, int bound, Formula formula) {
  Function function = unary(name, bound, none, formula);
  function.arity = 2;
  return function;
}

// For a function whose reference is not the C library's.
template <plait::Tensor (*kCompute)(plait::Arg), long double (*kPrecise)(long double)>
constexpr Function special(std::string_view name, Symmetry symmetry, bool has_poles) {
  Function function{name,
                    1,
                    8,
                    symmetry,
                    false,
                    [](const plait::Tensor& x, const plait::Tensor&) { return kCompute(x); },
                    [](double x, double) { return static_cast<double>(kPrecise(x)); },
                    [](long double x, long double) { return kPrecise(x); }};
  if (has_poles)
    function.magnitude_if_negative = [](long double x) {
      return interpreter::reflected_magnitude(kPrecise, x);
    };
  return function;
}

constexpr Function kFunctions[] = {
    unary("exp", 2, none, [](auto x, auto) { return exp(x); }),
    unary("log", 2, none, [](auto x, auto) { return log(x); }),
    unary(
        "sin", 2, odd, [](auto x, auto) { return sin(x); }, kPeriodic),
    unary(
        "cos", 2, even, [](auto x, auto) { return cos(x); }, kPeriodic),
    unary("tanh", 2, odd, [](auto x, auto) { return tanh(x); }),
    unary("erf", 2, odd, [](auto x, auto) { return erf(x); }),
    unary("rsqrt", 2, none, [](auto x, auto) { return rsqrt(x); }),
    unary("exp2", 4, none, [](auto x, auto) { return exp2(x); }),
    unary("expm1", 4, none, [](auto x, auto) { return expm1(x); }),
    unary("log2", 4, none, [](auto x, auto) { return log2(x); }),
    unary("log10", 4, none, [](auto x, auto) { return log10(x); }),
    unary("log1p", 4, none, [](auto x, auto) { return log1p(x); }),
    unary(
        "tan", 4, odd, [](auto x, auto) { return tan(x); }, kPeriodic),
    unary("asin", 4, odd, [](auto x, auto) { return asin(x); }),
    unary("acos", 4, none, [](auto x, auto) { return acos(x); }),
    unary("atan", 4, odd, [](auto x, auto) { return atan(x); }),
    unary("sinh", 4, odd, [](auto x, auto) { return sinh(x); }),
    unary("cosh", 4, even, [](auto x, auto) { return cosh(x); }),
    unary("asinh", 4, odd, [](auto x, auto) { return asinh(x); }),
    unary("acosh", 4, none, [](auto x, auto) { return acosh(x); }),
    unary("atanh", 4, odd, [](auto x, auto) { return atanh(x); }),
    unary("erfc", 8, none, [](auto x, auto) { return erfc(x); }),
    special<plait::erfinv, interpreter::precise_erfinv>("erfinv", odd, false),
    special<plait::lgamma, interpreter::precise_lgamma>("lgamma", none, true),
    special<plait::digamma, interpreter::precise_digamma>("digamma", none, true),
    binary("pow", 4, [](auto x, auto y) { return pow(x, y); }),
    binary("atan2", 4, [](auto x, auto y) { return atan2(x, y); }),
    binary("hypot", 4, [](auto x, auto y) { return hypot(x, y); }),
};

}  // namespace

std::span<const Function> functions() { return kFunctions; }

}  // namespace accuracy
