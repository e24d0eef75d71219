// What fusion decides: which nodes each kernel computes, at which positions, and what it stores.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "passes/fusion/hosted_transform.h"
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
  bool precedes_update = false;  // it must be whole before an update overwrites what it reads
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
  double weight = 0;        // grows with the time to compile it, and with its arguments
  std::vector<UseId> uses;
  std::vector<GroupStore> stores;  // none, if the group has turned out to be needless
  // A reduction with few results stands outside its loops, so it runs on one or a few threads.
  bool is_serial = false;
  bool writes_region = false;   // its store is the value of an update
  bool is_only_staged = false;  // it runs only as a member of a pipeline, and its store has no buffer
  // For the cost model: the additions for each iteration of these loops, and the loops of each operand that a
  // GEMM packs.
  absl::InlinedVector<std::pair<VariableSet, double>, 4> work;
  absl::InlinedVector<VariableSet, 2> packed_operands;
  KernelKind kind = KernelKind::pointwise;
  // If the kernel is arranged around a product: its node, and its own loops.
  std::optional<ir::NodeId> product;
  VariableSet depth;
  bool has_scores = false;             // whether a dot has its place inside those loops
  std::optional<ir::NodeId> ordering;  // the scan, the sort or the transform, if it is of that kind
  std::optional<HostedTransform> transform;

  // In additions.
  double total_work() const {
    double total = 0;
    for (const auto& [over, cost] : work) total += cost * loops.iterations(over);
    return total;
  }
  // The root loop that is likely to run as a vector: the last that is not too short for that.
  std::optional<int> vector_loop() const {
    for (VariableSet rest = loops.roots(); !rest.empty(); rest.erase(rest.last())) {
      if (!is_tiny(loops.extent(rest.last()))) return rest.last();
    }
    return std::nullopt;
  }
};

struct Fusion {
  std::vector<Position> positions;
  std::vector<Use> uses;
  std::vector<Group> groups;  // in the reverse of the order that they run in
  // The inputs, then the outputs, then the temporaries.
  std::vector<ir::PlanBuffer> buffers;
};

}  // namespace plait::passes
