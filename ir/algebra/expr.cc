#include "ir/algebra/expr.h"

#include <algorithm>
#include <limits>

#include <absl/strings/str_cat.h>

#include "ir/check.h"

namespace plait::ir {

struct Expr::Terms {
  std::vector<Term> list;
  VariableSet variables;
  int complexity = 0;
  uint64_t hash = 0;
};

namespace {

// Arithmetic wraps, as it does in a kernel: only an index that is masked off can overflow.
int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

uint64_t mix(uint64_t hash, uint64_t word) { return std::rotl((hash ^ word) * 0x9e3779b97f4a7c15U, 29); }

int64_t fold(Atom::Kind kind, int64_t a, int64_t b) {
  if (kind == Atom::Kind::min) return std::min(a, b);
  if (kind == Atom::Kind::max) return std::max(a, b);
  b = std::max<int64_t>(b, 1);
  const int64_t remainder = a % b;
  if (kind == Atom::Kind::mod) return remainder < 0 ? remainder + b : remainder;
  return remainder < 0 ? a / b - 1 : a / b;
}

std::strong_ordering atom_order(const Atom& a, const Atom& b) {
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.operands == b.operands) return a.id <=> b.id;
  const std::strong_ordering left = structural_order(a.left(), b.left());
  return std::is_neq(left) ? left : structural_order(a.right(), b.right());
}

std::strong_ordering factor_order(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                                b.factors.end(), atom_order);
}

Term multiply(const Term& a, const Term& b) {
  Term result{wrapping_mul(a.coefficient, b.coefficient), {}};
  std::merge(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
             std::back_inserter(result.factors),
             [](const Atom& x, const Atom& y) { return std::is_lt(atom_order(x, y)); });
  return result;
}

void append_scaled(std::vector<Term>& terms, const Expr& expr, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : expr.terms())
    terms.push_back({wrapping_mul(term.coefficient, scale), term.factors});
}

bool is_division(const Atom& atom) {
  return atom.kind == Atom::Kind::floor_div || atom.kind == Atom::Kind::mod;
}

std::string operand_text(const Expr& expr, std::span<const std::string> size_names) {
  const std::span<const Term> terms = expr.terms();
  const bool bare = expr.is_constant()
                        ? expr.constant_term() >= 0
                        : expr.constant_term() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                              terms[0].factors.size() == 1 && !is_division(terms[0].factors[0]);
  return bare ? to_string(expr, size_names) : "(" + to_string(expr, size_names) + ")";
}

std::string atom_text(const Atom& atom, std::span<const std::string> size_names) {
  switch (atom.kind) {
    case Atom::Kind::size:
      if (atom.id >= kFirstCounter) return absl::StrCat("t", atom.id - kFirstCounter);
      return atom.id < std::ssize(size_names) ? size_names[atom.id] : absl::StrCat("n", atom.id);
    case Atom::Kind::variable:
      return absl::StrCat("i", atom.id);
    case Atom::Kind::floor_div:
      return operand_text(atom.left(), size_names) + "/" + operand_text(atom.right(), size_names);
    case Atom::Kind::mod:
      return operand_text(atom.left(), size_names) + "%" + operand_text(atom.right(), size_names);
    case Atom::Kind::min:
    case Atom::Kind::max:
      return absl::StrCat(atom.kind == Atom::Kind::min ? "min(" : "max(", to_string(atom.left(), size_names),
                          ", ", to_string(atom.right(), size_names), ")");
  }
  fail("unknown kind of atom");
}

uint64_t magnitude(int64_t value) {
  return value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

}  // namespace

VariableSet Atom::variables() const {
  if (!is_leaf()) return left().variables() | right().variables();
  return kind == Kind::variable ? VariableSet::of(id) : VariableSet();
}

bool Atom::operator==(const Atom& other) const { return std::is_eq(atom_order(*this, other)); }

Expr::Expr(const Atom& atom) : Expr(Term{1, {atom}}) {}
Expr::Expr(const Term& term) : Expr(sum({term}, 0)) {}

Expr Expr::variable(int id) {
  check(id >= 0 && id < kMaxVariables, "a variable fits a VariableSet");
  return Expr(Atom{Atom::Kind::variable, id, nullptr});
}

Expr Expr::size(int id) { return Expr(Atom{Atom::Kind::size, id, nullptr}); }

