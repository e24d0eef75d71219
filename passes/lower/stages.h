// The stages of a tree while it is lowered: their memory, and where it holds the element at a position.
#pragma once

#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "passes/lower/scope.h"

namespace plait::passes {

// One execution of a tree::Stage.
struct LiveStage {
  const tree::Stage* node;
  const tree::Buffer* buffer;
  int memory;
  std::vector<Range> ranges;  // that it covers, for each variable of the buffer in turn
  Expr origin;                // of its buffer in the memory, which may hold several
  bool is_complete = false;

  // At the scope's position. No mask is needed, since the buffer has room for a last step.
  ir::Access at(const Scope& scope) const;
  int lanes_in(const Scope& scope) const { return scope.lanes_of(buffer->variables()); }
  ValueId load(const Scope& scope) const { return scope.load(at(scope), lanes_in(scope)); }
  void store(const Scope& scope, ValueId value) const;
  // On a GPU: a statement that stores the value, or a zero if the position is in a dimension's padding.
  ir::Store padded_store(Scope& scope, ValueId value) const;
};

// One of several buffers in a memory.
struct BufferSlot {
  int memory;
  Expr origin;
};

class Stages {
 public:
  explicit Stages(const ir::Schedule& schedule)
      : schedule_(schedule), memories_(schedule.buffers.size(), -1) {}

  // `produce` writes the stage's body.
  void run(Scope& scope, const tree::Stage& stage, absl::FunctionRef<void()> produce,
           const std::optional<BufferSlot>& slot = {});
  // A stage lasts until the end of the body that it stands in.
  size_t count() const { return live_.size(); }
  void drop_after(size_t count) { live_.resize(count); }

  // No stage runs again.
  void release_memories(const Scope& scope) const;

  // The innermost stage of the value whose body is being written, or null.
  const LiveStage* open(Nest::ValueId value) const;
  // A finished one with no variables but these, or null.
  const LiveStage* complete(Nest::ValueId value, VariableSet variables) const;

 private:
  int memory_for(Scope& scope, int buffer);

  const ir::Schedule& schedule_;
  std::vector<int> memories_;  // for each buffer, the kernel's
  std::vector<LiveStage> live_;
};

// On a CPU: writes `evaluate`'s value into the stage, for each copy and lane of the scope. Copies are
// transposed in registers, so that reads and writes both take adjacent elements.
void compute_into(const LiveStage& stage, Scope& scope, absl::FunctionRef<ValueId(Scope&)> evaluate);

}  // namespace plait::passes
