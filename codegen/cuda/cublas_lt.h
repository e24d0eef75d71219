// A matrix product in cuBLASLt's terms. The runtime and exported functions both make their calls from this,
// so the library picks one algorithm for both. The project builds with no toolkit, so its numbers stand here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "ir/algebra/expr.h"
#include "ir/kernel/matrix_product.h"

namespace plait::codegen::cublas_lt {

inline constexpr const char* kLibraryName = "cublasLt";

// NOLINTBEGIN(performance-enum-size): the library's types
enum class DataType : int32_t { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };
enum class ComputeType : int32_t { f32 = 68, f64 = 70, tf32 = 77 };
enum class Transform : int32_t { none = 0, transpose = 1 };
enum class OperationAttribute : int32_t { transform_of_a = 3, transform_of_b = 4 };  // each a Transform
enum class LayoutAttribute : int32_t { batch_count = 5, batch_stride = 6 };          // int32_t, int64_t
enum class Preference : int32_t {
  workspace_bytes = 1,    // uint64_t
  reduction_schemes = 3,  // uint32_t, as are the rest
  alignment_of_a = 5,
  alignment_of_b = 6,
  alignment_of_c = 7,
  alignment_of_d = 8,
};
// NOLINTEND(performance-enum-size)

// The other ways to split the depth keep partial sums in the result's dtype, which may be a half.
inline constexpr uint32_t kReduceInComputeType = 2;

struct Algorithm {
  std::array<uint64_t, 8> opaque;
};

struct HeuristicResult {
  Algorithm algorithm;
  size_t workspace_bytes;
  int32_t status;
  float waves;
  std::array<int32_t, 4> reserved;
};
static_assert(sizeof(HeuristicResult) == 96);

// What NVIDIA advises from Hopper on. A launch's scratch memory has room to align it.
inline constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;
inline constexpr uint64_t kWorkspaceAlignment = 256;
inline constexpr uint64_t kScratchBytes = kWorkspaceBytes + kWorkspaceAlignment;

// The library is told of no more alignment than this, which every buffer has. Otherwise the algorithm, and
// with it a result's bits, would depend on where a buffer happens to lie.
inline constexpr uint32_t kMostAlignment = 16;

// A column-major matrix, by the arguments of the launch that hold its numbers.
struct Matrix {
  using Argument = ir::MatrixProduct::Argument;

  DataType type;
  int element_bytes;
  Argument address;
  Argument rows;
  Argument columns;
  Argument stride;
  Argument batch_stride;
};

// D = op(A) op(B), and C is D with a weight of zero.
struct Call {
  enum Role : uint8_t { kA, kB, kD, kRoles };

  ComputeType compute_type;
  DataType scale_type;
  uint64_t one;  // its bits in the scale type
  Transform transform_of_a;
  Transform transform_of_b;
  std::array<Matrix, kRoles> matrices;
  // Under which the call may be made. Size k is argument k of the launch.
  ir::Conditions conditions;
};

inline constexpr std::array<std::pair<Preference, Call::Role>, 4> kAlignmentPreferences = {
    {{Preference::alignment_of_a, Call::kA},
     {Preference::alignment_of_b, Call::kB},
     {Preference::alignment_of_c, Call::kD},
     {Preference::alignment_of_d, Call::kD}}};

Call call_for(const ir::MatrixProduct& product);

}  // namespace plait::codegen::cublas_lt
