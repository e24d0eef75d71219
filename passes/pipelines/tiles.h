// Chooses the size of a pipeline's tiles, by the cost model.
#pragma once

#include "ir/target.h"
#include "passes/pipelines/pipeline.h"

namespace plait::passes {

// All costs are in additions; see passes/cost/prices.h.
class TileChooser {
 public:
  TileChooser(const ir::Graph& graph, const Fusion& fusion, const ir::Caches& caches, int cores)
      : graph_(graph), fusion_(fusion), caches_(caches), cores_(cores) {}

  // Of a launch of the group by itself, without the memory that it writes.
  double cost_alone(int group) const;
  // Sets the tile, and gives the cost. Small tiles compute their halos again, and large ones overflow the
  // cache or leave cores idle. Nothing, if no tile fits in scratch memory.
  std::optional<double> choose(Pipeline& pipeline) const;

 private:
  struct Estimate {
    double work = 0;
    double footprint = 0;  // the most bytes of scratch memory that are live at once
    double total = 0;
  };

  double work_of(const Group& group, std::span<const double> counts) const;
  Estimate estimate(const Pipeline& pipeline) const;
  std::optional<int64_t> next_smaller(const Pipeline& pipeline, int loop) const;

  const ir::Graph& graph_;
  const Fusion& fusion_;
  ir::Caches caches_;
  int cores_;
};

}  // namespace plait::passes
