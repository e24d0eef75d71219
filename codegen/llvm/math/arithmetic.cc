#include "codegen/llvm/math/arithmetic.h"

#include <array>
#include <cmath>
#include <utility>

#include <absl/strings/str_cat.h>

#include "codegen/llvm/math/cast.h"
#include "codegen/llvm/math/double_word.h"

namespace plait::codegen::math {
namespace {

// Each bit as at least two of the three have it. AVX-512 takes one instruction, which LLVM does not find.
Value majority(Value a, Value b, Value c) {
  constexpr int kTruthTable = 0b11101000;
  const bool fills_a_register = a.context().lanes * ir::bit_size(a.dtype()) >= 512;
  if (!a.target().has_avx512 || !fills_a_register) return (a & b) | ((a | b) & c);
  const char* name =
      a.dtype() == DType::u32 ? "llvm.x86.avx512.pternlog.d.512" : "llvm.x86.avx512.pternlog.q.512";
  return call_intrinsic(a.context(), name, a.dtype(), {a, b, c, kTruthTable});
}

enum class Extreme : uint8_t { maximum, minimum };

Value extreme_of(Extreme extreme, Value a, Value b) {
  const bool is_maximum = extreme == Extreme::maximum;
  const auto bounded = is_maximum ? at_least : at_most;
  if (!ir::is_float(a.dtype())) return bounded(a, b);

  if (a.constant()) std::swap(a, b);
  if (const std::optional<ir::Literal> literal = b.constant(); literal && !std::isnan(literal->to_double())) {
    const double bound = literal->to_double();
    const bool wins_ties = bound == 0 && std::signbit(bound) != is_maximum;
    if (!wins_ties) return bounded(a, b);
    return select(is_maximum ? a <= b : a >= b, b, a);
  }

  // The two orders disagree only on zeros of both signs and on NaN. A NaN survives the union of the bits, and
  // so does a minus sign, which the maximum keeps only if both have it.
  const Value one_way = bounded(a, b).bits();
  const Value other_way = bounded(b, a).bits();
  if (!is_maximum) return (one_way | other_way).reinterpret(a.dtype());
  return majority(one_way, other_way, ~a.like(-0.0).bits()).reinterpret(a.dtype());
}

Value is_below_width(Value count) { return count.bits() < ir::bit_size(count.dtype()); }

// A count that a shift may take. Vector units shift all lanes by one count far faster than each by its own.
Value within_width(Value count) {
  return keeping_uniform(count, [](Value own) {
    return at_most(own.bits(), ir::bit_size(own.dtype()) - 1).reinterpret(own.dtype());
  });
}

// AVX2 shifts by any count as plait does. A constant is better left for LLVM to see.
std::optional<Value> native_shift(std::string instruction, Value x, Value count) {
  const int bits = ir::bit_size(x.dtype());
  const int width = std::min(x.target().has_avx512 ? 512 : 256, bits * x.context().lanes);
  const bool exists = bits == 32 || (bits == 64 && (instruction != "psrav" || width == 512));
  if (!x.target().has_avx2 || width < 256 || !exists || count.constant()) return std::nullopt;
  instruction = absl::StrCat("llvm.x86.", width == 512 ? "avx512." : "avx2.", instruction,
                             bits == 32 ? ".d." : ".q.", width);
  return call_intrinsic(x.context(), instruction, x.dtype(), {x, count});
}

Value power_by_squaring(Value base, Value exponent) {
  enum : uint8_t { kProduct, kSquare, kBitsLeft };
  const auto if_odd = [](Value bits, Value factor) { return select((bits & 1) != 0, factor, 1); };
  const auto step = [&](const State& state) {
    const Value square = state[kSquare] * state[kSquare];
    return State{state[kProduct] * if_odd(state[kBitsLeft], square), square, state[kBitsLeft] >> 1};
  };
  return iterate({if_odd(exponent, base), base, exponent >> 1}, step,
                 [](const State& state) { return state[kBitsLeft] != 0; })[kProduct];
}

Value sum_rounded_to_odd(Value a, Value b) {
  const auto [sum, error] = exact_sum(a, b);  // the error is NaN if the sum is not finite
  const Value is_inexact = abs(error) > 0;
  return to_odd(sum, is_inexact, is_inexact & ((error < 0) ^ (sum < 0)));
}

}  // namespace

Value maximum(Value a, Value b) { return extreme_of(Extreme::maximum, a, b); }
Value minimum(Value a, Value b) { return extreme_of(Extreme::minimum, a, b); }

Value shift_left(Value x, Value count) {
  if (const std::optional<Value> shifted = native_shift("psllv", x, count)) return *shifted;
  return select(is_below_width(count), x << within_width(count), 0);
}

Value shift_right(Value x, Value count) {
  if (const std::optional<Value> shifted =
          native_shift(ir::is_signed(x.dtype()) ? "psrav" : "psrlv", x, count))
    return *shifted;
  if (ir::is_signed(x.dtype())) return x >> within_width(count);
  return select(is_below_width(count), x >> within_width(count), 0);
}

Value integer_pow(Value base, Value exponent) {
  if (!ir::is_signed(base.dtype())) return power_by_squaring(base, exponent);
  const Value inverts = exponent < 0;
  const Value power = power_by_squaring(base, select(inverts, exponent & 1, exponent));
  return select(inverts & (base != 1) & (base != -1), 0, power);
}

Value exact_fma(Value a, Value b, Value c) {
  if (a.target().has_fma) return fma(a, b, c);
  if (a.dtype() == DType::f64) return call_libm("fma", std::array{a, b, c});
  const Value product = a.convert(DType::f64) * b.convert(DType::f64);
  return sum_rounded_to_odd(product, c.convert(DType::f64)).convert(DType::f32);
}

}  // namespace plait::codegen::math
