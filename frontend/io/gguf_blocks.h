// The expressions that unpack GGUF's quantized blocks.
#pragma once

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/io/formats/gguf_header.h"

namespace plait::detail {

// The entry's elements, as a pending f32 tensor. It is not plain and not empty. `bytes` are exactly its
// blocks.
Tensor unpack_blocks(const Call& call, const GgufEntry& entry, const Storage& bytes);

}  // namespace plait::detail
