// The kernel that stands in for a library's product where the library is missing, or refuses.
#include <utility>
#include <vector>

#include "passes/nest/nest_builder.h"
#include "passes/strategies/gemm/gpu.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using enum ir::MatrixProduct::Argument;

enum Variable : uint8_t { kBatch, kRow, kColumn, kStep };

// They only steer the choice of tiles.
constexpr int64_t kTypicalExtent = 1024;

Expr size(ir::MatrixProduct::Argument argument) {
  return Expr::size(argument - ir::MatrixProduct::kMatrices);
}

Expr index_of(ir::MatrixProduct::Argument batch_stride, ir::MatrixProduct::Argument stride, Variable first,
              Variable second, bool is_transposed) {
  if (is_transposed) std::swap(first, second);
  return Expr::variable(kBatch) * size(batch_stride) + Expr::variable(first) * size(stride) +
         Expr::variable(second);
}

Nest nest_of(const ir::MatrixProduct& product, ir::SizeOracle& sizes) {
  const DType sum = product.operand_dtype == DType::f64 ? DType::f64 : DType::f32;
  const Nest::Memory operands{.dtype = product.operand_dtype, .alignment = byte_size(product.operand_dtype)};
  const Nest::Memory result{.dtype = product.result_dtype, .alignment = byte_size(product.result_dtype)};
  NestBuilder builder({size(kBatches), size(kRows), size(kColumns), size(kDepth)},
                      {operands, operands, result}, sizes);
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
  const Nest::ValueId dot = builder.add(
      {.kind = Kind::reduce,
       .dtype = sum,
       .reduction = {.combiner = ir::Combiner::dot, .loops = VariableSet::of(kStep), .within = results},
       .operands = {left, right}});
  builder.add(Nest::Store{.memory = kResult,
                          .index = index_of(kResultBatchStride, kResultStride, kRow, kColumn, false),
                          .value = cast(dot, sum, product.result_dtype),
                          .loops = results});
  return std::move(builder).finish();
}

}  // namespace

LoweredNest lower_fallback(const ir::MatrixProduct& product, const ir::Target& target) {
  std::vector<int64_t> typical(ir::MatrixProduct::kSizes, kTypicalExtent);
  typical[kBatches - ir::MatrixProduct::kMatrices] = 1;
  ir::SizeOracle sizes(std::move(typical), ir::SizeOracle::Guards::none);
  const Nest nest = nest_of(product, sizes);
  NestPlan tiled;
  add_tiled_product(tiled, nest, target, sizes);
  LoweredNest lowered = lower(std::get<ir::Schedule>(tiled.launches[0].code), target, sizes);
  lowered.kernel.size_count = ir::MatrixProduct::kSizes;
  return lowered;
}

}  // namespace plait::passes
