// The draws whose elements are independent. Each is an elementwise formula of random words.
#include <numbers>

#include <plait/random.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/random_words.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::RandomWords, detail::Term, detail::describe;
using ir::Op;

void check_floats(const Call& call, const Shape& shape, DType dtype) {
  call.check_shape(shape, dtype);
  if (!detail::is_float(dtype))
    call.fail<DTypeError>("it draws floats, not ", describe(dtype), ": randint draws integers");
}

void check_integers(const Call& call, int64_t low, int64_t high, const Shape& shape, DType dtype) {
  call.check_shape(shape, dtype);
  if (detail::is_inexact(dtype))
    call.fail<DTypeError>("it draws integers, not ", describe(dtype), ": convert them with astype");
  if (low >= high) call.fail<Error>("there is no integer from ", low, " up to but not including ", high);
  const ir::DType type = detail::to_ir(dtype);
  const bool fits = low >= ir::Literal::lowest(type).to_int() &&
                    (dtype == u64 || high - 1 <= ir::Literal::highest(type).to_int());
  if (!fits)
    call.fail<DTypeError>("the integers from ", low, " to ", high - 1, " do not all fit ", describe(dtype));
}

// By Box and Muller's transform, which needs no rejection and so no branch.
Tensor normal(const Term& key, const Shape& shape, DType dtype) {
  const RandomWords words(key, shape);
  const DType working = detail::working_dtype(dtype);
  const Term radius = (words.exponential(working) * 2).apply(Op::sqrt);
  const Term angle = words.uniform(working, 2) * (2 * std::numbers::pi);
  return (radius * angle.apply(Op::cos)).cast(dtype).tensor();
}

// floor(fraction * range), by long multiplication in base 2^32. The fraction has 32 bits more than the range,
// so no integer is likelier than another by more than one part in 2^32.
Term below(const Term& key, uint64_t range, const Shape& shape) {
  constexpr uint64_t kLowHalf = 0xFFFFFFFF;
  const RandomWords words(key, shape);
  const Term shift = key.constant(32);
  const Term mask = key.constant(kLowHalf);
  const auto carry = [&](const Term& x) { return x.apply(Op::shift_right, shift); };
  const auto digit = [&](uint64_t value) { return key.scalar({ir::DType::u32, value}).cast(u64); };

  const Term first = words.word(0).cast(u64);
  const Term second = words.word(1).cast(u64);
  const Term low = digit(range & kLowHalf);
  if (range <= kLowHalf) return carry(first * low + carry(second * low));

  const Term third = words.word(2).cast(u64);
  const Term high = digit(range >> 32);
  const Term middle = second * low + carry(third * low);
  const Term top = first * low + carry(middle);
  const Term lower_sum = third * high + (middle & mask);
  const Term upper_sum = second * high + (top & mask) + carry(lower_sum);
  return first * high + carry(top) + carry(upper_sum);
}

Tensor integers(const Term& key, int64_t low, int64_t high, const Shape& shape, DType dtype) {
  const auto start = static_cast<uint64_t>(low);
  const Term offset = below(key, static_cast<uint64_t>(high) - start, shape);
  return (offset + key.scalar({ir::DType::u64, start})).cast(dtype).tensor();
}

}  // namespace

void manual_seed(uint64_t seed) { detail::restart_keys(seed); }

Tensor random_key(uint64_t seed, Device device, Caller caller) {
  Call{"random_key", caller}.check_device(device);
  return detail::record_scalar({ir::DType::u64, seed}, {}, device);
}

// Left pending, the keys of a loop would be one long chain, and each kernel would take a piece of its own.
Tensor split_key(Arg key, Extent count) {
  return derived_keys(given_key(Call{"split_key", key.caller()}, key.tensor()), count).tensor().eval();
}

Tensor rand(const Shape& shape, std::optional<DType> given, Device device, Caller caller) {
  const Call call{"rand", caller};
  const DType dtype = given.value_or(default_float());
  check_floats(call, shape, dtype);
  return RandomWords(next_key(call, device), shape).uniform(dtype).tensor();
}

Tensor rand(Arg key, const Shape& shape, std::optional<DType> given) {
  const Call call{"rand", key.caller()};
  const DType dtype = given.value_or(default_float());
  check_floats(call, shape, dtype);
  return RandomWords(given_key(call, key.tensor()), shape).uniform(dtype).tensor();
}

Tensor randn(const Shape& shape, std::optional<DType> given, Device device, Caller caller) {
  const Call call{"randn", caller};
  const DType dtype = given.value_or(default_float());
  check_floats(call, shape, dtype);
  return normal(next_key(call, device), shape, dtype);
}

Tensor randn(Arg key, const Shape& shape, std::optional<DType> given) {
  const Call call{"randn", key.caller()};
  const DType dtype = given.value_or(default_float());
  check_floats(call, shape, dtype);
  return normal(given_key(call, key.tensor()), shape, dtype);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype, Device device, Caller caller) {
  const Call call{"randint", caller};
  check_integers(call, low, high, shape, dtype);
  return integers(next_key(call, device), low, high, shape, dtype);
}

Tensor randint(Arg key, int64_t low, int64_t high, const Shape& shape, DType dtype) {
  const Call call{"randint", key.caller()};
  check_integers(call, low, high, shape, dtype);
  return integers(given_key(call, key.tensor()), low, high, shape, dtype);
}

}  // namespace plait
