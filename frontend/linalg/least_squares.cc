// The functions that drop a matrix's smallest singular values. Their gradients have rules of their own, which
// hold while the rank stays as it is. That of the SVD would be infinite wherever two singular values are
// equal.
#include <algorithm>
#include <limits>
#include <vector>

#include <plait/elementwise.h>
#include <plait/linalg.h>
#include <plait/reductions.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/linalg/arguments.h"
#include "frontend/linalg/matrices.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {
namespace {

void pinv_rule(Backward& backward, RuleArguments /*none*/) {
  const Term a = backward.input(), p = backward.output(), ph = adjoint(p), gh = adjoint(backward.cotangent());
  // In this order, no partial product is of another magnitude than the result or its root.
  const Term left = gh - times(a, p, gh), right = gh - times(gh, p, a);
  backward.add(0, times(left, p, ph) + times(ph, p, right) - times(ph, backward.cotangent(), ph));
}

// The inputs are a, b, and the pseudo-inverse of a.
void lstsq_rule(Backward& backward, RuleArguments /*none*/) {
  const Term a = backward.input(0), b = backward.input(1), p = backward.input(2);
  const Term x = backward.output(), g = backward.cotangent();
  const Term by_b = times(adjoint(p), g);
  backward.add(1, by_b);
  if (!backward.wants(0)) return;
  backward.add(0, times(b - times(a, x), adjoint(times(p, by_b))) +
                      times(times(adjoint(p), x), adjoint(g - times(p, a, g))) - times(by_b, adjoint(x)));
}

// Whether x is a batch of such matrices, which broadcasts to the output's, and has its dtype.
bool is_matrix_of(const TapeEntry& entry, const Tensor& x, Extent rows, Extent columns) {
  const Tensor& output = entry.outputs.front();
  ExtentList extents = extents_of(output.shape());
  extents.end()[-2] = rows;
  extents.back() = columns;
  return x.dtype() == output.dtype() && x.ndim() >= 2 && same(x.extent(-2), rows) &&
         same(x.extent(-1), columns) && broadcasts_to({"gradient", Caller()}, x.shape(), Shape(extents));
}

bool has_matrices(const TapeEntry& entry, RuleArguments arguments, size_t inputs) {
  const Tensor& output = entry.outputs.front();
  return arguments.empty() && entry.inputs.size() == inputs && output.ndim() >= 2 &&
         entry.inputs[0].ndim() >= 2 && output.dtype() == inexact_dtype(output.dtype());
}

bool fits_pinv(const TapeEntry& entry, RuleArguments arguments) {
  const Tensor& p = entry.outputs.front();
  return has_matrices(entry, arguments, 1) &&
         is_matrix_of(entry, entry.inputs[0], p.extent(-1), p.extent(-2));
}

bool fits_lstsq(const TapeEntry& entry, RuleArguments arguments) {
  if (!has_matrices(entry, arguments, 3)) return false;
  const Tensor& x = entry.outputs.front();
  const Extent m = entry.inputs[0].extent(-2), n = x.extent(-2);
  return is_matrix_of(entry, entry.inputs[0], m, n) &&
         is_matrix_of(entry, entry.inputs[1], m, x.extent(-1)) && is_matrix_of(entry, entry.inputs[2], n, m);
}

// A number, or a column with one for each matrix.
Term given_tolerance(const Term& a, const Term& s, const Operand& rtol) {
  const Call& call = a.call();
  if (rtol.tensor() == nullptr) return {call, filled_with(call, rtol, s.dtype(), {}, s.tensor().device())};
  const Tensor& given = call.defined(*rtol.tensor());
  call.check_same_device(a.tensor(), given);
  Term each = as_column(Term(call, given).cast(s.dtype()));
  if (!broadcast(call, each.shape(), s.shape()))
    call.fail<ShapeError>("cannot broadcast the tolerance ", describe(given), " to the batch of ",
                          describe(a.tensor()));
  return each;
}

// Which of a's singular values are dropped. None is if they are NaN. A negative tolerance is how LAPACK and
// NumPy ask for the default.
Term are_negligible(const Term& a, const Term& s, const std::optional<Operand>& rtol) {
  const Term largest =
      same(s.shape().extent(-1), 0)
          ? s
          : s.reduce(ir::Combiner::max, ir::VariableSet::of(s.tensor().ndim() - 1), keepdims);
  const double epsilon =
      s.dtype() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Term usual = s.count(max(rows_of(a), columns_of(a))) * epsilon;
  if (!rtol) return s <= largest * usual;
  const Term given = given_tolerance(a, s, *rtol);
  return s <= largest * where(given < 0, usual, given);
}

Term rank_from(const Term& s, const Term& is_dropped) {
  const Call& call = s.call();
  return {call, count_nonzero({(is_dropped.apply(ir::Op::bit_not) & (s == s)).tensor(), call.caller}, -1)};
}

// The pseudo-inverse is scaled_v * uh.
struct TruncatedSvd {
  Term scaled_v;
  Term uh;
  Term s;
  Term is_dropped;
};

TruncatedSvd truncated_svd(const Term& a, const std::optional<Operand>& rtol) {
  const std::vector<Term> factors = apply_routine(ir::LinalgRoutine::svd, a);
  const Term& s = factors[1];
  const Term is_dropped = are_negligible(a, s, rtol);
  const Term reciprocals = where(is_dropped, s.constant(0), 1 / s);
  return {adjoint(factors[2]) * as_row(reciprocals).cast(a.dtype()), adjoint(factors[0]), s, is_dropped};
}

bool has_elements(const Term& x) { return !same(element_count(x.shape()), 0); }

Term pseudo_inverse(const Term& a, const TruncatedSvd& svd) {
  const Term p = times(svd.scaled_v, svd.uh);
  if (has_elements(p)) note_rule(kPinvRule, {&a.tensor()}, p.tensor());
  return p;
}

}  // namespace

