#include "codegen/cuda/index_text.h"

#include <bit>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/kernel/kernel.h"

namespace plait::codegen::cuda {
namespace {

using absl::StrCat;
using Kind = ir::Atom::Kind;

uint64_t magnitude(int64_t number) {
  return number < 0 ? -static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
}

}  // namespace

void IndexWriter::open_loop(int variable, const ir::Expr& begin, const ir::Expr& end) {
  bounds_.set_range(variable, begin, end);
  loops_.emplace_back().variable = variable;
}

std::vector<std::string> IndexWriter::close_loop() {
  std::vector<std::string> declarations = std::move(loops_.back().declarations);
  loops_.pop_back();
  return declarations;
}

std::string IndexWriter::hoisted(const std::string& division, ir::VariableSet variables) {
  if (variables.contains(ir::kLane)) return division;
  auto loop = loops_.end() - 1;
  while (loop != loops_.begin() && !variables.contains(loop->variable)) --loop;
  const auto [entry, is_new] = loop->names.try_emplace(division, StrCat("d", name_count_));
  if (is_new) loop->declarations.push_back(StrCat("const Index d", name_count_++, " = ", division, ";"));
  return entry->second;
}

std::string IndexWriter::text(const ir::Atom& atom) {
  if (atom.is_leaf()) return StrCat(atom.kind == Kind::size ? "n" : "i", atom.id);
  const std::string left = text(atom.left());
  std::string right = text(atom.right());
  if (atom.kind == Kind::min || atom.kind == Kind::max)
    return StrCat(atom.kind == Kind::min ? "least(" : "greatest(", left, ", ", right, ")");

  const bool is_quotient = atom.kind == Kind::floor_div;
  const auto divisor = static_cast<uint64_t>(atom.right().as_constant().value_or(0));
  if (std::has_single_bit(divisor)) {
    return is_quotient ? StrCat("((", left, ") >> ", std::countr_zero(divisor), ")")
                       : StrCat("((", left, ") & ", divisor - 1, ")");
  }
  // Where nothing uses the result, a size that divides may be 0.
  if (divisor == 0) right = StrCat("greatest(", right, ", 1)");
  return hoisted(StrCat(bounds_.proves_nonnegative(atom.left()) ? "" : "floor_",
                        is_quotient ? "quotient(" : "rest(", left, ", ", right, ")"),
                 atom.variables());
}

std::string IndexWriter::text(const ir::Expr& expr) {
  std::string sum;
  const auto add = [&](int64_t sign, const std::string& addend) {
    absl::StrAppend(&sum, sum.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + "), addend);
  };
  const auto add_terms = [&](bool with_lane) {
    for (const ir::Term& term : expr.terms()) {
      if (ir::Expr(term).variables().contains(ir::kLane) != with_lane) continue;
      std::vector<std::string> factors;
      if (magnitude(term.coefficient) != 1) factors.push_back(StrCat(magnitude(term.coefficient)));
      for (const ir::Atom& atom : term.factors) factors.push_back(text(atom));
      add(term.coefficient, absl::StrJoin(factors, "*"));
    }
  };
  // What the lanes share comes first, so that it is computed once and the rest folds into each access.
  add_terms(false);
  add_terms(true);
  if (sum.empty() || expr.constant_term() != 0)
    add(expr.constant_term(), StrCat(magnitude(expr.constant_term())));
  return sum;
}

std::string IndexWriter::text(const ir::Expr& expr, int lanes) {
  bounds_.set_range(ir::kLane, 0, lanes);
  return text(expr);
}

std::string IndexWriter::text(const ir::Conditions& conditions, int lanes) {
  if (conditions.empty()) return "true";
  return absl::StrJoin(conditions, " && ", [&](std::string* all, const ir::Expr& condition) {
    absl::StrAppend(all, text(condition, lanes), " >= 0");
  });
}

}  // namespace plait::codegen::cuda
