#include "codegen/cuda/index_text.h"

#include <bit>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace plait::codegen::cuda {
namespace {

using absl::StrCat;
using Kind = ir::Atom::Kind;

uint64_t magnitude(int64_t number) {
  return number < 0 ? -static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
}

std::string atom_text(const ir::Atom& atom, const ir::Bounds& bounds) {
  if (atom.is_leaf()) return StrCat(atom.kind == Kind::size ? "n" : "i", atom.id);
  const std::string left = index_text(atom.left(), bounds);
  const std::string arguments = StrCat("(", left, ", ", index_text(atom.right(), bounds), ")");
  if (atom.kind == Kind::min) return "least" + arguments;
  if (atom.kind == Kind::max) return "greatest" + arguments;

  const bool is_quotient = atom.kind == Kind::floor_div;
  const auto divisor = static_cast<uint64_t>(atom.right().as_constant().value_or(0));
  if (std::has_single_bit(divisor)) {
    return is_quotient ? StrCat("((", left, ") >> ", std::countr_zero(divisor), ")")
                       : StrCat("((", left, ") & ", divisor - 1, ")");
  }
  return StrCat(bounds.proves_nonnegative(atom.left()) ? "" : "floor_", is_quotient ? "quotient" : "rest",
                arguments);
}

}  // namespace

std::string index_text(const ir::Expr& expr, const ir::Bounds& bounds) {
  std::string text;
  const auto add = [&](int64_t sign, const std::string& addend) {
    absl::StrAppend(&text, text.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + "), addend);
  };
  const auto add_terms = [&](bool with_lane) {
    for (const ir::Term& term : expr.terms()) {
      if (ir::Expr(term).variables().contains(0) != with_lane) continue;
      std::vector<std::string> factors;
      if (magnitude(term.coefficient) != 1) factors.push_back(StrCat(magnitude(term.coefficient)));
      for (const ir::Atom& atom : term.factors) factors.push_back(atom_text(atom, bounds));
      add(term.coefficient, absl::StrJoin(factors, "*"));
    }
  };
  // What the lanes share comes first, so that it is computed once and the rest folds into each access.
  add_terms(false);
  add_terms(true);
  if (text.empty() || expr.constant_term() != 0)
    add(expr.constant_term(), StrCat(magnitude(expr.constant_term())));
  return text;
}

std::string conditions_text(const ir::Conditions& conditions, const ir::Bounds& bounds) {
  if (conditions.empty()) return "true";
  return absl::StrJoin(conditions, " && ", [&](std::string* text, const ir::Expr& condition) {
    absl::StrAppend(text, index_text(condition, bounds), " >= 0");
  });
}

}  // namespace plait::codegen::cuda
