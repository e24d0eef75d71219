#include "passes/strategies/sort/gpu/merge.h"

#include <array>

#include <absl/strings/str_cat.h>

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

constexpr int64_t kSegment = 8;
// A scalar step does the work of so many additions in vectors.
constexpr int kCostOfAnItem = 64;

enum Argument : uint8_t {
  kRows,
  kPairs,
  kSegments,  // of a pair
  kBisections,
  kFromStart,
  kFromLength,
  kFromPitch,
  kToStart,
  kToLength,
  kToPitch,
  kArgumentCount,
};

Expr argument(Argument which) { return Expr::size(which); }

// The merge of one segment.
class Segment {
 public:
  // The items' memories are the kernel's first. `written` is the first of those to write.
  Segment(Scope& scope, const SortItems& items, int written, bool is_last, const Expr& unit,
          const Expr& wanted)
      : scope_(scope), items_(items), written_(written), is_last_(is_last) {
    const Expr pair_number = floor_div(unit, argument(kSegments));
    const Expr row = floor_div(pair_number, argument(kPairs));
    const Expr pair = mod(pair_number, argument(kPairs));
    const Expr length = argument(kFromLength);
    const Expr left = argument(kFromPitch) - 2 * length * pair;
    const Expr both = min(2 * length, left);
    const Expr begin = mod(unit, argument(kSegments)) * kSegment;
    const Expr merged = min(both, argument(kToLength));
    steps_ = min(max(merged - begin, 0), kSegment) * wanted;

    first_ = value(argument(kFromStart) + row * argument(kFromPitch) + 2 * length * pair);
    middle_ = add(first_, value(min(length, left)));
    end_ = add(first_, value(both));
    skipped_ = value(min(begin, merged));
    result_ =
        add(value(argument(kToStart) + row * argument(kToPitch) + pair * argument(kToLength)), skipped_);
  }

  void merge() const {
    scope_.loop(LoopKind::serial, 0, steps_, find_start(),
                [&](Scope& inner, const Expr& step, const State& at) {
                  return take_one(inner, at[0], at[1], {.index = step, .offset = result_});
                });
  }

 private:
  ValueId value(const Expr& index) const { return scope_.index(index, DType::i64); }
  ValueId add(ValueId a, ValueId b) const { return scope_.compute(Op::add, {a, b}); }
  State item_at(const Scope& scope, ValueId place, const Expr& shift = 0) const {
    return items_.load(scope, {.memory = 0, .index = shift, .offset = place}, 1);
  }

  // The segment's places in the two runs. Their sum is known, so only the first is sought: it is where
  // the first run's item no longer precedes the one before the second run's.
  State find_start() const {
    const ValueId furthest = add(first_, skipped_);
    const ValueId sum = add(furthest, middle_);
    const State whole = {scope_.compute(Op::maximum, {first_, scope_.compute(Op::sub, {sum, end_})}),
                         scope_.compute(Op::minimum, {furthest, middle_})};
    const auto halve = [&](Scope& inner, const Expr& /*step*/, const State& range) {
      const ValueId one = inner.constant(1, DType::i64);
      const ValueId low = range[0];
      const ValueId high = range[1];
      const ValueId probe = inner.compute(Op::shift_right, {inner.compute(Op::add, {low, high}), one});
      const State mine = item_at(inner, probe);
      const State other = item_at(inner, inner.compute(Op::sub, {sum, probe}), -1);
      const ValueId is_open = inner.compute(Op::less, {low, high});
      const ValueId is_taken = inner.compute(Op::bit_and, {is_open, items_.precedes(inner, mine, other)});
      return State{choose(inner, is_taken, inner.compute(Op::add, {probe, one}), low),
                   choose(inner, is_taken, high, probe)};
    };
    const ValueId found = scope_.loop(LoopKind::serial, 0, argument(kBisections), whole, halve)[0];
    return {found, scope_.compute(Op::sub, {sum, found})};
  }

  // In arithmetic: a compiler may turn a select into a branch, which here goes either way at random.
  static ValueId choose(const Scope& scope, ValueId condition, ValueId a, ValueId b) {
    const ValueId mask = scope.compute(Op::neg, {scope.compute(Op::cast, DType::i64, {condition})});
    return scope.compute(Op::bit_xor,
                         {b, scope.compute(Op::bit_and, {mask, scope.compute(Op::bit_xor, {a, b})})});
  }

  // Stores the first of the items at the two places, and gives the places after that.
  State take_one(Scope& scope, ValueId in_first, ValueId in_second, ir::Access to) const {
    const State a = item_at(scope, in_first);
    const State b = item_at(scope, in_second);
    const ValueId first_is_spent = scope.compute(Op::less_equal, {middle_, in_first});
    const ValueId takes_second = scope.compute(
        Op::bit_and, {scope.compute(Op::less, {in_second, end_}),
                      scope.compute(Op::bit_or, {first_is_spent, items_.precedes(scope, b, a)})});
    State item;
    for (size_t word = 0; word < a.size(); ++word)
      item.push_back(choose(scope, takes_second, b[word], a[word]));
    to.memory = written_;
    if (is_last_) {
      scope.add(ir::Store{std::move(to), items_.result(scope, item)});
    } else {
      items_.store(scope, std::move(to), item, 1);
    }
    const ValueId step = scope.compute(Op::cast, DType::i64, {takes_second});
    const ValueId after = scope.compute(Op::add, {in_first, scope.constant(1, DType::i64)});
    return {scope.compute(Op::sub, {after, step}), scope.compute(Op::add, {in_second, step})};
  }

  Scope& scope_;
  const SortItems& items_;
  int written_;
  bool is_last_;
  ValueId first_;   // where the first run starts
  ValueId middle_;  // where it ends, and the second starts
  ValueId end_;
  Expr steps_;
  ValueId skipped_;  // the merged items before the segment
  ValueId result_;   // where it stores
};

}  // namespace

void add_merge_launch(NestPlan& plan, const MergePass& pass, const SortItems& items,
                      const ir::Target& target) {
  const std::vector<Nest::Memory>& memories = plan.memories;
  LoweredNest lowered;
  for (const int memory : pass.items) declare_argument(lowered, memory, memories[memory], !pass.result);
  const int written = pass.result ? declare_argument(lowered, *pass.result, memories[*pass.result], true) : 0;
  Scope root(lowered.kernel, target);
  lowered.tasks =
      for_each_unit(root, argument(kRows) * argument(kPairs) * argument(kSegments),
                    [&](Scope& scope, const Expr& unit, const Expr& wanted) {
                      Segment(scope, items, written, pass.result.has_value(), unit, wanted).merge();
                    });

  const std::array<Expr, kArgumentCount> arguments = {
      pass.rows,       pass.pairs,      ceil_div(pass.to.length, kSegment),
      pass.bisections, pass.from.start, pass.from.length,
      pass.from.pitch, pass.to.start,   pass.to.length,
      pass.to.pitch};
  const auto given = [&](const Expr& expr) {
    return expr.replace([&](const ir::Atom& size) { return arguments[size.id]; });
  };
  ir::Launch& launch = plan.add(std::move(lowered), "sort_merge").launch;
  for (Expr& size : launch.sizes) size = given(size);
  launch.tasks = given(launch.tasks);
  launch.work = pass.rows * pass.to.pitch;
  launch.cost_per_element = kCostOfAnItem;
  launch.bytes_read = launch.work * 8 * items.words();
  launch.bytes_written = launch.work * 8 * (pass.result ? 1 : items.words());
  launch.schedule = absl::StrCat("merges sorted runs, ", kSegment, " results in each thread");
}

}  // namespace plait::passes
