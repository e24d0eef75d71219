#include "passes/memory/reuse_buffers.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "ir/plan/steps.h"

namespace plait::passes {
namespace {

// Lays the steps end to end, and lists the buffers that are in use at each moment. A loop has a moment before
// its body and one after, at which it uses all that must last through its iterations.
class Timeline {
 public:
  explicit Timeline(const ir::Plan& plan) : plan_(plan), lives_(plan.buffers.size()) {
    add_steps(plan.steps, kNone);
    // Inner loops come first, so what they keep alive is seen by the loops around them.
    for (const Span& loop : loops_) keep_through(loop);
  }

  const std::vector<std::vector<int>>& moments() const { return moments_; }

 private:
  static constexpr int kNone = -1;

  struct Span {
    int first = kNone;
    int last = kNone;
  };
  struct Life {
    Span span;
    int renewed_by = kNone;  // the first moment of the loop whose every iteration writes it before other uses
  };

  int new_moment() {
    moments_.emplace_back();
    return static_cast<int>(moments_.size()) - 1;
  }

  void use(int buffer, int moment) {
    moments_[moment].push_back(buffer);
    Span& span = lives_[buffer].span;
    span = {span.first == kNone ? moment : std::min(span.first, moment), std::max(span.last, moment)};
  }

  void add_steps(const ir::Steps& steps, int loop_around) {
    for (const ir::Step& step : steps) {
      const int moment = new_moment();
      const auto* loop = std::get_if<ir::LoopStep>(&step.variant());
      for_each_access(plan_, step, [&](const ir::BufferArgument& place, bool is_written) {
        Life& life = lives_[place.buffer];
        if (life.span.first == kNone && is_written && !mentions_local_size(plan_, place.byte_offset))
          life.renewed_by = loop_around;
        use(place.buffer, moment);
      });
      if (loop != nullptr) {
        add_steps(loop->body, moment);
        const int last = new_moment();
        for (const int buffer : std::vector(moments_[moment])) use(buffer, last);
        loops_.push_back({moment, last});
      } else if (const auto* branch = std::get_if<ir::BranchStep>(&step.variant())) {
        add_steps(branch->if_true, kNone);
        add_steps(branch->if_false, kNone);
      }
    }
  }

  void keep_through(const Span& loop) {
    for (int buffer = 0; buffer < std::ssize(lives_); ++buffer) {
      const auto [span, renewed_by] = lives_[buffer];
      if (span.last < loop.first || span.first > loop.last) continue;
      const bool is_private = renewed_by >= loop.first && span.last < loop.last;
      if (is_private) continue;
      use(buffer, loop.first);
      use(buffer, loop.last);
    }
  }

  const ir::Plan& plan_;
  std::vector<Life> lives_;
  std::vector<std::vector<int>> moments_;
  std::vector<Span> loops_;
};

}  // namespace

ir::Plan reuse_buffers(ir::Plan plan) {
  constexpr int kUnplaced = -1;
  const std::vector<std::vector<int>> moments = Timeline(plan).moments();
  const std::vector<ir::PlanBuffer> values = std::exchange(plan.buffers, {});
  const auto is_temporary = [&](int value) { return values[value].role == ir::PlanBuffer::Role::temporary; };
  std::vector<int> buffer_of(values.size(), kUnplaced);
  const auto add_buffer = [&](int value) {
    buffer_of[value] = static_cast<int>(plan.buffers.size());
    plan.buffers.push_back(values[value]);
  };
  for (int value = 0; value < std::ssize(values); ++value) {
    if (!is_temporary(value)) add_buffer(value);
  }

  std::vector<int> uses_left(values.size());
  for (const std::vector<int>& used : moments) {
    for (const int value : used) ++uses_left[value];
  }
  absl::flat_hash_map<ir::Expr, std::vector<int>> free_by_size;
  for (const std::vector<int>& used : moments) {
    for (const int value : used) {
      if (buffer_of[value] != kUnplaced) continue;
      std::vector<int>& free = free_by_size[values[value].bytes];
      if (free.empty()) {
        add_buffer(value);
      } else {
        buffer_of[value] = free.back();
        free.pop_back();
        int& alignment = plan.buffers[buffer_of[value]].alignment;
        alignment = std::max(alignment, values[value].alignment);
      }
    }
    for (const int value : used) {
      if (--uses_left[value] == 0 && is_temporary(value))
        free_by_size[values[value].bytes].push_back(buffer_of[value]);
    }
  }

  const ir::PartVisitor rename{.buffer = [&](int& buffer) { buffer = buffer_of[buffer]; }};
  visit_parts(plan.steps, rename);
  for (ir::Launch& launch : plan.launches) visit_parts(launch, rename);
  return plan;
}

}  // namespace plait::passes
