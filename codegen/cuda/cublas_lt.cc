#include "codegen/cuda/cublas_lt.h"

#include <type_traits>
#include <utility>

#include "ir/check.h"
#include "ir/literal.h"

namespace plait::codegen::cublas_lt {
namespace {

using enum ir::MatrixProduct::Buffer;
using enum ir::MatrixProduct::Size;
using ir::DType;

// The library's own numbers.
constexpr int32_t kF32 = 0, kF64 = 1, kF16 = 2, kBf16 = 14;
constexpr int32_t kComputeF32 = 68, kComputeF64 = 70, kComputeTf32 = 77;
constexpr int32_t kAsItIs = 0, kTranspose = 1;
// Its other epilogues are not plait's ops: its GELU is the tanh approximation, and its ReLU is not documented
// to keep a NaN.
constexpr int32_t kNoEpilogue = 1, kAddBias = 4;

static_assert(std::has_unique_object_representations_v<PlaitMatmul>,
              "padding would make an export's bytes vary");

int32_t type_of(DType dtype) {
  if (dtype == DType::f16) return kF16;
  if (dtype == DType::bf16) return kBf16;
  ir::check(is_float(dtype), "a library's product is of floats");
  return dtype == DType::f64 ? kF64 : kF32;
}

}  // namespace

// To a column-major library, each row-major matrix is its own transpose. So it is asked for the transposed
// result, which is the product of the transposed operands in the other order.
PlaitMatmul describe(const ir::MatrixProduct& product) {
  const int32_t operand = type_of(product.operand_dtype);
  const int bytes = byte_size(product.operand_dtype);
  const auto at = [&](ir::MatrixProduct::Size size) { return product.buffer_count() + size; };
  PlaitMatrix a{operand, bytes, kRight, at(kColumns), at(kDepth), at(kRightStride), at(kRightBatchStride)};
  PlaitMatrix b{operand, bytes, kLeft, at(kDepth), at(kRows), at(kLeftStride), at(kLeftBatchStride)};
  const PlaitMatrix d{type_of(product.result_dtype),
                      byte_size(product.result_dtype),
                      product.result_buffer(),
                      at(kColumns),
                      at(kRows),
                      at(kResultStride),
                      at(kResultBatchStride)};
  if (product.right_is_transposed) std::swap(a.rows, a.columns);
  if (product.left_is_transposed) std::swap(b.rows, b.columns);

  const DType sum = product.operand_dtype == DType::f64 ? DType::f64 : DType::f32;
  return {.one = ir::Literal::from_double(1, sum).bits,
          .compute_type = product.in_tf32     ? kComputeTf32
                          : sum == DType::f64 ? kComputeF64
                                              : kComputeF32,
          .scale_type = type_of(sum),
          .transform_of_a = product.right_is_transposed ? kTranspose : kAsItIs,
          .transform_of_b = product.left_is_transposed ? kTranspose : kAsItIs,
          .epilogue = product.has_bias ? kAddBias : kNoEpilogue,
          .batches = at(kBatches),
          .bias = product.has_bias ? int32_t{kBias} : -1,
          .matrices = {a, b, d}};
}

}  // namespace plait::codegen::cublas_lt
