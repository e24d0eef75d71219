#include "passes/strategies/scatter/gpu/atomics.h"

#include <algorithm>
#include <cmath>

namespace plait::passes {
namespace {

using ir::Literal, ir::LoopKind, ir::Op;

constexpr int kThreads = 256;
// A thread loads so many values before it makes their atomics, so that the loads overlap.
constexpr int kCopies = 4;
constexpr int64_t kStep = int64_t{kThreads} * kCopies;

constexpr int64_t kMaxTableBytes = 32 << 10;
// Clearing a block's table and merging it into the result must cost little beside filling it.
constexpr double kMinValuesPerSlot = 4;
// A block with a table takes more steps, as far as that leaves enough blocks.
constexpr double kEnoughBlocks = 512;
constexpr double kMaxSteps = 32;

DType signed_like(DType dtype) { return byte_size(dtype) == 8 ? DType::i64 : DType::i32; }
DType unsigned_like(DType dtype) { return byte_size(dtype) == 8 ? DType::u64 : DType::u32; }

ValueId integer(Scope& scope, int64_t value, DType dtype) {
  return scope.constant(Literal::from_int(value, dtype));
}

ValueId both(const Scope& scope, ValueId a, ValueId b) { return scope.compute(Op::bit_and, {a, b}); }

ValueId atomic(const Scope& scope, Op op, ir::Access access, ValueId value) {
  const ValueId before = scope.add_value(scope.type_of(value));
  scope.add(ir::Atomic{before, op, std::move(access), value});
  return before;
}

// Maps the bits of floats to signed integers that are in the floats' order, with -0 below +0. It is its own
// inverse.
ValueId flip_negatives(Scope& scope, ValueId bits) {
  const DType dtype = scope.type_of(bits).dtype;
  const ValueId flipped = scope.compute(Op::bit_xor, {bits, scope.constant(Literal::highest(dtype))});
  return scope.select(scope.compute(Op::less, {bits, integer(scope, 0, dtype)}), flipped, bits);
}

class AtomicScatter {
 public:
  AtomicScatter(const ScatterNest& scatter, NestPlan& plan, const Request& request)
      : scatter_(scatter),
        kernel_(scatter, plan, request),
        op_(scatter_combiner(scatter.op).value()),
        is_float_(is_float(scatter.dtype)),
        word_(is_float_ ? signed_like(scatter.dtype) : scatter.dtype),
        apart_(scatter.batches | scatter.columns),
        values_(scatter.count(scatter.loops())),
        slots_(scatter.count(apart_) * scatter.places()) {
    for (const int memory : scatter.results) {
      results_.push_back(kernel_.declare(memory, true, word_));
      if (is_float_) unsigned_results_.push_back(kernel_.declare(memory, true, unsigned_like(word_)));
    }
    choose_table(request.sizes);
  }

  void run() && {
    kernel_.for_each_task(ceil_div(values_, steps_ * kStep), kThreads, [&](Scope& thread, const Expr& task) {
      if (has_table()) clear_table(thread);
      thread.repeat(LoopKind::serial, 0, steps_, [&](Scope& scope, const Expr& step) {
        take_step(scope, (task * steps_ + step) * kStep);
      });
      if (has_table()) merge_table(thread);
    });
    kernel_.finish(
        std::string(name(scatter_.op)) + "_atomic",
        has_table() ? "a scatter by atomics, through a table in shared memory" : "a scatter by atomics");
  }

 private:
  bool has_table() const { return capacity_ > 0; }
  // Shared memory has no 64-bit addition of its own, and would loop on a compare-and-swap.
  bool adds_halves() const { return op_ == Op::add && byte_size(word_) == 8; }

  void choose_table(ir::SizeOracle& sizes) {
    const int64_t most = kMaxTableBytes / byte_size(word_);
    if (slots_ == 0 || !sizes.is_at_most(slots_, most)) return;
    const int64_t capacity = std::min(most, sizes.bound(slots_).value_or(most));
    const double values = sizes.estimate(values_);
    const double least = kMinValuesPerSlot * static_cast<double>(capacity);
    if (values < std::max<double>(least, 2 * kStep)) return;
    capacity_ = capacity;
    steps_ =
        static_cast<int64_t>(std::min(std::ceil(std::max(least, values / kEnoughBlocks) / kStep), kMaxSteps));
  }

