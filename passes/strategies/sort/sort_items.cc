#include "passes/strategies/sort/sort_items.h"

namespace plait::passes {
namespace {

using ir::Literal, ir::Op;

// An i32 or an i64 that rises with the element.
ValueId rising_key(Scope& scope, ValueId element) {
  const DType dtype = scope.type_of(element).dtype;
  const DType key = byte_size(dtype) == 8 ? DType::i64 : DType::i32;
  if (is_signed(dtype) || byte_size(dtype) < 4) return scope.compute(Op::cast, key, {element});
  if (is_unsigned(dtype)) {
    return scope.compute(Op::bit_xor,
                         {scope.compute(Op::bitcast, key, {element}), scope.constant(Literal::lowest(key))});
  }
  // A float is a sign and a magnitude, so negating the magnitude takes both zeros to 0.
  const ValueId bits = scope.compute(Op::bitcast, key, {element});
  const ValueId highest = scope.constant(Literal::highest(key));
  const ValueId magnitude = scope.compute(Op::bit_and, {bits, highest});
  const ValueId is_negative = scope.compute(Op::less, {bits, scope.constant(0, key)});
  const ValueId number = scope.select(is_negative, scope.compute(Op::neg, {magnitude}), magnitude);
  return scope.select(scope.compute(Op::not_equal, {element, element}), highest, number);
}

}  // namespace

State SortItems::make(Scope& scope, ValueId element, ValueId position, bool descending) const {
  ValueId key = rising_key(scope, element);
  if (descending) key = scope.compute(Op::bit_not, {key});
  key = scope.compute(Op::cast, DType::i64, {key});
  if (!is_packed_) return {key, position};
  return {scope.compute(Op::bit_or,
                        {scope.compute(Op::shift_left, {key, scope.constant(32, DType::i64)}), position})};
}

ValueId SortItems::position(Scope& scope, const State& item) const {
  return is_packed_ ? scope.compute(Op::bit_and, {item[0], scope.constant({DType::i64, 0xFFFFFFFF})})
                    : item[1];
}

ValueId SortItems::precedes(const Scope& scope, const State& a, const State& b) const {
  const ValueId is_less = scope.compute(Op::less, {a[0], b[0]});
  if (is_packed_) return is_less;
  const ValueId wins_a_tie = scope.compute(
      Op::bit_and, {scope.compute(Op::equal, {a[0], b[0]}), scope.compute(Op::less, {a[1], b[1]})});
  return scope.compute(Op::bit_or, {is_less, wins_a_tie});
}

State SortItems::load(const Scope& scope, ir::Access access, int lanes) const {
  State item;
  for (int word = 0; word < words(); ++word, ++access.memory) item.push_back(scope.load(access, lanes));
  return item;
}

void SortItems::store(const Scope& scope, ir::Access access, const State& item, int lanes) const {
  for (int word = 0; word < words(); ++word, ++access.memory) scope.add(ir::Store{access, item[word], lanes});
}

}  // namespace plait::passes
