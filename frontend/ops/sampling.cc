// The draws of positions: by weights, or all of them in a random order.
#include <limits>

#include <plait/indexing.h>
#include <plait/random.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/random_words.h"
#include "frontend/ops/sorting.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::RandomWords, detail::Term, detail::describe;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void check_permutation(const Call& call, Extent count, DType dtype) {
  call.check_dtype(dtype);
  call.check_shape({count}, i64);
  if (!ir::is_integer(detail::to_ir(dtype)))
    call.fail<DTypeError>("it gives integers, not ", describe(dtype));
  require_fit(call, detail::max(count - 1, 0), dtype);
}

// Equal keys would keep their order, and at 64 bits they are too rare to show.
Tensor permutation(const Term& key, Extent count, DType dtype) {
  return leading_positions(RandomWords(key, {count}).pair(0), count, ascending).cast(dtype).tensor();
}

// One call of multinomial. It works in f64, where a weight counts however small its share is. A row that is
// no distribution gives a position past its end, which is reported as any bad index is.
class Sampler {
 public:
  Sampler(const Call& call, const Tensor& weights, Extent count, Replacement replacement)
      : weights_(call, call.defined(weights)), count_(count), replacement_(replacement) {
    if (weights.ndim() == 0)
      call.fail<ShapeError>("it draws along the last axis, and ", describe(weights), " has none");
    detail::ExtentList extents = detail::extents_of(weights.shape());
    length_ = std::exchange(extents.back(), count);
    shape_ = Shape(extents);
    call.check_shape(shape_, i64);
    call.check_shape(weights.shape(), f64);
    call.require<ShapeError>(length_ - 1, [&] { return describe(weights) + " has no weights to draw by"; });
    if (replacement == Replacement::yes) return;
    call.require<ShapeError>(length_ - count, [&] {
      return absl::StrCat("cannot draw ", describe(count), " different positions from ", describe(weights),
                          ": to allow repeats, draw with replacement");
    });
  }

  Tensor draw(const Term& key) const {
    const bool may_repeat = replacement_ == Replacement::yes || detail::same(count_, 1);
    const Term positions = may_repeat ? by_search(key) : by_race(key);
    return detail::record_index_check(positions.tensor(), length_, kOp, call().caller);
  }

 private:
  static constexpr std::string_view kOp =
      "multinomial: a row has a weight that is negative or not finite, or too few above 0";

  const Call& call() const { return weights_.call(); }
  int axis() const { return weights_.tensor().ndim() - 1; }

  // The running total never falls, and a weight of 0 does not raise it, so such a weight is never found.
  Term by_search(const Term& key) const {
    const Term weights = weights_.cast(f64);
    const Term valid =
        where(weights < 0, weights.constant(std::numeric_limits<double>::quiet_NaN()), weights);
    const Tensor totals = detail::record_scan(ir::Combiner::sum, valid.tensor(), axis(), call().caller);
    const Term total(call(), narrow_view(call(), totals, axis(), length_ - 1, 1));
    const Term targets = RandomWords(key, shape_).uniform(f64) * total;
    return {call(), searchsorted({totals, call().caller}, {targets.tensor(), call().caller}, Side::right)};
  }

  // Each position waits an exponential time, at its weight's rate, and the first to finish are drawn. A
  // weight that is not valid finishes before all, so that it is seen.
  Term by_race(const Term& key) const {
    const auto is_positive = [](const Term& weight) { return (weight > 0) & (weight < kInfinity); };
    const Term weights = weights_.cast(f64);
    const Term waits = RandomWords(key, weights.shape()).exponential(f64) / weights;
    const Term finite = waits.apply(ir::Op::minimum, waits.constant(std::numeric_limits<double>::max()));
    const Term others =
        where(weights == weights.constant(0), weights.constant(kInfinity), weights.constant(-1));
    const Term first = leading_positions(where(is_positive(weights), finite, others), count_, ascending);
    const Term past_end(call(),
                        filled_with(call(), {length_, call().caller}, i64, {}, key.tensor().device()));
    return where(is_positive(pick(weights_, first, axis()).cast(f64)), first, past_end);
  }

  Term weights_;
  Extent count_;
  Replacement replacement_;
  Extent length_ = 0;
  Shape shape_;
};

}  // namespace

Tensor randperm(Extent count, DType dtype, Device device, Caller caller) {
  const Call call{"randperm", caller};
  check_permutation(call, count, dtype);
  return permutation(next_key(call, device), count, dtype);
}

Tensor randperm(Arg key, Extent count, DType dtype) {
  const Call call{"randperm", key.caller()};
  check_permutation(call, count, dtype);
  return permutation(given_key(call, key.tensor()), count, dtype);
}

Tensor multinomial(Arg weights, Extent count, Replacement replacement) {
  const Call call{"multinomial", weights.caller()};
  const Sampler sampler(call, weights.tensor(), count, replacement);
  return sampler.draw(next_key(call, weights.tensor().device()));
}

Tensor multinomial(Arg key, const Tensor& weights, Extent count, Replacement replacement) {
  const Call call{"multinomial", key.caller()};
  const Sampler sampler(call, weights, count, replacement);
  const Term checked = given_key(call, key.tensor());
  call.check_same_device(key.tensor(), weights);
  return sampler.draw(checked);
}

}  // namespace plait