Expr Expr::sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return std::is_lt(factor_order(a, b)); });
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].factors.empty()) {
      constant = wrapping_add(constant, std::exchange(terms[i].coefficient, 0));
    } else if (i > 0 && std::is_eq(factor_order(terms[i - 1], terms[i]))) {
      terms[i].coefficient = wrapping_add(terms[i].coefficient, std::exchange(terms[i - 1].coefficient, 0));
    }
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  Expr result(constant);
  if (terms.empty()) return result;

  auto shared = std::make_shared<Terms>();
  for (const Term& term : terms) {
    shared->hash = mix(shared->hash, term.coefficient);
    for (const Atom& atom : term.factors) {
      shared->variables |= atom.variables();
      shared->complexity += atom.is_leaf() ? 1 : 1 + atom.left().complexity() + atom.right().complexity();
      shared->hash = mix(mix(shared->hash, static_cast<uint64_t>(atom.kind)),
                         atom.is_leaf() ? atom.id : mix(atom.left().hash(), atom.right().hash()));
    }
  }
  shared->list = std::move(terms);
  result.terms_ = std::move(shared);
  return result;
}

std::span<const Term> Expr::terms() const { return terms_ ? terms_->list : std::span<const Term>(); }
VariableSet Expr::variables() const { return terms_ ? terms_->variables : VariableSet(); }
int Expr::complexity() const { return terms_ ? terms_->complexity : 0; }
uint64_t Expr::hash() const { return mix(terms_ ? terms_->hash : 1, constant_); }

std::optional<int> Expr::as_variable() const {
  if (constant_ != 0 || complexity() != 1 || variables().empty()) return std::nullopt;
  return terms()[0].coefficient == 1 ? std::optional(variables().first()) : std::nullopt;
}

std::optional<int> Expr::as_size() const {
  if (constant_ != 0 || complexity() != 1 || !variables().empty()) return std::nullopt;
  const Term& term = terms()[0];
  return term.coefficient == 1 && term.factors[0].is_leaf() ? std::optional(term.factors[0].id)
                                                            : std::nullopt;
}

std::optional<Expr> Expr::coefficient(int variable) const {
  if (!variables().contains(variable)) return Expr(0);
  std::vector<Term> scales;
  for (const Term& term : terms()) {
    Term scale{term.coefficient, {}};
    for (const Atom& atom : term.factors) {
      if (!atom.variables().contains(variable)) {
        scale.factors.push_back(atom);
      } else if (!atom.is_leaf()) {
        return std::nullopt;
      }
    }
    const size_t degree = term.factors.size() - scale.factors.size();
    if (degree > 1) return std::nullopt;
    if (degree == 1) scales.push_back(std::move(scale));
  }
  return sum(std::move(scales), 0);
}

int64_t Expr::evaluate_terms(std::span<const int64_t> sizes, std::span<const int64_t> variables) const {
  int64_t total = constant_;
  for (const Term& term : terms_->list) {
    int64_t value = term.coefficient;
    for (const Atom& atom : term.factors) {
      value =
          wrapping_mul(value, atom.is_leaf() ? (atom.kind == Atom::Kind::size ? sizes : variables)[atom.id]
                                             : fold(atom.kind, atom.left().evaluate(sizes, variables),
                                                    atom.right().evaluate(sizes, variables)));
    }
    total = wrapping_add(total, value);
  }
  return total;
}

std::optional<int64_t> Expr::evaluate_within(std::span<const int64_t> sizes, int64_t limit) const {
  const auto value_of = [&](const Atom& atom) -> std::optional<int64_t> {
    if (atom.is_leaf()) return sizes[atom.id];
    const std::optional<int64_t> left =
        atom.left().evaluate_within(sizes, std::numeric_limits<int64_t>::max());
    const std::optional<int64_t> right =
        atom.right().evaluate_within(sizes, std::numeric_limits<int64_t>::max());
    return left && right ? std::optional(fold(atom.kind, *left, *right)) : std::nullopt;
  };
  int64_t total = constant_;
  for (const Term& term : terms()) {
    int64_t value = term.coefficient;
    for (const Atom& atom : term.factors) {
      const std::optional<int64_t> factor = value_of(atom);
      if (!factor || __builtin_mul_overflow(value, *factor, &value)) return std::nullopt;
    }
    if (__builtin_add_overflow(total, value, &total)) return std::nullopt;
  }
  return total >= -limit && total <= limit ? std::optional(total) : std::nullopt;
}

