// A quantile has a position among the sorted elements, which is computed in f64. If that is not a whole
// number, the quantile lies between two elements.
#include <limits>

#include "frontend/ops/order_statistics.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/statistics.h"
#include "frontend/ops/view_builder.h"
#include "ir/graph/sorting_network.h"

namespace plait {
namespace {

using detail::Call, detail::ExtentList, detail::Term;
using ir::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

enum class Nans : uint8_t { propagate, skip };

bool chooses_an_element(QuantileMethod method) {
  using enum QuantileMethod;
  return method == lower || method == higher || method == nearest || method == inverted_cdf ||
         method == closest_observation;
}

// Counted from 0, among n elements. It may lie beyond either end.
Term position_of(const Term& q, const Term& n, QuantileMethod method) {
  const auto floor = [](const Term& x) { return x.apply(Op::floor); };
  const auto ceil = [](const Term& x) { return x.apply(Op::ceil); };
  // Hyndman and Fan's family of definitions, with their parameters.
  const auto continuous = [&](double alpha, double beta) {
    return n * q + (q * (1 - alpha - beta) + alpha) + -1;
  };
  const Term spanned = (n + -1) * q;
  const Term counted = n * q + -1;
  switch (method) {
    case QuantileMethod::linear:
      return spanned;
    case QuantileMethod::lower:
      return floor(spanned);
    case QuantileMethod::higher:
      return ceil(spanned);
    case QuantileMethod::nearest:
      return spanned.apply(Op::round);
    case QuantileMethod::midpoint:
      return (floor(spanned) + ceil(spanned)) * 0.5;
    case QuantileMethod::inverted_cdf:
      return ceil(counted);
    case QuantileMethod::averaged_inverted_cdf:
      return (ceil(counted) + floor(counted) + 1) * 0.5;
    case QuantileMethod::closest_observation:
      return (n * q).apply(Op::round) + -1;
    case QuantileMethod::interpolated_inverted_cdf:
      return continuous(0, 1);
    case QuantileMethod::hazen:
      return continuous(0.5, 0.5);
    case QuantileMethod::weibull:
      return continuous(0, 0);
    case QuantileMethod::median_unbiased:
      return continuous(1. / 3, 1. / 3);
    case QuantileMethod::normal_unbiased:
      return continuous(3. / 8, 3. / 8);
  }
  q.call().fail<Error>("the method is none of QuantileMethod's");
}

// One call, with the elements for each result laid out as a row.
class Quantiles {
 public:
  Quantiles(std::string_view op, Arg x, const Axes& axes, KeepDims keep, Nans nans)
      : call_{op, x.caller()},
        x_(call_, call_.real(x.tensor())),
        axes_(call_.axes(x.tensor(), axes)),
        length_(detail::reduced_count(x_.shape(), axes_)),
        shape_(detail::reduced_shape(x_.shape(), axes_, keep)),
        rows_(as_rows()),
        nans_(nans) {}

  Tensor median() const {
    const Neighbours found = middle();
    const Term a = for_statistics(found.lower), b = for_statistics(found.upper);
    const bool is_odd = !skips_nans() && length_.is_number() && length_.value() % 2 == 1;
    const Term mean = where(abs(a + b) < kInfinity, (a + b) * 0.5, a * 0.5 + b * 0.5);
    return shaped(rounded_statistic(or_nan(is_odd ? a : where(found.fraction > 0, mean, a), found.is_defined),
                                    x_.dtype()),
                  {});
  }

  // `whole` is the q of the largest element.
  Tensor at(const Points& points, double whole, QuantileMethod method) const {
    const Term given = detail::term_of(points, x_);
    const Term wide(call_, cast_as_asked(call_, given.tensor(), f64));
    const auto* number = std::get_if<double>(&points.value);
    for (const double q : number != nullptr ? std::vector{*number} : known_elements(given)) {
      if (!(q >= 0 && q <= whole)) call_.fail<ShapeError>("q must be from 0 to ", whole, ", not ", q);
    }
    const Neighbours found = neighbours(whole == 1 ? wide : wide / wide.constant(whole), method);
    if (!chooses_an_element(method)) {
      const Term a = for_statistics(found.lower);
      const Term blend = lerp(a, for_statistics(found.upper),
                              {a.call(), promoted(a.call(), found.fraction.tensor(), a.dtype())});
      return shaped(rounded_statistic(or_nan(blend, found.is_defined), x_.dtype()), given.shape());
    }
    if (detail::is_float(x_.dtype()))
      return shaped(or_nan(found.lower, found.is_defined).tensor(), given.shape());
    call_.require<ShapeError>(length_ - 1, [&] {
      return absl::StrCat(detail::describe(x_.tensor()), " has no elements to choose from");
    });
    return shaped(found.lower.tensor(), given.shape());
  }

 private:
  // They broadcast to one shape, whose elements are in the order of [quantiles, rows].
  struct Neighbours {
    Term lower;
    Term upper;
    Term fraction;  // of the way from the lower to the upper
    Term is_defined;
  };

  bool skips_nans() const { return nans_ == Nans::skip && detail::is_float(x_.dtype()); }

  // An empty row gets one element, so that there is something to select.
  Term as_rows() const {
    detail::ViewBuilder view(call_, x_.tensor());
    for (const int axis : ir::VariableSet::below(x_.tensor().ndim()) - axes_) view.keep(axis);
    for (const int axis : axes_) view.keep(axis);
    const Extent count = detail::element_count(shape_);
    const Tensor rows = detail::record_reshape(view.finish(), {count, length_}, call_.caller);
    if (detail::is_nonnegative(length_ - 1) == detail::Certainty::always) return {call_, rows};
    return {call_, detail::record_pad(rows, {0, 0}, {count, detail::max(length_, 1)}, x_.constant(0).tensor(),
                                      call_.caller)};
  }

