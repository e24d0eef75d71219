// The element of rank r has the highest key that at most r keys are below. So selection takes only
// comparisons and sums, which run in vectors and on a GPU, and whose cost does not depend on the data.
#include "frontend/ops/order_statistics.h"

#include <limits>

#include "frontend/gradients/backward.h"
#include "frontend/ops/bit_fields.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/sorting.h"
#include "frontend/ops/view_builder.h"
#include "frontend/regions/control.h"

namespace plait::detail {
namespace {

using ir::Combiner, ir::Literal, ir::Op;

// Up to these lengths, the least work is to compare all pairs of a row, or else to sort it.
constexpr int64_t kMaxPairwiseLength = 16;
constexpr int64_t kMaxSortedLength = 512;
// A pass that finds b bits makes 2^b - 1 comparisons for each key that it loads.
constexpr int kBitsPerPass = 2;

// Each rank has passes of its own, whereas a sort serves them all, at a cost that grows with the row.
bool is_sorting_cheaper(Extent ranks, Extent length) {
  if (!ranks.is_number()) return true;
  const bool is_short = length.is_number() && length.value() < 1000;
  return ranks.value() > (is_short ? 4 : 16);
}

Term lowest(const Term& like, const Shape& shape = {}) {
  return like.constant(Literal::lowest(to_ir(like.dtype())), shape);
}
Term highest(const Term& like) { return like.constant(Literal::highest(to_ir(like.dtype()))); }

Term with_last_axis(const Term& x) {
  return {x.call(), insert_axis(x.call(), x.tensor(), x.tensor().ndim())};
}
Term along_last_axis(Combiner combiner, const Term& x) {
  return x.reduce(combiner, ir::VariableSet::of(x.tensor().ndim() - 1), KeepDims::no);
}

// Signed integers of the same size, which rise with the elements.
Term keys_of(const Term& x) {
  if (x.dtype() == boolean) return x.cast(i8);
  if (ir::is_signed(to_ir(x.dtype()))) return x;
  const Term bits = x.bitcast(signed_dtype(byte_size(x.dtype())));
  if (!is_float(x.dtype())) return bits.apply(Op::bit_xor, lowest(bits));
  return where(x != x, highest(bits), where(bits < 0, bits.apply(Op::bit_xor, highest(bits)), bits));
}

// For each of `bounds`, how many keys of its row are below it. The count has the dtype of `ranks`.
Term count_below(const Term& keys, const Term& bounds, const Term& ranks) {
  return along_last_axis(Combiner::sum, (keys < with_last_axis(bounds)).cast(ranks.dtype()));
}

Term select_pairwise(const Term& keys, const Term& ranks) {
  const Term below = count_below({keys.call(), insert_axis(keys.call(), keys.tensor(), 1)}, keys, ranks);
  return along_last_axis(Combiner::max, where(below <= with_last_axis(ranks), keys, lowest(keys)));
}

// Finds the key's bits from the top down. Each pass cuts the range that is left into equal parts, and counts
// the keys below each cut.
Term select_by_radix(const Term& keys, const Term& ranks) {
  const Call& call = keys.call();
  const int bits = 8 * byte_size(keys.dtype());
  const auto pass = [&](Extent counter, const Tensors& state) {
    const Term passes(call, filled_with(call, {counter, call.caller}, i64, {}, keys.tensor().device()));
    const Term width = keys.constant(int64_t{1} << (bits - kBitsPerPass))
                           .apply(Op::shift_right, (passes * kBitsPerPass).cast(keys.dtype()));
    Term start(call, state.front());
    Term cut = start;
    for (int part = 1; part < 1 << kBitsPerPass; ++part) {
      cut = cut + width;
      start = where(count_below(keys, cut, ranks) <= ranks, cut, start);
    }
    return Tensors{start.tensor()};
  };
  return {call, record_loop(call, bits / kBitsPerPass, {lowest(keys, ranks.shape()).tensor()}, pass).front()};
}

// One half of the bits at a time, so that each pass reads half as much. For the second half, the keys whose
// first half is not the chosen one go to the ends of the range, which changes no rank.
Term select_by_halves(const Term& keys, const Term& ranks) {
  const Term high = shifted_right(keys, 32).cast(i32);
  const Term found_high = select_by_radix(high, ranks);
  const Term chosen = with_last_axis(found_high);
  const Term low = keys.cast(i32).apply(Op::bit_xor, lowest(high));
  const Term found_low =
      select_by_radix(where(high < chosen, lowest(low), where(chosen < high, highest(low), low)), ranks);
  return found_high.cast(i64).apply(Op::shift_left, keys.constant(32)) +
         (found_low.cast(i64) - lowest(low).cast(i64));
}

// x is [rows, n], and the positions along its rows are [k, rows].
Term at_positions(const Term& x, const Term& positions) {
  const AffineView view{.starts = {0, 0}, .mappings = {{1, 0, 1}, {2, 1, 1}}};
  const Tensor wide = positions.cast(i64).tensor();
  return {x.call(), record_gather(x.tensor(), view, {&wide, 1}, x.call().caller)};
}

Term select(const Term& keys, const Term& ranks) {
  const Extent length = keys.shape().extent(1);
  if (length.is_number() && length.value() <= kMaxPairwiseLength) return select_pairwise(keys, ranks);
  if (length.is_number() && length.value() <= kMaxSortedLength)
    return at_positions(sorted_elements(keys, 1, ascending), ranks);
  return keys.dtype() == i64 ? select_by_halves(keys, ranks) : select_by_radix(keys, ranks);
}

Term column(const Term& x, int64_t place) {
  return {x.call(), narrow_view(x.call(), x.tensor(), 1, place, 1)};
}

}  // namespace

Middle middle_of_short_rows(const Term& x) {
  const int64_t length = x.shape().extent(1).value();
  if (!is_float(x.dtype())) {
    const Term elements = sorted_elements(x, 1, ascending);
    return {{column(elements, (length - 1) / 2), column(elements, length / 2)}, std::nullopt};
  }
  const Term sorted = sorted_elements(keys_of(detached(x)), 1, ascending);
  std::vector<Term> elements, own_keys;
  for (int64_t place = 0; place < length; ++place) {
    elements.push_back(column(x, place));
    own_keys.push_back(keys_of(detached(elements.back())));
  }
  const auto first_with = [&](const Term& key) {
    Term found = elements.back();
    for (int64_t place = length - 2; place >= 0; --place)
      found = where(own_keys[place] == key, elements[place], found);
    return found;
  };
  const Term lower = first_with(column(sorted, (length - 1) / 2));
  return {{lower, length % 2 == 1 ? lower : first_with(column(sorted, length / 2))},
          column(sorted, length - 1) == highest(sorted)};
}

OrderStatistics order_statistics(const Term& x, const Term& lower_ranks, const Term& upper_ranks) {
  const Extent length = x.shape().extent(1);
  if (is_sorting_cheaper(lower_ranks.shape().extent(0), length)) {
    const Term sorted = sorted_elements(x, 1, ascending);
    return {at_positions(sorted, lower_ranks), at_positions(sorted, upper_ranks)};
  }
  // Twice as many i32 counts fit in a vector.
  const DType counts =
      length.is_number() && length.value() <= std::numeric_limits<int32_t>::max() ? i32 : i64;
  const Term keys = keys_of(detached(x));
  const Term lower = select(keys, lower_ranks.cast(counts));

  // The next rank has the same key, or else the lowest of those above it.
  const Term is_above = with_last_axis(lower) < keys;
  const Term not_above = along_last_axis(Combiner::sum, is_above.apply(Op::bit_not).cast(counts));
  const Term upper = where(upper_ranks.cast(counts) < not_above, lower,
                           along_last_axis(Combiner::min, where(is_above, keys, highest(keys))));

  const Term positions = Term::iota(x.call(), length, x.tensor().device()).cast(counts);
  const auto first_with = [&](const Term& key) {
    return at_positions(
        x, along_last_axis(Combiner::min, where(keys == with_last_axis(key), positions, highest(positions))));
  };
  return {first_with(lower), first_with(upper)};
}

}  // namespace plait::detail
