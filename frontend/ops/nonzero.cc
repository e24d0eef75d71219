// The positions of the elements that are not zero.
#include "frontend/ops/nonzero.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include <plait/creation.h>
#include <plait/indexing.h>
#include <plait/ordering.h>

#include "frontend/engine/failure.h"
#include "frontend/function/recording.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

constexpr int kFlagsInAWord = 64;

// A bit for each of 64 bytes, the first lowest: whether it is not zero.
uint64_t as_bits(const std::byte* flags) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kLowBits = 0x7f7f7f7f7f7f7f7f;
  constexpr uint64_t kTopBitsToTopByte = 0x0002040810204081;
  uint64_t bits = 0;
  for (int first = 0; first < kFlagsInAWord; first += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, flags + first, sizeof(eight));
    const uint64_t top_bits = (((eight & kLowBits) + kLowBits) | eight) & ~kLowBits;
    bits |= (top_bits * kTopBitsToTopByte >> 56) << first;
  }
  return bits;
}

// It needs no kernel to be compiled for each count, and its time follows the count.
Tensor positions_on_host(const Call& call, const Tensor& flags) {
  const std::vector<std::byte> bytes = flags.to_bytes(call.caller);
  std::vector<uint64_t> words;
  words.reserve(bytes.size() / kFlagsInAWord + 1);
  const std::byte* next = bytes.data();
  for (; bytes.data() + bytes.size() - next >= kFlagsInAWord; next += kFlagsInAWord)
    words.push_back(as_bits(next));
  std::array<std::byte, kFlagsInAWord> rest{};
  std::copy(next, bytes.data() + bytes.size(), rest.begin());
  words.push_back(as_bits(rest.data()));

  int64_t count = 0;
  for (const uint64_t word : words) count += word == 0 ? 0 : std::popcount(word);
  std::vector<int64_t> positions(count);
  auto position = positions.begin();
  for (int64_t word = 0; word < std::ssize(words); ++word) {
    for (uint64_t bits = words[word]; bits != 0; bits &= bits - 1)
      *position++ = word * kFlagsInAWord + std::countr_zero(bits);
  }
  return from_vector(std::move(positions), {count}, call.caller);
}

// The k-th is where the running count first exceeds k. Only the total comes to the host.
Tensor positions_on_device(const Call& call, const Tensor& flags) {
  const Tensor counts = cumsum({flags.flatten(0, -1, call.caller), call.caller}, 0).eval(call.caller);
  const int64_t total = counts[-1].item<int64_t>(call.caller);
  const Tensor ordinals = Term::iota(call, total, flags.device()).tensor();
  return searchsorted({counts, call.caller}, ordinals, Side::right).eval(call.caller);
}

// A call counts the elements, and measures that. On the CPU each position is then written to its place, in
// one pass.
Tensor positions_when_called(const Call& call, const Tensor& flags) {
  const Extent elements = detail::element_count(flags.shape());
  const Term is_set(call, detail::record_reshape(flags, {elements}, call.caller));
  // Each cast is an op of its own, so that only the flags are kept while the count is read.
  const Term ones = is_set.cast(i64);
  const Extent total = detail::measured_extent(
      call, ones.reduce(ir::Combiner::sum, ir::VariableSet::of(0), KeepDims::no).tensor());
  call.require<ShapeError>(elements - total, [] { return "more elements are counted than there are"; });
  const Term counts(call, detail::record_scan(ir::Combiner::sum, is_set.cast(i64).tensor(), 0, call.caller));
  if (flags.device() != cpu)
    return searchsorted({counts.tensor(), call.caller}, Term::iota(call, total, flags.device()).tensor(),
                        Side::right);
  Tensor positions = ones.constant(0, {total}).tensor();
  const Tensor places = where(is_set, counts + -1, counts.constant(-1)).tensor();
  detail::record_scatter(ir::Op::scatter, positions, {.starts = {0}, .mappings = {{1, 0, 1}}},
                         Term::iota(call, elements, cpu).tensor(), {&places, 1}, call.caller);
  return positions;
}

Tensor flat_positions(const Call& call, const Tensor& flags) {
  if (detail::TensorAccess::node(flags)->is_traced) return positions_when_called(call, flags);
  if (detail::same(detail::element_count(flags.shape()), 0))
    return Term::iota(call, 0, flags.device()).tensor();
  return with_public_errors(call, [&] {
    return flags.device() == cpu ? positions_on_host(call, flags) : positions_on_device(call, flags);
  });
}

}  // namespace

Tensors nonzero(Arg x) {
  const Call call{"nonzero", x.caller()};
  const Tensor& given = call.defined(x.tensor());
  if (given.ndim() == 0) call.fail<ShapeError>(describe(given), " has no axes: use reshape({1})");
  return positions_of_nonzero(call, given);
}

Tensors detail::positions_of_nonzero(const Call& call, const Tensor& x) {
  Term rest(call, flat_positions(call, cast(call, x, boolean)));
  Tensors positions(x.ndim());
  for (int axis = x.ndim() - 1; axis > 0; --axis) {
    const Term extent(call, filled_with(call, {x.extent(axis), call.caller}, i64, {}, x.device()));
    const Term quotient = rest.apply(ir::Op::floor_div, extent);
    positions[axis] = (rest - quotient * extent).tensor();
    rest = quotient;
  }
  positions[0] = rest.tensor();
  return positions;
}

}  // namespace plait
