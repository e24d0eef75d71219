// A Hermitian operand gets a Hermitian gradient, as in PyTorch, although only one triangle of it is read.
// Where a result is not unique, as the phase of an eigenvector or the basis of a complement is not, the rule
// is right for every function that does not depend on that choice.
#include "frontend/linalg/routine_rules.h"

#include <array>
#include <optional>
#include <vector>

#include "frontend/linalg/cofactors.h"
#include "frontend/linalg/matrices.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/promotion.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::LinalgRoutine, ir::Op;
// Nothing stands for zero.
using Cotangent = std::optional<Term>;

void add_to(Cotangent& total, const Term& term) { total = total ? *total + term : term; }

Term solved_upper(const Term& u, const Term& b) { return apply_solver(LinalgRoutine::solve_upper, u, b); }
Term skew_part_twice(const Term& a) { return a - adjoint(a); }

// The matrix with this diagonal, for a model of its shape.
Term diagonal_matrix(const Term& model, const Term& v) {
  return only_where(is_on_diagonal(model), as_row(v).cast(model.dtype()));
}

// a / gaps, with zeros on the diagonal. It stays finite there, so that its own derivative is right.
Term divided_off_diagonal(const Term& a, const Term& gaps) {
  const Term is_diagonal = is_on_diagonal(a);
  return where(is_diagonal, a.constant(0), a / where(is_diagonal, gaps.constant(1), gaps).cast(a.dtype()));
}

// In row i and column j, w[j] - w[i].
Term gaps_between(const Term& w) { return as_row(w) - as_column(w); }

Term slogdet_gradient(const Term& a, const Term& sign, const Cotangent& by_sign, const Cotangent& by_log) {
  const Term radial = by_log ? *by_log : real(sign).constant(0, sign.shape());
  if (!is_complex(a.dtype())) return as_matrix(radial) * inverse_adjoint(a);
  const Term angular = by_sign ? imag(conj(sign) * *by_sign) : radial.constant(0);
  return as_matrix(make_complex(radial, angular)) * inverse_adjoint(a);
}

Term cholesky_gradient(const Term& l, const Term& g) {
  const Term u = adjoint(l);
  const Term product = times(u, g);
  const Term lower =
      where(is_on_diagonal(l), product * 0.5, only_where(depth_below_diagonal(l) > 0, product));
  const Term half = solved_upper(u, adjoint(solved_upper(u, lower)));
  return (half + adjoint(half)) * 0.5;
}

Term eigh_gradient(const Term& w, const Term& v, const Cotangent& by_w, const Cotangent& by_v) {
  if (!by_v) return times(v * as_row(*by_w).cast(v.dtype()), adjoint(v));
  Cotangent core = divided_off_diagonal(skew_part_twice(times(adjoint(v), *by_v)) * 0.5, gaps_between(w));
  if (by_w) add_to(core, diagonal_matrix(v, *by_w));
  return times(v, *core, adjoint(v));
}

Term eig_gradient(const Term& w, const Term& v, const Cotangent& by_w, const Cotangent& by_v) {
  Cotangent core;
  if (by_w) add_to(core, diagonal_matrix(v, *by_w));
  if (by_v) {
    // The length of each eigenvector is fixed.
    const Term stretch =
        real(conj(v) * *by_v).reduce(ir::Combiner::sum, ir::VariableSet::of(v.tensor().ndim() - 2), keepdims);
    add_to(core, divided_off_diagonal(times(adjoint(v), *by_v - v * stretch.cast(v.dtype())),
                                      conj(gaps_between(w))));
  }
  return apply_solver(LinalgRoutine::solve, adjoint(v), times(*core, adjoint(v)));
}

// The first columns of an orthonormal basis, and their cotangent. The other columns turn only as they must to
// stay orthogonal to those.
struct Basis {
  Term vectors;
  Cotangent cotangent;
};

Basis leading_part(const Term& whole, const Cotangent& g, Extent count) {
  const Term first = columns_from(whole, 0, count);
  if (!g || same(count, columns_of(whole))) return {first, g};
  const auto rest_of = [&](const Term& x) { return columns_from(x, count, columns_of(whole) - count); };
  return {first, columns_from(*g, 0, count) - times(rest_of(whole), adjoint(rest_of(*g)), first)};
}

// The first p columns of a determine q. Any further ones are q times those of r.
Term qr_gradient(const Term& a, const Basis& basis, const Term& r, const Cotangent& by_r) {
  const Term& q = basis.vectors;
  const Extent p = columns_of(q), further = columns_of(a) - p;
  const Term triangle = columns_from(r, 0, p);
  const Term g = by_r ? *by_r : r.constant(0, r.shape());
  Term by_q = basis.cotangent ? *basis.cotangent : q.constant(0, q.shape());
  if (!same(further, 0))
    by_q = by_q + times(columns_from(a, p, further), adjoint(columns_from(g, p, further)));
  const Term m = times(triangle, adjoint(columns_from(g, 0, p))) - times(adjoint(by_q), q);
  const Term mirrored =
      where(is_on_diagonal(m), real(m).cast(m.dtype()), where(depth_below_diagonal(m) > 0, m, adjoint(m)));
  const Term first = adjoint(solved_upper(triangle, adjoint(by_q + times(q, mirrored))));
  if (same(further, 0)) return first;
  const std::array parts = {first.tensor(), times(q, columns_from(g, p, further)).tensor()};
  return {a.call(), record_concat(parts, a.tensor().ndim() - 1, a.shape(), a.call().caller)};
}

