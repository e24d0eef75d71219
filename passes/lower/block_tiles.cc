#include "passes/lower/block_tiles.h"

#include <utility>

#include "passes/lower/accumulator.h"
#include "passes/lower/blocks.h"

namespace plait::passes {
namespace {

using ir::LoopKind;

Expr lane_among(int lanes) { return lanes > 1 ? Expr::variable(ir::kLane) : Expr(0); }

// Where a group of the thread at this place along an axis starts. Adjacent threads have adjacent groups, so a
// warp reads them from different banks and stores them together.
Expr group_offset(const TiledLoops& axis, const Expr& place, const Expr& group) {
  return (group * kTileThreadsAcross + place) * axis.width();
}

ir::Access slot_of(const ThreadTile& tile, const Expr& row, const Expr& group) {
  const int width = tile.columns.width();
  return {tile.memory, (row * tile.columns.groups() + group) * width + lane_among(width), {}};
}

}  // namespace

ValueId ThreadTile::get(const Scope& scope, const Expr& row, const Expr& group) const {
  return scope.load(slot_of(*this, row, group), columns.width());
}

void ThreadTile::set(const Scope& scope, const Expr& row, const Expr& group, ValueId value) const {
  scope.add(ir::Store{.access = slot_of(*this, row, group), .value = value, .lanes = columns.width()});
}

int local_array(Scope& scope, ir::Literal fill, int count) {
  const int memory = scope.add_memory(ir::Space::local, fill.dtype, count);
  const ValueId value = scope.constant(fill);
  scope.add(ir::Store{.access = {memory, lane_among(count), {}}, .value = value, .lanes = count});
  return memory;
}

ThreadTile zeros(Scope& scope, DType dtype, const TiledLoops& rows, const TiledLoops& columns) {
  return {local_array(scope, {dtype, 0}, rows.per_thread() * columns.per_thread()), rows, columns};
}

void unrolled(Scope& scope, int64_t count, absl::FunctionRef<void(Scope&, const Expr&)> body) {
  repeat(scope, LoopKind::unrolled, 0, count, body);
}

BlockTiles::BlockTiles(const Nest& nest, const Schedule& schedule)
    : nest_(nest), loops_(nest, schedule), values_(nest, loops_, result_) {}

LoweredNest BlockTiles::for_each_task(VariableSet batch, const TiledLoops& rows, const TiledLoops& columns,
                                      Task body) {
  const auto run = [&](Scope& scope, const Expr& task) {
    const auto simple = [&](const Expr& expr) { return scope.bounds().simplify(expr); };
    const Expr band = simple(floor_div(task, columns.tiles()));
    bind(scope, batch, simple(floor_div(band, rows.tiles())));
    // The last rows go first: under a causal mask they take longest.
    body(scope, {rows, (rows.tiles() - 1 - simple(mod(band, rows.tiles()))) * rows.tile, rows.extent},
         {columns, simple(mod(task, columns.tiles())) * columns.tile, columns.extent});
  };
  result_.tasks = iterations_of(nest_, batch) * rows.tiles() * columns.tiles();
  result_.kernel.index_dtype = loops_.schedule().index_dtype;
  Scope root(result_.kernel);
  root.positions.resize(nest_.extents.size());
  repeat(root, LoopKind::grid, 0, result_.tasks, [&](Scope& grid, const Expr& task) {
    repeat(grid, LoopKind::block, 0, 1, [&](Scope& block, const Expr&) {
      repeat(block, LoopKind::lane, 0, kTileThreads, [&](Scope& scope, const Expr& thread) {
        thread_ = thread;
        scope.is_floor = true;
        run(scope, result_.tasks == 1 ? Expr(0) : task);
      });
    });
  });
  return std::move(result_);
}

Expr BlockTiles::row_offset(const TiledLoops& rows, const Expr& row) const {
  return group_offset(rows, floor_div(thread_, kTileThreadsAcross), floor_div(row, rows.width())) +
         mod(row, rows.width());
}

Expr BlockTiles::column_offsets(const TiledLoops& columns, const Expr& group) const {
  return group_offset(columns, mod(thread_, kTileThreadsAcross), group) + lane_among(columns.width());
}

// The slowest loop takes all that is left of the position, and the caller guards it.
void BlockTiles::bind(Scope& scope, VariableSet loops, Expr position) const {
  for (; !loops.empty(); loops.erase(loops.last())) {
    const Expr& extent = nest_.extents[loops.last()];
    scope.bind(loops.last(), scope.bounds().simplify(loops.size() == 1 ? position : mod(position, extent)));
    position = scope.bounds().simplify(floor_div(position, extent));
  }
}

// The first lane's offset is a multiple of the lanes.
void BlockTiles::bind(Scope& scope, const Window& window, const Expr& offset, int lanes) const {
  const VariableSet loops = window.axis.loops;
  const bool stay_together = is_multiple_of(nest_.extents[loops.last()], lanes);
  const Expr own = stay_together ? offset.substitute(ir::kLane, 0) : offset;
  scope.set_lanes(lanes);
  bind(scope, loops, window.begin + own);
  if (stay_together) scope.positions[loops.last()] = scope.positions[loops.last()] + lane_among(lanes);
  if (lanes > 1) scope.vector = stay_together ? VariableSet::of(loops.last()) : loops;
  scope.guard = scope.bounds().simplify(Conditions{window.reaches(own)});
}

void BlockTiles::bind_row(Scope& scope, const Window& rows, const Expr& row) const {
  bind(scope, rows, row_offset(rows.axis, row), 1);
}

void BlockTiles::bind_group(Scope& scope, const Window& columns, const Expr& group) const {
  bind(scope, columns, column_offsets(columns.axis, group), columns.axis.width());
}

void BlockTiles::stage(Scope& scope, const Staging& operand, const Window& outer, const Window& depth,
                       int memory) {
  const Window& fast = operand.along_depth ? depth : outer;
  const Window& slow = operand.along_depth ? outer : depth;
  const int lanes = operand.lanes;
  const int across = fast.axis.tile / lanes;
  const int slots = across * slow.axis.tile;
  unrolled(scope, (slots + kTileThreads - 1) / kTileThreads, [&](Scope& pass, const Expr& number) {
    const Expr slot = number * kTileThreads + thread_;
    const Expr slow_offset = pass.bounds().simplify(floor_div(slot, across));
    const Expr fast_offset = pass.bounds().simplify(mod(slot, across)) * lanes + lane_among(lanes);
    const Conditions has_slot = pass.bounds().simplify(Conditions{slots - 1 - slot});
    bind(pass, slow, slow_offset, 1);
    pass.guard.insert(pass.guard.end(), has_slot.begin(), has_slot.end());
    pass.nest([&](Scope& inner) {
      bind(inner, fast, fast_offset, lanes);
      ValueId element = values_.evaluate(inner, operand.value);
      // What lies beyond the rows or the columns is never stored, but what lies beyond the depth is summed.
      if (const Conditions& inside = (operand.along_depth ? inner : pass).guard; !inside.empty())
        element =
            inner.select(inner.predicate(inside), element, inner.constant(0, inner.type_of(element).dtype));
      const int pitch = outer.axis.pitch();
      const Expr index =
          operand.along_depth ? fast_offset * pitch + slow_offset : slow_offset * pitch + fast_offset;
      inner.add(ir::Store{.access = {memory, index, has_slot, lanes > 1 && !operand.along_depth},
                          .value = element,
                          .lanes = lanes});
    });
  });
}

void BlockTiles::accumulate(Scope& scope, const ThreadTile& sums, int left, const Expr& first, int right,
                            int steps) const {
  const TiledLoops& rows = sums.rows;
  const TiledLoops& columns = sums.columns;
  const auto load = [](const Scope& at, int memory, const TiledLoops& axis, const Expr& step,
                       const Expr& offsets) {
    return at.load({memory, step * axis.pitch() + offsets, {}, axis.width() > 1}, axis.width());
  };
  repeat(scope, LoopKind::serial, 0, steps, [&](Scope& inner, const Expr& step) {
    State factors;
    for (int group = 0; group < columns.groups(); ++group)
      factors.push_back(load(inner, right, columns, step, column_offsets(columns, group)));
    for (int top = 0; top < rows.per_thread(); top += rows.width()) {
      const ValueId several =
          load(inner, left, rows, first + step, row_offset(rows, top) + lane_among(rows.width()));
      for (int lane = 0; lane < rows.width(); ++lane) {
        const ValueId one = rows.width() == 1 ? several : inner.shuffle({several}, {lane});
        for (int group = 0; group < columns.groups(); ++group) {
          const ValueId before = sums.get(inner, top + lane, group);
          sums.set(inner, top + lane, group,
                   multiply_add(inner, one, factors[group], before, /*has_fma=*/true));
        }
      }
    }
  });
}

ThreadTile BlockTiles::multiply(Scope& scope, const TiledProduct& product, const Window& rows,
                                const Window& columns, int64_t offset) {
  const DType dtype = nest_.values[product.value].dtype;
  const int steps = product.depth.tile;
  const int left = scope.add_shared_memory(dtype, int64_t{steps} * rows.axis.pitch(), offset);
  const int right = scope.add_shared_memory(dtype, int64_t{steps} * columns.axis.pitch(), offset);
  const ThreadTile sums = zeros(scope, dtype, rows.axis, columns.axis);
  const Expr end = scope.resolve_extent(product.depth.extent);
  repeat(scope, LoopKind::serial, 0, ceil_div(end, steps), [&](Scope& inner, const Expr& tile) {
    const Window depth{product.depth, tile * steps, end};
    inner.add(ir::Barrier{});
    stage(inner, product.left, rows, depth, left);
    stage(inner, product.right, columns, depth, right);
    inner.add(ir::Barrier{});
    accumulate(inner, sums, left, 0, right, steps);
  });
  return sums;
}

void BlockTiles::store(Scope& scope, Nest::ValueId reduction, const Window& rows, const Window& columns,
                       absl::FunctionRef<ValueId(Scope&, const Expr&, const Expr&)> result) {
  unrolled(scope, rows.axis.per_thread(), [&](Scope& outer, const Expr& row) {
    bind_row(outer, rows, row);
    unrolled(outer, columns.axis.groups(), [&](Scope& inner, const Expr& group) {
      bind_group(inner, columns, group);
      values_.supply(inner, reduction, result(inner, row, group));
      // All loads come first, as a store may go over what they read.
      for (const Nest::Store& store : nest_.stores) values_.evaluate(inner, store.value);
      for (const Nest::Store& store : nest_.stores) values_.emit_store(inner, store);
    });
  });
}

}  // namespace plait::passes
