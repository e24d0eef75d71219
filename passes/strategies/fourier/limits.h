// Which transforms one kernel computes. The rest are decomposed into these: see graph/decompose_transforms.h.
// The limits decide how a result is rounded, so they follow neither caches nor cores.
#pragma once

#include <cstdint>

#include "ir/graph/fourier.h"
#include "ir/target.h"

namespace plait::passes {

// The code of a butterfly grows with the square of a prime radix.
inline constexpr int64_t kMaxPrimeRadix = 31;

// A real transform of even length is computed by a complex one of half the length.
inline int64_t complex_length(const ir::Fourier& fourier) {
  return is_real(fourier) ? fourier.length / 2 : fourier.length;
}

// A CPU's vector of such lines fills 512 KiB at most, and one on a GPU fills 32 KiB of shared memory.
inline int64_t max_complex_length(ir::DType dtype, const ir::Target& target) {
  return target.is_gpu() && dtype == ir::DType::f64 ? 2048 : 4096;
}

// Whether it has no prime factor above `largest`.
inline bool is_smooth(int64_t length, int64_t largest) {
  for (int64_t factor = 2; factor <= largest; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

}  // namespace plait::passes
