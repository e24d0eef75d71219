#include "passes/graph/complex_planes.h"

#include <cmath>
#include <numbers>

#include "passes/graph/rewrite.h"

namespace plait::passes {

using ir::Expr, ir::Exprs, ir::NodeId, ir::Op;

Exprs PlaneBuilder::identity(int rank) {
  Exprs index;
  for (int axis = 0; axis < rank; ++axis) index.push_back(Expr::variable(axis));
  return index;
}

NodeId PlaneBuilder::constant_like(NodeId like, double value) const {
  const ir::DType dtype = graph_[like].dtype;
  const NodeId constant = graph_.add({Op::constant, dtype, {}, {}, ir::Literal::from_double(value, dtype)});
  return add_broadcast(graph_, constant, shape_of(like));
}

NodeId PlaneBuilder::apply(Op op, std::initializer_list<NodeId> operands) const {
  const NodeId last = *std::rbegin(operands);
  const ir::DType dtype = info(op).typing == ir::Typing::compare ? ir::DType::boolean : graph_[last].dtype;
  return graph_.add({op, dtype, shape_of(last), operands});
}

NodeId PlaneBuilder::apply_constant(Op op, NodeId x, double value) const {
  return apply(op, {x, constant_like(x, value)});
}

NodeId PlaneBuilder::cast(NodeId x, ir::DType dtype) const {
  return graph_.add({Op::cast, dtype, shape_of(x), {x}});
}

NodeId PlaneBuilder::multiply_add(NodeId a, NodeId b, NodeId c) const {
  return target_.has_fma ? apply(Op::fma, {a, b, c}) : apply(Op::add, {apply(Op::mul, {a, b}), c});
}

NodeId PlaneBuilder::view(NodeId source, const Exprs& shape, const ir::IndexMap& map) const {
  ir::Node node{Op::view, graph_[source].dtype, shape, {source}, map};
  if (!map.conditions.empty())
    node.operands.push_back(graph_.add({Op::constant, node.dtype, {}, {}, ir::Literal{node.dtype, 0}}));
  return graph_.add(std::move(node));
}

Planes PlaneBuilder::view(Planes source, const Exprs& shape, const ir::IndexMap& map) const {
  return {view(source.real, shape, map), view(source.imag, shape, map)};
}

NodeId PlaneBuilder::positions(const Exprs& shape, int axis, ir::DType dtype) const {
  const NodeId iota = graph_.add({Op::iota, ir::DType::i64, {shape[axis]}});
  return view(cast(iota, dtype), shape, {{Expr::variable(axis)}, {}});
}

NodeId PlaneBuilder::interleaved(Planes z) const {
  Exprs shape = shape_of(z.real);
  const auto rank = static_cast<int>(shape.size());
  shape.push_back(1);
  const Planes columns = view(z, shape, {identity(rank), {}});
  shape.back() = 2;
  return graph_.add({Op::concat, dtype_, shape, {columns.real, columns.imag}, ir::Concatenation{rank}});
}

Planes PlaneBuilder::planes_of(NodeId pairs) const {
  Exprs shape = shape_of(pairs);
  shape.pop_back();
  const auto part = [&](int number) {
    Exprs index = identity(static_cast<int>(shape.size()));
    index.push_back(number);
    return view(pairs, shape, {index, {}});
  };
  return {part(0), part(1)};
}

Planes PlaneBuilder::add(Planes a, Planes b) const {
  return {apply(Op::add, {a.real, b.real}), apply(Op::add, {a.imag, b.imag})};
}

Planes PlaneBuilder::subtract(Planes a, Planes b) const {
  return {apply(Op::sub, {a.real, b.real}), apply(Op::sub, {a.imag, b.imag})};
}

Planes PlaneBuilder::multiply(Planes a, Planes b) const {
  return {multiply_add(a.real, b.real, apply(Op::neg, {apply(Op::mul, {a.imag, b.imag})})),
          multiply_add(a.real, b.imag, apply(Op::mul, {a.imag, b.real}))};
}

Planes PlaneBuilder::scale(Planes a, double factor) const {
  return {apply_constant(Op::mul, a.real, factor), apply_constant(Op::mul, a.imag, factor)};
}

// -1/p! + x^2/(p + 2)! - ..., with terms enough for |x| <= pi / 4.
NodeId PlaneBuilder::taylor_tail(NodeId square, int first_power) const {
  const int last_power = dtype_ == ir::DType::f32 ? 10 : 17;
  std::vector<double> coefficients = {-1 / std::tgamma(first_power + 1)};
  for (int power = first_power + 2; power <= last_power; power += 2)
    coefficients.push_back(-coefficients.back() / (power * (power - 1)));
  NodeId sum = constant_like(square, coefficients.back());
  for (coefficients.pop_back(); !coefficients.empty(); coefficients.pop_back())
    sum = multiply_add(sum, square, constant_like(square, coefficients.back()));
  return sum;
}

// The nearest quarter turn is taken out in integers. So unlike an angle that is given to sin and cos, this
// one has no error that grows with the power.
Planes PlaneBuilder::roots_of_unity(NodeId powers, int64_t order) const {
  const auto whole = static_cast<double>(order);
  const NodeId quarters = cast(apply(Op::round, {apply_constant(Op::mul, cast(powers, dtype_), 4 / whole)}),
                               graph_[powers].dtype);
  const NodeId rest =
      apply(Op::sub, {apply_constant(Op::mul, powers, 4), apply_constant(Op::mul, quarters, whole)});
  const NodeId angle = apply_constant(Op::mul, cast(rest, dtype_), std::numbers::pi / 2 / whole);
  const NodeId square = apply(Op::mul, {angle, angle});
  const NodeId cosine = multiply_add(taylor_tail(square, 2), square, constant_like(angle, 1));
  const NodeId sine = multiply_add(apply(Op::mul, {taylor_tail(square, 3), square}), angle, angle);

  const auto lacks_bit = [&](NodeId x, int bit) {
    return apply_constant(Op::equal, apply_constant(Op::bit_and, x, bit), 0);
  };
  const NodeId is_even = lacks_bit(quarters, 1);
  const NodeId across = apply(Op::select, {is_even, cosine, sine});
  const NodeId up = apply(Op::select, {is_even, sine, cosine});
  const Planes roots = {apply(Op::select, {lacks_bit(apply_constant(Op::add, quarters, 1), 2), across,
                                           apply(Op::neg, {across})}),
                        apply(Op::select, {lacks_bit(quarters, 2), apply(Op::neg, {up}), up})};
  // If they are stored as a table, the parts are then one value, which one kernel computes.
  return planes_of(interleaved(roots));
}

}  // namespace plait::passes