const NamedRule kPinvRule{"pinv", pinv_rule, fits_pinv};
const NamedRule kLstsqRule{"lstsq", lstsq_rule, fits_lstsq};

}  // namespace plait::detail

namespace plait::linalg {

Tensor matrix_rank(Arg a, const std::optional<Operand>& rtol) {
  const detail::MatrixCall call("matrix_rank", a, detail::MatrixCall::Takes::any);
  const detail::Term s = apply_routine(ir::LinalgRoutine::svdvals, call.a()).front();
  return detail::rank_from(s, detail::are_negligible(call.a(), s, rtol)).tensor();
}

Tensor pinv(Arg a, const std::optional<Operand>& rtol) {
  const detail::MatrixCall call("pinv", a, detail::MatrixCall::Takes::any);
  return call.finish(detail::pseudo_inverse(call.a(), detail::truncated_svd(call.a(), rtol)));
}

LeastSquares lstsq(Arg given, const Tensor& right, const std::optional<Operand>& rtol) {
  using detail::Term;
  const detail::MatrixCall call("lstsq", given, right, detail::MatrixCall::Takes::any);
  const Term &a = call.a(), &b = call.b();
  const detail::TruncatedSvd svd = detail::truncated_svd(a, rtol);
  // Multiplying by the pseudo-inverse itself would leave a much larger residual.
  const Term x = times(svd.scaled_v, times(svd.uh, b));
  if (detail::has_elements(a) && detail::has_elements(x)) {
    const Term p = detail::pseudo_inverse(a, svd);
    note_rule(detail::kLstsqRule, {&a.tensor(), &b.tensor(), &p.tensor()}, x.tensor());
  }
  const Term miss = b - times(a, x);
  const Term residuals(a.call(), sum({real(conj(miss) * miss).tensor(), given.caller()}, -2));
  return {call.finish_columns(x), call.finish(residuals), detail::rank_from(svd.s, svd.is_dropped).tensor(),
          call.finish(svd.s)};
}

}  // namespace plait::linalg