  // An integer is its own word, and a float's is its bits. Every NaN becomes the one that wins the atomics.
  ValueId word_of(Scope& scope, ValueId element) const {
    if (!is_float_) return element;
    const Literal nan = op_ == Op::maximum ? Literal::highest(word_) : Literal::from_int(-1, word_);
    return scope.select(scope.compute(Op::equal, {element, element}),
                        scope.compute(Op::bitcast, word_, {element}), scope.constant(nan));
  }

  void take_step(Scope& scope, const Expr& first) {
    const Expr index = has_table() ? scatter_.flat_position(apart_) * scatter_.places() : scatter_.index;
    const Subscripts subscripts = has_table() ? scatter_.dense_subscripts() : scatter_.subscripts;
    std::vector<std::pair<ir::Access, ValueId>> updates;
    for (int copy = 0; copy < kCopies; ++copy) {
      scope.nest([&](Scope& inner) {
        const Expr number = first + copy * kThreads + inner.thread_number;
        kernel_.bind(inner, scatter_.loops(), inner.bounds().simplify(min(number, values_ - 1)));
        ir::Access access{.index = inner.bounds().substitute(index, inner.positions),
                          .conditions = inner.bounds().simplify(Conditions{values_ - 1 - number}),
                          .offset = kernel_.offset(inner, subscripts),
                          .mask = kernel_.evaluate(inner, scatter_.is_inside)};
        updates.emplace_back(std::move(access), word_of(inner, kernel_.evaluate(inner, scatter_.element)));
      });
    }
    for (const auto& [access, word] : updates) {
      if (has_table()) {
        update_table(scope, access, word);
      } else {
        update_results(scope, access, word);
      }
    }
  }

  void update_results(Scope& scope, ir::Access access, ValueId word) const {
    for (size_t k = 0; k < results_.size(); ++k) {
      access.memory = results_[k];
      if (is_float_) {
        update_float(scope, access, unsigned_results_[k], word);
      } else {
        atomic(scope, op_, access, word);
      }
    }
  }

  // Bits with no sign compare with any float's as signed integers do. Those with a sign compare as unsigned
  // integers do, but in reverse. Only a NaN of the base could lose so, and it is left alone. The load that
  // finds it also saves most atomics: an element moves only one way, so even a stale one rules values out.
  void update_float(Scope& scope, ir::Access access, int as_unsigned, ValueId bits) const {
    const ValueId value = scope.compute(Op::bitcast, scatter_.dtype, {bits});
    const ValueId element = scope.compute(Op::bitcast, scatter_.dtype, {scope.load(access, 1)});
    const bool is_maximum = op_ == Op::maximum;
    const ValueId loses =
        scope.compute(Op::less, {is_maximum ? value : element, is_maximum ? element : value});
    const ValueId may_win =
        both(scope, scope.compute(Op::equal, {element, element}), scope.compute(Op::bit_not, {loses}));
    const ValueId is_wanted = both(scope, access.mask.value(), may_win);
    const ValueId has_sign = scope.compute(Op::less, {bits, integer(scope, 0, word_)});
    access.mask = both(scope, is_wanted, scope.compute(Op::bit_not, {has_sign}));
    atomic(scope, op_, access, bits);
    access.memory = as_unsigned;
    access.mask = both(scope, is_wanted, has_sign);
    atomic(scope, is_maximum ? Op::minimum : Op::maximum, access,
           scope.compute(Op::bitcast, unsigned_like(word_), {bits}));
  }

  Literal identity(DType dtype) const {
    if (op_ == Op::add) return {dtype, 0};
    return op_ == Op::maximum ? Literal::lowest(dtype) : Literal::highest(dtype);
  }

  // A thread clears the slots that it merges, so a block's next task needs no barrier before it starts.
  void for_each_slot(Scope& thread, absl::FunctionRef<void(Scope&, const ir::Access& slot)> body) const {
    thread.repeat(LoopKind::serial, 0, ceil_div(Expr(capacity_), kThreads),
                  [&](Scope& scope, const Expr& round) {
                    const Expr slot = round * kThreads + scope.thread_number;
                    body(scope, {table_[0], slot, scope.bounds().simplify(Conditions{slots_ - 1 - slot})});
                  });
  }

