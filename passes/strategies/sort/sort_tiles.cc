#include "passes/strategies/sort/sort_tiles.h"

#include <algorithm>
#include <bit>

#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// Of the items that are ranked together, and as many again of their counts.
constexpr int kRegisters = 4;
constexpr int kMaxLanes = 16;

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
    if (target.is_gpu()) {
      threads_ = std::max(covering, target.warp_size);
    } else {
      lanes_ = std::min({covering, kMaxLanes, kRegisters * target.vector_bytes / 8 / sort.items.words()});
    }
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
      if (target_.is_gpu()) task.add(ir::Barrier{});
      store_by_rank(task, staged, row * sort_.pitch + tile * sort_.kept);
      if (target_.is_gpu()) task.add(ir::Barrier{});  // before the block's next task stages its own
    });
    return std::move(result_);
  }

 private:
  // The body gets places in the tile, and the conditions under which they hold items.
  void for_each_place(Scope& task,
                      absl::FunctionRef<void(Scope&, const Expr&, const Conditions&)> body) const {
    const int width = lanes_ * threads_;
    const Expr steps = target_.is_gpu() ? Expr(1) : ceil_div(count_, width);
    task.loop(LoopKind::serial, 0, steps, {}, [&](Scope& inner, const Expr& step, const State&) {
      inner.set_lanes(lanes_);
      const Expr place = step * width + inner.thread_number + lane_among(lanes_);
      body(inner, place, is_multiple_of(count_, width) ? Conditions() : Conditions{count_ - 1 - place});
      return State();
    });
  }

  // Returns the first of the memories that now hold them.
  int stage_items(Scope& task, const Expr& begin) {
    const auto first = static_cast<int>(result_.kernel.memories.size());
    int64_t offset = 0;
    for (int word = 0; word < sort_.items.words(); ++word) {
      if (target_.is_gpu()) {
        task.add_shared_memory(DType::i64, threads_, offset);
      } else {
        task.add_memory(ir::Space::local, DType::i64, sort_.tile);
      }
    }
    for_each_place(task, [&](Scope& inner, const Expr& place, const Conditions& inside) {
      inner.bind(lines_.along, begin + place, lanes_, inside);
      const ValueId element = values_.evaluate(inner, lines_.operand);
      const ValueId position = inner.index(begin + place, DType::i64, lanes_);
      sort_.items.store(inner, {first, place, {}},
                        sort_.items.make(inner, element, position, sort_.descending), lanes_);
    });
    return first;
  }

  void store_by_rank(Scope& task, int staged, const Expr& start) const {
    const SortItems& items = sort_.items;
    for_each_place(task, [&](Scope& inner, const Expr& place, const Conditions& inside) {
      const State item = items.load(inner, {staged, place, {}}, lanes_);
      const auto count_one = [&](Scope& scope, const Expr& other, const State& rank) {
        const ValueId is_before = items.precedes(scope, items.load(scope, {staged, other, {}}, 1), item);
        return State{scope.compute(Op::add, {rank[0], scope.compute(Op::cast, DType::i64, {is_before})})};
      };
      const ValueId rank =
          inner.loop(LoopKind::serial, 0, count_, {inner.constant({DType::i64, 0}, lanes_)}, count_one)[0];

      ir::Access access{.memory = first_written_, .index = start, .conditions = inside, .offset = rank};
      if (sort_.kept != longest_ && sort_.kept != min(sort_.tile, lines_.length()))
        access.mask = inner.compute(Op::less, {rank, inner.index(sort_.kept, DType::i64)});
      if (!sort_.is_last) return items.store(inner, access, item, lanes_);
      for (size_t k = 0; k < sort_.memories.size(); ++k, ++access.memory)
        inner.add(ir::Store{access, items.position(inner, item), lanes_});
    });
  }

  const Lines& lines_;
  const TileSort& sort_;
  const ir::Target& target_;
  int64_t longest_;        // tile
  ir::Schedule schedule_;  // it has no tree: this class opens the loops
  LoweredNest result_;
  Values values_;
  int first_written_;
  int lanes_ = 1;
  int threads_ = 1;
  Expr count_;  // of the items in the task's tile
};

}  // namespace

LoweredNest lower_tile_sort(const Lines& lines, const TileSort& sort, const ir::Target& target,
                            ir::SizeOracle& sizes) {
  LoweredNest lowered = TileKernel(lines, sort, target, sizes).run();
  // On a CPU only the arithmetic of lanes is narrowed, and that of the stores' rows has none.
  if (!target.is_gpu()) lowered.kernel.index_dtype = narrowest_index_dtype(lines.nest, target, sizes);
  return lowered;
}

}  // namespace plait::passes
