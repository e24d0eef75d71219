#include "passes/strategies/scatter/gpu/segments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include <absl/strings/str_cat.h>

#include "passes/lower/chosen.h"

namespace plait::passes {
namespace {

using ir::Literal, ir::Op;

constexpr int kThreads = 256;
constexpr int kItemsOfAThread = 8;
constexpr int kMaxLanes = 4;
// The sorted positions of more values would fill petabytes.
constexpr int64_t kMostItems = int64_t{1} << 47;

int add_temporary(NestPlan& plan, DType dtype, const Expr& elements) {
  plan.memories.push_back({.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = elements});
  return static_cast<int>(plan.memories.size()) - 1;
}

// The fewer bytes a key has, the fewer passes a radix sort takes.
DType narrowest_key(const Expr& highest, ir::SizeOracle& sizes) {
  for (const DType dtype : {DType::u8, DType::u16, DType::u32}) {
    if (sizes.is_at_most(highest, Literal::highest(dtype).to_int())) return dtype;
  }
  return DType::u64;
}

// A nest with a line for each batch. It stores the number of each value's place, which is past the last for a
// value that is dropped.
Nest keys_of(const ScatterNest& scatter, int memory, ir::SizeOracle& sizes) {
  Exprs extents = {scatter.count(scatter.meeting)};
  if (!scatter.batches.empty()) extents.insert(extents.begin(), scatter.count(scatter.batches));
  const int along = static_cast<int>(extents.size()) - 1;
  const Exprs of_batch = scatter.positions_at(scatter.batches, Expr::variable(0));
  const Exprs in_line = scatter.positions_at(scatter.meeting, Expr::variable(along));
  Renaming renaming;
  for (int variable = 0; variable < scatter.nest.variable_count(); ++variable) {
    renaming.push_back(of_batch[variable] + in_line[variable],
                       scatter.columns.contains(variable)
                           ? VariableSet()
                           : VariableSet::of(scatter.batches.contains(variable) ? 0 : along));
  }

  const DType dtype = narrowest_key(scatter.places(), sizes);
  Nest keys = rewrite(
      scatter.nest, extents, renaming, sizes,
      [&](NestBuilder& builder, Nest::ValueId /*id*/, Nest::Value value) {
        if (value.kind != Nest::Value::Kind::scatter) return builder.add(std::move(value));
        const auto number = [&](const Expr& index) {
          return builder.add(
              Nest::Value{.kind = Nest::Value::Kind::index, .dtype = DType::i64, .index = index});
        };
        const Subscripts subscripts = subscripts_of_scatter(builder.nest(), value);
        Nest::ValueId place = subscripts[0].operand;
        for (const Subscript& next : std::span(subscripts).subspan(1)) {
          place = builder.compute(Op::mul, DType::i64, {place, number(next.limit)});
          place = builder.compute(Op::add, DType::i64, {place, next.operand});
        }
        place = builder.compute(Op::select, DType::i64, {value.operands[1], place, number(scatter.places())});
        return builder.compute(Op::cast, dtype, {place});
      });
  keys.stores = {{.memory = memory,
                  .index = (along == 0 ? 0 : Expr::variable(0) * extents[along]) + Expr::variable(along),
                  .value = keys.stores[0].value,
                  .loops = VariableSet::below(along + 1)}};
  return keys;
}

// Returns the memory that then lists the values of each batch, by their numbers in it, in the order of their
// places.
int sort_values(NestPlan& plan, const ScatterNest& scatter, const Request& request) {
  const int order = add_temporary(plan, DType::i64, scatter.count(scatter.batches | scatter.meeting));
  Nest keys = keys_of(scatter, order, request.sizes);
  keys.memories = plan.memories;
  const int along = keys.variable_count() - 1;
  const ir::Node sort{Op::sort, DType::i64, keys.extents, {}, ir::Sorting{along}};
  const Ordering ordering{&sort, along};
  plan = plan_nest(std::move(keys),
                   {KernelKind::sort, request.target, request.options, request.sizes, &ordering});
  plan.mark_partial("a scatter sorts its positions, so that the values for one element are neighbours");
  return order;
}

// The threads of a block. Those of a row take the same items, and each takes its own lanes of their columns.
struct Block {
  int rows = 1;
  int width = 1;
  int lanes = 1;

