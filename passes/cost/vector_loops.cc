#include "passes/cost/vector_loops.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/bounds.h"
#include "ir/philox.h"
#include "passes/cost/chunking.h"
#include "passes/nest/accesses.h"
#include "passes/nest/interior.h"

namespace plait::passes {
namespace {

// An accumulator waits for its last update.
constexpr double kLatency = 3;
// Of a vector that goes through a transposed tile.
constexpr double kTransposition = 6;
// Enough to break a near tie against vectors that leave too few tasks, as those across a split's chunks do.
constexpr double kStarvedCost = 1.05;

class CostModel {
 public:
  CostModel(const Nest& nest, const Estimates& estimates, const ir::Target& target, ir::SizeOracle& sizes)
      : nest_(nest),
        estimates_(estimates),
        target_(target),
        parallel_(parallel_loops(nest)),
        hoists_last_loop_(hoists_last_loop(nest, estimates, target)) {
    for (int variable = 0; variable < nest.variable_count(); ++variable) {
      lanes_.push_back(target.is_gpu() ? target.warp_size
                                       : target.vector_bytes / working_bytes(nest, variable));
      const bool has_interior = !target.is_gpu() && is_clamped(variable) &&
                                nest.extents[variable].variables().empty() &&
                                estimates.extent(variable) >= kMinExtentForInterior;
      interiors_.push_back(has_interior ? find_interior(nest, variable, sizes) : Conditions());
    }
  }

  double operator()(VariableSet vectors) const {
    double total = 0;
    for (const Nest::Value& value : nest_.values) {
      VariableSet place = estimates_.place_of(value);
      const int last = nest_.variable_count() - 1;
      if (hoists_last_loop_ && vectors.contains(last) && !value.variables.contains(last - 1))
        place.erase(last - 1);
      double each = cost_of(nest_, value) + (value.is_loop() ? kLatency : 0);
      if (value.reads_memory()) {
        const VariableSet scattered = computed_variables(nest_, value) & vectors;
        each += !scattered.empty()              ? cost_of_elements(lanes_[scattered.first()])
                : can_transpose(value, vectors) ? kTransposition
                                                : access_cost(value.index, value.variables, vectors);
      }
      if (value.op == ir::Op::philox) each *= words_per_draw(value, vectors);
      total += each * steps(place, vectors);
      for (const int variable : value.reduction.loops& vectors) {
        const double merge = 2 + 2 * info(value.reduction.combiner).cost;
        total += std::log2(lanes_[variable]) * merge * steps(value.variables, vectors);
      }
    }
    for (const Nest::Store& store : nest_.stores) {
      total += (1 + 2 * access_cost(store.index, store.loops, vectors)) * steps(store.loops, vectors);
    }
    return total * (starves_tasks(vectors) ? kStarvedCost : 1);
  }

 private:
  bool is_clamped(int variable) const {
    return std::ranges::any_of(nest_.values, [&](const Nest::Value& value) {
      return value.reads_memory() && !value.index.coefficient(variable);
    });
  }

  // Whether a CPU's elementwise kernel can stage the load in transposed tiles.
  bool can_transpose(const Nest::Value& load, VariableSet vectors) const {
    const int along = nest_.variable_count() - 1;
    if (target_.is_gpu() || vectors.empty() || vectors != VariableSet::of(along) ||
        parallel_ != VariableSet::below(along + 1) || !load.index.variables().contains(along) ||
        access_cost(load.index, load.variables, vectors) < kTransposition ||
        estimates_.extent(along) < kMinTileExtent)
      return false;
    for (const int across : parallel_ - vectors) {
      if (has_unit_stride(load.index, across) && estimates_.extent(across) >= kMinTileExtent) return true;
    }
    return false;
  }

  // The words of random blocks that are computed for each one used. Only adjacent lanes share a block.
  double words_per_draw(const Nest::Value& draw, VariableSet vectors) const {
    const VariableSet vector = draw.variables & vectors;
    const Expr& position = nest_.values[draw.operands[2]].index;
    if (vector.empty() || position.coefficient(vector.first()) != Expr(1)) return ir::kPhiloxWords;
    const double step = ir::kPhiloxWords * lanes_[vector.first()] / 2.0;  // blocks are computed in 64 bits
    const double extent = estimates_.extent(vector.first());
    const bool is_aligned = is_multiple_of(position.substitute(vector.first(), 0), ir::kPhiloxWords);
    return (is_aligned ? 1 : 2) * std::ceil(extent / step) * step / extent;
  }

