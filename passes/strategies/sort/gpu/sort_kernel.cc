#include "passes/strategies/sort/gpu/sort_kernel.h"

#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"

namespace plait::passes {
namespace {

using ir::LoopKind;

// Below this, an index that runs a few tiles too far still fits an i32.
constexpr int64_t kMaxNarrowCount = int64_t{1} << 30;
// The numbers of a kernel's own parameters lie above those of the plan's sizes.
constexpr int kFirstParameter = ir::kFirstCounter / 2;
// An operand of more values is computed in a loop, and not once for each step in the code.
constexpr int kMaxUnrolledValues = 12;

DType dtype_for_counting(const Expr& count, ir::SizeOracle& sizes) {
  return sizes.is_at_most(count, kMaxNarrowCount) ? DType::i32 : DType::i64;
}

}  // namespace

GpuSort::GpuSort(const Nest& nest, const Request& given)
    : SortedRows(nest, given),
      request(given),
      keys(sorting, element()),
      position_dtype(dtype_for_counting(length(), given.sizes)),
      index_dtype(narrowest_index_dtype(lines.nest, given.target, given.sizes) == DType::i32
                      ? dtype_for_counting(rows() * length(), given.sizes)
                      : DType::i64) {}

std::vector<int> GpuSort::add_temporary_items(const Expr& items) {
  std::vector<int> memories = {add_temporary(keys.dtype(), items)};
  if (keys.has_positions()) memories.push_back(add_temporary(position_dtype, items));
  return memories;
}

SortKernel::SortKernel(GpuSort& sort, Role role) : sort_(sort), role_(role), schedule_(sort.lines.nest) {
  lowered_.kernel.index_dtype = sort.index_dtype;
  if (role.reads_operand) values_.emplace(schedule_, lowered_, sort.request.sizes);
  if (role.writes_result) results_ = sort.declare_results(lowered_);
}

int SortKernel::argument(int memory, bool written) {
  return declare_argument(lowered_, memory, sort_.lines.nest.memories[memory], written);
}

ItemMemory SortKernel::arguments(const std::vector<int>& memories, bool written) {
  ItemMemory items;
  for (const int memory : memories) items.parts.push_back(argument(memory, written));
  return items;
}

Expr SortKernel::parameter(const Expr& value) {
  parameters_.push_back(value);
  return Expr::size(kFirstParameter + static_cast<int>(parameters_.size()) - 1);
}

void SortKernel::for_each_block(const Expr& tasks, int threads,
                                absl::FunctionRef<void(Scope&, const Expr&)> body) {
  Scope root(lowered_.kernel, sort_.request.target);
  root.enter_nest(schedule_.nest.extents);
  lowered_.tasks = tasks;
  for_each_task(root, tasks, kWarpThreads, threads / kWarpThreads, [&](Scope& scope, const Expr& task) {
    body(scope, task);
    if (scope.shared_bytes > 0) scope.add(ir::Barrier{});  // before the block's next task uses that memory
  });
}

void SortKernel::enter_row(Scope& task, const Expr& row) const {
  bind_position(task, sort_.lines, sort_.lines.others(), row);
}

ValueId SortKernel::word_at(Scope& scope, const Expr& position) {
  ValueId word = 0;
  scope.nest([&](Scope& inner) {
    inner.bind(sort_.lines.along, inner.bounds().simplify(position));
    word = sort_.keys.word_of(inner, values_->evaluate(inner, sort_.lines.operand));
  });
  return word;
}

int SortKernel::read_tile(Scope& task, const Tile& tile, const Expr& begin) {
  const int words = tile.add_registers(task, sort_.keys.dtype());
  const ValueId filler = sort_.keys.filler(task);
  const auto word_of_step = [&](Scope& scope, const Expr& step) {
    const Expr position = begin + tile.place(scope, step);
    const Expr last = sort_.length() - 1;
    const ValueId word = word_at(scope, min(position, last));
    return scope.select(scope.predicate({last - position}), word, filler);
  };
  // Even steps that the tile does not take are read: with no branch between them, all loads start at once.
  const bool is_cheap = schedule_.nest.value_count() <= kMaxUnrolledValues;
  task.repeat(LoopKind::unrolled, 0, tile.max_steps, [&](Scope& scope, const Expr& step) {
    scope.add(ir::Store{{words, step, {}}, is_cheap ? word_of_step(scope, step) : filler});
  });
  if (is_cheap) return words;

  task.repeat(LoopKind::serial, 0, tile.steps, [&](Scope& scope, const Expr& step) {
    const ValueId word = word_of_step(scope, step);
    // A computed index would move the registers to memory.
    scope.repeat(LoopKind::unrolled, 0, tile.max_steps, [&](Scope& inner, const Expr& slot) {
      const ValueId before = inner.load({words, slot, {}}, 1);
      inner.add(ir::Store{{words, slot, {}}, inner.select(inner.predicate({slot - step}), word, before)});
    });
  });
  return words;
}

void SortKernel::store_result(const Scope& scope, const ir::Access& access, const State& item) const {
  ItemMemory{results_}.store(scope, access, State(results_.size(), sort_.keys.result_of(scope, item)));
}

void SortKernel::add_launch(Description description) && {
  NestPlan& plan = sort_.plan;
  ir::Launch& launch = role_.reads_operand ? add_launch_over(plan, sort_.lines, std::move(lowered_),
                                                             description.name, description.cost)
                                           : plan.add(std::move(lowered_), description.name).launch;
  const auto given = [&](const Expr& expr) {
    return expr.replace([&](const ir::Atom& size) {
      const int number = size.id - kFirstParameter;
      return number >= 0 && number < std::ssize(parameters_) ? parameters_[number] : Expr(size);
    });
  };
  for (Expr& size : launch.sizes) size = given(size);
  launch.tasks = given(launch.tasks);
  launch.work = description.items;
  if (!role_.reads_operand) launch.cost_per_element = description.cost;
  launch.bytes_read = launch.bytes_read + description.bytes_read;
  launch.bytes_written = description.bytes_written;
  launch.schedule = std::move(description.schedule);
  if (!role_.writes_result) plan.mark_partial("a row is too long for one block to sort");
}

}  // namespace plait::passes
