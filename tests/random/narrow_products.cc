// Products of narrow operands: bf16, small integers, and quantized weights in the ways that users spell them.
#include <algorithm>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// Any bit pattern of an integer, so that sums would saturate a narrow accumulator.
Value stored(Call& call, const Extents& shape, DType dtype) {
  const int seed = call.random.below(100);
  const bool is_float = dtype == f32 || dtype == f16 || dtype == bf16;
  const Elements elements = is_float ? Elements::ordinary : Elements::extreme;
  return {random_tensor(shape, dtype, seed, elements).to(call.device),
          Substitute("random_tensor($0, $1, $2, Elements::$3)", spell(shape), spell(dtype), seed,
                     is_float ? "ordinary" : "extreme")};
}

Value cast(const Value& x, DType dtype) {
  return {x.tensor.astype(dtype), Substitute("($0).astype($1)", x.code, spell(dtype))};
}
Value reshaped(const Value& x, const Extents& shape) {
  return {x.tensor.reshape(shape), Substitute("($0).reshape($1)", x.code, spell(shape))};
}

// Codes of 4 bits, [outer, groups, group, inner], which are packed along the group.
Value nibbles(Call& call, Extents shape) {
  const Extents whole = shape;
  const int spelling = call.random.below(shape[2] % 8 == 0 ? 5 : 4);
  shape[2] /= spelling == 4 ? 8 : 2;
  const Value packed = stored(call, shape,
                              spelling == 4   ? call.random.pick({u32, i32})
                              : spelling == 3 ? i8
                                              : u8);
  const Tensor& p = packed.tensor;
  const auto spelled = [&](const Tensor& codes, const char* code) {
    return reshaped({codes, Substitute(code, packed.code)}, whole);
  };
  if (spelling == 0) return spelled(stack({p & 15, p >> 4}, 3), "stack({$0 & 15, $0 >> 4}, 3)");
  if (spelling == 1) return spelled(concat({p >> 4, p & 15}, 2), "concat({$0 >> 4, $0 & 15}, 2)");
  if (spelling == 2)
    return spelled(stack({p % 16, floor_divide(p, 16)}, 3), "stack({$0 % 16, floor_divide($0, 16)}, 3)");
  if (spelling == 3)
    return spelled(concat({(p << 4) >> 4, p >> 4}, 2), "concat({($0 << 4) >> 4, $0 >> 4}, 2)");
  return spelled((p.unsqueeze(3) >> arange(0, 32, 4, p.dtype(), call.device).reshape({8, 1})) & 15,
                 "($0.unsqueeze(3) >> arange(0, 32, 4, $0.dtype()).reshape({8, 1})) & 15");
}

// As f32, less a zero point, or looked up in a table.
Value levels(Call& call, const Value& codes, const Extents& of_groups) {
  const Value floats = cast(codes, f32);
  switch (call.random.below(5)) {
    case 0:
      return {floats.tensor - 8, floats.code + " - 8"};
    case 1: {
      const Value bytes = cast(codes, i8);
      return cast({bytes.tensor - 8, bytes.code + " - 8"}, f32);
    }
    case 2: {
      const Value zeros = cast(stored(call, of_groups, u8), f32);
      return {floats.tensor - zeros.tensor, floats.code + " - " + zeros.code};
    }
    case 3: {
      const Value table = stored(call, {16}, f32), indices = cast(codes, i32);
      return {take(table.tensor, indices.tensor & 15),
              Substitute("take($0, $1 & 15)", table.code, indices.code)};
    }
    default:
      return floats;
  }
}

// [columns, depth], stored either way round, with a scale for each group of the depth.
Value quantized_weight(Call& call, int64_t columns, int64_t depth, int64_t group) {
  const bool is_transposed = call.random.one_in(3);
  const Extents shape = {is_transposed ? 1 : columns, depth / group, group, is_transposed ? columns : 1};
  const Extents of_groups = {shape[0], shape[1], 1, shape[3]};
  const Value values = group % 2 == 0 && !call.random.one_in(3)
                           ? levels(call, nibbles(call, shape), of_groups)
                           : cast(stored(call, shape, call.random.pick({i8, i8, u8})), f32);
  const Value scales = cast(stored(call, of_groups, call.random.pick({f16, f32})), f32);
  const Value weight =
      reshaped({values.tensor * scales.tensor, Substitute("($0) * $1", values.code, scales.code)},
               is_transposed ? Extents{depth, columns} : Extents{columns, depth});
  return is_transposed ? Value{weight.tensor.t(), weight.code + ".t()"} : weight;
}

// The interpreter takes the terms one at a time, and a matrix-vector kernel needs a large matrix.
int64_t column_count(Call& call) {
  const int64_t depth = call.size(-1);
  const int64_t rows = call.count() / depth;
  // With so many rows, the weight may be the small operand.
  const bool is_narrow = call.count() >= 16'500 && rows >= 64 && !call.random.one_in(4);
  const int64_t least = rows <= 8 ? 16'500 / depth + 17 : 17;
  const int64_t columns = is_narrow ? call.random.pick({1, 1, 3, 4, 9}) : least + call.random.below(50);
  require(columns * call.count() <= 1'500'000);
  return !is_narrow && call.random.one_in(2) ? (columns + 15) / 16 * 16 : columns;
}

Value product(const Value& x, const Value& weight) {
  return {.tensor = linear(x.tensor, weight.tensor),
          .code = Substitute("linear($0, $1)", x.code, weight.code),
          .depends_on_order = is_float(x.tensor)};
}

Value times_quantized(Call& call) {
  require(call.rank() > 0 && call.count() > 0 && call.tensor().dtype() == f32);
  const int64_t depth = call.size(-1);
  int64_t group = call.random.pick({4, 8, 8, 16, 32, 32, 32, 64, 96});
  if (depth % group != 0 || call.random.one_in(6)) group = depth;
  const Value weight = quantized_weight(call, column_count(call), depth, group);
  if (call.random.one_in(2)) return product({call.tensor(), call.name()}, weight);
  const int64_t own = depth % 32 == 0 && call.random.one_in(2) ? 32 : group;
  return product({fake_quantize(call.tensor(), {.group = own}),
                  Substitute("fake_quantize($0, {.group = $1})", call.name(), own)},
                 weight);
}

// Both are widened to the dtype that the product sums in.
Value times_narrow(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  const DType own = call.tensor().dtype();
  require(own == bf16 || own == i8 || own == u8 || own == i16);
  const DType other =
      own == bf16 ? call.random.pick({bf16, bf16, bf16, i8}) : call.random.pick({own, own, i8, u8});
  const DType wide = own == bf16 || call.random.one_in(4) ? f32 : i32;
  const int64_t columns = column_count(call);
  const bool is_transposed = call.random.one_in(2);
  const Value matrix =
      stored(call, is_transposed ? Extents{call.size(-1), columns} : Extents{columns, call.size(-1)}, other);
  return product(cast({call.tensor(), call.name()}, wide),
                 cast(is_transposed ? Value{matrix.tensor.t(), matrix.code + ".t()"} : matrix, wide));
}

}  // namespace

std::span<const Operation> narrow_products() {
  static const std::vector<Operation> table = {
      {"multiply by quantized weights", Arity::one, 1, times_quantized},
      {"multiply narrow operands", Arity::one, 1, times_narrow},
  };
  return table;
}

}  // namespace plait::fuzz
