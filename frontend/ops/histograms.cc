// Each finds a bin for every element, and scatters into the bins. A scatter drops the bin -1.
#include <algorithm>
#include <cmath>
#include <limits>

#include <plait/elementwise.h>
#include <plait/indexing.h>
#include <plait/reductions.h>

#include "frontend/function/recording.h"
#include "frontend/gradients/backward.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/statistics.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;
using ir::Combiner, ir::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Term flattened(const Term& x) {
  return {x.call(), detail::record_reshape(x.tensor(), {detail::element_count(x.shape())}, x.call().caller)};
}
Term part_of(const Term& vector, Extent start, Extent length) {
  return {vector.call(), narrow_view(vector.call(), vector.tensor(), 0, start, length)};
}
Term element_of(const Term& vector, Extent position) {
  return {vector.call(),
          detail::record_reshape(part_of(vector, position, 1).tensor(), {}, vector.call().caller)};
}

// Of a vector. It is the combiner's identity if that is empty.
Term extreme_of(Combiner combiner, const Term& x) {
  if (!detail::same(x.shape().extent(0), 0)) return x.reduce(combiner, ir::VariableSet::of(0), KeepDims::no);
  const ir::DType dtype = detail::to_ir(x.dtype());
  return x.constant(combiner == Combiner::max ? ir::Literal::lowest(dtype) : ir::Literal::highest(dtype));
}

// How many elements of x each bin has, or the sum of their weights. `bins` is an integer for each element.
Term tally(const Term& x, const Term& bins, const Term& is_counted, Extent length,
           const std::optional<Tensor>& weights) {
  const Call& call = x.call();
  const Tensor places = where(is_counted, bins, bins.constant(-1)).cast(i64).tensor();
  const auto sum_of = [&](const Term& values) {
    Tensor sums = values.constant(0, {length}).tensor();
    detail::record_scatter(Op::scatter_add, sums, {.starts = {0}, .mappings = {{1, 0, 1}}}, values.tensor(),
                           {&places, 1}, call.caller);
    return Term(call, sums);
  };
  if (!weights) return sum_of(Term(call, places).constant(1, bins.shape()));

  call.check_same_device(x.tensor(), call.defined(*weights));
  bool fit = weights->ndim() == x.tensor().ndim();
  for (int axis = 0; fit && axis < weights->ndim(); ++axis)
    fit = call.agree(weights->extent(axis), x.shape().extent(axis));
  if (!fit)
    call.fail<ShapeError>("the weights ", describe(*weights), " do not have the shape of ",
                          describe(x.tensor()));
  const Term given = flattened({call, *weights});
  if (!detail::is_inexact(given.dtype())) return sum_of(given.cast(given.dtype() == u64 ? u64 : i64));
  // A scatter is a plain sum, which in f32 would stop growing at 2^24. The mask keeps the gradient from the
  // weights that it drops.
  const auto float_sum_of = [&](const Term& part) {
    const Term wide(call, cast_as_asked(call, part.tensor(), f64));
    return part.rounded_alike(sum_of(where(is_counted, wide, wide.constant(0))));
  };
  if (detail::is_float(given.dtype())) return float_sum_of(given);
  return make_complex(float_sum_of(real(given)), float_sum_of(imag(given)));
}

// The sums of a half type could overflow on the way to a density.
std::optional<Tensor> weights_of(const Call& call, const HistogramOptions& options) {
  if (!options.weights || !options.density || !detail::is_float(call.defined(*options.weights).dtype()))
    return options.weights;
  return for_statistics(Term(call, *options.weights)).tensor();
}

Histogram finish(const Term& counts, const Term& edges, bool is_density) {
  if (!is_density) return {counts.tensor(), edges.tensor()};
  const Call& call = counts.call();
  const Extent bins = counts.shape().extent(0);
  const Term ends = for_statistics(edges);
  const Term widths = part_of(ends, 1, bins) - part_of(ends, 0, bins);
  const Tensor amounts = detail::is_inexact(counts.dtype()) ? for_statistics(counts).tensor()
                                                            : widths.rounded_alike(counts.cast(f64)).tensor();
  const Tensor shares = divide({amounts, call.caller}, amounts.sum(call.caller));
  return {divide({shares, call.caller}, widths.tensor()), edges.tensor()};
}

// Equal bins. Their edges are computed as NumPy's linspace does, so that each element falls on the same side.
class EqualBins {
 public:
  // The ends may be wider than the elements, and each edge is then rounded once.
  EqualBins(Term low, Term high, int64_t count, Term elements)
      : low_(std::move(low)),
        high_(std::move(high)),
        count_(static_cast<double>(count)),
        elements_(std::move(elements)) {}

  // The number is a whole float.
  Term edge(const Term& number) const {
    const Term count = low_.scalar(count_);
    const Term wide = number.cast(low_.dtype());
    return rounded(where(wide == count, high_, wide * ((high_ - low_) / count) + low_));
  }

  Term is_inside() const {
    return (rounded(low_) <= elements_) & (elements_ <= rounded(high_)) & (rounded(high_ - low_) < kInfinity);
  }

  // Rounding may put the first guess in a neighbouring bin, so the edges have the last word.
  Term bins() const {
    const Term last = elements_.scalar(count_ - 1);
    const Term scaled = (elements_ - rounded(low_)) / rounded(high_ - low_) * elements_.scalar(count_);
    const Term guess = where(scaled < last, scaled.apply(Op::floor), last);
    const Term is_after = (guess < last) & (edge(guess + 1) <= elements_);
    return where(elements_ < edge(guess), guess + -1, where(is_after, guess + 1, guess)).cast(i32);
  }

