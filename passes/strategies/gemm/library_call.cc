// The kernel that stands in for a library's product where the library is missing, or refuses.
#include <algorithm>
#include <utility>
#include <vector>

#include "ir/algebra/bounds.h"
#include "ir/check.h"
#include "passes/nest/nest_builder.h"
#include "passes/strategies/gemm/gpu.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using Size = ir::MatrixProduct::Size;
using enum ir::MatrixProduct::Buffer;
using enum ir::MatrixProduct::Size;

enum Variable : uint8_t { kBatch, kRow, kColumn, kStep };

// They only steer the choice of tiles.
constexpr int64_t kTypicalExtent = 1024;

// The sizes that must be multiples of a vector's length, if every row is to be made of whole, aligned
// vectors.
std::vector<Size> sizes_along_rows(const ir::MatrixProduct& product) {
  return {product.left_is_transposed ? kRows : kDepth,
          product.right_is_transposed ? kDepth : kColumns,
          kColumns,
          kLeftStride,
          kRightStride,
          kResultStride,
          kLeftBatchStride,
          kRightBatchStride,
          kResultBatchStride};
}

// The elements of an operand that one access may take: a vector's, or 1. It asks for no guard, since a kernel
// that seldom runs is not worth a second plan.
int access_length(const LibraryProduct& product, const ir::Target& target) {
  const int length = target.vector_bytes / byte_size(product.call.operand_dtype);
  const auto is_whole = [&](Size size) { return ir::is_multiple_of(product.sizes[size], length); };
  const auto is_aligned = [&](const LibraryProduct::Place& place) {
    return product.memories[place.memory].alignment >= target.vector_bytes &&
           ir::is_multiple_of(place.offset, length);
  };
  const bool has_vectors = std::ranges::all_of(sizes_along_rows(product.call), is_whole) &&
                           std::ranges::all_of(product.places, is_aligned);
  return has_vectors ? length : 1;
}

Nest nest_of(const ir::MatrixProduct& product, int length, ir::SizeOracle& sizes) {
  // Rounding a multiple of the length down changes nothing, and shows the lowering that it is one.
  const auto size = [&, whole = sizes_along_rows(product)](Size which) {
    const Expr given = Expr::size(which);
    return length > 1 && std::ranges::count(whole, which) > 0 ? floor_div(given, length) * length : given;
  };
  const auto index_of = [&](Size batch_stride, Size stride, Variable first, Variable second,
                            bool is_transposed) {
    if (is_transposed) std::swap(first, second);
    return Expr::variable(kBatch) * size(batch_stride) + Expr::variable(first) * size(stride) +
           Expr::variable(second);
  };
  const DType sum = product.operand_dtype == DType::f64 ? DType::f64 : DType::f32;
  const Nest::Memory operands{.dtype = product.operand_dtype,
                              .alignment = length * byte_size(product.operand_dtype)};
  std::vector memories(product.buffer_count(), operands);
  memories.back() = {.dtype = product.result_dtype,
                     .alignment = std::max(operands.alignment, byte_size(product.result_dtype))};
  NestBuilder builder({size(kBatches), size(kRows), size(kColumns), size(kDepth)}, std::move(memories),
                      sizes);
  const auto cast = [&](Nest::ValueId value, DType from, DType to) {
    return from == to
               ? value
               : builder.add({.kind = Kind::compute, .dtype = to, .op = ir::Op::cast, .operands = {value}});
  };
  const auto operand = [&](int memory, const Expr& index) {
    return cast(builder.add({.kind = Kind::load, .dtype = operands.dtype, .slot = memory, .index = index}),
                operands.dtype, sum);
  };
  const Nest::ValueId left =
      operand(kLeft, index_of(kLeftBatchStride, kLeftStride, kRow, kStep, product.left_is_transposed));
  const Nest::ValueId right =
      operand(kRight, index_of(kRightBatchStride, kRightStride, kStep, kColumn, product.right_is_transposed));
  const VariableSet results = VariableSet::below(kStep);
  Nest::ValueId total = builder.add(
      {.kind = Kind::reduce,
       .dtype = sum,
       .reduction = {.combiner = ir::Combiner::dot, .loops = VariableSet::of(kStep), .within = results},
       .operands = {left, right}});
  if (product.has_bias) {
    const Nest::ValueId bias = operand(kBias, Expr::variable(kColumn));
    total = builder.add({.kind = Kind::compute, .dtype = sum, .op = ir::Op::add, .operands = {total, bias}});
  }
  builder.add(Nest::Store{.memory = product.result_buffer(),
                          .index = index_of(kResultBatchStride, kResultStride, kRow, kColumn, false),
                          .value = cast(total, sum, product.result_dtype),
                          .loops = results});
  return std::move(builder).finish();
}

}  // namespace

LoweredNest lower_fallback(const LibraryProduct& product, const ir::Target& target) {
  std::vector<int64_t> typical(ir::MatrixProduct::kSizes, kTypicalExtent);
  typical[kBatches] = 1;
  ir::SizeOracle sizes(std::move(typical), ir::SizeOracle::Guards::none);
  const Nest nest = nest_of(product.call, access_length(product, target), sizes);
  NestPlan tiled;
  add_tiled_product(tiled, nest, target, sizes);
  LoweredNest lowered = lower(std::get<ir::Schedule>(tiled.launches[0].code), target, sizes);
  ir::check(std::ranges::is_sorted(lowered.memories),
            "a fallback takes its buffers in the order of its call");
  lowered.kernel.size_count = ir::MatrixProduct::kSizes;
  return lowered;
}

}  // namespace plait::passes
