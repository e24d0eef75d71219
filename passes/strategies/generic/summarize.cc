// A schedule in the user's terms.
#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/wording.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

std::string kind_of_work(const LoopChoices& choices) {
  const Nest& nest = choices.nest;
  if (nest.values.back().kind == Nest::Value::Kind::scatter) return "a scatter";
  // The components of one state share a loop and their accumulators.
  const auto reductions = std::ranges::count_if(nest.values, [](const Nest::Value& value) {
    return value.is_loop() && value.reduction.component <= 0;
  });
  if (reductions == 0) return "elementwise";
  const VariableSet parallel = parallel_loops(nest);
  bool across_results = false;
  for (const int variable : parallel)
    across_results |=
        choices.loops[variable].lanes > 1 || choices.loops[variable].threads == BlockAxis::lanes;
  const char* way = across_results ? " down columns" : parallel.empty() ? "" : " along rows";
  return ir::counted(reductions, "reduction") + way;
}

std::string width_of(const LoopChoices& choices, const ir::Target& target) {
  int lanes = 1;
  for (const LoopChoice& loop : choices.loops) lanes = std::max(lanes, loop.lanes);
  if (choices.prologue) return absl::StrCat("its operands staged in vectors of ", choices.prologue->lanes);
  if (!target.is_gpu()) return lanes == 1 ? "no vectors" : absl::StrCat("vectors of ", lanes);
  return absl::StrCat("blocks of ", choices.lane_threads, " x ", choices.row_threads, " threads that take ",
                      ir::counted(lanes, "element"), " at a time");
}

}  // namespace

std::string summarize(const LoopChoices& choices, const ir::Target& target) {
  std::vector<std::string> parts = {kind_of_work(choices), width_of(choices, target)};
  if (const std::optional<TransposedTile>& tile = choices.tile) {
    parts.push_back(absl::StrCat("transposes in tiles of ", choices.loops[tile->across].block, " x ",
                                 choices.loops[tile->along].block));
  }
  if (std::ranges::any_of(choices.loops, [](const LoopChoice& loop) { return !loop.interior.empty(); }))
    parts.emplace_back("borders apart from the interior");
  if (std::ranges::any_of(choices.loops, [](const LoopChoice& loop) { return !loop.seams.empty(); }))
    parts.emplace_back("seams apart from the rest");
  if (const auto kept = std::ssize(choices.kept); kept > 0) {
    parts.push_back(absl::StrCat("keeps ", ir::counted(kept, "row"),
                                 target.is_gpu() ? " in registers" : " in scratch memory"));
  }
  if (std::ranges::any_of(choices.load_prefetch, [](const Expr& ahead) { return ahead != 0; }))
    parts.emplace_back("prefetches");
  if (std::count(choices.is_nontemporal.begin(), choices.is_nontemporal.end(), true) > 0)
    parts.emplace_back("writes past the cache");
  return absl::StrJoin(parts, ", ");
}

}  // namespace plait::passes
