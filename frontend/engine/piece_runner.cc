#include "frontend/engine/piece_runner.h"

#include <algorithm>
#include <ranges>

#include "frontend/engine/plans.h"
#include "runtime/execute/interruption.h"

namespace plait::detail {
namespace {

using laziness::Piece, laziness::PlainLoop;

// A plan polls for an interrupt only if it is long by itself. Short ones are polled for between, each time
// that they have computed this many elements.
constexpr int64_t kElementsPerPoll = int64_t{1} << 24;

// A step has few states, and this bounds the search among the many inputs of other pieces.
constexpr int kSparesSearched = 16;

std::vector<ir::SourceLine> lines_of(const PieceGraph& graph, const runtime::Settings& settings) {
  if (!runtime::wants_source_lines(settings)) return {};
  std::vector<const Node*> nodes;
  for (const ListedNode& listed : graph.nodes()) nodes.push_back(listed.node);
  return source_lines(nodes);
}

// Builds the plans of a loop's pieces. It looks at other steps first, so that an extent or an offset which
// changes from step to step is a size parameter from the start.
class StepPlanner {
 public:
  StepPlanner(const PieceRunner::Task& task, const PartitionedWalk& whole, const PlainLoop& loop)
      : task_(task), whole_(whole), loop_(loop) {
    graph_.start(whole);
  }

  // Builds the plan of so many steps, unless there is one.
  const runtime::Executable& build(int32_t begin, int32_t steps, std::vector<int64_t>& sizes) {
    const int32_t length = steps * loop_.period;
    std::vector<std::vector<int64_t>> other_slots;
    const std::vector<uint32_t> structure = encode(begin, length).structure;
    for (const int32_t other : {begin + loop_.period, begin + 2 * loop_.period, loop_.end - length}) {
      // The slots of another structure mean other things.
      if (other > begin && other + length <= loop_.end && encode(other, length).structure == structure)
        other_slots.push_back(encoding_.slots);
    }
    const Encoding& encoding = encode(begin, length);
    if (const runtime::Executable* known = find_plan(encoding, task_.backend, task_.settings, sizes))
      return *known;
    return build_plan(encoding, other_slots, task_.backend, task_.settings, lines_of(graph_, task_.settings),
                      sizes);
  }

 private:
  const Encoding& encode(int32_t begin, int32_t length) {
    graph_.list(whole_, begin, begin + length);
    graph_.encode(task_.backend.target(), encoding_);
    return encoding_;
  }

  const PieceRunner::Task& task_;
  const PartitionedWalk& whole_;
  const PlainLoop& loop_;
  PieceGraph graph_;
  Encoding encoding_;
};

}  // namespace

void PieceRunner::run(const Task& task) {
  stored_.resize(task.walk.entries().size());
  const PartitionedWalk whole{task.walk, task.partition.sequence(), task.selection, task.donated_inputs,
                              stored_};
  graph_.start(whole);
  for (const Piece& piece : task.partition.pieces()) {
    if (elements_since_poll_ >= kElementsPerPoll) {
      elements_since_poll_ = 0;
      if (runtime::poll_interrupt() == runtime::Interrupt::now) throw runtime::Interrupted();
    }
    run_piece(task, whole, piece);
  }
}

void PieceRunner::run_piece(const Task& task, const PartitionedWalk& whole, const Piece& piece) {
  graph_.list(whole, piece.begin, piece.end);
  if (!graph_.outputs().empty()) {
    graph_.encode(task.backend.target(), encoding_);
    lines_ = lines_of(graph_, task.settings);
    const runtime::Executable* known = find_plan(encoding_, task.backend, task.settings, sizes_);
    launch(task, known != nullptr ? *known : build_plans(task, whole, piece));
  }
  for (const PieceGraph::Input& input : graph_.inputs()) {
    if (!input.is_last_use || !has_buffer(input.home)) continue;
    if (runtime::BufferRef dead = take(input.home); !dead->is_shared()) spares_.push_back(std::move(dead));
  }
  for (size_t index = 0; index < graph_.outputs().size(); ++index)
    stored_[graph_.nodes()[graph_.outputs()[index].node].place] = std::move(results_[index]);
}

void PieceRunner::launch(const Task& task, const runtime::Executable& executable) {
  results_.clear();
  addresses_.clear();
  for (const ir::Output& output : graph_.outputs()) {
    if (const std::optional<int> input = executable.input_that_holds(results_.size())) {
      const uint32_t home = graph_.inputs()[*input].home;
      const GraphWalk::Entry& entry = task.walk.entries()[home];
      results_.push_back(entry.is_input ? entry.node->owner().buffer : stored_[home]);
    } else {
      results_.push_back(allocate(task.backend, graph_.nodes()[output.node].node->nbytes()));
    }
    addresses_.push_back(results_.back()->mutable_data());
  }
  spares_.clear();
  for (const ListedNode& listed : graph_.nodes()) {
    if (listed.is_input) continue;
    task.checks.add(listed.place, *listed.node);
    elements_since_poll_ += std::min(listed.node->numel, kElementsPerPoll);
  }
  executable.run({encoding_.inputs, encoding_.scalars, sizes_, task.checks.start(task.backend)}, addresses_,
                 lines_);
}

// A loop's states swap between two buffers each. One that an input donated may be less aligned than a result.
runtime::BufferRef PieceRunner::allocate(const runtime::Backend& backend, size_t bytes) {
  for (runtime::BufferRef& spare : spares_ | std::views::reverse | std::views::take(kSparesSearched)) {
    if (spare->size() != bytes || spare->origin() != runtime::Buffer::Origin::pooled) continue;
    std::swap(spare, spares_.back());
    runtime::BufferRef found = std::move(spares_.back());
    spares_.pop_back();
    return found;
  }
  return backend.allocate(bytes);
}

// A piece of several steps brings the plans of all shorter ones along, so no other number of steps compiles.
const runtime::Executable& PieceRunner::build_plans(const Task& task, const PartitionedWalk& whole,
                                                    const Piece& piece) {
  if (piece.loop == nullptr) return build_plan(encoding_, {}, task.backend, task.settings, lines_, sizes_);
  StepPlanner planner(task, whole, *piece.loop);
  const int32_t steps = (piece.end - piece.begin) / piece.loop->period;
  for (int32_t fewer = steps; fewer > 1;) {
    fewer = laziness::fewer_steps(fewer);
    planner.build(piece.begin + piece.loop->period, fewer, sizes_);
  }
  return planner.build(piece.begin, steps, sizes_);
}

}  // namespace plait::detail
