#include "passes/memory/reuse_buffers.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace plait::passes {

ir::Plan reuse_buffers(ir::Plan plan) {
  constexpr int kUnplaced = -1;
  const std::vector<ir::PlanBuffer> values = std::exchange(plan.buffers, {});
  const auto is_temporary = [&](int value) { return values[value].role == ir::PlanBuffer::Role::temporary; };
  std::vector<int> buffer_of(values.size(), kUnplaced);
  const auto add_buffer = [&](int value) {
    buffer_of[value] = static_cast<int>(plan.buffers.size());
    plan.buffers.push_back(values[value]);
  };
  for (int value = 0; value < std::ssize(values); ++value) {
    if (!is_temporary(value)) add_buffer(value);
  }

  std::vector<int> uses_left(values.size());
  for (const ir::Launch& launch : plan.launches) {
    for (const ir::BufferArgument& argument : launch.buffers) ++uses_left[argument.buffer];
  }
  absl::flat_hash_map<ir::Expr, std::vector<int>> free_by_size;
  for (ir::Launch& launch : plan.launches) {
    for (const ir::BufferArgument& argument : launch.buffers) {
      if (buffer_of[argument.buffer] != kUnplaced) continue;
      std::vector<int>& free = free_by_size[values[argument.buffer].bytes];
      if (free.empty()) {
        add_buffer(argument.buffer);
      } else {
        buffer_of[argument.buffer] = free.back();
        free.pop_back();
        int& alignment = plan.buffers[buffer_of[argument.buffer]].alignment;
        alignment = std::max(alignment, values[argument.buffer].alignment);
      }
    }
    for (ir::BufferArgument& argument : launch.buffers) {
      const int value = std::exchange(argument.buffer, buffer_of[argument.buffer]);
      if (--uses_left[value] == 0 && is_temporary(value))
        free_by_size[values[value].bytes].push_back(argument.buffer);
    }
  }
  return plan;
}

}  // namespace plait::passes
