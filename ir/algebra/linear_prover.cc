#include "ir/algebra/linear_prover.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "ir/algebra/index_range.h"

namespace plait::ir {
namespace {

constexpr size_t kMaxUnknowns = 48;
constexpr int64_t kMaxWorkOfAProof = 1 << 20;
// So that a sum of two products of such numbers fits.
constexpr int64_t kMaxCoefficient = int64_t{1} << 30;
constexpr int64_t kMaxConstant = int64_t{1} << 62;

// Inequalities: the unknowns times the key's coefficients, plus the value, are at least 0.
using System = std::map<std::vector<int64_t>, int64_t>;

// Returns false if the inequality can never hold. One with too large a number is left out, which only weakens
// the system.
bool add_inequality(System& system, std::vector<int64_t> coefficients, __int128_t constant) {
  int64_t divisor = 0;
  for (const int64_t each : coefficients) divisor = std::gcd(divisor, each);
  if (divisor == 0) return constant >= 0;
  // The unknowns are integers, so the constant may be rounded down.
  constant = constant / divisor - (constant % divisor < 0 ? 1 : 0);
  for (int64_t& each : coefficients) {
    each /= divisor;
    if (std::abs(each) > kMaxCoefficient) return true;
  }
  if (constant > kMaxConstant || constant < -kMaxConstant) return true;
  const auto [entry, is_new] = system.try_emplace(std::move(coefficients), static_cast<int64_t>(constant));
  if (!is_new) entry->second = std::min(entry->second, static_cast<int64_t>(constant));
  return true;
}

// The unknown whose elimination makes the fewest inequalities.
size_t cheapest_unknown(const System& system) {
  size_t cheapest = 0;
  int64_t fewest = std::numeric_limits<int64_t>::max();
  for (size_t unknown = 0; unknown < system.begin()->first.size(); ++unknown) {
    int64_t lower = 0;
    int64_t upper = 0;
    for (const auto& [coefficients, constant] : system) {
      lower += coefficients[unknown] > 0 ? 1 : 0;
      upper += coefficients[unknown] < 0 ? 1 : 0;
    }
    if (lower + upper > 0 && lower * upper < fewest)
      std::tie(cheapest, fewest) = std::pair(unknown, lower * upper);
  }
  return cheapest;
}

// Whether Fourier-Motzkin elimination shows that there is no solution, within the work that is left.
bool is_contradictory(System system, int64_t& work_left) {
  while (!system.empty()) {
    const size_t unknown = cheapest_unknown(system);
    const auto width = std::ssize(system.begin()->first);
    System rest;
    for (const auto& [lower, lower_constant] : system) {
      if ((work_left -= width) < 0) return false;
      if (lower[unknown] == 0) add_inequality(rest, lower, lower_constant);
      if (lower[unknown] <= 0) continue;
      for (const auto& [upper, upper_constant] : system) {
        if ((work_left -= upper[unknown] < 0 ? width : 1) < 0) return false;
        if (upper[unknown] >= 0) continue;
        std::vector<int64_t> sum(width);
        for (size_t k = 0; k < sum.size(); ++k)
          sum[k] = lower[k] * -upper[unknown] + upper[k] * lower[unknown];
        const __int128_t constant =
            __int128_t{lower_constant} * -upper[unknown] + __int128_t{upper_constant} * lower[unknown];
        if (!add_inequality(rest, std::move(sum), constant)) return true;
      }
    }
    system = std::move(rest);
  }
  return false;
}

class Refutation {
 public:
  Refutation(CheckedArithmetic& arithmetic, int64_t& work_left)
      : arithmetic_(arithmetic), work_left_(work_left) {}

  void assume(const Expr& nonnegative) {
    facts_.push_back(nonnegative);
    define_terms(nonnegative);
  }