  int64_t tile() const { return int64_t{rows} * kItemsOfAThread; }
};

// Adjacent threads take adjacent columns, if the values have any. Threads that the items do not need take
// more.
Block choose_block(const ScatterNest& scatter, const Request& request) {
  const int lanes = scatter.lanes(std::min(kMaxLanes, request.target.vector_bytes / byte_size(scatter.dtype)),
                                  request.sizes);
  const auto covering = [&](const Expr& count, int per_thread, int most) {
    const double threads = std::ceil(request.sizes.estimate(count) / per_thread);
    return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<double>(threads, 1, most))));
  };
  const VariableSet items = scatter.batches | scatter.meeting;
  const VariableSet adjacent = scatter.columns - VariableSet::below(items.last());
  int rows = kThreads / covering(scatter.count(adjacent), lanes, request.target.warp_size);
  if (scatter.count(items).is_constant()) rows = covering(scatter.count(items), kItemsOfAThread, rows);
  return {rows, covering(scatter.count(scatter.columns), lanes, kThreads / rows), lanes};
}

// The memories of the list that one launch leaves for the next.
struct Partials {
  int targets;
  int values;  // a row of columns for each target
};

// An item is a value, or a partial result, and its target: the offset of the element that its first column
// goes to.
class SegmentedReduction {
 public:
  SegmentedReduction(const ScatterNest& scatter, const Block& block, Expr items, NestPlan& plan,
                     const Request& request)
      : scatter_(scatter),
        block_(block),
        kernel_(scatter, plan, request),
        items_(std::move(items)),
        vectors_(floor_div(scatter.count(scatter.columns), block.lanes)),
        in_row_(scatter.index) {
    for (const int variable : scatter.batches) in_row_ = in_row_.substitute(variable, 0);
    for (const int memory : scatter.results) results_.push_back(kernel_.declare(memory, true));
  }

  void take_values(int order) { order_ = kernel_.declare(order, false); }
  void take_partials(Partials list) { from_ = declare(list, false); }
  void leave_partials(Partials list) { to_ = declare(list, true); }

  ir::Launch& run() && {
    const Expr strips = ceil_div(vectors_, block_.width);
    kernel_.for_each_task(ceil_div(items_, block_.tile()) * strips, block_.rows * block_.width,
                          [&](Scope& thread, const Expr& task) {
                            tile_ = thread.bounds().simplify(floor_div(task, strips));
                            row_ = thread.thread({block_.rows, block_.width});
                            column_ = thread.thread({block_.width, 1});
                            vector_ = thread.bounds().simplify(mod(task, strips)) * block_.width + column_;
                            kernel_.bind(thread, scatter_.columns,
                                         thread.bounds().simplify(min(vector_, vectors_ - 1)), block_.lanes);
                            reduce_tile(thread);
                          });
    return kernel_.finish(std::string(name(scatter_.op)) + (order_ ? "_sorted" : "_partials"),
                          absl::StrCat("a scatter of ", order_ ? "sorted values" : "partial results",
                                       ", combined in tiles of ", block_.tile()));
  }

 private:
  struct Item {
    ValueId target;
    ValueId value;
  };
  using Items = std::vector<Item>;

  Partials declare(Partials list, bool written) {
    return {kernel_.declare(list.targets, written), kernel_.declare(list.values, written)};
  }

  // The target of a value that is dropped, and of an item that does not exist.
  static ValueId nowhere(Scope& scope) { return scope.constant(Literal::lowest(DType::i64)); }
  static ValueId is_somewhere(Scope& scope, ValueId target) {
    return scope.compute(Op::less, {nowhere(scope), target});
  }

  // This thread's lanes of a row of the list.
  ir::Access partial_at(const Scope& scope, int memory, const Expr& item) const {
    return {.memory = memory,
            .index = (item * vectors_ + vector_) * block_.lanes + lane_among(block_.lanes),
            .conditions = scope.bounds().simplify(Conditions{vectors_ - 1 - vector_}),
            .aligned = block_.lanes > 1};
  }

  Item load_value(Scope& scope, const Expr& item, bool needs_value) {
    const Expr length = scatter_.count(scatter_.meeting);
    const ValueId zero = scope.constant(Literal{scatter_.dtype, 0}, block_.lanes);
    const State loaded = with_index_of(
        scope, scope.load({order_.value(), item, {}}, 1), length, {nowhere(scope), zero},
        [&](Scope& inner, const Expr& number) {
          kernel_.bind(inner, scatter_.batches, floor_div(item, length));
          kernel_.bind(inner, scatter_.meeting, number);
          const Expr batch = inner.bounds().substitute(scatter_.index - in_row_, inner.positions);
          const ValueId target = inner.compute(
              Op::add, {kernel_.offset(inner, scatter_.subscripts), inner.index(batch, DType::i64)});
          return State{inner.select(kernel_.evaluate(inner, scatter_.is_inside), target, nowhere(inner)),
                       needs_value ? kernel_.evaluate(inner, scatter_.element) : zero};
        });
    return {loaded[0], loaded[1]};
  }

