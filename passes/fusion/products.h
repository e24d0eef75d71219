// Finds the products of a graph: contractions large enough for a kernel that is arranged around them.
//
// Such a kernel also computes the product's epilogue, the elementwise ops that follow it and that nothing
// else needs half done. Between a dot and the softmax_dot that takes it in, those ops are the scores. A
// chain (ir/graph/chain.h) has scores too, and the logsumexp that may end one counts as a product.
#pragma once

#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

// The side of a block of a product's result: an operand is packed again for each.
inline constexpr double kProductBlock = 256;

struct ProductRole {
  bool is_product = false;
  bool has_matrices = false;  // it is a product, and each operand is used for many results
  bool in_epilogue = false;   // of some product, which counts as part of its own
  bool ends_epilogue = false;
  bool takes_scores = false;  // it is a softmax_dot, or ends a chain
  bool in_scores = false;
  bool in_mask = false;  // the scores are computed from it, and it from no dot of theirs
  // It only unpacks, widens or scales narrower values on their way into a dot. Storing it would hide them
  // from the dot instructions, and take more memory than they do.
  bool widens_operand = false;
  // A Fourier transform has an epilogue too, which it is a part of.
  bool follows_transform = false;
  bool ends_transform = false;
};

// Those along which an operand is no broadcast.
ir::VariableSet axes_used_by(const ir::Graph& graph, ir::NodeId id);

std::vector<ProductRole> find_product_roles(const ir::Graph& graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
