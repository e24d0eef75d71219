#include "passes/pipelines/reach.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::passes {
namespace {

using AtomKind = ir::Atom::Kind;

// The bounds are fractions with small denominators, so this tells a rounding error from a true difference.
constexpr double kTolerance = 1e-6;
constexpr int64_t kMaxSlopeTerm = 1 << 10;
constexpr double kMaxOffset = 1 << 24;

int64_t round_up(double x) { return static_cast<int64_t>(std::ceil(x - kTolerance)); }
int64_t round_down(double x) { return static_cast<int64_t>(std::floor(x + kTolerance)); }

std::optional<Reach> reduced(Reach reach) {
  const int64_t common = std::gcd(reach.numerator, reach.denominator);
  reach.numerator /= common;
  reach.denominator /= common;
  const bool is_modest = std::max(std::abs(reach.numerator), reach.denominator) <= kMaxSlopeTerm &&
                         std::max(-reach.low, reach.high) <= kMaxOffset;
  return is_modest ? std::optional(reach) : std::nullopt;
}

// Encloses an expression between two parallel lines over one loop. A part of it may have any slope.
class LineFitter {
 public:
  LineFitter(int loop, const LoopOrder& loops, ir::SizeOracle& sizes)
      : loop_(loop), loops_(loops), sizes_(sizes) {}

  std::optional<Reach> fit(const Expr& expr) const {
    std::optional<Reach> sum = flat(expr.constant_term(), expr.constant_term());
    for (const ir::Term& term : expr.terms()) {
      const std::optional<Reach> part = term.factors.size() == 1 ? fit(term.factors[0]) : std::nullopt;
      if (!sum || !part || std::abs(term.coefficient) > kMaxSlopeTerm) return std::nullopt;
      const auto [low, high] = std::minmax({static_cast<double>(term.coefficient) * part->low,
                                            static_cast<double>(term.coefficient) * part->high});
      sum = reduced(
          {loop_, sum->numerator * part->denominator + term.coefficient * part->numerator * sum->denominator,
           sum->denominator * part->denominator, sum->low + low, sum->high + high});
    }
    return sum;
  }

 private:
  std::optional<Reach> flat(int64_t low, int64_t high) const {
    return reduced({loop_, 0, 1, static_cast<double>(low), static_cast<double>(high)});
  }

  std::optional<Reach> fit(const ir::Atom& atom) const {
    if (atom.kind == AtomKind::variable && atom.id == loop_) return Reach{loop_};
    if (!atom.variables().contains(loop_) || atom.kind == AtomKind::mod) {
      const std::optional<ir::Interval> range = loops_.bounds().interval(Expr(atom));
      if (!range || !range->low.is_constant() || !range->high.is_constant()) return std::nullopt;
      return flat(range->low.constant_term(), range->high.constant_term());
    }
    if (atom.kind != AtomKind::floor_div) {
      const std::optional<Reach> mirror = fit_mirror(atom);
      return mirror ? mirror : fit_clamp(atom);
    }
    const std::optional<Reach> dividend = fit(atom.left());
    const std::optional<int64_t> divisor = atom.right().as_constant();
    if (!dividend || !divisor || *divisor > kMaxSlopeTerm) return std::nullopt;
    const auto by = static_cast<double>(*divisor);
    return reduced({loop_, dividend->numerator, dividend->denominator * *divisor,
                    (dividend->low - by + 1) / by, dividend->high / by});
  }

  Expr in_the_middle(const Expr& expr) const {
    return expr.replace([&](const ir::Atom& leaf) {
      return leaf.kind == AtomKind::variable ? floor_div(loops_.extent(leaf.id), 2) : Expr(leaf);
    });
  }

  // A mirrored border reads min(x % period, top - x % period), where top is the period or one less. For any
  // x, that lies between its reflection at the far end and its reflection at the near one.
  std::optional<Reach> fit_mirror(const ir::Atom& atom) const {
    const Expr top = atom.left() + atom.right();
    for (const Expr& phase : {atom.left(), atom.right()}) {
      if (atom.kind != AtomKind::min || phase.terms().size() != 1) continue;
      const ir::Atom& remainder = phase.terms()[0].factors[0];
      if (remainder.kind != AtomKind::mod || phase != Expr(remainder)) continue;
      const Expr& period = remainder.right();
      if (top != period && top != period - 1) continue;
      const Expr x =
          remainder.left() - period * sizes_.sample(floor_div(in_the_middle(remainder.left()), period));
      return unite(fit(min(x, top - x)), fit(max(x, top - period - x)));
    }
    return std::nullopt;
  }

