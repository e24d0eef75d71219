// How a GPU computes attention for a few queries, which is bound by reading the keys and values. A block
// takes one query. Each row of its threads takes every so-manyth key, lies along that key's depth and then
// along its value's width, and keeps a running softmax in registers. The rows meet once, at the end.
#pragma once

#include <optional>
#include <string>

#include "ir/algebra/size_oracle.h"
#include "passes/nest/product.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

// If few queries would leave the GPU idle, the keys that one block should take. Nothing depends on the number
// of keys if that is a size, so that the same kernels serve a cache as it grows.
std::optional<int64_t> keys_for_a_block(const Attention& attention, ir::SizeOracle& sizes);

// For the general lowering of an Attention's nest, or of the chunks that it was split into.
Schedule schedule_decoding(const Nest& nest, int width_loop, ir::SizeOracle& sizes);

// In the user's terms.
std::string summarize_decoding(const Schedule& schedule);

}  // namespace plait::passes
