// Spells out a pipeline as nests, and the part of each that one task runs. Like a nest, the result names no
// buffer or scalar of the graph, so that alike pipelines are equal and are planned once.
#pragma once

#include <span>
#include <vector>

#include "ir/nest/schedule.h"
#include "ir/target.h"
#include "passes/fusion/build_nest.h"
#include "passes/pipelines/pipeline.h"

namespace plait::passes {

// Nests that each task runs in turn.
struct NestSequence : ir::ComparedByFields<NestSequence> {
  // The range of one of a nest's windows, and all that it could be, in units of the window's position.
  struct Range : ir::ComparedByFields<Range> {
    Expr begin;
    Expr end;
    Expr all;
    int64_t multiple = 1;  // of both ends, unless the end is `all`
    auto fields() const { return std::tie(begin, end, all, multiple); }
  };

  struct Step : ir::ComparedByFields<Step> {
    KernelKind kind = KernelKind::pointwise;
    Nest nest;
    std::vector<Range> ranges;
    VariableSet images;  // loops around it, over the copies of an axis that a tile wraps around
    // For each of the nest's memories and scalars, the sequence's; and where the part in scratch memory
    // starts.
    std::vector<int> memories;
    std::vector<int> scalars;
    std::vector<Expr> origins;
    auto fields() const { return std::tie(kind, nest, ranges, images, memories, scalars, origins); }
  };

  // It has no values. Its variables are the tasks' coordinates, and then the images. The ranges and origins
  // are in these.
  Nest frame;
  VariableSet tasks;
  std::vector<Step> steps;
  std::string summary;  // in the user's terms

  auto fields() const { return std::tie(frame, tasks, steps, summary); }
};

struct BoundSequence {
  NestSequence sequence;
  Bindings bindings;

  // `origins` are for the nest's memories that are in scratch, by the node that each holds.
  NestSequence::Step& add(KernelKind kind, BoundNest bound,
                          const absl::flat_hash_map<ir::NodeId, Expr>& origins = {});

 private:
  std::vector<ir::NodeId> staged_;  // for each memory, the node that it stages, or -1
};

BoundSequence bind_pipeline(const ir::Graph& graph, const Fusion& fusion, const Pipeline& pipeline,
                            const ir::Caches& caches, ir::SizeOracle& sizes);

}  // namespace plait::passes
