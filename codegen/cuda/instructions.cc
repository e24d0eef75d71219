#include "codegen/cuda/instructions.h"

#include <absl/strings/substitute.h>

namespace plait::codegen::cuda {
namespace {

std::vector<Helper> plain_helpers() {
  return {
      {"as_volatile", R"(
template <class T>
__device__ inline volatile T* as_volatile(T* memory) { return memory; }
)"},
      {"as_unsigned", R"(
// CUDA has some atomics for 64 bits only without a sign.
__device__ inline u32* as_unsigned(i32* element) { return reinterpret_cast<u32*>(element); }
__device__ inline u64* as_unsigned(i64* element) { return reinterpret_cast<u64*>(element); }
template <class T>
__device__ inline T* as_unsigned(T* element) { return element; }
)"},
      {"atomic_add", R"(
template <class T>
__device__ inline T atomic_add(T* element, T value) { return atomicAdd(as_unsigned(element), value); }
)"},
      {"atomic_bit_and", R"(
template <class T>
__device__ inline T atomic_bit_and(T* element, T value) { return atomicAnd(as_unsigned(element), value); }
)"},
      {"atomic_bit_or", R"(
template <class T>
__device__ inline T atomic_bit_or(T* element, T value) { return atomicOr(as_unsigned(element), value); }
)"},
      {"atomic_maximum", R"(
template <class T>
__device__ inline T atomic_maximum(T* element, T value) { return atomicMax(element, value); }
)"},
      {"atomic_minimum", R"(
template <class T>
__device__ inline T atomic_minimum(T* element, T value) { return atomicMin(element, value); }
)"},
      {"shared_address", R"(
__device__ inline u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }
)"},
      {"copy_async", R"(
// Only a copy of 16 bytes can go past the first cache. One that reads nothing still gets an address that exists.
template <int bytes, class T>
__device__ inline void copy_async(T* to, const T* memory, Index index, bool reads) {
  const T* from = memory + (reads ? index : 0);
  if constexpr (bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 : : "r"(shared_address(to)), "l"(from), "r"(reads ? 16 : 0) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 : : "r"(shared_address(to)), "l"(from), "n"(bytes), "r"(reads ? bytes : 0) : "memory");
  }
}
)"},
      {"commit_copies", R"(
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }
)"},
      {"wait_for_copies", R"(
template <int pending>
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory"); }
)"},
      {"to_tf32", R"(
// A tensor core would cut the last 13 bits off.
__device__ inline u32 to_tf32(u32 bits) {
  u32 result;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(result) : "f"(bit_cast<f32>(bits)));
  return result;
}
)"},
  };
}

// $0 is the function's name, and $1 is `.trans` or nothing.
constexpr char kLoadMatrices[] = R"(
__device__ inline void $0(u32& word, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x1$1.shared.b16 {%0}, [%1];"
               : "=r"(word) : "r"(shared_address(row)) : "memory");
}
__device__ inline void $0(u32 (&words)[2], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2$1.shared.b16 {%0, %1}, [%2];"
               : "=r"(words[0]), "=r"(words[1]) : "r"(shared_address(row)) : "memory");
}
__device__ inline void $0(u32 (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4$1.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row)) : "memory");
}
)";

// The function's name, the instruction's shape and types, the sums' type and constraint, and what is applied
// to each word of the operands.
constexpr char kMma[] = R"(
__device__ inline void $0($2 (&d)[4], const u32 (&a)[4], const u32 (&b)[2], const $2 (&c)[4]) {
  asm volatile("mma.sync.aligned.$1 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
               : "=$3"(d[0]), "=$3"(d[1]), "=$3"(d[2]), "=$3"(d[3])
               : "r"($4(a[0])), "r"($4(a[1])), "r"($4(a[2])), "r"($4(a[3])), "r"($4(b[0])), "r"($4(b[1])),
                 "$3"(c[0]), "$3"(c[1]), "$3"(c[2]), "$3"(c[3]));
}
)";

}  // namespace

std::vector<Helper> instruction_helpers() {
  std::vector<Helper> all = plain_helpers();
  const auto add = [&](const char* name, const auto& pattern, const auto&... pieces) {
    all.push_back({name, absl::Substitute(pattern, name, pieces...)});
  };
  add("load_matrices", kLoadMatrices, "");
  add("load_transposed_matrices", kLoadMatrices, ".trans");
  add("mma_f16", kMma, "m16n8k16.row.col.f32.f16.f16.f32", "f32", "f", "");
  add("mma_bf16", kMma, "m16n8k16.row.col.f32.bf16.bf16.f32", "f32", "f", "");
  add("mma_f32", kMma, "m16n8k8.row.col.f32.tf32.tf32.f32", "f32", "f", "to_tf32");
  add("mma_i8_i8", kMma, "m16n8k32.row.col.s32.s8.s8.s32", "i32", "r", "");
  add("mma_i8_u8", kMma, "m16n8k32.row.col.s32.s8.u8.s32", "i32", "r", "");
  add("mma_u8_i8", kMma, "m16n8k32.row.col.s32.u8.s8.s32", "i32", "r", "");
  add("mma_u8_u8", kMma, "m16n8k32.row.col.s32.u8.u8.s32", "i32", "r", "");
  return all;
}

}  // namespace plait::codegen::cuda
