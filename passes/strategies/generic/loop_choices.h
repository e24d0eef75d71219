// A schedule that keeps the nest's own loops, and only chooses how each of them runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/cost/estimates.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// Which of a GPU block's two dimensions of threads shares out a loop.
enum class BlockAxis : uint8_t { none, lanes, rows };

// The fields that a tree::Loop has too mean the same.
struct LoopChoice {
  int lanes = 1;
  int border_lanes = 0;
  BlockAxis threads = BlockAxis::none;
  // Adjacent iterations go to adjacent threads, and not to the lanes of one.
  bool interleaved = false;
  // Iterations in one task, if tasks share the loop out: a whole number of steps.
  int64_t block = 1;
  // If not 0, the loop never takes more steps than this, so values can be kept for each of them.
  int64_t max_steps = 0;
  Conditions interior;
  Conditions seams;
  bool shares_borders = false;
  std::optional<Expr> skew;
};

// Some loads run across the vector loop in memory. Each task first stages their tile, transposed.
struct TransposedTile {
  int across = 0;  // the loop that they are adjacent along
  int along = 0;   // the vector loop
  int width = 1;   // of the squares that a CPU transposes in registers
  std::vector<Nest::ValueId> loads;
};

// The loads that the vector loop `along` would gather, and that are adjacent along another `parallel` loop.
std::optional<TransposedTile> find_transposed_tile(const Nest& nest, const Estimates& estimates,
                                                   VariableSet parallel, int along);

// Of the loops that run over one variable in turn: those of reductions go by their phase, and this is last.
inline constexpr int kStorePass = 63;

// One pass over a row prefetches what a later pass, or the next row, will touch.
struct PassLookahead {
  int variable = 0;
  int pass = 0;
  tree::Lookahead element;
};

// A loop of stores that must stay scalar goes in blocks. For each, a vector loop first stages what the stores
// take.
struct VectorPrologue {
  int variable = 0;
  int64_t block = 1;
  int lanes = 1;
  std::vector<Nest::ValueId> values;
  Conditions seams = {};
  // Of the scalar loop, as in tree::Loop.
  int copies = 1;
  bool far_apart = false;
};

// Its tree is still empty.
struct LoopChoices : ir::Schedule {
  explicit LoopChoices(const Nest& scheduled) : ir::Schedule(scheduled), loops(nest.extents.size()) {}

  std::vector<LoopChoice> loops;  // for each variable
  std::vector<int> tasks;         // the loops that tasks share out, the slowest first
  std::optional<TransposedTile> tile;
  std::vector<Nest::ValueId> kept;       // which one pass over a row stages for the later ones
  std::vector<int> stores_in_reduction;  // which the nest's one pass of reductions makes as it goes
  std::vector<PassLookahead> lookaheads;
  std::optional<VectorPrologue> prologue;

  tree::Threads threads(BlockAxis axis) const {
    return axis == BlockAxis::none    ? tree::Threads()
           : axis == BlockAxis::lanes ? lanes_of_block()
                                      : rows_of_block();
  }
  int64_t step(int variable) const {
    return int64_t{loops[variable].lanes} * threads(loops[variable].threads).count;
  }
};

LoopChoices choose_for_cpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);
// So that adjacent threads touch adjacent memory.
LoopChoices choose_for_gpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

// Places each reduction in the outermost loop that it can stand in. Independent ones share their loops.
ir::Schedule build_tree(LoopChoices choices, const ir::Target& target);

// Such as "2 reductions along rows, vectors of 32, keeps 1 row in scratch memory".
std::string summarize(const LoopChoices& choices, const ir::Target& target);

// The least power of two that is at least `count`, up to a limit that is one.
int power_of_two_covering(double count, int limit);

}  // namespace plait::passes
