// What it would cost to compute each node of a graph where it is used, judged before anything is fused.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"
#include "passes/fusion/products.h"

namespace plait::passes {

// Work is counted up to here.
inline constexpr double kMaxWork = 1e6;

struct NodeCost {
  double elements = 1;
  // For one element, in additions, back to the broadcasts, the reduction loops and the values that are in
  // memory. Work that several consumers share is divided among them.
  double work = 0;
  // Whether it is sure or likely to be stored, so that its consumers are priced as loading it.
  bool is_stored = false;
  double largest_load = 0;  // the elements of the largest value in memory that this is computed from
  // Elements taken in by the reduction loop that this is, or follows with no broadcast between; else 0.
  double reduced = 0;
  // Values that read the same input or update have a common bit. Others may too.
  uint64_t sources = 0;
  // Values made by reductions along the same axes have the same pattern; 0 if there is no reduction.
  uint64_t pattern = 0;
};

// Whether computing so many elements again would cost more than storing and loading them all at this price.
bool pays_to_store(const NodeCost& cost, double repeated, double price);

std::vector<NodeCost> node_costs(const ir::Graph& graph, const std::vector<ProductRole>& roles,
                                 const ir::Target& target, ir::SizeOracle& sizes);

// The extents that a reduce node runs over.
ir::Exprs reduced_extents(const ir::Graph& graph, const ir::Node& reduce);

}  // namespace plait::passes
