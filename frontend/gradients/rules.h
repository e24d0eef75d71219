// The rules of the primitives. Each is written in ops that have rules themselves.
#pragma once

#include "frontend/engine/node.h"
#include "frontend/gradients/backward.h"

namespace plait::detail {

// `node` is the tape entry's output. Its operands are gone if it has been evaluated, but not its attributes.
void elementwise_rule(Backward& backward, const Node& node);
void reduction_rule(Backward& backward, const Node& node);
void contraction_rule(Backward& backward, const Node& node);
void scan_rule(Backward& backward, const Node& node);
void sort_rule(Backward& backward, const Node& node);
void fourier_rule(Backward& backward, const Node& node);
void view_rule(Backward& backward, const Node& node);
void pad_rule(Backward& backward, const Node& node);
void concat_rule(Backward& backward, const Node& node);
void update_rule(Backward& backward, const Node& node);
void gather_rule(Backward& backward, const Node& node);
void scatter_rule(Backward& backward, const Node& node);

// For the entry of an elementwise op: g times the derivative by the input at that position. Nothing stands
// for 0. If the op is not holomorphic, g is a tangent, and this is what the op's linearization makes of it.
std::optional<Term> times_slope(const TapeEntry& entry, ir::Op op, size_t position, const Term& g);

void accumulate(Tensor& total, const Term& gradient);
// A derivative of x, which may have been computed in a wider dtype. That of a real x is the real part.
Term in_dtype_of(const Term& x, const Term& derivative);

inline const AffineView& view_of(const Node& node) {
  return std::get<std::unique_ptr<const Affine>>(node.attributes)->view;
}

// Half types are widened, since no reduction takes them and several steps would each round.
Term widened(const Term& x);
// Zeros with the values added at those positions along one axis. The values and the positions have one shape.
Term added_along(const Term& values, const Term& positions, int axis, Extent extent);

}  // namespace plait::detail
