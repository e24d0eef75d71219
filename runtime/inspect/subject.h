// A computation that has been planned to be looked at, and not to be run.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph/program.h"
#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait::runtime {

// Who named a program's source files. A graph file may name any path.
enum class Provenance : uint8_t { this_process, graph_file };

struct Subject {
  const ir::Program& program;
  ir::Target target;
  Provenance provenance = Provenance::graph_file;
  ir::Graph graph;  // optimized
  ir::Plan plan;
  std::vector<int64_t> sizes;
  // By origin: why an output is stored, if nobody asked for it. May be empty.
  std::vector<std::string_view> motives;

  // Null if it is not known.
  const ir::SourceLine* line_of(int32_t origin) const;
};

// These touch no cache and no counter, and the program must outlive their result. For an evaluation, the
// graph is planned as it is. For a call, the plan is that of the specialization which serves the typical
// sizes.
Subject plan_evaluation(const ir::Program& program, const ir::Target& target,
                        std::vector<std::string_view> motives);
Subject plan_call(const ir::Program& program, const ir::Target& target, Provenance provenance);

}  // namespace plait::runtime
