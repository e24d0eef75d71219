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
  bool is_periodic;  // if not, a unary function is monotonic on each side of zero
  // A unary function ignores `y`.
  plait::Tensor (*compute)(const plait::Tensor& x, const plait::Tensor& y);
  double (*in_double)(double x, double y);
  long double (*in_long_double)(long double x, long double y);
};

std::span<const Function> functions();

}  // namespace accuracy
