#include "passes/memory/write_in_place.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using Role = ir::PlanBuffer::Role;

// Whether the load is of the first element of a row that the store writes, and goes into a reduction over
// that row which the store waits for. Every thread that shares the row has then loaded it before any of them
// stores.
bool is_read_before_its_row(const Nest& nest, Nest::ValueId id, const Nest::Store& store) {
  const Nest::Value& load = nest.values[id];
  const VariableSet along_row = store.loops - load.variables;
  Expr start = store.index;
  for (const int variable : along_row) start = start.substitute(variable, 0);
  if (along_row.empty() || start != load.index) return false;
  const std::vector<bool> before_store = needed_by(nest, {&store.value, 1});
  for (Nest::ValueId later = id + 1; later < nest.value_count(); ++later) {
    const Nest::Reduction& reduction = nest.values[later].reduction;
    if (before_store[later] && reduction.loops == along_row && reduction.within == load.variables &&
        needed_by(nest, {&later, 1})[id])
      return true;
  }
  return false;
}

// An iteration loads before it stores. So it is enough that each element is read only for the iteration that
// writes it, or before its whole row, and by no store in other loops.
bool can_overwrite(const Nest& nest, int read, const Nest::Store& store,
                   const std::vector<bool>& needed_elsewhere) {
  if (byte_size(nest.memories[read].dtype) != byte_size(nest.memories[store.memory].dtype)) return false;
  bool is_read = false;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& load = nest.values[id];
    if (!load.reads_memory() || load.slot != read) continue;
    if (load.kind != Kind::load) return false;
    const auto writes_it = [&](const Nest::Store& other) {
      if (other.memory != store.memory) return false;
      if (load.variables == store.loops) return other.index == load.index;
      return other.loops == store.loops && is_read_before_its_row(nest, id, other);
    };
    if (needed_elsewhere[id] || std::ranges::none_of(nest.stores, writes_it)) return false;
    is_read = true;
  }
  return is_read;
}

bool only_copies(const Nest& nest) {
  return std::ranges::all_of(nest.stores, [&](const Nest::Store& store) {
    const Nest::Value& value = nest.values[store.value];
    return store.memory == nest.stores[0].memory && value.kind == Kind::load && value.conditions.empty() &&
           value.index == store.index && value.slot == nest.values[nest.stores[0].value].slot;
  });
}

// Which buffers have become one. Each class is named by its first buffer, and may end in an output.
class Merger {
 public:
  Merger(ir::Plan& plan, const ir::Graph& graph, ir::SizeOracle& sizes, MayLeaveIn may_leave_in)
      : plan_(plan),
        graph_(graph),
        sizes_(sizes),
        may_leave_in_(may_leave_in),
        lives_(plan.buffers.size()),
        first_of_(plan.buffers.size()) {
    std::iota(first_of_.begin(), first_of_.end(), 0);
    const std::vector<int> memory_of = memories_of_buffers(plan, graph);
    for (int launch = static_cast<int>(plan.launches.size()) - 1; launch >= 0; --launch) {
      for (const ir::BufferArgument& argument : plan.launches[launch].buffers) {
        lives_[argument.buffer].first = launch;
        Life& memory = lives_[memory_of[argument.buffer]];
        int& last = memory_of[argument.buffer] == argument.buffer ? memory.last : memory.last_of_views;
        last = std::max(last, launch);
      }
    }
  }

  bool merge(const Overwrite& overwrite) {
    Life& read = lives_[overwrite.read];
    const ir::PlanBuffer& from = plan_.buffers[overwrite.read];
    const ir::PlanBuffer& to = plan_.buffers[overwrite.written];
    const bool is_dead = read.last == overwrite.launch && read.last_of_views < overwrite.launch &&
                         !read.is_given && (from.role == Role::temporary || from.donated);
    const bool is_new = lives_[overwrite.written].first == overwrite.launch &&
                        first_of_[overwrite.written] == overwrite.written;
    ir::PlanBuffer& first = plan_.buffers[first_of_[overwrite.read]];
    if (!is_dead || !is_new || !can_hold(first, to) || !sizes_.assume_equal(from.bytes, to.bytes))
      return false;
    read.is_given = true;
    first.alignment = std::max(first.alignment, to.alignment);
    first_of_[overwrite.written] = first_of_[overwrite.read];
    return true;
  }

