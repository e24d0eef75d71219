// Sorts of rows that fit a block.
#include <absl/strings/str_cat.h>

#include "passes/strategies/sort/gpu/methods.h"
#include "passes/strategies/sort/gpu/ranking.h"

namespace plait::passes {
namespace {

constexpr int kShortRowThreads = 256;

}  // namespace

void add_counting_sort(GpuSort& sort, const Expr& rows) {
  const Expr length = min(max(sort.length(), 1), kLongestCountedRow);
  const Expr in_a_block = floor_div(kShortRowThreads, length);
  SortKernel kernel(sort, {.reads_operand = true, .writes_result = true});
  kernel.for_each_block(ceil_div(rows, in_a_block), kShortRowThreads, [&](Scope& task, const Expr& number) {
    // Spare threads repeat the last row, and store no result.
    const Expr wanted = task.bounds().simplify(floor_div(task.thread_number, length));
    const Expr last = min(in_a_block, sort.rows() - number * in_a_block) - 1;
    const Expr own = min(wanted, last);
    const Expr row = number * in_a_block + own;
    const Expr position = task.bounds().simplify(mod(task.thread_number, length));
    const int keys = add_shared(task, sort.keys.dtype(), kShortRowThreads);
    kernel.enter_row(task, row);
    const ValueId word = kernel.word_at(task, position);
    task.add(ir::Store{{keys, task.thread_number, {}}, sort.keys.key_of(task, word)});
    task.add(ir::Barrier{});

    const ValueId rank = rank_by_counting(task, length, position, [&](Scope& scope, const Expr& place) {
      return scope.load({keys, own * length + place, {}}, 1);
    });
    ir::Access result{.index = row * sort.count, .conditions = {last - wanted}, .offset = rank};
    if (sort.count != sort.length())
      result.mask = task.compute(ir::Op::less, {rank, task.index(sort.count, DType::i32)});
    kernel.store_result(task, result, {word, task.index(position, DType::i32)});
  });
  std::move(kernel).add_launch({.name = "sort_by_counting",
                                .schedule = "sorts several rows in each block by counting",
                                .items = rows * sort.length(),
                                .cost = 2 * kLongestCountedRow,
                                .bytes_written = rows * sort.count * byte_size(sort.result_dtype)});
}

void add_block_radix_sort(GpuSort& sort, const Expr& rows, int64_t longest) {
  const Tile tile = Tile::covering(sort.length(), longest, kShortRowThreads);
  SortKernel kernel(sort, {.reads_operand = true, .writes_result = true});
  kernel.for_each_block(rows, tile.threads, [&](Scope& task, const Expr& row) {
    const ItemMemory items = add_shared_items(task, sort.keys, DType::u16, tile.capacity());
    kernel.enter_row(task, row);
    const int words = kernel.read_tile(task, tile, 0);
    tile.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr place = tile.place(scope, step);
      items.store(scope, {.index = place},
                  {scope.load({words, step, {}}, 1), scope.index(place, DType::i32)});
    });
    radix_sort_in_block(task, tile, sort.keys, items);
    tile.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr place = tile.place(scope, step);
      kernel.store_result(scope, {.index = row * sort.count + place, .conditions = {sort.count - 1 - place}},
                          items.load(scope, {.index = place}));
    });
  });
  std::move(kernel).add_launch(
      {.name = "sort_in_block",
       .schedule = absl::StrCat("a radix sort of each row in a block of ", tile.threads, " threads"),
       .items = rows * sort.length(),
       .cost = kCostOfAPass * sort.keys.digits(),
       .bytes_written = rows * sort.count * byte_size(sort.result_dtype)});
}

}  // namespace plait::passes
