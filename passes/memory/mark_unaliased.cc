#include "passes/memory/mark_unaliased.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/overloaded.h"
#include "ir/plan/steps.h"
#include "passes/memory/write_in_place.h"

namespace plait::passes {
namespace {

// Which of a plan's buffers may lie in the same memory during a launch.
class Overlaps {
 public:
  Overlaps(const ir::Plan& plan, const ir::Graph& graph) : family_(memories_of_buffers(plan, graph)) {
    for (int buffer = 0; buffer < std::ssize(family_); ++buffer)
      is_view_.push_back(family_[buffer] != buffer);
    for_each_step(plan.steps, [&](const ir::Step& step) {
      const auto* loop = std::get_if<ir::LoopStep>(&step.variant());
      if (loop == nullptr) return;
      for (const auto& [first, second] : loop->swaps) {
        const int kept = family_[first], joined = family_[second];
        std::ranges::replace(family_, joined, kept);
      }
    });
  }

  // Buffers that a loop swaps never meet one another, but each may come to lie under a view of the other.
  bool may_overlap(int a, int b) const {
    return a == b || ((is_view_[a] || is_view_[b]) && family_[a] == family_[b]);
  }

 private:
  std::vector<int> family_;  // the same for a donated input, its views, and what loops swap it with
  std::vector<bool> is_view_;
};

// A compiler takes __restrict__ to mean that no other thread touches the memory either, and so moves its
// accesses across barriers and fences. This finds the memories of a kernel whose accesses must stay put.
class PinnedMemories {
 public:
  explicit PinnedMemories(const ir::Kernel& kernel) : is_pinned_(kernel.memories.size()) {
    note(kernel.body, false);
    for (size_t memory = 0; memory < is_pinned_.size(); ++memory) {
      if (barriers_ > 0 && kernel.memories[memory].written) is_pinned_[memory] = true;
    }
  }

  bool contains(int memory) const { return is_pinned_[memory]; }

 private:
  void note(const ir::Access& access, bool is_contended) {
    if (is_contended || access.is_volatile) is_pinned_[access.memory] = true;
  }

  // A row that is too long for the registers is read again in each pass. If the loads could be merged, the
  // compiler would keep the row after all, and spill it.
  void note_streamed(const ir::Access& access) {
    const int at_first = barriers_before_.try_emplace({access.memory, access.index}, barriers_).first->second;
    if (at_first != barriers_) is_pinned_[access.memory] = true;
  }

  void note(const std::vector<ir::Statement>& body, bool is_serial) {
    const ir::Overloaded of_statement{
        [&](const ir::Load& load) {
          note(load.access, false);
          if (is_serial) note_streamed(load.access);
        },
        [&](const ir::Store& store) { note(store.access, store.is_mark); },
        [&](const ir::Atomic& atomic) { note(atomic.access, true); },
        [&](const ir::Barrier& /*barrier*/) { ++barriers_; },
        [&](const ir::Fence& /*fence*/) { ++barriers_; },
        [&](const ir::Loop& loop) { note(loop.body, is_serial || loop.kind == ir::LoopKind::serial); },
        [](const auto& /*other*/) {}};
    for (const ir::Statement& statement : body) std::visit(of_statement, statement.variant());
  }

  std::vector<bool> is_pinned_;
  int barriers_ = 0;  // so far, with the fences
  absl::flat_hash_map<std::pair<int, ir::Expr>, int>
      barriers_before_;  // the first load of a memory's element
};

}  // namespace

ir::Plan mark_unaliased(ir::Plan plan, const ir::Graph& graph) {
  for (ir::Kernel& kernel : plan.kernels) {
    const PinnedMemories pinned(kernel);
    for (int memory = 0; memory < kernel.global_count(); ++memory)
      kernel.memories[memory].is_unaliased = !pinned.contains(memory);
  }
  const Overlaps overlaps(plan, graph);
  for (const ir::Launch& launch : plan.launches) {
    if (launch.kernel == ir::kNoKernel) continue;
    std::vector<ir::Memory>& memories = plan.kernels[launch.kernel].memories;
    for (size_t written = 0; written < launch.buffers.size(); ++written) {
      if (!memories[written].written) continue;
      for (size_t other = 0; other < launch.buffers.size(); ++other) {
        if (other != written &&
            overlaps.may_overlap(launch.buffers[written].buffer, launch.buffers[other].buffer))
          memories[written].is_unaliased = memories[other].is_unaliased = false;
      }
    }
  }
  return plan;
}

}  // namespace plait::passes
