// Calls of a library's routines, which a plan makes as it does launches.
//
// To add a routine, give it a struct here and a place in Routine. The compiler then points to the functions
// that name it, verify its arguments, and describe it to an export. Backend::load_routine finds it for the
// JIT.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.h"
#include "ir/linalg.h"

namespace plait::ir {

// result[batch, row, column] is the sum over the depth of left[batch, row, depth] * right[batch, depth,
// column], plus bias[column] if there is one. It is summed in f32, or in f64 for operands of f64, and rounded
// once. The result overlaps no other buffer.
struct MatrixProduct {
  // The call's arguments are the buffers that it reads, its result, and then its sizes.
  enum Buffer : uint8_t { kLeft, kRight, kBias };
  // A matrix's last axis is adjacent in memory, and the other has the matrix's stride. A transposed one has
  // them the other way round. Strides count elements.
  enum Size : uint8_t {
    kBatches,
    kRows,
    kColumns,
    kDepth,
    kLeftStride,
    kRightStride,
    kResultStride,
    kLeftBatchStride,
    kRightBatchStride,
    kResultBatchStride,
  };
  static constexpr int kMatrices = 3;
  static constexpr int kSizes = kResultBatchStride + 1;
  // cuBLASLt may choose a kernel that loads this many bytes of the bias at once, whatever its address is.
  static constexpr int kBiasAlignment = 16;

  DType operand_dtype = DType::f32;  // a float
  DType result_dtype = DType::f32;   // the operands', or f32 for halves
  bool left_is_transposed = false;
  bool right_is_transposed = false;
  bool in_tf32 = false;   // f32 operands may first be rounded to 11 significant bits
  bool has_bias = false;  // Its elements are adjacent, and of the operands' dtype, as the result's then are.

  int buffer_count() const { return kMatrices + int{has_bias}; }
  int result_buffer() const { return buffer_count() - 1; }
  bool operator==(const MatrixProduct&) const = default;
};

// Such as "bf16 by transposed bf16 to f32", or "f16 by f16 plus a bias to f16".
std::string to_string(const MatrixProduct& product);

// A linalg node, by LAPACK. The call's buffers are the operands' first elements, the results, and the status
// word if it is checked. Its sizes are m, n, k and the batch's extents, and then each operand's strides,
// which count real numbers and have any sign. The results are row-major.
struct LapackRoutine {
  LinalgRoutine routine = LinalgRoutine::solve;
  DType dtype = DType::f32;  // of a real number, or of a complex one's parts
  bool is_complex = false;
  bool is_checked = false;
  int batch_rank = 0;

  int result_count() const;
  int size_count() const {
    return 3 + batch_rank + info(routine).arity * (batch_rank + (is_complex ? 3 : 2));
  }
  bool operator==(const LapackRoutine&) const = default;
};

// What the error says if a plan for a GPU has the call.
std::string refusal_on_gpu(const LapackRoutine& call);

using Routine = std::variant<MatrixProduct, LapackRoutine>;

// Such as "matmul_nt_bf16_f32", where "t" is a transposed operand, or "svd_c64".
std::string name(const Routine& routine);
// Such as "cuBLASLt".
std::string library_of(const Routine& routine);

struct LibraryCall {
  enum class Use : uint8_t { read, write, update };  // The last is both.

  Routine routine;
  std::vector<Use> uses;  // of each of its buffers. Any number may be written
  // Whether it does more than write its buffers, as a collective does. Such calls keep their order.
  bool has_effects = false;
};

}  // namespace plait::ir
