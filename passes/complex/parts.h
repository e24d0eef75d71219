// The notation that the formulas of complex functions are written in. Each operation adds a node to a graph.
#pragma once

#include <initializer_list>

#include "ir/graph/graph.h"
#include "passes/notation.h"

namespace plait::passes::complex {

// A float or a boolean. Those in one formula have one shape, or rank 0.
class Real : public notation::Value {
 public:
  Real(ir::Graph& graph, ir::NodeId id) : graph_(&graph), id_(id) {}

  ir::NodeId id() const { return id_; }
  ir::DType dtype() const { return (*graph_)[id_].dtype; }

  // A number of this one's dtype.
  Real constant(double value) const {
    return {*graph_,
            graph_->add({ir::Op::constant, dtype(), {}, {}, ir::Literal::from_double(value, dtype())})};
  }
  Real cast(ir::DType to) const { return to == dtype() ? *this : add(ir::Op::cast, to, {}); }
  // This is the op's first operand.
  Real apply(ir::Op op, std::initializer_list<Real> others = {}) const {
    const ir::DType common = others.size() == 0 ? dtype() : others.begin()->dtype();
    return add(op, info(op).typing == ir::Typing::compare ? ir::DType::boolean : common, others);
  }

 private:
  Real add(ir::Op op, ir::DType result, std::initializer_list<Real> others) const {
    ir::Node node{op, result, (*graph_)[id_].shape, {id_}};
    for (const Real& other : others) {
      node.operands.push_back(other.id_);
      if (node.shape.empty()) node.shape = (*graph_)[other.id_].shape;
    }
    return {*graph_, graph_->add(std::move(node))};
  }

  ir::Graph* graph_;
  ir::NodeId id_;
};

struct Parts {
  Real re;
  Real im;
};

inline Parts select(Real condition, Parts a, Parts b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}

}  // namespace plait::passes::complex