  // A class lives in its input if it has one, else in its output, else in its first temporary.
  void rename_buffers() {
    std::vector<int> home = first_of_;
    for (int buffer = 0; buffer < std::ssize(home); ++buffer) {
      const int first = first_of_[buffer];
      if (plan_.buffers[buffer].role != Role::output || first == buffer) continue;
      if (plan_.buffers[first].role == Role::input) {
        plan_.buffers[buffer].left_in = plan_.buffers[first].index;
      } else {
        home[first] = buffer;
      }
    }
    for (ir::Launch& launch : plan_.launches) {
      for (ir::BufferArgument& argument : launch.buffers) argument.buffer = home[first_of_[argument.buffer]];
    }
  }

 private:
  struct Life {
    int first = -1;
    int last = -1;
    int last_of_views = -1;
    bool is_given = false;
  };

  bool can_hold(const ir::PlanBuffer& first, const ir::PlanBuffer& to) const {
    if (to.role == Role::output && !graph_.outputs[to.index].strides.empty()) return false;
    if (to.role == Role::output && first.role == Role::input && !may_leave_in_(to.index, first.index))
      return false;
    const int given = to.role == Role::output ? graph_.outputs[to.index].alignment : ir::kBufferAlignment;
    if (first.role == Role::input) return first.alignment >= to.alignment && given == ir::kBufferAlignment;
    return given >= first.alignment;
  }

  ir::Plan& plan_;
  const ir::Graph& graph_;
  ir::SizeOracle& sizes_;
  MayLeaveIn may_leave_in_;
  std::vector<Life> lives_;
  std::vector<int> first_of_;
};

void drop_launches(ir::Plan& plan, const std::vector<bool>& is_idle) {
  std::vector<ir::Launch> launches = std::exchange(plan.launches, {});
  std::vector<ir::Kernel> kernels = std::exchange(plan.kernels, {});
  std::vector<int> numbers(kernels.size(), -1);
  for (size_t index = 0; index < launches.size(); ++index) {
    if (is_idle[index]) continue;
    int& kernel = plan.launches.emplace_back(std::move(launches[index])).kernel;
    if (kernel == ir::kNoKernel) continue;
    if (numbers[kernel] < 0) {
      numbers[kernel] = static_cast<int>(plan.kernels.size());
      plan.kernels.push_back(std::move(kernels[kernel]));
    }
    kernel = numbers[kernel];
  }
}

}  // namespace

std::vector<int> memories_of_buffers(const ir::Plan& plan, const ir::Graph& graph) {
  std::vector<int> memory_of(plan.buffers.size());
  std::iota(memory_of.begin(), memory_of.end(), 0);
  for (const ir::Node& node : graph.nodes) {
    const auto* input = std::get_if<ir::Input>(&node.attributes);
    if (input != nullptr && input->view_of) memory_of[input->index] = *input->view_of;
  }
  return memory_of;
}

std::vector<Overwrite> find_overwrites(const Nest& nest) {
  std::vector<Overwrite> overwrites;
  for (const Nest::Store& store : nest.stores) {
    if (std::ranges::count(overwrites, store.memory, &Overwrite::written) > 0) continue;
    std::vector<Nest::ValueId> elsewhere;
    for (const Nest::Store& other : nest.stores) {
      if (other.loops != store.loops) elsewhere.push_back(other.value);
    }
    // A reduction over some of the store's own loops has read each element before the store is made.
    std::vector<Nest::ValueId> earlier;
    for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
      const Nest::Value& value = nest.values[id];
      if (value.is_loop() && store.loops == (value.variables | value.reduction.loops)) earlier.push_back(id);
    }
    const std::vector<bool> needed_elsewhere = needed_by(nest, elsewhere, earlier);
    for (int read = 0; read < std::ssize(nest.memories); ++read) {
      if (can_overwrite(nest, read, store, needed_elsewhere)) {
        overwrites.push_back({.read = read, .written = store.memory, .only_copies = only_copies(nest)});
      }
    }
  }
  return overwrites;
}

ir::Plan write_in_place(ir::Plan plan, std::span<const Overwrite> overwrites, const ir::Graph& graph,
                        ir::SizeOracle& sizes, MayLeaveIn may_leave_in) {
  Merger merger(plan, graph, sizes, may_leave_in);
  std::vector<bool> is_idle(plan.launches.size());
  // Inputs come first: a temporary that became an output could share its memory with no later temporary.
  std::vector<size_t> order(overwrites.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t k) {
    return std::tuple(overwrites[k].launch, plan.buffers[overwrites[k].read].role != Role::input, k);
  });
  for (const size_t k : order) {
    const Overwrite& overwrite = overwrites[k];
    if (merger.merge(overwrite) && overwrite.only_copies) is_idle[overwrite.launch] = true;
  }
  merger.rename_buffers();
  drop_launches(plan, is_idle);
  return plan;
}

}  // namespace plait::passes
