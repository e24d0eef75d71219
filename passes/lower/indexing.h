// What lowering finds out about a kernel's indices: how narrow they can be, and which accesses are aligned.
#pragma once

#include <algorithm>

#include "ir/algebra/size_oracle.h"
#include "ir/nest/schedule.h"
#include "ir/target.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// i32 if every index, every part of one and every loop's end fits with room to spare; else i64.
DType narrowest_index_dtype(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

// An aligned access of so many lanes starts at a multiple of this.
inline int aligned_elements(int lanes, DType dtype) { return std::min(lanes, 16 / byte_size(dtype)); }

// As ir::Access::aligned means it, but for the access's offset. Without an oracle, nothing is assumed of
// sizes.
bool is_aligned(const ir::Access& access, int lanes, const ir::Kernel& kernel, ir::SizeOracle* sizes);

}  // namespace plait::passes
