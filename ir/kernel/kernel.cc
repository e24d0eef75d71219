#include "ir/kernel/kernel.h"

#include <algorithm>

namespace plait::ir {

int Kernel::global_count() const {
  return static_cast<int>(std::ranges::count(memories, Space::global, &Memory::space));
}

int64_t Kernel::shared_bytes() const {
  int64_t end = 0;
  for (const Memory& memory : memories) {
    if (memory.space == Space::shared)
      end = std::max(end, memory.byte_offset + memory.elements * byte_size(memory.dtype));
  }
  return end;
}

const Loop* Kernel::find_loop(LoopKind kind) const {
  // Each of these loops is the last statement of the one around it.
  for (const std::vector<Statement>* statements = &body; !statements->empty();) {
    const Loop* loop = std::get_if<Loop>(&statements->back().variant());
    if (loop == nullptr || loop->kind == kind) return loop;
    statements = &loop->body;
  }
  return nullptr;
}

}  // namespace plait::ir
