#include "frontend/ops/random_words.h"

#include <atomic>
#include <cmath>
#include <random>

#include "frontend/ops/promotion.h"
#include "frontend/record.h"
#include "frontend/tracing.h"
#include "ir/float_format.h"
#include "ir/philox.h"
#include "runtime/fork.h"

namespace plait::detail {
namespace {

using ir::Op;

// Draws use the streams below it.
constexpr int kKeyStream = 4;

// A draw beside manual_seed on another thread may pair either seed with either count.
constinit std::atomic<bool> is_seeded = false;
constinit std::atomic<uint64_t> chosen_seed = 0;
constinit std::atomic<uint64_t> keys_taken = 0;

struct SystemSeed {
  uint64_t value = [] {
    std::random_device source;
    return std::uniform_int_distribution<uint64_t>()(source);
  }();
};

uint64_t current_seed() {
  if (is_seeded.load(std::memory_order_acquire)) return chosen_seed.load(std::memory_order_relaxed);
  return runtime::per_process<SystemSeed>().value;
}

// A draw has no recipe: in f64 the same key gives other numbers.
Term as_drawn(const Term& bits, DType dtype) {
  return {bits.call(), cast_as_asked(bits.call(), bits.tensor(), dtype)};
}

}  // namespace

Term given_key(const Call& call, const Tensor& key) {
  if (call.defined(key).dtype() != u64 || key.ndim() != 0) {
    constexpr std::string_view kHint =
        " is no key: a key is u64[], from random_key or an element of split_key";
    if (key.dtype() != u64) call.fail<DTypeError>(describe(key), std::string(kHint));
    call.fail<ShapeError>(describe(key), std::string(kHint));
  }
  return {call, key};
}

Term next_key(const Call& call, Device device) {
  call.check_device(device);
  if (Trace::current() != nullptr && Trace::current()->kind() != Trace::Kind::function) {
    call.fail<Error>(
        "inside a loop, a branch or a map a draw must take a key first, or it would repeat its values: "
        "make a key for each step with split_key, and take the step's own");
  }
  if (Trace::current() != nullptr) {
    call.fail<Error>(
        "inside trace a draw must take a key first, or every call would repeat its values: make "
        "the key an argument, with Spec{u64, {}}");
  }
  const uint64_t seed = current_seed();
  const uint64_t number = keys_taken.fetch_add(1, std::memory_order_relaxed);
  const uint64_t key =
      uint64_t{ir::philox(seed, kKeyStream, number)} << 32 | ir::philox(seed, kKeyStream + 1, number);
  return {call, record_scalar({ir::DType::u64, key}, {}, device)};
}

void restart_keys(uint64_t seed) {
  chosen_seed.store(seed, std::memory_order_relaxed);
  is_seeded.store(true, std::memory_order_release);
  keys_taken.store(0, std::memory_order_relaxed);
}

Term derived_keys(const Term& key, Extent count) {
  key.call().check_shape({count}, u64);
  return RandomWords(key, {count}).pair(kKeyStream);
}

RandomWords::RandomWords(const Term& key, const Shape& shape)
    : key_(key.bitcast(i64)),
      positions_(key.call(),
                 record_reshape(Term::iota(key.call(), element_count(shape), key.tensor().device()).tensor(),
                                shape, key.call().caller)) {}

Term RandomWords::word(int stream) const {
  const Call& call = key_.call();
  const Term number = key_.constant(stream);
  return {call, record_elementwise(Op::philox, u32, positions_.shape(),
                                   {&key_.tensor(), &number.tensor(), &positions_.tensor()}, call.caller)};
}

Term RandomWords::pair(int stream) const {
  const Term high = word(stream).cast(u64);
  return high.apply(Op::shift_left, high.constant(32)) | word(stream + 1).cast(u64);
}

Term RandomWords::uniform(DType dtype, int stream) const {
  const int bits = ir::format_of(to_ir(dtype)).fraction_bits + 1;
  const Term all = dtype == f64 ? pair(stream) : word(stream);
  const int width = byte_size(all.dtype());
  // Processors convert signed integers fastest. Nothing here rounds, so no value reaches 1.
  const Term kept = all.apply(Op::shift_right, all.constant(8 * width - bits)).bitcast(signed_dtype(width));
  return (as_drawn(kept, working_dtype(dtype)) * std::ldexp(1.0, -bits)).cast(dtype);
}

Term RandomWords::exponential(DType dtype) const {
  const Term all = dtype == f64 ? pair(0) : word(0);
  const double unit = std::ldexp(1.0, -8 * byte_size(all.dtype()));
  return -((as_drawn(all, dtype) + 0.5) * unit).apply(Op::log);
}

}  // namespace plait::detail