  bool starves_tasks(VariableSet vectors) const {
    const Chunking chunking = chunking_for(target_);
    return vectors.intersects(parallel_) && !chunking.is_worth_one_task(estimates_.elements(), 0) &&
           steps(parallel_, vectors) < chunking.enough_tasks;
  }

  double steps(VariableSet loops, VariableSet vectors) const {
    double count = estimates_.iterations(loops - vectors);
    for (const int variable : loops& vectors)
      count *= std::ceil(estimates_.extent(variable) / lanes_[variable]);
    return count;
  }

  // Beyond that of one adjacent vector.
  double access_cost(const Expr& index, VariableSet variables, VariableSet vectors) const {
    const VariableSet vector = variables & vectors;
    if (vector.empty()) return 0;
    const double lanes = lanes_[vector.first()];
    const std::optional<Expr> step =
        index_given(index, interiors_[vector.first()]).coefficient(vector.first());
    if (!step) return 2 * lanes;
    const std::optional<int64_t> stride = step->as_constant();
    if (stride && std::abs(*stride) <= 1) return *stride < 0 ? 1 : 0;
    if (stride && *stride > 0 && *stride <= kTinyExtent) return static_cast<double>(2 * *stride);
    return cost_of_elements(lanes);
  }

  double cost_of_elements(double lanes) const { return (target_.is_gpu() ? 4 : 1.5) * lanes; }

  const Nest& nest_;
  const Estimates& estimates_;
  const ir::Target& target_;
  VariableSet parallel_;
  bool hoists_last_loop_;
  std::vector<int> lanes_;
  std::vector<Conditions> interiors_;  // where most steps of each loop are
};

}  // namespace

int working_bytes(const Nest& nest, int variable) {
  int floats = 0;
  int others = 1;
  for (const Nest::Value& value : nest.values) {
    if (!value.variables.contains(variable)) continue;
    if (is_float(value.dtype)) floats = std::max({floats, 4, byte_size(value.dtype)});
    others = std::max(others, byte_size(value.dtype));
  }
  for (const Nest::Store& store : nest.stores) {
    if (store.loops.contains(variable))
      others = std::max(others, byte_size(nest.memories[store.memory].dtype));
  }
  return floats > 0 ? floats : others;
}

bool hoists_last_loop(const Nest& nest, const Estimates& estimates, const ir::Target& target) {
  constexpr int kMaxRegisters = 4;
  constexpr double kMinRows = 16;
  const int last = nest.variable_count() - 1;
  if (target.is_gpu() || last < 1 || parallel_loops(nest) != VariableSet::below(last + 1)) return false;
  const int64_t most = kMaxRegisters * target.vector_bytes / working_bytes(nest, last);
  const auto is_same_in_every_row = [&](const Nest::Value& value) {
    return value.reads_memory() && value.variables.contains(last) && !value.variables.contains(last - 1);
  };
  return nest.extents[last].as_constant().value_or(most + 1) <= most &&
         estimates.extent(last - 1) >= kMinRows && std::ranges::any_of(nest.values, is_same_in_every_row);
}

VectorChoice choose_vector_loops(const Nest& nest, const Estimates& estimates, const ir::Target& target,
                                 ir::SizeOracle& sizes) {
  std::vector<int> candidates;
  VariableSet serial;
  for (const Nest::Value& value : nest.values) {
    if (value.reduction.fixed_order) serial |= value.reduction.loops;
  }
  // Lanes run the same loops, so they cannot be chunks whose lengths differ.
  for (const Expr& extent : nest.extents) serial |= extent.variables();
  for (int variable = nest.variable_count() - 1; variable >= 0; --variable) {
    if (!serial.contains(variable) && !estimates.surroundings(variable).empty())
      candidates.push_back(variable);
  }
  const auto nests_with = [&](int variable, VariableSet vectors) {
    for (const int other : vectors) {
      if (estimates.surroundings(std::max(variable, other)).contains(std::min(variable, other))) return true;
    }
    return false;
  };

  const CostModel cost(nest, estimates, target, sizes);
  VectorChoice best{{}, cost({})};
  for (const int first : candidates) {
    VectorChoice choice{VariableSet::of(first), cost(VariableSet::of(first))};
    for (const int other : candidates) {
      if (nests_with(other, choice.loops)) continue;
      const VariableSet more = choice.loops | VariableSet::of(other);
      if (const double more_cost = cost(more); more_cost < choice.cost) choice = {more, more_cost};
    }
    if (choice.cost < best.cost) best = choice;
  }
  return best;
}

}  // namespace plait::passes