Term svd_gradient(const Basis& left, const Term& s, const Basis& right, const Cotangent& by_s) {
  const Term &u = left.vectors, &v = right.vectors;
  if (!left.cotangent && !right.cotangent) return times(u * as_row(*by_s).cast(u.dtype()), adjoint(v));
  const Term along_rows = as_row(s).cast(u.dtype());
  // This divides by the differences of the squares, which themselves may overflow.
  const auto over_gaps = [&](const Term& x) {
    return divided_off_diagonal(divided_off_diagonal(x, as_row(s) + as_column(s)), gaps_between(s));
  };
  Cotangent core;
  Cotangent outside;  // what turns the vectors out of the space that they span
  if (left.cotangent) {
    const Term inner = times(adjoint(u), *left.cotangent), skew = skew_part_twice(inner);
    add_to(core, over_gaps(skew * along_rows));
    if (is_complex(u.dtype())) add_to(core, only_where(is_on_diagonal(skew), skew / along_rows * 0.5));
    if (!same(rows_of(u), columns_of(u)))
      add_to(outside, times((*left.cotangent - times(u, inner)) / along_rows, adjoint(v)));
  }
  if (right.cotangent) {
    const Term inner = times(adjoint(v), *right.cotangent);
    add_to(core, over_gaps(transposed(along_rows) * skew_part_twice(inner)));
    if (!same(rows_of(v), columns_of(v)))
      add_to(outside, times(u, adjoint((*right.cotangent - times(v, inner)) / along_rows)));
  }
  if (by_s) add_to(core, diagonal_matrix(*core, *by_s));
  add_to(outside, times(u, *core, adjoint(v)));
  return *outside;
}

// A tape entry of a routine, with complex terms in place of its pairs.
class RoutineRule {
 public:
  RoutineRule(Backward& backward, const ir::Linalg& linalg)
      : backward_(backward),
        linalg_(linalg),
        a_(linalg.is_complex ? from_pairs(backward.input()) : backward.input()) {
    for (const ir::LinalgResult& type : linalg_results(linalg, {})) {
      const auto term = [&](const Tensor& x) {
        return type.is_complex ? from_pairs({backward.call(), x}) : Term(backward.call(), x);
      };
      const Tensor& cotangent = backward.cotangents()[results_.size()];
      cotangents_.push_back(cotangent.defined() ? Cotangent(term(cotangent)) : std::nullopt);
      results_.push_back(term(backward.entry().outputs[results_.size()]));
    }
  }

  void run() { info(linalg_.routine).arity == 2 ? through_solver() : add(0, gradient()); }

 private:
  void add(size_t position, const Term& gradient) {
    backward_.add(position, linalg_.is_complex ? to_pairs(gradient) : real(gradient));
  }

  void through_solver() {
    using enum LinalgRoutine;
    const LinalgRoutine own = linalg_.routine;
    const LinalgRoutine mirrored = own == solve ? solve : own == solve_lower ? solve_upper : solve_lower;
    const Term by_b = apply_solver(mirrored, adjoint(a_), *cotangents_[0]);
    if (backward_.wants(1)) add(1, by_b);
    if (!backward_.wants(0)) return;
    const Term by_a = -times(by_b, adjoint(results_[0]));
    const Term depth = depth_below_diagonal(a_);
    add(0, own == solve ? by_a : only_where(own == solve_lower ? depth > -1 : depth < 1, by_a));
  }

  Term through_svd(const std::vector<Term>& factors, const Cotangent& by_u, const Cotangent& by_s,
                   const Cotangent& by_vh) const {
    const Extent p = factors[1].shape().extent(-1);
    return svd_gradient(
        leading_part(factors[0], by_u, p), factors[1],
        leading_part(adjoint(factors[2]), by_vh ? Cotangent(adjoint(*by_vh)) : std::nullopt, p), by_s);
  }

  Term through_qr() const {
    const Extent p =
        linalg_.routine == LinalgRoutine::qr ? rows_of(results_[1]) : min(rows_of(a_), columns_of(a_));
    return qr_gradient(a_, leading_part(results_[0], cotangents_[0], p), rows_from(results_[1], 0, p),
                       cotangents_[1] ? Cotangent(rows_from(*cotangents_[1], 0, p)) : std::nullopt);
  }

  // A routine that gives no vectors needs them for its gradient.
  Term gradient() const {
    using enum LinalgRoutine;
    const Term& first = results_[0];
    const Cotangent& g = cotangents_[0];
    switch (linalg_.routine) {
      case inv:
        return -times(adjoint(first), *g, adjoint(first));
      case cholesky:
        return cholesky_gradient(first, *g);
      case det:
        return as_matrix(*g) * cofactors(a_, first);
      case slogdet:
        return slogdet_gradient(a_, first, g, cotangents_[1]);
      case eigh:
        return eigh_gradient(first, results_[1], g, cotangents_[1]);
      case eigvalsh:
        return eigh_gradient(first, apply_routine(eigh, a_)[1], g, std::nullopt);
      case eig:
        return eig_gradient(first, results_[1], g, cotangents_[1]);
      case eigvals:
        return eig_gradient(first, apply_routine(eig, a_)[1], g, std::nullopt);
      case qr:
      case qr_complete:
        return through_qr();
      case svd:
      case svd_complete:
        return through_svd(results_, g, cotangents_[1], cotangents_[2]);
      case svdvals:
        return through_svd(apply_routine(svd, a_), std::nullopt, g, std::nullopt);
      default:
        ir::fail("a routine has one operand, or is a solver");
    }
  }

  Backward& backward_;
  ir::Linalg linalg_;
  Term a_;
  std::vector<Term> results_;
  std::vector<Cotangent> cotangents_;
};

}  // namespace

void routine_rule(Backward& backward, const ir::Linalg& linalg) { RoutineRule(backward, linalg).run(); }

}  // namespace plait::detail
