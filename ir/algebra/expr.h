// Index expressions: integer polynomials over loop variables, size parameters, and divisions of these.
//
// An Expr is immutable and canonical, so equal polynomials compare equal. Building one knows nothing of what
// its variables may be; ir/algebra/bounds.h has the rewrites that need their ranges.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "ir/algebra/variable_set.h"

namespace plait::ir {

struct Atom;
struct Term;

// The sizes from this number on are the counters of a graph's loops, and print as t0, t1, ...
inline constexpr int kFirstCounter = 1 << 20;

class Expr {
 public:
  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Expr(const Atom& atom);
  explicit Expr(const Term& term);

  // An axis of a view, or a loop.
  static Expr variable(int id);
  // A number that is known at launch, and is never negative.
  static Expr size(int id);
  // The canonical sum of any terms.
  static Expr sum(std::vector<Term> terms, int64_t constant);

  // The value is constant_term() plus every term.
  int64_t constant_term() const { return constant_; }
  std::span<const Term> terms() const;

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<int64_t> as_constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  std::optional<int> as_variable() const;
  std::optional<int> as_size() const;
  VariableSet variables() const;
  // The number of atoms at every depth: what it costs to compute.
  int complexity() const;

  // c, where this is c * variable + rest and neither c nor rest holds the variable.
  std::optional<Expr> coefficient(int variable) const;

  int64_t evaluate(std::span<const int64_t> sizes, std::span<const int64_t> variables = {}) const {
    return is_constant() ? constant_ : evaluate_terms(sizes, variables);
  }

  // Nothing, if a step overflows or the magnitude is above the limit. The expression is free of variables.
  std::optional<int64_t> evaluate_within(std::span<const int64_t> sizes, int64_t limit) const;

  // Replaces every variable and size by what `leaf` gives for it.
  Expr replace(absl::FunctionRef<Expr(const Atom&)> leaf) const;
  Expr substitute(int variable, const Expr& value) const;

  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a) { return a * -1; }
  friend Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

  friend bool operator==(const Expr& a, const Expr& b);
  // An arbitrary order that is the same in every run. It says nothing about values.
  friend std::strong_ordering structural_order(const Expr& a, const Expr& b);

  uint64_t hash() const;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Expr& expr) {
    return Hash::combine(std::move(hash), expr.hash());
  }

 private:
  struct Terms;
  int64_t evaluate_terms(std::span<const int64_t> sizes, std::span<const int64_t> variables) const;

  int64_t constant_ = 0;
  std::shared_ptr<const Terms> terms_;  // null, or sorted with no zero and no two alike
};

struct Atom {
  enum class Kind : uint8_t { size, variable, floor_div, mod, min, max };

  Kind kind = Kind::size;
  int id = 0;                                             // of a size or a variable
  std::shared_ptr<const std::pair<Expr, Expr>> operands;  // of the others

  bool is_leaf() const { return operands == nullptr; }
  const Expr& left() const { return operands->first; }
  const Expr& right() const { return operands->second; }
  VariableSet variables() const;
  bool operator==(const Atom& other) const;
};

struct Term {
  int64_t coefficient = 1;
  absl::InlinedVector<Atom, 2> factors;  // sorted
};

// These fold constants and nothing else. A divisor is positive wherever it matters, and counts as 1
// elsewhere, so a remainder is never negative.
Expr floor_div(const Expr& a, const Expr& divisor);
Expr ceil_div(const Expr& a, const Expr& divisor);
Expr mod(const Expr& a, const Expr& divisor);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr apply(Atom::Kind kind, const Expr& left, const Expr& right);

using Exprs = absl::InlinedVector<Expr, 4>;

// Holds where every one of the expressions is at least 0.
using Conditions = std::vector<Expr>;

Expr product(std::span<const Expr> factors);
Exprs row_major_strides(std::span<const Expr> shape);

// Such as "16*i1 + i0 + (n0 + 15)/16 + min(i2, 3)%2 - 1". Division rounds down.
// Sizes go by their names, if any are given.
std::string to_string(const Expr& expr, std::span<const std::string> size_names = {});
// Such as "i0 - 1 >= 0 && -i0 + 7 >= 0".
std::string to_string(const Conditions& conditions, std::span<const std::string> size_names = {});

}  // namespace plait::ir
