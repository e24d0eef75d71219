#include "passes/lower/blocks.h"

#include "passes/nest/estimates.h"

namespace plait::passes {
namespace {

using ir::LoopKind;

void open_loops(Scope& scope, std::span<const Block::Range> ranges, const Expr& offset, Block::Body body) {
  if (ranges.empty()) return body(scope, offset);
  const Block::Range& range = ranges.front();
  repeat(scope, LoopKind::serial, 0, range.count, [&](Scope& inner, const Expr& counter) {
    inner.bind(range.variable, range.begin + counter);
    open_loops(inner, ranges.subspan(1), offset * range.count + counter, body);
  });
}

}  // namespace

void repeat(Scope& scope, LoopKind kind, const Expr& begin, const Expr& end,
            absl::FunctionRef<void(Scope&, const Expr&)> body) {
  scope.loop(kind, begin, end, {}, [&](Scope& inner, const Expr& counter, const State&) {
    body(inner, counter);
    return State();
  });
}

Block::Block(const Scope& scope, const Nest& nest, const Blocking& blocking, Expr& number) {
  const ir::Bounds& bounds = scope.bounds();
  for (auto loop = blocking.loops.rbegin(); loop != blocking.loops.rend(); ++loop) {
    const Expr& most = longest(nest.extents[loop->variable]);
    const Expr extent = scope.resolve_extent(nest.extents[loop->variable]);
    Range range{loop->variable, 0, extent};
    if (loop->step != most) {
      const Expr blocks = ceil_div(most, loop->step);
      range.begin = bounds.simplify(mod(number, blocks)) * loop->step;
      const bool is_even =
          extent == most && loop->step.is_constant() && is_multiple_of(extent, loop->step.constant_term());
      range.count = is_even ? loop->step : bounds.simplify(min(loop->step, extent - range.begin));
      if (extent != most) range.count = max(range.count, 0);
      number = bounds.simplify(floor_div(number, blocks));
    }
    ranges_.insert(ranges_.begin(), std::move(range));
  }
}

Expr Block::size() const {
  Expr size = 1;
  for (const Range& range : ranges_) size = size * range.count;
  return size;
}

// A loop that is joined stays at its first iteration, and the innermost one runs on past its extent.
void Block::for_each_run(Scope& scope, const Sweep& how,
                         absl::FunctionRef<void(Scope&, const Range&, const Expr&)> body) const {
  std::vector<Range> outer(ranges_.begin(), ranges_.end() - 1);
  Range last = ranges_.back();
  for (Range& joined : std::span(outer).last(how.joined - 1))
    last.count = last.count * std::exchange(joined.count, 1);
  open_loops(scope, outer, 0,
             [&](Scope& inner, const Expr& offset) { body(inner, last, offset * last.count); });
}

void Block::sweep(Scope& scope, const Sweep& how, Body body) const {
  if (ranges_.empty()) return body(scope, 0);
  for_each_run(scope, how, [&](Scope& outer, const Range& range, const Expr& offset) {
    const Expr lane = how.lanes > 1 ? Expr::variable(ir::kLane) : Expr(0);
    const auto steps = [&](const Expr& begin, const Expr& end, bool is_guarded) {
      repeat(outer, LoopKind::serial, begin, end, [&](Scope& inner, const Expr& step) {
        const Expr position = step * how.lanes + lane;
        inner.bind(range.variable, range.begin + position, how.lanes,
                   is_guarded ? Conditions{range.count - 1 - position} : Conditions());
        body(inner, offset + position);
      });
    };
    const Expr whole = outer.bounds().simplify(floor_div(range.count, how.lanes));
    steps(0, whole, false);
    if (!is_multiple_of(range.count, how.lanes)) steps(whole, ceil_div(range.count, how.lanes), true);
  });
}

void Block::step_through(Scope& scope, const Sweep& how, int step, Steps body) const {
  for_each_run(scope, how, [&](Scope& outer, const Range& range, const Expr& offset) {
    repeat(outer, LoopKind::serial, 0, ceil_div(range.count, step), [&](Scope& inner, const Expr& counter) {
      body(inner, range, counter * step, offset + counter * step);
    });
  });
}

}  // namespace plait::passes
