#include <array>
#include <numbers>
#include <string_view>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

using std::numbers::pi;

// An angle as a whole number of quarter turns, and the sine and cosine of what is left.
struct Reduced {
  Value quarters;  // an integer, right in its low two bits
  Value sine;
  Value cosine;
};

Reduced reduce(Value x) {
  const Whole n = nearest_whole(x, 2 / pi);
  Value r = x;
  for (const double part : kHalfPiParts.of(x)) r = fma(n.value, -part, r);
  const Value square = r * r;
  return {n.biased - exponent_bias(x), odd_polynomial(r, kSin), fma(square, polynomial(square, kCos), 1)};
}

// Three parts of pi / 2 are too few for a huge angle.
Value unless_huge(Value x, Value result, std::string_view libm_name) {
  const Value is_huge = abs(x) > (is_f32(x) ? 0x1p17 : 0x1p30);
  return select_rarely(is_huge, [&] { return call_libm(libm_name, std::array{x}); }, result);
}

Value sine_after_quarters(const Reduced& angle, int extra_quarters) {
  const Value quarters = angle.quarters + extra_quarters;
  const Value value = select((quarters & 1) == 0, angle.sine, angle.cosine);
  const Value sign = (quarters & 2) << (ir::bit_size(value.dtype()) - 2);
  return (value.bits() ^ sign).reinterpret(value.dtype());
}

}  // namespace

Value sin(Value x) { return unless_huge(x, sine_after_quarters(reduce(x), 0), "sin"); }
Value cos(Value x) { return unless_huge(x, sine_after_quarters(reduce(x), 1), "cos"); }

Value tan(Value x) {
  const auto [quarters, sine, cosine] = reduce(x);
  const Value is_even = (quarters & 1) == 0;
  return unless_huge(x, select(is_even, sine, -cosine) / select(is_even, cosine, sine), "tan");
}

Value atan(Value x) {
  const Value is_steep = abs(x) > 1;
  const Value angle = odd_polynomial(select(is_steep, 1 / x, x), kAtan);
  return select(is_steep, copysign(pi / 2, x) - angle, angle);
}

}  // namespace plait::codegen::math