  Item load_partial(Scope& scope, const Expr& item) const {
    const ValueId target = scope.load({from_.targets, item, {}}, 1);
    ir::Access access = partial_at(scope, from_.values, item);
    access.mask = is_somewhere(scope, target);
    return {target, scope.load(std::move(access), block_.lanes)};
  }

  // The number may be past either end.
  Item load_item(Scope& scope, const Expr& number, bool needs_value) {
    const Expr nearest = scope.bounds().simplify(max(min(number, items_ - 1), 0));
    Item item = order_ ? load_value(scope, nearest, needs_value) : load_partial(scope, nearest);
    const Conditions exists = scope.bounds().simplify(Conditions{number, items_ - 1 - number});
    if (!exists.empty()) item.target = scope.select(scope.predicate(exists), item.target, nowhere(scope));
    return item;
  }

  // `later`, and with it `earlier` if that is of the same segment.
  Item extended(const Scope& scope, const Item& earlier, const Item& later) const {
    const ValueId continues = scope.compute(Op::equal, {earlier.target, later.target});
    return {later.target,
            scope.select(continues, kernel_.combine(scope, earlier.value, later.value), later.value)};
  }

  // Each row gives what it has of its last segment, and gets what all the rows before it have of theirs. This
  // is Hillis and Steele's scan, between two buffers.
  Item scan_rows(Scope& scope, Item own) const {
    const int lanes = block_.lanes;
    int64_t offset = 0;
    const int targets = scope.add_shared_memory(DType::i64, block_.rows, offset);
    std::array<int, 2> buffers{};
    for (int& buffer : buffers)
      buffer = scope.add_shared_memory(scatter_.dtype, int64_t{block_.rows} * block_.width * lanes, offset);
    const auto slot = [&](const Expr& row) {
      return (row * block_.width + column_) * lanes + lane_among(lanes);
    };
    const auto exchange = [&](int distance) {
      scope.add(ir::Store{{buffers[0], slot(row_), {}, lanes > 1}, own.value, lanes});
      scope.add(ir::Barrier{});
      const Expr other = row_ - distance;
      const Item earlier = {
          scope.select(scope.predicate({other}), scope.load({targets, other, {other}}, 1), nowhere(scope)),
          scope.load({buffers[0], slot(other), {other}, lanes > 1}, lanes)};
      std::swap(buffers[0], buffers[1]);
      return earlier;
    };
    scope.add(ir::Store{{targets, row_, scope.bounds().simplify(Conditions{-column_})}, own.target});
    for (int distance = 1; distance < block_.rows; distance *= 2)
      own = extended(scope, exchange(distance), own);
    const Item before = exchange(1);
    scope.add(ir::Barrier{});  // before the block's next task stores there
    return before;
  }

  // The segments that end here, with all that the tile has of them. The others in the list go nowhere. A
  // segment has ended when the next starts, so the first may be that of an earlier row.
  Items finished_segments(Scope& scope, const Items& items) const {
    Item last = items[0];
    for (const Item& item : std::span(items).subspan(1)) last = extended(scope, last, item);
    Item running = scan_rows(scope, last);
    Items finished;
    for (const Item& item : items) {
      const ValueId continues = scope.compute(Op::equal, {running.target, item.target});
      finished.push_back({scope.select(continues, nowhere(scope), running.target), running.value});
      running = extended(scope, running, item);
    }
    const ValueId ends_tile = scope.predicate({row_ - (block_.rows - 1)});
    finished.push_back({scope.select(ends_tile, running.target, nowhere(scope)), running.value});
    return finished;
  }

  // Takes out the segment that started in an earlier tile, if there is one.
  void leave_first_segment(Scope& scope, Partials list, ValueId before_tile, ValueId first,
                           Items& segments) const {
    const ValueId continues = scope.compute(Op::equal, {first, before_tile});
    scope.add(ir::Store{{list.targets, tile_, scope.bounds().simplify(Conditions{-row_, -vector_})},
                        scope.select(continues, first, nowhere(scope))});
    for (Item& segment : segments) {
      const ValueId is_first = scope.compute(Op::equal, {segment.target, before_tile});
      ir::Access access = partial_at(scope, list.values, tile_);
      access.mask = scope.compute(Op::bit_and, {is_first, is_somewhere(scope, before_tile)});
      scope.add(ir::Store{std::move(access), segment.value, block_.lanes});
      segment.target = scope.select(is_first, nowhere(scope), segment.target);
    }
  }

