#include "passes/cost/traffic.h"

#include "passes/cost/estimates.h"

namespace plait::passes {
namespace {

class Footprint {
 public:
  explicit Footprint(const Nest& nest) : nest_(nest), touched_(nest.memories.size()) {}

  void touch(int memory, VariableSet variables) {
    const Expr& all = nest_.memories[memory].elements;
    Expr& touched = touched_[memory];
    if (touched == all) return;
    Expr count = 1;
    for (const int variable : variables) count = count * longest(nest_.extents[variable]);
    touched = count == all ? all : touched + count;
    // Folding at once keeps a sum of constants from overflowing.
    if (touched.is_constant() && all.is_constant()) touched = min(touched, all);
  }

  Expr bytes() const {
    Expr total;
    for (size_t id = 0; id < touched_.size(); ++id) {
      const Nest::Memory& memory = nest_.memories[id];
      const Expr& touched = touched_[id];
      const bool is_exact = touched == 0 || touched == memory.elements;
      total = total + (is_exact ? touched : min(touched, memory.elements)) * byte_size(memory.dtype);
    }
    return total;
  }

 private:
  const Nest& nest_;
  Exprs touched_;  // elements of each memory
};

}  // namespace

Expr bytes_read(const Nest& nest) {
  Footprint footprint(nest);
  for (const Nest::Value& value : nest.values) {
    if (value.reads_memory())
      footprint.touch(value.slot, value.operands.empty() ? value.index.variables() : value.variables);
  }
  return footprint.bytes();
}

Expr bytes_written(const Nest& nest) {
  Footprint footprint(nest);
  for (const Nest::Store& store : nest.stores) footprint.touch(store.memory, store.loops);
  return footprint.bytes();
}

}  // namespace plait::passes
