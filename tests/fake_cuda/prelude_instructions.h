// The part of the prelude through which a kernel reaches the fake device: the instructions that threads
// execute together, atomics, inline PTX, and the calls that ThreadSanitizer's instrumentation makes.
#pragma once

#include "hooks.h"

#define UNWATCHED __attribute__((no_sanitize("thread")))
#define memcpy __builtin_memcpy

extern "C" {
plait::fake_cuda::Hooks hooks;

UNWATCHED static void touch(const volatile void* pointer, unsigned long bytes, plait::fake_cuda::Touch how) {
  const unsigned long address = (unsigned long)pointer - (unsigned long)hooks.shared;
  if (hooks.shared != nullptr && address + hooks.kSharedReach < 2 * hooks.kSharedReach)
    hooks.touch(address, bytes, how);
}

#define WATCH(name, bytes, how) \
  UNWATCHED void __tsan_##name(void* pointer) { touch(pointer, bytes, plait::fake_cuda::Touch::how); }
#define WATCH_ALL(bytes)                    \
  WATCH(read##bytes, bytes, read)           \
  WATCH(write##bytes, bytes, write)         \
  WATCH(unaligned_read##bytes, bytes, read) \
  WATCH(unaligned_write##bytes, bytes, write)
// clang-format off
WATCH_ALL(1) WATCH_ALL(2) WATCH_ALL(4) WATCH_ALL(8) WATCH_ALL(16)
UNWATCHED void __tsan_read_range(void* pointer, long bytes) { touch(pointer, bytes, plait::fake_cuda::Touch::read); }
UNWATCHED void __tsan_write_range(void* pointer, long bytes) { touch(pointer, bytes, plait::fake_cuda::Touch::write); }
// clang-format on
UNWATCHED void* __tsan_memcpy(void* to, const void* from, unsigned long bytes) {
  touch(from, bytes, plait::fake_cuda::Touch::read);
  touch(to, bytes, plait::fake_cuda::Touch::write);
  for (unsigned long k = 0; k < bytes; ++k) ((char*)to)[k] = ((const char*)from)[k];
  return to;
}
UNWATCHED void* __tsan_memset(void* to, int value, unsigned long bytes) {
  for (unsigned long k = 0; k < bytes; ++k) ((char*)to)[k] = value;
  return to;
}
UNWATCHED void __tsan_init() {}
UNWATCHED void __tsan_func_entry(void*) {}
UNWATCHED void __tsan_func_exit() {}
}

namespace device {

using Word = unsigned long long;
using plait::fake_cuda::WarpCall;

inline void __syncthreads() { hooks.barrier(); }
inline void __threadfence() {}  // Blocks run one at a time.
inline int __popc(unsigned bits) {
  int count = 0;
  for (; bits != 0; bits &= bits - 1) ++count;
  return count;
}
inline Word __cvta_generic_to_shared(const void* pointer) {
  return (const unsigned char*)pointer - hooks.shared;
}

UNWATCHED inline Word meet(WarpCall::Kind kind, unsigned members, unsigned source, Word bits) {
  WarpCall call{kind, members, source, bits};
  hooks.meet_warp(&call);
  return call.bits;
}
inline void __syncwarp(unsigned members) { meet(WarpCall::Kind::barrier, members, 0, 0); }
inline unsigned __ballot_sync(unsigned members, bool value) {
  return meet(WarpCall::Kind::vote, members, 0, value);
}

template <class T>
UNWATCHED T __shfl_sync(unsigned members, T value, int thread) {
  Word bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = meet(WarpCall::Kind::shuffle, members, thread & 31, bits);
  memcpy(&value, &bits, sizeof value);
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned members, T value, int distance) {
  return __shfl_sync(members, value, hooks.thread_in_warp ^ distance);
}

#define ATOMIC(name, result)                                    \
  template <class T, class Value>                               \
  UNWATCHED T name(T* element, Value given) {                   \
    touch(element, sizeof(T), plait::fake_cuda::Touch::atomic); \
    const T old = *element, value = given;                      \
    *element = result;                                          \
    return old;                                                 \
  }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicAnd, (old & value))
ATOMIC(atomicOr, old | value)
ATOMIC(atomicMax, old < value ? value : old)
ATOMIC(atomicMin, old < value ? old : value)

// The instructions that kernels name in asm statements. Results come first.
namespace ptx {

inline void cvt_f32_f16(float& result, unsigned short x) { result = hooks.from_f16(x); }
inline void cvt_rn_f16_f32(unsigned short& result, float x) { result = hooks.to_half(x, false); }
inline void cvt_rn_bf16_f32(unsigned short& result, float x) { result = hooks.to_half(x, true); }
// To the nearest, with ties away from zero.
inline void cvt_rna_tf32_f32(unsigned& result, float x) {
  result = x != x ? 0x7fffe000 : (__builtin_bit_cast(unsigned, x) + 0x1000) & ~0x1fffU;
}
inline void max_NaN_f32(float& result, float a, float b) {
  result = a != a || b != b ? __builtin_nanf("") : a == 0 && b == 0 ? a + b : a < b ? b : a;
}
inline void min_NaN_f32(float& result, float a, float b) {
  max_NaN_f32(result, -a, -b);
  result = -result;
}

inline void cp_async_ca_shared_global(unsigned to, const void* from, int bytes, int bytes_to_read) {
  hooks.copy_async(to, from, bytes, bytes_to_read);
}
inline void cp_async_cg_shared_global(unsigned to, const void* from, int bytes, int bytes_to_read) {
  hooks.copy_async(to, from, bytes, bytes_to_read);
}
inline void cp_async_commit_group() { hooks.commit_copies(); }
inline void cp_async_wait_group(int pending) { hooks.wait_for_copies(pending); }

template <class... Words>
UNWATCHED void load_matrices(bool transposes, unsigned address, Words&... words) {
  WarpCall call{WarpCall::Kind::load_matrices};
  call.address = address;
  call.matrices = sizeof...(Words);
  call.transposes = transposes;
  hooks.meet_warp(&call);
  const unsigned* next = call.d;
  ((words = *next++), ...);
}
#define LOAD_MATRICES(trans, transposes)                                                               \
  inline void ldmatrix_sync_aligned_m8n8_x1##trans##_shared_b16(unsigned& a, unsigned address) {       \
    load_matrices(transposes, address, a);                                                             \
  }                                                                                                    \
  inline void ldmatrix_sync_aligned_m8n8_x2##trans##_shared_b16(unsigned& a, unsigned& b,              \
                                                                unsigned address) {                    \
    load_matrices(transposes, address, a, b);                                                          \
  }                                                                                                    \
  inline void ldmatrix_sync_aligned_m8n8_x4##trans##_shared_b16(unsigned& a, unsigned& b, unsigned& c, \
                                                                unsigned& d, unsigned address) {       \
    load_matrices(transposes, address, a, b, c, d);                                                    \
  }
LOAD_MATRICES(, false)
LOAD_MATRICES(_trans, true)

#define MMA(shape, sum, Sum, left_type, right_type)                                                        \
  UNWATCHED inline void mma_sync_aligned_##shape##_row_col_##sum##_##left_type##_##right_type##_##sum(     \
      Sum& d0, Sum& d1, Sum& d2, Sum& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, \
      unsigned b1, Sum c0, Sum c1, Sum c2, Sum c3) {                                                       \
    WarpCall call{WarpCall::Kind::mma};                                                                    \
    call.left = WarpCall::Element::left_type;                                                              \
    call.right = WarpCall::Element::right_type;                                                            \
    call.a[0] = a0, call.a[1] = a1, call.a[2] = a2, call.a[3] = a3, call.b[0] = b0, call.b[1] = b1;        \
    Sum sums[] = {c0, c1, c2, c3};                                                                         \
    memcpy(call.d, sums, sizeof sums);                                                                     \
    hooks.meet_warp(&call);                                                                                \
    memcpy(sums, call.d, sizeof sums);                                                                     \
    d0 = sums[0], d1 = sums[1], d2 = sums[2], d3 = sums[3];                                                \
  }
MMA(m16n8k16, f32, float, f16, f16)
MMA(m16n8k16, f32, float, bf16, bf16)
MMA(m16n8k8, f32, float, tf32, tf32)
MMA(m16n8k32, s32, int, s8, s8)
MMA(m16n8k32, s32, int, s8, u8)
MMA(m16n8k32, s32, int, u8, s8)
MMA(m16n8k32, s32, int, u8, u8)

}  // namespace ptx
}  // namespace device