  // The targets differ, so all loads come before the stores, and overlap.
  void write_segments(Scope& scope, const Items& segments, int result) const {
    std::vector<ir::Store> stores;
    for (const Item& segment : segments) {
      const ir::Access access{.memory = result,
                              .index = scope.bounds().substitute(in_row_, scope.positions),
                              .conditions = scope.bounds().simplify(Conditions{vectors_ - 1 - vector_}),
                              .aligned = kernel_.is_aligned(result, block_.lanes),
                              .offset = segment.target,
                              .mask = is_somewhere(scope, segment.target)};
      const ValueId value = scatter_.op == Op::scatter
                                ? segment.value
                                : kernel_.combine(scope, scope.load(access, block_.lanes), segment.value);
      stores.push_back({access, value, block_.lanes});
    }
    for (ir::Store& store : stores) scope.add(std::move(store));
  }

  void reduce_tile(Scope& scope) {
    const Expr start = tile_ * block_.tile();
    Items items;
    for (int k = 0; k < kItemsOfAThread; ++k)
      items.push_back(load_item(scope, start + row_ * kItemsOfAThread + k, true));
    const ValueId before_tile = to_ ? load_item(scope, start - 1, false).target : nowhere(scope);
    Items segments = finished_segments(scope, items);
    if (to_) leave_first_segment(scope, *to_, before_tile, items[0].target, segments);
    for (const int result : results_) write_segments(scope, segments, result);
  }

  const ScatterNest& scatter_;
  Block block_;
  ScatterKernel kernel_;
  Expr items_;
  Expr vectors_;  // in a row of columns
  Expr in_row_;   // the part of the scatter's index that no target holds
  // The kernel's memories.
  std::vector<int> results_;
  std::optional<int> order_;
  Partials from_{};  // if there is no order
  std::optional<Partials> to_;
  // Of the thread.
  Expr tile_;
  Expr row_;
  Expr column_;  // in its block
  Expr vector_;  // the same among all of the columns' vectors, and maybe past their end
};

// Stands for the length of a list while its kernel is written. The kernel then takes that as an argument, and
// so serves lists of every level.
Expr list_length() { return Expr::size(ir::kFirstCounter - 1); }

void set_list_length(ir::Launch& launch, const Expr& length) {
  const auto resolve = [&](const ir::Atom& leaf) {
    return Expr(leaf) == list_length() ? length : Expr(leaf);
  };
  for (Expr& size : launch.sizes) size = size.replace(resolve);
  launch.tasks = launch.tasks.replace(resolve);
}

}  // namespace

void add_sorted_scatter(NestPlan& plan, const ScatterNest& scatter, const Request& request) {
  const int order = sort_values(plan, scatter, request);
  const Block block = choose_block(scatter, request);
  const Expr values = scatter.count(scatter.batches | scatter.meeting);
  const Expr columns = scatter.count(scatter.columns);
  std::optional<Partials> from;
  // An item of each launch stands for `span` values.
  for (int64_t span = 1;; span *= block.tile()) {
    // Two tiles have a segment in common only if it is longer than the span.
    const bool is_last = span * block.tile() >= kMostItems ||
                         request.sizes.is_at_most(values, span * block.tile()) ||
                         request.sizes.is_at_most(scatter.count(scatter.meeting), span);
    SegmentedReduction reduction(scatter, block, from ? list_length() : values, plan, request);
    if (from) {
      reduction.take_partials(*from);
    } else {
      reduction.take_values(order);
    }
    Partials to{};
    if (!is_last) {
      const Expr tiles = ceil_div(values, span * block.tile());
      to = {add_temporary(plan, DType::i64, tiles), add_temporary(plan, scatter.dtype, tiles * columns)};
      reduction.leave_partials(to);
    }
    ir::Launch& launch = std::move(reduction).run();
    if (from) {
      set_list_length(launch, ceil_div(values, span));
      launch.work = ceil_div(values, span) * columns;
      launch.bytes_read = launch.bytes_written = launch.work * byte_size(scatter.dtype);
    }
    if (is_last) return;
    plan.mark_partial("the values for one element may lie in several tiles, which a later launch combines");
    from = to;
  }
}

}  // namespace plait::passes