  // It follows the operand that it chooses in the middle of the loop. The other one can only move one of the
  // lines out.
  std::optional<Reach> fit_clamp(const ir::Atom& clamp) const {
    const bool is_max = clamp.kind == AtomKind::max;
    const bool follows_left = (sizes_.sample(in_the_middle(clamp.left() - clamp.right())) >= 0) == is_max;
    std::optional<Reach> line = fit(follows_left ? clamp.left() : clamp.right());
    if (!line) return std::nullopt;
    const Expr gap = (follows_left ? clamp.right() : clamp.left()) * line->denominator -
                     Expr::variable(loop_) * line->numerator;
    const std::optional<ir::Interval> range = loops_.bounds().interval(is_max ? gap : -gap);
    if (!range) return std::nullopt;
    // With slack for sizes of another parity.
    const int64_t most =
        sizes_.sample(range->high) + (range->high.is_constant() ? 0 : std::abs(line->numerator));
    if (!sizes_.assume_nonnegative(most - range->high)) return std::nullopt;
    const double bound = static_cast<double>(most) / static_cast<double>(line->denominator);
    if (is_max) line->high = std::max(line->high, bound);
    if (!is_max) line->low = std::min(line->low, -bound);
    return reduced(*line);
  }

  int loop_;
  const LoopOrder& loops_;
  ir::SizeOracle& sizes_;
};

}  // namespace

int64_t Reach::count(int64_t iterations) const {
  return round_down(slope() * static_cast<double>(iterations - 1) + high - low) + 1;
}

Expr Reach::first(const Expr& x) const {
  return ceil_div(x * numerator + round_up(low * static_cast<double>(denominator)), denominator);
}

Expr Reach::last(const Expr& x) const {
  return floor_div(x * numerator + round_down(high * static_cast<double>(denominator)), denominator);
}

std::optional<Reach> reach_of(const Expr& index, const Expr& extent, const LoopOrder& loops,
                              VariableSet candidates, ir::SizeOracle& sizes) {
  std::optional<int> longest;
  for (const int loop : index.variables() & candidates) {
    if (!longest || loops.iterations(VariableSet::of(loop)) > loops.iterations(VariableSet::of(*longest)))
      longest = loop;
  }
  if (!longest) return std::nullopt;
  const Expr plain = unwrapped(index, extent);
  std::optional<Reach> reach = LineFitter(*longest, loops, sizes).fit(plain);
  if (!reach || reach->numerator <= 0) return std::nullopt;
  reach->wraps = plain != index;
  return reach;
}

std::optional<Reach> compose(const Reach& index, const Reach& loop) {
  return reduced({loop.loop, index.numerator * loop.numerator, index.denominator * loop.denominator,
                  index.slope() * loop.low + index.low, index.slope() * loop.high + index.high,
                  index.wraps || loop.wraps});
}

std::optional<Reach> unite(const std::optional<Reach>& a, const std::optional<Reach>& b) {
  if (!a || !b || a->loop != b->loop || a->numerator != b->numerator || a->denominator != b->denominator)
    return std::nullopt;
  return Reach{a->loop,
               a->numerator,
               a->denominator,
               std::min(a->low, b->low),
               std::max(a->high, b->high),
               a->wraps || b->wraps};
}

// The simplifier leaves the constant between 0 and a constant extent, so that i - 1 may have become i +
// extent - 1.
Expr unwrapped(const Expr& index, const Expr& extent) {
  if (index.terms().size() != 1) return index;
  const ir::Atom& atom = index.terms()[0].factors[0];
  if (atom.kind != AtomKind::mod || atom.right() != extent || index != Expr(atom)) return index;
  const Expr& dividend = atom.left();
  if (extent.is_constant())
    return 2 * dividend.constant_term() > extent.constant_term() ? dividend - extent : dividend;
  const auto by_complexity = [](const Expr& a, const Expr& b) { return a.complexity() < b.complexity(); };
  return std::min({dividend, dividend - extent, dividend + extent}, by_complexity);
}

}  // namespace plait::passes
