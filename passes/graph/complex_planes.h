// Builds the nodes of complex arithmetic on pairs of real nodes, for the passes that rewrite transforms.
#pragma once

#include <cstdint>

#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

// The real and the imaginary parts of a complex tensor. They have one shape.
struct Planes {
  ir::NodeId real;
  ir::NodeId imag;
};

class PlaneBuilder {
 public:
  // The planes have this dtype, which is f32 or f64.
  PlaneBuilder(ir::Graph& graph, ir::DType dtype, const ir::Target& target)
      : graph_(graph), dtype_(dtype), target_(target) {}

  ir::Exprs shape_of(ir::NodeId node) const { return graph_[node].shape; }
  // The index of a view that changes nothing.
  static ir::Exprs identity(int rank);

  // With the dtype of `like`, at each of its positions.
  ir::NodeId constant_like(ir::NodeId like, double value) const;
  // The result has the dtype of the last operand, unless the op compares.
  ir::NodeId apply(ir::Op op, std::initializer_list<ir::NodeId> operands) const;
  ir::NodeId apply_constant(ir::Op op, ir::NodeId x, double value) const;
  // It is zero where the conditions fail.
  ir::NodeId view(ir::NodeId source, const ir::Exprs& shape, const ir::IndexMap& map) const;
  Planes view(Planes source, const ir::Exprs& shape, const ir::IndexMap& map) const;
  // An integer for each position in the shape: that along the axis.
  ir::NodeId positions(const ir::Exprs& shape, int axis, ir::DType dtype = ir::DType::i64) const;

  // To and from pairs along a last axis.
  ir::NodeId interleaved(Planes z) const;
  Planes planes_of(ir::NodeId pairs) const;

  Planes add(Planes a, Planes b) const;
  Planes subtract(Planes a, Planes b) const;
  Planes multiply(Planes a, Planes b) const;
  Planes scale(Planes a, double factor) const;
  Planes conjugate(Planes a) const { return {a.real, apply(ir::Op::neg, {a.imag})}; }

  // The narrowest dtype for the powers of such a root.
  static ir::DType power_dtype(int64_t order) { return order < 1 << 28 ? ir::DType::i32 : ir::DType::i64; }
  // exp(-2 pi i * power / order), for integers from 0 to the order. Each part is within about an ulp of 1.
  Planes roots_of_unity(ir::NodeId powers, int64_t order) const;

 private:
  ir::NodeId cast(ir::NodeId x, ir::DType dtype) const;
  ir::NodeId multiply_add(ir::NodeId a, ir::NodeId b, ir::NodeId c) const;
  ir::NodeId taylor_tail(ir::NodeId square, int first_power) const;

  ir::Graph& graph_;
  ir::DType dtype_;
  const ir::Target& target_;
};

}  // namespace plait::passes