  // How many elements of each row take part, as an f64. A NaN that propagates leaves none.
  Term usable_count() const {
    const Term all(call_, filled_with(call_, {length_, call_.caller}, f64, {}, x_.tensor().device()));
    if (!detail::is_float(x_.dtype())) return all;
    const auto over_rows = [](ir::Combiner combiner, const Term& x) {
      return x.reduce(combiner, ir::VariableSet::of(1), KeepDims::no);
    };
    const Term is_nan = rows_ != rows_;
    if (skips_nans()) return all - over_rows(ir::Combiner::sum, is_nan.cast(i64)).cast(f64);
    return where(over_rows(ir::Combiner::max, is_nan), all.constant(0), all);
  }

  Neighbours neighbours(const Term& quantiles, QuantileMethod method) const {
    const Extent count = detail::element_count(quantiles.shape());
    const Term q(call_, detail::record_reshape(quantiles.tensor(), {count, 1}, call_.caller));
    const Term usable = usable_count();
    const Term n = skips_nans() ? usable : usable.count(length_);
    const Term zero = n.constant(0);
    const Term last = n + -1;
    const Term unbounded = position_of(q, n, method);
    const Term up_to_last = where(unbounded <= last, unbounded, last);
    const Term position = where(up_to_last < 0, zero, up_to_last);
    const Term below = position.apply(Op::floor);
    const Term above = where(below < last, below + 1, below);

    const Shape shape = {count, rows_.shape().extent(0)};
    const auto ranks = [&](const Term& whole) {
      return Term(call_, broadcast_view(call_, whole.cast(i64).tensor(), shape));
    };
    const auto [lower, upper] = order_statistics(rows_, ranks(below), ranks(above));
    return {lower, upper, position - below, (usable > 0) & (zero <= q) & (q <= q.constant(1))};
  }

  Neighbours middle() const {
    if (skips_nans() || !length_.is_number() || length_.value() < 2 ||
        length_.value() > ir::kLongestSortingNetwork)
      return neighbours(detail::term_of(0.5, x_), QuantileMethod::linear);
    const auto [elements, has_nan] = middle_of_short_rows(rows_);
    const Term fraction = for_statistics(elements.lower).constant(length_.value() % 2 == 0 ? 0.5 : 0);
    return {elements.lower, elements.upper, fraction, has_nan ? has_nan->apply(Op::bit_not) : fraction < 1};
  }

  static Term or_nan(const Term& x, const Term& is_defined) { return where(is_defined, x, x.constant(kNaN)); }

  Tensor shaped(const Tensor& results, const Shape& of_q) const {
    ExtentList extents = detail::extents_of(of_q);
    for (const Extent extent : detail::extents_of(shape_)) extents.push_back(extent);
    const Shape shape(extents);
    call_.check_shape(shape, results.dtype());
    return detail::record_reshape(results, shape, call_.caller);
  }

  Call call_;
  Term x_;
  ir::VariableSet axes_;
  Extent length_;  // of a row
  Shape shape_;    // of the results for one q
  Term rows_;
  Nans nans_;
};

}  // namespace

Tensor median(Arg x) { return median(x, detail::all_axes("median", x)); }
Tensor median(Arg x, const Axes& axes, KeepDims keep) {
  return Quantiles("median", x, axes, keep, Nans::propagate).median();
}

Tensor quantile(Arg x, const Points& q, QuantileMethod method) {
  return quantile(x, q, detail::all_axes("quantile", x), KeepDims::no, method);
}
Tensor quantile(Arg x, const Points& q, const Axes& axes, KeepDims keep, QuantileMethod method) {
  return Quantiles("quantile", x, axes, keep, Nans::propagate).at(q, 1, method);
}

Tensor percentile(Arg x, const Points& q, QuantileMethod method) {
  return percentile(x, q, detail::all_axes("percentile", x), KeepDims::no, method);
}
Tensor percentile(Arg x, const Points& q, const Axes& axes, KeepDims keep, QuantileMethod method) {
  return Quantiles("percentile", x, axes, keep, Nans::propagate).at(q, 100, method);
}

Tensor nanmedian(Arg x) { return nanmedian(x, detail::all_axes("nanmedian", x)); }
Tensor nanmedian(Arg x, const Axes& axes, KeepDims keep) {
  return Quantiles("nanmedian", x, axes, keep, Nans::skip).median();
}

Tensor nanquantile(Arg x, const Points& q, QuantileMethod method) {
  return nanquantile(x, q, detail::all_axes("nanquantile", x), KeepDims::no, method);
}
Tensor nanquantile(Arg x, const Points& q, const Axes& axes, KeepDims keep, QuantileMethod method) {
  return Quantiles("nanquantile", x, axes, keep, Nans::skip).at(q, 1, method);
}

Tensor nanpercentile(Arg x, const Points& q, QuantileMethod method) {
  return nanpercentile(x, q, detail::all_axes("nanpercentile", x), KeepDims::no, method);
}
Tensor nanpercentile(Arg x, const Points& q, const Axes& axes, KeepDims keep, QuantileMethod method) {
  return Quantiles("nanpercentile", x, axes, keep, Nans::skip).at(q, 100, method);
}

}  // namespace plait
