#include "passes/nest/integer_ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/literal.h"

namespace plait::passes {
namespace {

using ir::Op;
using Kind = Nest::Value::Kind;
using MaybeRange = std::optional<IntegerRange>;

// The product of two ends then fits in 64 bits.
constexpr int64_t kLimit = int64_t{1} << 31;

// The whole numbers around 0 that the dtype holds, as far as the limit.
IntegerRange exact_integers(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_float(dtype)) {
    const int digits = dtype == DType::f64    ? 31
                       : dtype == DType::f32  ? 24
                       : dtype == DType::f16  ? 11
                       : dtype == DType::bf16 ? 8
                                              : 0;
    return {-(int64_t{1} << digits), int64_t{1} << digits};
  }
  const int bits = std::min(bit_size(dtype), 32);
  if (is_signed(dtype)) return {-(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1};
  return {0, std::min((int64_t{1} << bits) - 1, kLimit)};
}

MaybeRange range_of_constant(const ir::Literal& literal) {
  const double number = literal.to_double();
  if (number != std::floor(number) || std::abs(number) > kLimit) return std::nullopt;
  return IntegerRange{static_cast<int64_t>(number), static_cast<int64_t>(number)};
}

MaybeRange either(const MaybeRange& a, const MaybeRange& b) {
  return a && b ? MaybeRange({std::min(a->low, b->low), std::max(a->high, b->high)}) : std::nullopt;
}

// Of an op on two ranges, as if its dtype had no end.
MaybeRange range_of_binary(Op op, IntegerRange a, IntegerRange b) {
  switch (op) {
    case Op::add:
      return IntegerRange{a.low + b.low, a.high + b.high};
    case Op::sub:
      return IntegerRange{a.low - b.high, a.high - b.low};
    case Op::mul: {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return IntegerRange{low, high};
    }
    case Op::minimum:
      return IntegerRange{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::maximum:
      return IntegerRange{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::bit_or:
    case Op::bit_xor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return IntegerRange{
          0, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(a.high, b.high)) + 1)) - 1};
    case Op::shift_left:
      if (b.count() != 1 || b.low < 0 || b.low > 30) return std::nullopt;
      return IntegerRange{a.low * (int64_t{1} << b.low), a.high * (int64_t{1} << b.low)};
    case Op::shift_right:
      if (b.count() == 1 && b.low >= 0 && b.low < 64) return IntegerRange{a.low >> b.low, a.high >> b.low};
      return IntegerRange{std::min<int64_t>(a.low, 0), std::max<int64_t>(a.high, 0)};
    case Op::less:
      return IntegerRange{a.high < b.low ? 1 : 0, a.low < b.high ? 1 : 0};
    case Op::less_equal:
      return IntegerRange{a.high <= b.low ? 1 : 0, a.low <= b.high ? 1 : 0};
    default:
      return std::nullopt;
  }
}

MaybeRange range_of_op(const Nest& nest, const Nest::Value& value, const IntegerRanges& ranges) {
  const MaybeRange& a = ranges[value.operands.front()];
  const MaybeRange& b = ranges[value.operands.back()];
  const DType operand = nest.values[value.operands.front()].dtype;
  if (value.op == Op::cast) return a;
  if (value.op == Op::bitcast) return is_integer(operand) && is_integer(value.dtype) ? a : std::nullopt;
  if (value.op == Op::select) {
    const std::optional<int64_t> condition = known_integer(ranges, value.operands[0]);
    return condition ? ranges[value.operands[*condition != 0 ? 1 : 2]] : either(ranges[value.operands[1]], b);
  }
  if (value.op == Op::bit_and) {
    MaybeRange masked;
    for (const MaybeRange& mask : {a, b}) {
      if (mask && mask->low >= 0 && (!masked || mask->high < masked->high)) masked = {0, mask->high};
    }
    return masked;
  }
  // A u32 has no range here, but its top bits do.
  if (value.op == Op::shift_right && !a && operand == DType::u32 && b && b->count() == 1)
    return range_of_binary(value.op, {0, 0xffffffff}, *b);
  return a && b && value.operands.size() == 2 ? range_of_binary(value.op, *a, *b) : std::nullopt;
}

}  // namespace

bool IntegerRange::fits(DType dtype) const {
  const IntegerRange all = exact_integers(dtype);
  return low >= all.low && high <= all.high;
}

IntegerRanges integer_ranges(const Nest& nest) {
  IntegerRanges ranges;
  for (const Nest::Value& value : nest.values) {
    MaybeRange range;
    if (value.kind == Kind::constant) range = range_of_constant({value.dtype, value.bits});
    if (value.kind == Kind::index && value.index.is_constant())
      range = range_of_constant(ir::Literal::from_int(value.index.constant_term(), value.dtype));
    if (value.kind == Kind::compute) range = range_of_op(nest, value, ranges);
    if (value.kind == Kind::mark) range = ranges[value.operands[0]];
    if (range && !range->fits(value.dtype)) range.reset();
    const bool is_bounded =
        !is_float(value.dtype) && (byte_size(value.dtype) < 4 || value.dtype == DType::i32);
    ranges.push_back(!range && is_bounded ? exact_integers(value.dtype) : range);
  }
  return ranges;
}

Nest::ValueId before_widening(const Nest& nest, Nest::ValueId id) {
  const Nest::Value& value = nest.values[id];
  const bool widens =
      value.op == Op::cast && value.dtype == DType::i64 && nest.values[value.operands[0]].dtype == DType::i32;
  return widens ? value.operands[0] : id;
}

std::optional<int64_t> known_integer(const IntegerRanges& ranges, Nest::ValueId id) {
  const MaybeRange& range = ranges[id];
  return range && range->count() == 1 ? std::optional(range->low) : std::nullopt;
}

}  // namespace plait::passes
