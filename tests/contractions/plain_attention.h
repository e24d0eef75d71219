// Attention and its gradients, in plain loops over doubles.
#pragma once

#include <array>

#include <plait/attention.h>

#include "tests/frontend/expectations.h"

namespace plait {

// Each is [heads, positions, features].
struct Operands {
  Tensor q, k, v;
};

Operands operands(int64_t heads, int64_t key_heads, int64_t queries, int64_t keys, int64_t depth,
                  int64_t width, DType dtype = f32);

Values plain_attention(const Operands& in, const AttentionOptions& options);
// By q, k and v.
std::array<Values, 3> plain_attention_gradients(const Operands& in, const AttentionOptions& options,
                                                const Tensor& cotangent);

}  // namespace plait