  void clear_table(Scope& thread) {
    const DType dtype = adds_halves() ? DType::u32 : word_;
    int64_t offset = 0;
    for (int part = 0; part < byte_size(word_) / byte_size(dtype); ++part)
      table_.push_back(thread.add_shared_memory(dtype, capacity_, offset));
    for_each_slot(thread, [&](Scope& scope, ir::Access slot) {
      for (const int memory : table_) {
        slot.memory = memory;
        scope.add(ir::Store{slot, scope.constant(identity(dtype))});
      }
    });
    thread.add(ir::Barrier{});
  }

  void update_table(Scope& scope, ir::Access access, ValueId word) const {
    access.memory = table_[0];
    if (!adds_halves()) {
      atomic(scope, op_, access, is_float_ ? flip_negatives(scope, word) : word);
      return;
    }
    const auto half = [&](ValueId value) { return scope.compute(Op::cast, DType::u32, {value}); };
    const ValueId low = half(word);
    const ValueId sum = scope.compute(Op::add, {atomic(scope, op_, access, low), low});
    const ValueId carry = half(scope.compute(Op::less, {sum, low}));
    const ValueId high = scope.compute(
        Op::add, {half(scope.compute(Op::shift_right, {word, integer(scope, 32, word_)})), carry});
    access.memory = table_[1];
    access.mask =
        both(scope, access.mask.value(), scope.compute(Op::less, {integer(scope, 0, DType::u32), high}));
    atomic(scope, op_, access, high);
  }

  ValueId load_slot(Scope& scope, ir::Access slot) const {
    const ValueId first = scope.load(slot, 1);
    if (!adds_halves()) return first;
    slot.memory = table_[1];
    const ValueId high = scope.compute(Op::cast, word_, {scope.load(slot, 1)});
    return scope.compute(Op::bit_or, {scope.compute(Op::shift_left, {high, integer(scope, 32, word_)}),
                                      scope.compute(Op::cast, word_, {first})});
  }

  void merge_table(Scope& thread) const {
    thread.add(ir::Barrier{});
    for_each_slot(thread, [&](Scope& scope, const ir::Access& slot) {
      kernel_.bind(scope, apart_, floor_div(slot.index, scatter_.places()));
      Expr index = scope.bounds().substitute(scatter_.index, scope.positions);
      const Subscripts dense = scatter_.dense_subscripts();
      for (size_t k = 0; k < dense.size(); ++k)
        index = index +
                mod(floor_div(slot.index, dense[k].stride), dense[k].limit) * scatter_.subscripts[k].stride;
      const ValueId total = load_slot(scope, slot);
      const ValueId is_untouched = scope.compute(Op::equal, {total, scope.constant(identity(word_))});
      update_results(scope,
                     {.index = scope.bounds().simplify(index),
                      .conditions = slot.conditions,
                      .mask = scope.compute(Op::bit_not, {is_untouched})},
                     is_float_ ? flip_negatives(scope, total) : total);
    });
  }

  const ScatterNest& scatter_;
  ScatterKernel kernel_;
  Op op_;
  bool is_float_;
  DType word_;  // the integers that the atomics see
  VariableSet apart_;
  Expr values_;
  Expr slots_;            // the elements that values can go to
  int64_t capacity_ = 0;  // of the table, if there is one
  int64_t steps_ = 1;     // of a block
  std::vector<int> results_;
  std::vector<int> unsigned_results_;  // the same memories again, if they hold floats
  std::vector<int> table_;             // one memory, or one for each half of a sum
};

}  // namespace

bool has_atomics(const ScatterNest& scatter) {
  const int bytes = byte_size(scatter.dtype);
  const auto is_aligned = [&](int memory) { return scatter.nest.memories[memory].alignment >= bytes; };
  const bool is_order_free =
      scatter.op == Op::scatter_add ? is_integer(scatter.dtype) : scatter.op != Op::scatter;
  return is_order_free && bytes >= 4 && std::ranges::all_of(scatter.results, is_aligned);
}

void add_atomic_scatter(NestPlan& plan, const ScatterNest& scatter, const Request& request) {
  AtomicScatter(scatter, plan, request).run();
}

}  // namespace plait::passes