  // Whether the assumptions cannot all hold, in any of the cases of the choices from this one on.
  bool succeeds(size_t choice = 0) {
    if (unknowns_.size() > kMaxUnknowns || work_left_ < 0) return false;
    if (are_facts_contradictory()) return true;
    if (choice == choices_.size()) return false;
    return std::ranges::all_of(choices_[choice], [&](const Conditions& facts) {
      facts_.insert(facts_.end(), facts.begin(), facts.end());
      const bool is_refuted = succeeds(choice + 1);
      facts_.resize(facts_.size() - facts.size());
      return is_refuted;
    });
  }

 private:
  Expr minus(const Expr& a, const Expr& b) { return arithmetic_.subtract(a, b); }

  void define_terms(const Expr& expr) {
    for (const Term& term : expr.terms()) {
      const Expr unknown(Term{1, term.factors});
      if (unknowns_.size() > kMaxUnknowns || !unknowns_.try_emplace(unknown, unknowns_.size()).second)
        continue;
      if (unknown.variables().empty() && is_never_negative(unknown)) facts_.push_back(unknown);
      for (const Atom& atom : term.factors) {
        if (!atom.is_leaf() && defined_.insert(Expr(atom)).second) define(atom);
      }
    }
  }

  // The facts of at least one of the cases hold.
  void add_choice(std::vector<Conditions> cases) {
    for (const Conditions& facts : cases) {
      for (const Expr& fact : facts) define_terms(fact);
    }
    choices_.push_back(std::move(cases));
  }

  void define(const Atom& atom) {
    const Expr value(atom);
    if (atom.kind == Atom::Kind::floor_div || atom.kind == Atom::Kind::mod) return define_division(atom);
    const auto margin = [&](const Expr& operand) {
      return atom.kind == Atom::Kind::min ? minus(operand, value) : minus(value, operand);
    };
    const Expr left = margin(atom.left());
    const Expr right = margin(atom.right());
    assume(left);
    assume(right);
    add_choice({{minus(0, left)}, {minus(0, right)}});
  }

  void define_division(const Atom& atom) {
    const Expr& divisor = atom.right();
    const Expr quotient = arithmetic_.apply(Atom::Kind::floor_div, atom.left(), divisor);
    const Expr remainder = minus(atom.left(), arithmetic_.multiply(quotient, divisor));
    Conditions facts = {minus(divisor, 1), remainder, minus(minus(divisor, 1), remainder)};
    if (atom.kind == Atom::Kind::mod)
      facts.insert(facts.end(), {minus(Expr(atom), remainder), minus(remainder, Expr(atom))});
    if (divisor.as_constant().value_or(0) <= 0) return add_choice({std::move(facts), {minus(0, divisor)}});
    for (const Expr& fact : facts) assume(fact);
  }

  bool are_facts_contradictory() {
    System system;
    for (const Expr& fact : facts_) {
      work_left_ -= std::ssize(unknowns_) + fact.complexity();
      std::vector<int64_t> coefficients(unknowns_.size());
      for (const Term& term : fact.terms())
        coefficients[unknowns_.at(Expr(Term{1, term.factors}))] = term.coefficient;
      if (!add_inequality(system, std::move(coefficients), fact.constant_term())) return true;
    }
    return is_contradictory(std::move(system), work_left_);
  }

  CheckedArithmetic& arithmetic_;
  int64_t& work_left_;
  Conditions facts_;
  std::vector<std::vector<Conditions>> choices_;
  absl::flat_hash_map<Expr, size_t> unknowns_;
  absl::flat_hash_set<Expr> defined_;
};

}  // namespace

bool LinearProver::proves(const Expr& claim, const Conditions& assumptions) {
  if (allowance_ <= 0) return false;
  int64_t work_left = kMaxWorkOfAProof;
  Refutation refutation(arithmetic_, work_left);
  refutation.assume(arithmetic_.subtract(-1, claim));
  for (const Expr& assumption : assumptions) refutation.assume(assumption);
  const bool is_proved = refutation.succeeds();
  allowance_ -= kMaxWorkOfAProof - work_left;
  return is_proved;
}

}  // namespace plait::ir
