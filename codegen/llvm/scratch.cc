#include "codegen/llvm/scratch.h"

#include "codegen/llvm/compile.h"
#include "ir/check.h"

namespace plait::codegen {

std::vector<size_t> scratch_offsets(const ir::Kernel& kernel) {
  constexpr int kAlignment = 64;
  std::vector<size_t> offsets = {0};
  for (const ir::Memory& memory : kernel.memories) {
    if (memory.space == ir::Space::global || memory.space == ir::Space::table) continue;
    ir::check(memory.space == ir::Space::local, "a CPU kernel has no shared memory");
    ir::check(memory.alignment <= kAlignment, "local memory asks for no more alignment than scratch has");
    const size_t bytes = memory.elements * ir::byte_size(memory.dtype);
    offsets.push_back(offsets.back() + (bytes + kAlignment - 1) / kAlignment * kAlignment);
  }
  return offsets;
}

size_t scratch_bytes(const ir::Kernel& kernel) { return scratch_offsets(kernel).back(); }

}  // namespace plait::codegen
