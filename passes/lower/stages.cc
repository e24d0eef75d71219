#include "passes/lower/stages.h"

#include <algorithm>
#include <ranges>

#include "ir/check.h"
#include "passes/lower/accumulator.h"
#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"

namespace plait::passes {
namespace {

using Dimension = tree::Buffer::Dimension;

// Some of a dimension's elements.
struct Span {
  const Dimension* dimension;
  Expr begin;
  Expr end;
};

// Stores the value everywhere in the spans, and perhaps up to a vector further along the adjacent dimension.
void fill(Scope& scope, int memory, std::span<const Span> spans, const Expr& index, int lanes,
          ValueId value) {
  if (spans.empty())
    return scope.add(
        ir::Store{.access = {memory, index + lane_among(lanes), {}}, .value = value, .lanes = lanes});
  const auto& [dimension, begin, end] = spans.front();
  const int step =
      dimension->stride == 1 ? scope.target().vector_bytes / byte_size(scope.type_of(value).dtype) : 1;
  scope.repeat(ir::LoopKind::serial, 0, ceil_div(end - begin, step), [&](Scope& inner, const Expr& counter) {
    fill(inner, memory, spans.subspan(1), index + (begin + counter * step) * dimension->stride,
         std::max(lanes, step), value);
  });
}

// What the stage covers of each dimension.
std::vector<Span> spans_of(const LiveStage& stage) {
  std::vector<Span> spans;
  const Range* range = stage.ranges.data();
  for (const Dimension& dimension : stage.buffer->dimensions) {
    Expr count = 1;
    for (int k = 0; k < dimension.variables.size(); ++k) count = count * (range++)->count;
    spans.push_back({&dimension, 0, count});
  }
  return spans;
}

Expr whole_tiles(const Span& span) { return ceil_div(span.end, span.dimension->tile) * span.dimension->tile; }

void start_accumulating(Scope& scope, const LiveStage& stage, ir::Combiner combiner) {
  const ValueId identity = Accumulator(combiner, {stage.buffer->dtype}).start(scope, 1)[0];
  if (scope.target().is_gpu()) {
    return scope.repeat(
        ir::LoopKind::unrolled, 0, stage.buffer->elements(),
        [&](Scope& inner, const Expr& index) { fill(inner, stage.memory, {}, index, 1, identity); });
  }
  std::vector<Span> spans = spans_of(stage);
  for (Span& span : spans) span.end = whole_tiles(span);
  fill(scope, stage.memory, spans, 0, 1, identity);
}

// What a register tile finds past the range goes into no result, but a subnormal left there by earlier work
// would make it slow.
void clear_padding(Scope& scope, const LiveStage& stage) {
  const std::vector<Span> covered = spans_of(stage);
  for (size_t padded = 0; padded < covered.size(); ++padded) {
    if (is_multiple_of(covered[padded].end, covered[padded].dimension->tile)) continue;
    std::vector<Span> spans = covered;
    spans[padded] = {spans[padded].dimension, spans[padded].end, whole_tiles(spans[padded])};
    std::swap(spans[padded], spans.front());
    fill(scope, stage.memory, spans, 0, 1, scope.constant(0, stage.buffer->dtype));
  }
}

// Interleaving the first half of the rows with the second, log2(width) times over, transposes them.
State transpose(const Scope& scope, State rows) {
  const int width = static_cast<int>(rows.size());
  for (int round = 1; round < width; round *= 2) {
    State next;
    for (int row = 0; row < width; ++row) {
      std::vector<int> pattern(width);
      for (int lane = 0; lane < width; ++lane)
        pattern[lane] = lane % 2 * width + row % 2 * (width / 2) + lane / 2;
      next.push_back(scope.shuffle({rows[row / 2], rows[row / 2 + width / 2]}, std::move(pattern)));
    }
    rows = std::move(next);
  }
  return rows;
}

}  // namespace

ir::Access LiveStage::at(const Scope& scope) const {
  ir::Access access{.memory = memory, .index = origin};
  const Range* range = ranges.data();
  for (const Dimension& dimension : buffer->dimensions) {
    Expr offset;
    for (const int variable : dimension.variables) {
      const Scope& binder = scope.binder(variable);
      const tree::Loop* loop = binder.opened_by;
      offset = offset * range->count;
      if (loop == nullptr || (variable != loop->variable() && !loop->fused)) {
        offset = offset + scope.positions[variable] - range->begin;
      } else if (variable == loop->variable()) {
        const bool is_private = buffer->space == ir::Space::local && loop->threads.count > 1;
        offset = offset + (is_private ? binder.slot : binder.place - range->begin);
        access.conditions.insert(access.conditions.end(), binder.place_guard.begin(),
                                 binder.place_guard.end());
      }
      ++range;
    }
    access.index = access.index + offset * dimension.stride;
    // A block may have more threads than a small tile has elements.
    if (buffer->space == ir::Space::shared && !is_complete &&
        !scope.bounds().proves_nonnegative(dimension.capacity - 1 - offset))
      access.conditions.push_back(dimension.capacity - 1 - offset);
  }
  access.aligned =
      buffer->space == ir::Space::shared && is_aligned(access, lanes_in(scope), scope.kernel(), nullptr);
  return access;
}

void LiveStage::store(const Scope& scope, ValueId value) const {
  scope.add(ir::Store{.access = at(scope), .value = value, .lanes = lanes_in(scope)});
}

ir::Store LiveStage::padded_store(Scope& scope, ValueId value) const {
  VariableSet padded;
  for (const Dimension& dimension : buffer->dimensions) {
    if (dimension.tile > 1) padded |= dimension.variables;
  }
  if (Conditions inside = scope.guards_of(padded); !inside.empty())
    value = scope.select(scope.predicate(std::move(inside)), value,
                         scope.constant(ir::Literal{buffer->dtype, 0}));
  return {.access = at(scope), .value = value, .lanes = lanes_in(scope)};
}

// Shared memory is a stack, so stages that are not live together overlap.
int Stages::memory_for(Scope& scope, int buffer) {
  const tree::Buffer& description = schedule_.buffers[buffer];
  int& memory = memories_[buffer];
  if (description.space == ir::Space::shared)
    return scope.add_shared_memory(description.dtype, description.elements(), scope.shared_bytes);
  if (memory < 0) memory = scope.add_memory(ir::Space::local, description.dtype, description.elements());
  return memory;
}

void Stages::run(Scope& scope, const tree::Stage& stage, absl::FunctionRef<void()> produce,
                 const std::optional<BufferSlot>& slot) {
  const tree::Buffer& buffer = schedule_.buffers[stage.buffer];
  const Nest::Value& value = schedule_.nest.values[stage.value];
  for (const auto& [variable, index] : stage.regions) {
    const Expr begin = scope.at_first_positions(index);
    scope.narrow(variable, {begin, scope.bounds().simplify(scope.at_last_positions(index) - begin + 1)});
  }
  LiveStage live{
      &stage, &buffer, slot ? slot->memory : memory_for(scope, stage.buffer), {}, slot ? slot->origin : 0};
  for (const Dimension& dimension : buffer.dimensions) {
    for (const int variable : dimension.variables) live.ranges.push_back(scope.range(variable));
  }
  // Else a load of it would be hoisted to before the stage.
  scope.is_floor |= scope.bound.includes(value.variables);
  if (stage.accumulates) start_accumulating(scope, live, value.reduction.combiner);

  const size_t index = live_.size();
  live_.push_back(std::move(live));
  produce();
  live_[index].is_complete = true;
  if (!value.is_loop() && !scope.target().is_gpu()) clear_padding(scope, live_[index]);
}

void Stages::release_memories(const Scope& scope) const {
  for (const int memory : memories_) {
    if (memory >= 0) scope.release_memory(memory);
  }
}

const LiveStage* Stages::open(Nest::ValueId value) const {
  for (const LiveStage& stage : std::views::reverse(live_)) {
    if (stage.node->value == value && !stage.is_complete) return &stage;
  }
  return nullptr;
}

const LiveStage* Stages::complete(Nest::ValueId value, VariableSet variables) const {
  for (const LiveStage& stage : std::views::reverse(live_)) {
    if (stage.node->value == value && stage.is_complete && variables.includes(stage.buffer->variables()))
      return &stage;
  }
  return nullptr;
}

void compute_into(const LiveStage& stage, Scope& scope, absl::FunctionRef<ValueId(Scope&)> evaluate) {
  if (scope.jams.empty()) return stage.store(scope, evaluate(scope));
  const int width = scope.lanes();
  ir::check(scope.jams.size() == 1 && scope.jams[0].loop->copies == width, "a square is transposed");
  State rows;
  ir::Access corner;
  for_each_copy(scope, scope.jams, [&](Scope& copy) {
    if (rows.empty()) corner = stage.at(copy);
    rows.push_back(copy.widen(evaluate(copy), width));
  });
  rows = transpose(scope, std::move(rows));
  for (int row = 0; row < width; ++row) {
    const Expr index = corner.index.substitute(ir::kLane, row) + lane_among(width);
    scope.add(ir::Store{.access = {stage.memory, index, {}}, .value = rows[row], .lanes = width});
  }
}

}  // namespace plait::passes
