#include "ir/algebra/checked_arithmetic.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>
#include <vector>

namespace plait::ir {
namespace {

using Excess = CheckedArithmetic::Excess;

constexpr int64_t kWorkPerByte = 64;
// A longer line is a constant's data, and earns no more.
constexpr size_t kLongestEarningLine = size_t{1} << 17;

[[noreturn]] void overflow() { throw Excess("a number in an expression does not fit in 64 bits"); }

int64_t add_magnitude(int64_t total, int64_t value) {
  if (value == std::numeric_limits<int64_t>::min() || __builtin_add_overflow(total, std::abs(value), &total))
    overflow();
  return total;
}

// Adds the magnitudes of the coefficients. While such totals fit, no way of collecting terms overflows.
int64_t add_coefficients(int64_t total, const Expr& expr) {
  for (const Term& term : expr.terms()) total = add_magnitude(total, term.coefficient);
  return total;
}

int64_t factor_count(const Expr& expr) {
  int64_t count = 0;
  for (const Term& term : expr.terms()) count += std::ssize(term.factors);
  return count;
}

int depth(const Expr& expr) {
  int deepest = 0;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (!atom.is_leaf()) deepest = std::max({deepest, 1 + depth(atom.left()), 1 + depth(atom.right())});
    }
  }
  return deepest;
}

void check_complexity(int64_t complexity) {
  if (complexity > kMaxExprComplexity) throw Excess("the expression is too large");
}

}  // namespace

void CheckedArithmetic::allow_for_text(size_t bytes) {
  allowance_ += kWorkPerByte * static_cast<int64_t>(std::min(bytes, kLongestEarningLine));
}

void CheckedArithmetic::spend(int64_t work) {
  allowance_ -= work;
  if (allowance_ < 0) throw Excess("the expressions up to here take too much work to expand and check");
}

Expr CheckedArithmetic::sum(std::span<const Expr> addends) {
  if (addends.size() == 1) return addends.front();
  int64_t constant = 0;
  int64_t coefficients = 0;
  std::vector<Term> terms;
  for (const Expr& addend : addends) {
    if (__builtin_add_overflow(constant, addend.constant_term(), &constant)) overflow();
    coefficients = add_coefficients(coefficients, addend);
    spend(addend.complexity());
    terms.insert(terms.end(), addend.terms().begin(), addend.terms().end());
  }
  add_magnitude(0, constant);
  Expr total = Expr::sum(std::move(terms), constant);
  check_complexity(total.complexity());
  return total;
}

Expr CheckedArithmetic::add(const Expr& a, const Expr& b) { return sum(std::array{a, b}); }

Expr CheckedArithmetic::multiply(const Expr& a, const Expr& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const auto weight = [](const Expr& each) {
    return add_coefficients(add_magnitude(0, each.constant_term()), each);
  };
  int64_t product_weight = 0;
  if (__builtin_mul_overflow(weight(a), weight(b), &product_weight)) overflow();
  const auto addend_count = [](const Expr& each) { return std::ssize(each.terms()) + 1; };
  const int64_t expansion = factor_count(a) * addend_count(b) + factor_count(b) * addend_count(a);
  check_complexity(expansion / 16);  // before like terms are collected
  spend(expansion);
  Expr product = a * b;
  check_complexity(product.complexity());
  spend(product.complexity());
  return product;
}

Expr CheckedArithmetic::apply(Atom::Kind kind, const Expr& left, const Expr& right) {
  Expr result = ir::apply(kind, left, right);
  check_complexity(result.complexity());
  spend(result.complexity());
  if (depth(result) > kMaxExprDepth) throw Excess("the expression nests too deeply");
  return result;
}

Expr CheckedArithmetic::replace_size(const Expr& expr, int size, const Expr& value) {
  std::vector<Expr> addends = {expr.constant_term()};
  for (const Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const Atom& atom : term.factors) {
      const bool is_replaced = atom.kind == Atom::Kind::size && atom.id == size;
      product = multiply(product, is_replaced      ? value
                                  : atom.is_leaf() ? Expr(atom)
                                                   : apply(atom.kind, replace_size(atom.left(), size, value),
                                                           replace_size(atom.right(), size, value)));
    }
    addends.push_back(std::move(product));
  }
  return sum(addends);
}

}  // namespace plait::ir
