// Arithmetic on expressions that come from text, which must not choose how deep, large or slow they get.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

#include "ir/algebra/expr.h"

namespace plait::ir {

// Every function on an Expr recurses over its nesting.
inline constexpr int kMaxExprDepth = 200;
inline constexpr int kMaxExprComplexity = 10'000;

// Unlike Expr's own operators, these never wrap around. They throw Excess instead.
class CheckedArithmetic {
 public:
  class Excess : public std::runtime_error {
   public:
    using runtime_error::runtime_error;
  };

  // All its work is held to a multiple of the text's length, since a short product can have a long expansion.
  void allow_for_text(size_t bytes);
  // In atoms visited.
  void spend(int64_t work);

  Expr sum(std::span<const Expr> addends);
  Expr add(const Expr& a, const Expr& b);
  Expr subtract(const Expr& a, const Expr& b) { return add(a, multiply(b, -1)); }
  Expr multiply(const Expr& a, const Expr& b);
  Expr apply(Atom::Kind kind, const Expr& left, const Expr& right);
  // Expr::replace, for one size.
  Expr replace_size(const Expr& expr, int size, const Expr& value);

 private:
  int64_t allowance_ = int64_t{1} << 21;
};

}  // namespace plait::ir
