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
inline int64_t max_staged_length(ir::DType dtype, const ir::Target& target) {
  return target.is_gpu() && dtype == ir::DType::f64 ? 2048 : 4096;
}

// Whether it has no prime factor above `largest`.
inline bool is_smooth(int64_t length, int64_t largest) {
  for (int64_t factor = 2; factor <= largest; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// Since 2jk = j^2 + k^2 - (k - j)^2, a transform of any length n is a convolution between two multiplications
// by the chirp exp(-pi i j^2 / n). Bluestein's algorithm computes that by transforms of this length.
inline int64_t convolution_length(int64_t length) {
  constexpr int64_t kUnit = 16;  // so that its lines are whole vectors
  int64_t padded = (2 * length - 1 + kUnit - 1) / kUnit * kUnit;
  while (!is_smooth(padded, 5)) padded += kUnit;
  return padded;
}

// The length that a kernel's stages work on, which is what it keeps of each line.
inline int64_t staged_length(const ir::Fourier& fourier) {
  const int64_t length = complex_length(fourier);
  return is_smooth(length, kMaxPrimeRadix) ? length : convolution_length(length);
}

}  // namespace plait::passes
