#include "passes/strategies/sort/items.h"

#include <bit>

namespace plait::passes {
namespace {

using ir::Literal, ir::Op;

ValueId integer(Scope& scope, int64_t value, DType dtype) {
  return scope.constant(Literal::from_int(value, dtype));
}

int64_t fraction_mask(DType dtype) {
  return Literal::highest(signed_dtype_of(byte_size(dtype))).to_int() - infinity_bits(dtype);
}

// A float is a sign and a magnitude. This turns its bits into an integer that rises with it, and back again.
ValueId reversed_if_negative(Scope& scope, ValueId bits) {
  const DType dtype = scope.type_of(bits).dtype;
  const ValueId is_negative = scope.compute(Op::less, {bits, integer(scope, 0, dtype)});
  const ValueId flips =
      scope.select(is_negative, scope.constant(Literal::highest(dtype)), integer(scope, 0, dtype));
  return scope.compute(Op::bit_xor, {bits, flips});
}

}  // namespace

DType signed_dtype_of(int bytes) {
  return std::array{DType::i8, DType::i16, DType::i32,
                    DType::i64}[std::countr_zero(static_cast<unsigned>(bytes))];
}

int64_t infinity_bits(DType dtype) { return static_cast<int64_t>(Literal::highest(dtype).bits); }

SortItems::SortItems(const ir::Sorting& sorting, DType element, int64_t longest)
    : sorting_(sorting), element_(element), word_(signed_dtype_of(byte_size(element))) {
  if (sorting.gives_elements) return;
  for (int bytes = 2; bytes <= 8; bytes *= 2) {
    word_ = signed_dtype_of(bytes);
    if (position_bits() > 0 && longest <= int64_t{1} << position_bits()) return;
  }
  is_pair_ = true;
}

// It has the element's size, and rises with it.
ValueId SortItems::key_of(Scope& scope, ValueId element) const {
  const DType key = signed_dtype_of(byte_size(element_));
  if (is_signed(element_)) return element;
  if (element_ == DType::boolean) return scope.compute(Op::cast, key, {element});
  const ValueId bits = scope.compute(Op::bitcast, key, {element});
  if (is_unsigned(element_)) return scope.compute(Op::bit_xor, {bits, scope.constant(Literal::lowest(key))});
  if (sorting_.gives_elements) {
    // This takes -inf to the lowest key, so the negative NaNs below it wrap around to the top.
    return scope.compute(Op::sub,
                         {reversed_if_negative(scope, bits), integer(scope, fraction_mask(element_), key)});
  }
  // Negating the magnitude takes both zeros to 0.
  const ValueId highest = scope.constant(Literal::highest(key));
  const ValueId magnitude = scope.compute(Op::bit_and, {bits, highest});
  const ValueId is_negative = scope.compute(Op::less, {bits, integer(scope, 0, key)});
  const ValueId number = scope.select(is_negative, scope.compute(Op::neg, {magnitude}), magnitude);
  return scope.select(scope.compute(Op::less, {integer(scope, infinity_bits(element_), key), magnitude}),
                      highest, number);
}

State SortItems::make(Scope& scope, ValueId element, const Expr& position, int lanes) const {
  ValueId key = key_of(scope, element);
  if (sorting_.descending) key = scope.compute(Op::bit_not, {key});
  key = scope.widen(key, lanes);
  if (sorting_.gives_elements) return {key};

  const auto as_word = [&](ValueId value) {
    return scope.type_of(value).dtype == word_ ? value : scope.compute(Op::cast, word_, {value});
  };
  const ValueId place = as_word(scope.index(position, word_ == DType::i64 ? DType::i64 : DType::i32, lanes));
  if (is_pair_) return {as_word(key), place};
  const ValueId above = scope.compute(Op::shift_left, {as_word(key), integer(scope, position_bits(), word_)});
  return {scope.compute(Op::bit_or, {above, place})};
}

ValueId SortItems::result(Scope& scope, const State& item) const {
  if (is_pair_) return item[1];
  if (!sorting_.gives_elements) {
    const ValueId mask = integer(scope, (int64_t{1} << position_bits()) - 1, word_);
    const ValueId place = scope.compute(Op::bit_and, {item[0], mask});
    return word_ == DType::i64 ? place : scope.compute(Op::cast, DType::i64, {place});
  }
  const ValueId key = sorting_.descending ? scope.compute(Op::bit_not, {item[0]}) : item[0];
  if (is_signed(element_)) return key;
  if (element_ == DType::boolean) return scope.compute(Op::cast, element_, {key});
  const ValueId bits =
      is_unsigned(element_)
          ? scope.compute(Op::bit_xor, {key, scope.constant(Literal::lowest(word_))})
          : reversed_if_negative(
                scope, scope.compute(Op::add, {key, integer(scope, fraction_mask(element_), word_)}));
  return scope.compute(Op::bitcast, element_, {bits});
}

State SortItems::filler(Scope& scope, int lanes) const {
  State item;
  item.assign(words(), scope.constant(Literal::highest(word_), lanes));
  return item;
}

ValueId SortItems::precedes(const Scope& scope, const State& a, const State& b) const {
  const ValueId is_less = scope.compute(Op::less, {a[0], b[0]});
  if (!is_pair_) return is_less;
  const ValueId wins_a_tie = scope.compute(
      Op::bit_and, {scope.compute(Op::equal, {a[0], b[0]}), scope.compute(Op::less, {a[1], b[1]})});
  return scope.compute(Op::bit_or, {is_less, wins_a_tie});
}

State SortItems::first_of(const Scope& scope, const State& a, const State& b) const {
  if (has_extremes()) return {scope.compute(Op::minimum, {a[0], b[0]})};
  const ValueId takes_b = precedes(scope, b, a);
  State first;
  for (int word = 0; word < words(); ++word) first.push_back(scope.select(takes_b, b[word], a[word]));
  return first;
}

void SortItems::order(const Scope& scope, State& a, State& b) const {
  if (has_extremes()) {
    const ValueId first = scope.compute(Op::minimum, {a[0], b[0]});
    b[0] = scope.compute(Op::maximum, {a[0], b[0]});
    a[0] = first;
    return;
  }
  const ValueId swaps = precedes(scope, b, a);
  for (int word = 0; word < words(); ++word) {
    const ValueId first = scope.select(swaps, b[word], a[word]);
    b[word] = scope.select(swaps, a[word], b[word]);
    a[word] = first;
  }
}

State SortItems::load(const Scope& scope, ir::Access access, int lanes) const {
  State item;
  for (int word = 0; word < words(); ++word, ++access.memory) item.push_back(scope.load(access, lanes));
  return item;
}

void SortItems::store(const Scope& scope, ir::Access access, const State& item, int lanes) const {
  for (int word = 0; word < words(); ++word, ++access.memory) scope.add(ir::Store{access, item[word], lanes});
}

std::array<int64_t, 4> SortItems::borders_of_ties() const {
  const int64_t moved = fraction_mask(element_);
  const int64_t infinity = infinity_bits(element_) - moved;
  const int64_t first_zero = descends() ? ~-moved : -1 - moved;
  return {first_zero, first_zero + 1, first_zero + 2, descends() ? ~infinity : infinity + 1};
}

}  // namespace plait::passes
