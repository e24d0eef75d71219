#include "passes/strategies/sort/gpu/keys.h"

#include <array>
#include <bit>

#include "passes/strategies/sort/gpu/integers.h"
#include "passes/strategies/sort/items.h"

namespace plait::passes {

using ir::Literal, ir::Op;

RadixKeys::RadixKeys(const ir::Sorting& sorting, DType element)
    : sorting_(sorting),
      element_(element),
      dtype_(std::array{DType::u8, DType::u16, DType::u32,
                        DType::u64}[std::countr_zero(static_cast<unsigned>(byte_size(element)))]) {}

ValueId RadixKeys::key_from_bits(Scope& scope, ValueId bits) const {
  const uint64_t sign = uint64_t{1} << (bit_size(dtype_) - 1);
  ValueId key = bits;
  if (is_float(element_)) {
    // -inf goes to 0, both zeros to the bits of infinity, and every NaN to the highest key.
    const ValueId infinity = integer_constant(scope, infinity_bits(element_), dtype_);
    const ValueId magnitude = scope.compute(Op::bit_and, {bits, scope.constant(Literal{dtype_, sign - 1})});
    const ValueId number = scope.select(scope.compute(Op::equal, {bits, magnitude}),
                                        scope.compute(Op::add, {infinity, magnitude}),
                                        scope.compute(Op::sub, {infinity, magnitude}));
    key = scope.select(scope.compute(Op::less, {infinity, magnitude}),
                       scope.constant(Literal::highest(dtype_)), number);
  } else if (is_signed(element_)) {
    key = scope.compute(Op::bit_xor, {bits, scope.constant(Literal{dtype_, sign})});
  }
  return sorting_.descending ? scope.compute(Op::bit_not, {key}) : key;
}

ValueId RadixKeys::word_of(Scope& scope, ValueId element) const {
  const ValueId bits =
      is_float(element_) ? scope.compute(Op::bitcast, dtype_, {element}) : cast_to(scope, element, dtype_);
  return has_positions() ? key_from_bits(scope, bits) : bits;
}

ValueId RadixKeys::key_of(Scope& scope, ValueId word) const {
  return has_positions() ? word : key_from_bits(scope, word);
}

// The remainder shows the compiler that a shift stays within the word.
ValueId RadixKeys::shift_of(const Scope& scope, const Expr& digit) const {
  return cast_to(scope, scope.index(mod(digit, digits()) * kDigitBits, DType::i32), dtype_);
}

ValueId RadixKeys::digit_of(Scope& scope, ValueId word, const Expr& digit) const {
  const ValueId shifted = scope.compute(Op::shift_right, {key_of(scope, word), shift_of(scope, digit)});
  return cast_to(scope, with_constant(scope, Op::bit_and, shifted, kBins - 1), DType::i32);
}

ValueId RadixKeys::filler(Scope& scope) const {
  const Literal all_set = Literal::highest(dtype_);
  if (has_positions()) return scope.constant(all_set);
  if (sorting_.descending)
    return scope.constant(Literal{dtype_, Literal::lowest(element_).bits & all_set.bits});
  return scope.constant(is_signed(element_) ? Literal{dtype_, all_set.bits >> 1} : all_set);
}

ValueId RadixKeys::result_of(const Scope& scope, const State& item) const {
  if (has_positions()) return cast_to(scope, item[1], DType::i64);
  return is_float(element_) ? scope.compute(Op::bitcast, element_, {item[0]})
                            : cast_to(scope, item[0], element_);
}

}  // namespace plait::passes