Expr Expr::replace(absl::FunctionRef<Expr(const Atom&)> leaf) const {
  Expr total(constant_);
  for (const Term& term : terms()) {
    Expr value(term.coefficient);
    for (const Atom& atom : term.factors) {
      value =
          value * (atom.is_leaf() ? leaf(atom)
                                  : apply(atom.kind, atom.left().replace(leaf), atom.right().replace(leaf)));
    }
    total = total + value;
  }
  return total;
}

Expr Expr::substitute(int variable, const Expr& value) const {
  if (!variables().contains(variable)) return *this;
  return replace([&](const Atom& atom) {
    return atom.kind == Atom::Kind::variable && atom.id == variable ? value : Expr(atom);
  });
}

Expr operator+(const Expr& a, const Expr& b) {
  const int64_t constant = wrapping_add(a.constant_, b.constant_);
  if (a.is_constant() || b.is_constant()) {
    Expr result = a.is_constant() ? b : a;
    result.constant_ = constant;
    return result;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, 1);
  return Expr::sum(std::move(terms), constant);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a.as_constant() == 1) return b;
  if (b.as_constant() == 1) return a;
  const int64_t constant = wrapping_mul(a.constant_, b.constant_);
  if (a.is_constant() && b.is_constant()) return constant;
  std::vector<Term> terms;
  append_scaled(terms, a, b.constant_);
  append_scaled(terms, b, a.constant_);
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) terms.push_back(multiply(x, y));
  }
  return Expr::sum(std::move(terms), constant);
}

bool operator==(const Expr& a, const Expr& b) {
  if (a.terms_ == b.terms_) return a.constant_ == b.constant_;
  return a.hash() == b.hash() && std::is_eq(structural_order(a, b));
}

std::strong_ordering structural_order(const Expr& a, const Expr& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const std::span<const Term> left = a.terms();
  const std::span<const Term> right = b.terms();
  return std::lexicographical_compare_three_way(
      left.begin(), left.end(), right.begin(), right.end(), [](const Term& x, const Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient : factor_order(x, y);
      });
}

Expr apply(Atom::Kind kind, const Expr& left, const Expr& right) {
  if (left.is_constant() && right.is_constant())
    return fold(kind, left.constant_term(), right.constant_term());
  if (kind == Atom::Kind::floor_div && right == 1) return left;
  if (kind == Atom::Kind::mod && right == 1) return 0;
  if ((kind == Atom::Kind::floor_div || kind == Atom::Kind::mod) && left == 0) return 0;
  return Expr(Atom{kind, 0, std::make_shared<const std::pair<Expr, Expr>>(left, right)});
}

Expr floor_div(const Expr& a, const Expr& divisor) { return apply(Atom::Kind::floor_div, a, divisor); }
Expr ceil_div(const Expr& a, const Expr& divisor) { return floor_div(a + divisor - 1, divisor); }
Expr mod(const Expr& a, const Expr& divisor) { return apply(Atom::Kind::mod, a, divisor); }
Expr min(const Expr& a, const Expr& b) { return apply(Atom::Kind::min, a, b); }
Expr max(const Expr& a, const Expr& b) { return apply(Atom::Kind::max, a, b); }

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Exprs row_major_strides(std::span<const Expr> shape) {
  Exprs strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string to_string(const Expr& expr, std::span<const std::string> size_names) {
  std::string text;
  const auto append_sign = [&](int64_t value) {
    if (!text.empty()) {
      text += value < 0 ? " - " : " + ";
    } else if (value < 0) {
      text += '-';
    }
  };
  for (const Term& term : expr.terms()) {
    append_sign(term.coefficient);
    if (magnitude(term.coefficient) != 1) absl::StrAppend(&text, magnitude(term.coefficient), "*");
    const bool alone = term.coefficient == 1 && term.factors.size() == 1;
    for (const Atom& atom : term.factors) {
      if (&atom != term.factors.data()) text += '*';
      text +=
          is_division(atom) && !alone ? "(" + atom_text(atom, size_names) + ")" : atom_text(atom, size_names);
    }
  }
  if (expr.constant_term() != 0 || text.empty()) {
    append_sign(expr.constant_term());
    absl::StrAppend(&text, magnitude(expr.constant_term()));
  }
  return text;
}

std::string to_string(const Conditions& conditions, std::span<const std::string> size_names) {
  std::string text;
  for (const Expr& condition : conditions) {
    absl::StrAppend(&text, text.empty() ? "" : " && ", to_string(condition, size_names), " >= 0");
  }
  return text;
}

}  // namespace plait::ir