 private:
  Term rounded(const Term& x) const {
    return x.dtype() == elements_.dtype() ? x : elements_.rounded_alike(x);
  }

  Term low_;
  Term high_;
  double count_;
  Term elements_;
};

// The two ends, as f32 or f64.
std::pair<Term, Term> range_of(const Term& elements, const std::optional<Points>& range) {
  const Call& call = elements.call();
  if (!range) {
    const Term low = extreme_of(Combiner::min, elements), high = extreme_of(Combiner::max, elements);
    const Term is_empty = high < low;
    return {where(is_empty, low.constant(0), low), where(is_empty, high.constant(1), high)};
  }
  const Term given = detail::term_of(*range, elements);
  if (!detail::same(given.shape(), {2}))
    call.fail<ShapeError>("the range must have two ends, but is ", describe(given.tensor()));
  const DType dtype = elements.dtype() == f64 ? f64 : detail::dtype_for_differences(given.dtype());
  const Term ends(call, promoted(call, given.tensor(), dtype));
  return {element_of(ends, 0), element_of(ends, 1)};
}

}  // namespace

Histogram histogram(Arg x, int64_t bins, const HistogramOptions& options) {
  const Term input("histogram", x);
  const Call& call = input.call();
  if (bins < 1 || bins >= std::numeric_limits<int32_t>::max())
    call.fail<ShapeError>("the number of bins must be positive and below 2^31 - 1, not ", bins);
  const DType dtype = call.real(x.tensor()).dtype();
  const Term elements = flattened(input).cast(detail::is_float(dtype) ? detail::working_dtype(dtype) : f64);

  const auto [low, high] = range_of(elements, options.range);
  const Term margin = where(low == high, low.constant(0.5), low.constant(0));
  const EqualBins equal(low - margin, high + margin, bins, elements);
  const Term edges = equal.edge(Term::iota(call, bins + 1, x.tensor().device()));
  if (!edges.tensor().is_traced()) edges.tensor().eval(call.caller);
  const std::vector<double> known = known_elements(edges);
  const auto is_wrong = [](double edge, double next) { return !(edge < next && std::isfinite(next - edge)); };
  if (std::ranges::adjacent_find(known, is_wrong) != known.end()) {
    call.fail<ShapeError>("cannot divide the range from ", known_elements(low).front(), " to ",
                          known_elements(high).front(), " into ", bins, " bins of ", describe(edges.dtype()),
                          " with finite and positive widths");
  }
  return finish(tally(input, equal.bins(), equal.is_inside(), bins, weights_of(call, options)), edges,
                options.density);
}

Histogram histogram(Arg x, const Points& edges, const HistogramOptions& options) {
  const Term input("histogram", x);
  const Call& call = input.call();
  const Term ends = detail::term_of(edges, input);
  if (ends.tensor().ndim() != 1)
    call.fail<ShapeError>("the edges ", describe(ends.tensor()), " are not a vector");
  const Extent bins = ends.shape().extent(0) - 1;
  call.require<ShapeError>(bins - 1, [] { return "there must be at least two edges"; });
  const std::vector<double> known = known_elements(ends);
  if (std::ranges::adjacent_find(known, [](double edge, double next) { return !(edge <= next); }) !=
      known.end())
    call.fail<ShapeError>("the edges must not fall, or be NaN");

  // The f32 elements themselves are counted, and not those of a recipe.
  const Term flat = flattened({call, call.real(x.tensor())});
  const Tensor elements =
      (detail::is_float(flat.dtype()) && ends.dtype() == f64 ? flat.cast(f64) : flat).tensor();
  const Operand sought(elements, call.caller);
  const Term after(call, searchsorted({part_of(ends, 0, bins).tensor(), call.caller}, sought, Side::right));
  const Term is_inside = (after > 0) & Term(call, less_equal(sought, element_of(ends, bins).tensor()));
  return finish(tally(input, after + -1, is_inside, bins, weights_of(call, options)), ends, options.density);
}

Tensor bincount(Arg x, const BincountOptions& options) {
  const Term input("bincount", x);
  const Call& call = input.call();
  if (detail::is_inexact(input.dtype()))
    call.fail<DTypeError>(describe(x.tensor()), " does not hold integers");
  if (x.tensor().ndim() != 1) call.fail<ShapeError>(describe(x.tensor()), " is not a vector");
  const auto as_term = [&](Extent extent, const char* name) {
    call.require<ShapeError>(extent, [&] { return absl::StrCat(name, " is negative: ", describe(extent)); });
    return Term(call, filled_with(call, {extent, call.caller}, i64, {}, x.tensor().device()));
  };
  const Term bins = input.cast(i64);
  const Term least = as_term(options.minlength, "minlength");
  const auto measure = [&] {
    const Term lowest = extreme_of(Combiner::min, bins), end = extreme_of(Combiner::max, bins) + 1;
    const Term is_wrong = (lowest < 0) | (end == end.constant(ir::Literal::lowest(ir::DType::i64)));
    const Tensor needed = where(is_wrong, end.constant(-1), end.apply(Op::maximum, least)).tensor();
    if (!needed.is_traced() && needed.eval(call.caller).item<int64_t>(call.caller) < 0)
      call.fail<ShapeError>("an element is negative, or too large to be a position");
    return detail::measured_extent(call, needed);
  };
  const Extent length = options.length ? *options.length : measure();
  const Term is_counted = (bins > -1) & (bins < as_term(length, "length"));
  return tally(input, bins, is_counted, length, options.weights).tensor();
}

}  // namespace plait
