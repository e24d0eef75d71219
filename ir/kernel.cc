#include "ir/kernel.h"

#include <algorithm>

namespace plait::ir {

int Kernel::global_count() const {
  return static_cast<int>(std::ranges::count(memories, Space::global, &Memory::space));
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
