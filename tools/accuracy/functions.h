// The math functions under test, each beside its reference.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <plait/plait.h>

namespace accuracy {

enum class Symmetry : uint8_t { none, odd, even };

struct Function {
  std::string_view name;
  int arity;
  int bound;  // in steps from the correctly rounded result
  Symmetry symmetry;
  bool is_periodic;  // if not, and it has no poles, a unary function is monotonic on each side of zero
  // A unary function ignores `y`.
  plait::Tensor (*compute)(const plait::Tensor& x, const plait::Tensor& y);
  double (*in_double)(double x, double y);
  long double (*in_long_double)(long double x, long double y);
  // If it is set, an error at a negative x counts in units of epsilon times this, and not in ULP.
  long double (*magnitude_if_negative)(long double x) = nullptr;
};

std::span<const Function> functions();

}  // namespace accuracy
