#include "passes/cost/traffic.h"

#include "passes/cost/estimates.h"

namespace plait::passes {
namespace {

class Footprint {
 public:
  explicit Footprint(const Nest& nest) : nest_(nest), touched_(nest.memories.size()) {}

  // `memories` has this nest's number for each of the other's, if it is another.
  void add_reads(const Nest& nest, std::span<const int> memories = {}) {
    for (const Nest::Value& value : nest.values) {
      if (!value.reads_memory()) continue;
      touch(memories.empty() ? value.slot : memories[value.slot],
            iterations_of(nest, value.operands.empty() ? value.index.variables() : value.variables));
    }
  }

  void add_writes(const Nest& nest, std::span<const int> memories = {}) {
    for (const Nest::Store& store : nest.stores)
      touch(memories.empty() ? store.memory : memories[store.memory], iterations_of(nest, store.loops));
  }

  void touch(int memory, const Expr& count) {
    const Expr& all = nest_.memories[memory].elements;
    Expr& touched = touched_[memory];
    if (touched == all || nest_.memories[memory].is_scratch) return;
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
  footprint.add_reads(nest);
  return footprint.bytes();
}

Expr bytes_read(const ir::Schedule& schedule) {
  Footprint footprint(schedule.nest);
  footprint.add_reads(schedule.nest);
  for (const tree::Produce* stage : stages_of(schedule))
    footprint.add_reads(stage->schedule->nest, stage->memories);
  return footprint.bytes();
}

Expr bytes_written(const Nest& nest) {
  Footprint footprint(nest);
  footprint.add_writes(nest);
  return footprint.bytes();
}

Expr bytes_written(const ir::Schedule& schedule) {
  Footprint footprint(schedule.nest);
  footprint.add_writes(schedule.nest);
  for (const tree::Produce* stage : stages_of(schedule))
    footprint.add_writes(stage->schedule->nest, stage->memories);
  return footprint.bytes();
}

}  // namespace plait::passes
