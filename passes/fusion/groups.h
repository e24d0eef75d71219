// What fusion decides: which nodes each kernel computes, at which positions, and what it stores.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "passes/fusion/loop_order.h"
#include "passes/kernel_kind.h"

namespace plait::passes {

constexpr bool is_ordering(ir::Op op) { return op == ir::Op::scan || op == ir::Op::sort; }

// An element of a node, in a group's variables. Where the conditions fail, it is out of bounds and unwanted.
struct Position : ir::ComparedByFields<Position> {
  Exprs index;
  Conditions conditions;
  VariableSet variables;

  auto fields() const { return std::tie(index, conditions); }
};

using UseId = int32_t;

// A node that a group wants at one position.
struct Use {
  ir::NodeId node = 0;
  int group = 0;
  int position = 0;
  VariableSet around;  // the loops around those who want it
  int buffer = -1;     // that it is loaded from; else the group computes it from the following

  absl::InlinedVector<UseId, 4> operands;
  // A view or a concat is the first operand whose conditions hold, or else the last.
  std::vector<Conditions> choices;
  // A reduction: its loops, those around them, and an element's row-major position among the reduced axes.
  VariableSet loops;
  VariableSet within;
  Expr ordinal;
};

struct GroupStore {
  UseId use = 0;
  int buffer = 0;
  Expr offset;  // of the part of the buffer that is written, in elements
  Expr index;   // from there
  VariableSet loops;
  ir::NodeId node = 0;  // whose buffer it is: the use's own, or an update or a concat that it is a part of
  std::string reason;
};

// Why a node is stored.
struct Reason {
  std::string_view rule;
  std::string particulars = {};  // the same with this node's numbers, if the rule has any

  std::string text() const { return particulars.empty() ? std::string(rule) : particulars; }
};

struct Group {
  Exprs shape;
  LoopOrder loops;
  std::string_view reason;  // why its first node is stored
  std::vector<UseId> uses;
  std::vector<GroupStore> stores;
  KernelKind kind = KernelKind::pointwise;
  // If the kernel is arranged around a product: its node, and its own loops.
  std::optional<ir::NodeId> product;
  VariableSet depth;
  bool has_scores = false;             // whether a dot has its place inside those loops
  std::optional<ir::NodeId> ordering;  // the scan or the sort, if it is of that kind
};

struct Fusion {
  std::vector<Position> positions;
  std::vector<Use> uses;
  std::vector<Group> groups;  // in the reverse of the order that they run in
  // The inputs, then the outputs, then the temporaries.
  std::vector<ir::PlanBuffer> buffers;
};

}  // namespace plait::passes
