// Every format ends in the same formula: integer codes [rows, groups, group] as f32, times a scale for each
// group, less an offset for each group if it has one. A block of 32 is one group, and a block of 256 several.
#include "frontend/io/gguf_blocks.h"

#include <optional>

#include <plait/creation.h>
#include <plait/manipulation.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/ops/bit_fields.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

// A tensor's blocks. Every term that it takes or gives begins with the axes [rows, blocks].
class Blocks {
 public:
  Blocks(const Call& call, const GgufEntry& entry, const Storage& bytes)
      : call_(call),
        entry_(entry),
        bytes_(bytes),
        blocks_(entry.type.shape.back() / entry.block_elements),
        rows_(static_cast<int64_t>(entry.end - entry.begin) / entry.block_bytes / blocks_) {}

  // The array that starts at that byte of each block.
  Term field(int64_t offset, DType dtype, std::initializer_list<int64_t> extents) const {
    const int64_t step = entry_.block_bytes / ir::byte_size(to_ir(dtype));
    std::vector<int64_t> strides;
    int64_t stride = 1;
    for (auto extent = std::rbegin(extents); extent != std::rend(extents); stride *= *extent++)
      strides.insert(strides.begin(), stride);
    strides.insert(strides.begin(), {blocks_ * step, step});
    return {call_, from_storage(bytes_, dtype, shape(extents), Strides(strides), offset, call_.caller)};
  }
  Term half(int64_t offset) const { return field(offset, f16, {1}).cast(f32); }

  // With one axis for all that belongs to a block.
  Term flat(const Term& x) const { return x.reshape(shape({x.tensor().numel() / (rows_ * blocks_)})); }

  Term joined(const Term& first, const Term& second) const {
    return {call_, concat({first.tensor(), second.tensor()}, -1, call_.caller)};
  }

  // The scales and the offsets have one element for each group of codes.
  Tensor scaled(const Term& codes, const Term& scales, const std::optional<Term>& offsets = none) const {
    const int64_t groups = scales.tensor().numel() / rows_;
    const int64_t group = entry_.type.shape.back() / groups;
    Term values = codes.reshape({rows_, groups, group}).cast(f32) * scales.reshape({rows_, groups, 1});
    if (offsets) values = values - offsets->reshape({rows_, groups, 1});
    return values.reshape(entry_.type.shape).tensor();
  }

 private:
  Shape shape(std::initializer_list<int64_t> extents) const {
    std::vector<int64_t> all = {rows_, blocks_};
    all.insert(all.end(), extents);
    return all;
  }

  Call call_;
  const GgufEntry& entry_;
  const Storage& bytes_;
  int64_t blocks_;
  int64_t rows_;
};

// The 32 codes in 16 bytes. The low halves of the bytes come first.
Term nibbles(const Blocks& blocks, int64_t offset) {
  return blocks.flat(bit_fields(blocks.field(offset, u8, {16}), 4, 2));
}

// The fifth bits of 32 codes, and then their nibbles. A u16 of the bits goes with each 16 nibbles.
Term five_bit_codes(const Blocks& blocks, int64_t offset) {
  const Term fifth_bits = blocks.flat(bit_fields(blocks.field(offset, u16, {2}), 1, 3));
  return nibbles(blocks, offset + 4) | shifted_left(fifth_bits, 4).cast(u8);
}

// Q4_K and Q5_K start with two halves, which multiply eight scales and eight offsets of 6 bits each. The
// first four of each kind are the low bits of four bytes. The last four have the two spare bits of those
// bytes on top, and share another four bytes for their low nibbles.
Tensor scaled_by_six_bits(const Blocks& blocks, const Term& codes) {
  const Term nibbles = blocks.field(12, u8, {4});
  const auto factors = [&](int64_t offset, const Term& low_bits) {
    const Term bytes = blocks.field(offset, u8, {4});
    return blocks.joined(low_bits_of(bytes, 6), low_bits | shifted_left(shifted_right(bytes, 6), 4))
        .cast(f32);
  };
  return blocks.scaled(codes, blocks.half(0) * factors(4, low_bits_of(nibbles, 4)),
                       blocks.half(2) * factors(8, shifted_right(nibbles, 4)));
}

// Each run of 32 bytes holds two groups.
Term nibbles_of_eight_groups(const Blocks& blocks, int64_t offset) {
  return blocks.flat(bit_fields(blocks.field(offset, u8, {4, 32}), 4, 3));
}

Tensor unpack_q5_k(const Blocks& blocks) {
  const Term fifth_bits = blocks.flat(bit_fields(blocks.field(16, u8, {32}), 1, 2));
  return scaled_by_six_bits(blocks, nibbles_of_eight_groups(blocks, 48) | shifted_left(fifth_bits, 4));
}

// Each half of a block has 64 bytes of nibbles and 32 bytes of the top two bits. Its groups have 16 codes.
Tensor unpack_q6_k(const Blocks& blocks) {
  const Term low = blocks.flat(bit_fields(blocks.field(0, u8, {2, 64}), 4, 3));
  const Term high = blocks.flat(bit_fields(blocks.field(128, u8, {2, 32}), 2, 3));
  return blocks.scaled(unbiased(low | shifted_left(high, 4), 32),
                       blocks.half(208) * blocks.field(192, i8, {16}).cast(f32));
}

}  // namespace

Tensor unpack_blocks(const Call& call, const GgufEntry& entry, const Storage& bytes) {
  const laziness::Unpacking unpacking;
  const Blocks blocks(call, entry, bytes);
  switch (entry.format) {
    case BlockFormat::q8_0:
      return blocks.scaled(blocks.field(2, i8, {32}), blocks.half(0));
    case BlockFormat::q4_0:
      return blocks.scaled(unbiased(nibbles(blocks, 2), 8), blocks.half(0));
    case BlockFormat::q4_1:
      return blocks.scaled(nibbles(blocks, 4), blocks.half(0), -blocks.half(2));
    case BlockFormat::q5_0:
      return blocks.scaled(unbiased(five_bit_codes(blocks, 2), 16), blocks.half(0));
    case BlockFormat::q5_1:
      return blocks.scaled(five_bit_codes(blocks, 4), blocks.half(0), -blocks.half(2));
    case BlockFormat::q4_k:
      return scaled_by_six_bits(blocks, nibbles_of_eight_groups(blocks, 16));
    case BlockFormat::q5_k:
      return unpack_q5_k(blocks);
    case BlockFormat::q6_k:
      return unpack_q6_k(blocks);
    case BlockFormat::plain:
      break;
  }
  ir::fail("a plain tensor has no blocks");
}

}  // namespace plait::detail
