// How a pipeline lays out its values in scratch memory. A reader's vector loop should find adjacent elements,
// which an image with interleaved channels does not offer to a kernel that treats each channel differently.
#pragma once

#include <vector>

#include "ir/target.h"
#include "passes/pipelines/pipeline.h"

namespace plait::passes {

// Puts last the axis that the readers' vectors run along.
void choose_layouts(const ir::Graph& graph, const Fusion& fusion, Pipeline& pipeline);

// In elements, for each axis. Also gives the room that the value takes.
std::pair<Exprs, int64_t> scratch_strides(const ir::Graph& graph, const Pipeline& pipeline,
                                          const StagedValue& value, const ir::Caches& caches);

// A value in memory, or a conversion of one, that members read several times across its layout.
struct StridedReads {
  ir::NodeId node = 0;
  std::vector<UseId> uses;           // all of the pipeline's
  int axis = 0;                      // that their vectors run along
  std::optional<int> adjacent_axis;  // in memory. A copy takes all of it, so as to use whole cache lines
  double waste = 0;                  // what staging a copy with that axis last would save, in additions
};

std::vector<StridedReads> find_strided_reads(const ir::Graph& graph, const Fusion& fusion,
                                             const Pipeline& pipeline, const ir::Caches& caches,
                                             ir::SizeOracle& sizes);

// A group that computes the value once, for a pipeline to stage.
int add_copy_group(const ir::Graph& graph, Fusion& fusion, const StridedReads& reads, ir::SizeOracle& sizes);

}  // namespace plait::passes
