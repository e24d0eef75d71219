#include "passes/strategies/sort/gpu/tiles.h"

#include <algorithm>
#include <bit>

#include "passes/lower/loops.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

class TileKernel {
 public:
  TileKernel(const Lines& lines, const TileSort& sort, const ir::Target& target, ir::SizeOracle& sizes)
      : lines_(lines),
        sort_(sort),
        target_(target),
        longest_(std::min(sort.tile, lines.length().as_constant().value_or(sort.tile))),
        schedule_(lines.nest),
        values_(schedule_, result_, sizes),
        first_written_(static_cast<int>(result_.memories.size())) {
    for (const int memory : sort.memories)
      declare_argument(result_, memory, lines.nest.memories[memory], true);
    const auto covering = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(longest_)));
    threads_ = std::max(covering, target.warp_size);
  }

  LoweredNest run() && {
    Scope root(result_.kernel, target_);
    root.enter_nest(lines_.nest.extents);
    const Expr tiles = ceil_div(lines_.length(), sort_.tile);
    result_.tasks = lines_.count(lines_.others()) * tiles;
    for_each_task(root, result_.tasks, threads_, 1, [&](Scope& task, const Expr& unit) {
      const Expr row = task.bounds().simplify(floor_div(unit, tiles));
      const Expr tile = task.bounds().simplify(mod(unit, tiles));
      const Expr begin = tile * sort_.tile;
      bind_position(task, lines_, lines_.others(), row);
      count_ =
          is_multiple_of(lines_.length(), sort_.tile) ? sort_.tile : min(sort_.tile, lines_.length() - begin);
      const int staged = stage_items(task, begin);
      task.add(ir::Barrier{});
      store_by_rank(task, staged, row * sort_.pitch + tile * sort_.kept);
      task.add(ir::Barrier{});  // before the block's next task stages its own
    });
    return std::move(result_);
  }

 private:
  // Under which this thread's place in the tile holds an item.
  Conditions holds_an_item(const Scope& task) const {
    return is_multiple_of(count_, threads_) ? Conditions() : Conditions{count_ - 1 - task.thread_number};
  }

  // Returns the first of the memories that now hold them.
  int stage_items(Scope& task, const Expr& begin) {
    const auto first = static_cast<int>(result_.kernel.memories.size());
    int64_t offset = 0;
    for (int word = 0; word < sort_.items.words(); ++word)
      task.add_shared_memory(DType::i64, threads_, offset);
    task.nest([&](Scope& inner) {
      const Expr position = begin + inner.thread_number;
      inner.bind(lines_.along, position, 1, holds_an_item(inner));
      const State item = sort_.items.make(inner, values_.evaluate(inner, lines_.operand), position, 1);
      sort_.items.store(inner, {first, inner.thread_number, {}}, item, 1);
    });
    return first;
  }

  void store_by_rank(Scope& task, int staged, const Expr& start) const {
    const SortItems& items = sort_.items;
    const State item = items.load(task, {staged, task.thread_number, {}}, 1);
    const auto count_one = [&](Scope& scope, const Expr& other, const State& rank) {
      const ValueId is_before = items.precedes(scope, items.load(scope, {staged, other, {}}, 1), item);
      return State{scope.compute(Op::add, {rank[0], scope.compute(Op::cast, DType::i64, {is_before})})};
    };
    const ValueId rank = task.loop(LoopKind::serial, 0, count_, {task.constant(0, DType::i64)}, count_one)[0];

    ir::Access access{
        .memory = first_written_, .index = start, .conditions = holds_an_item(task), .offset = rank};
    if (sort_.kept != longest_ && sort_.kept != min(sort_.tile, lines_.length()))
      access.mask = task.compute(Op::less, {rank, task.index(sort_.kept, DType::i64)});
    if (!sort_.is_last) return items.store(task, access, item, 1);
    for (size_t k = 0; k < sort_.memories.size(); ++k, ++access.memory)
      task.add(ir::Store{access, items.result(task, item)});
  }

  const Lines& lines_;
  const TileSort& sort_;
  const ir::Target& target_;
  int64_t longest_;        // tile
  ir::Schedule schedule_;  // it has no tree: this class opens the loops
  LoweredNest result_;
  Values values_;
  int first_written_;
  int threads_ = 1;
  Expr count_;  // of the items in the task's tile
};

}  // namespace

LoweredNest lower_tile_sort(const Lines& lines, const TileSort& sort, const ir::Target& target,
                            ir::SizeOracle& sizes) {
  return TileKernel(lines, sort, target, sizes).run();
}

}  // namespace plait::passes
