// Computes single elements of the nodes in and around a loop, on demand.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "passes/strategies/recurrence/state_layout.h"
#include "passes/strategies/recurrence/statement_writer.h"

namespace plait::passes {

// Where one element of an update's value goes.
struct Destination {
  Exprs position;                    // in the value
  Exprs index;                       // in the base
  std::optional<ValueId> is_inside;  // of a scatter, which drops the others
};

class Elements {
 public:
  Elements(const FlatGraph& flat, ir::NodeId loop, const StateLayout& layout, StatementWriter& writer);

  // The index is inside the node's shape.
  ValueId at(ir::NodeId id, const Exprs& index);
  // The elements that one problem has of a value with these axes, in row-major order.
  std::vector<Exprs> positions_in(const Exprs& shape, const StateLayout::Axes& axes) const;
  Destination destination(const ir::Node& update, Exprs position);

  // From here on, the node is these values, in the order of positions_in.
  void keep_in_registers(ir::NodeId id, const StateLayout::Axes& axes, std::span<const ValueId> values);
  // From here on, the memory of its state holds this version.
  void keep_in_memory(ir::NodeId version);
  bool is_in_memory(ir::NodeId version) const;
  int memory_of_state(int state);

  // Call this at the end of a loop's body, whose values are then out of sight.
  void leave_loop() { known_.resize(writer_.depth()); }

 private:
  struct Registers {
    std::vector<Exprs> positions;
    StateLayout::Axes axes;
    std::vector<ValueId> values;
  };
  struct Version {
    ir::NodeId node = kNoNode;
    int depth = 0;
  };
  // The loops and the branches around a check of indices.
  struct Surroundings {
    int depth = 0;
    std::vector<std::pair<ir::NodeId, bool>> predicates;
  };

  void survey(const Control& control, Surroundings around);
  ValueId element(ir::NodeId id, const Exprs& index);
  ValueId compute(ir::NodeId id, const Exprs& index);
  ValueId load_stored(ir::NodeId id, const Exprs& index);
  ValueId load_version(ir::NodeId id, const Exprs& index);
  ValueId read_registers(const Registers& registers, const Exprs& index);
  ValueId elementwise(const ir::Node& node, const Exprs& index);
  ValueId view(const ir::Node& node, const Exprs& index);
  ValueId concat(const ir::Node& node, const Exprs& index);
  ValueId updated(const ir::Node& node, const Exprs& index);
  ValueId gathered(const ir::Node& node, const Exprs& index);
  ValueId searched(const ir::Node& node, const Exprs& index);
  ValueId checked(ir::NodeId id, const Exprs& index);
  ValueId branch_result(const ir::Node& node, const Exprs& index);
  ValueId reduced(const ir::Node& node, const Exprs& index);
  ValueId scanned(const ir::Node& node, Exprs index);
  ValueId combine(ir::Combiner combiner, std::span<const ir::NodeId> operands,
                  std::span<const Exprs> positions, bool is_scan);

  // An operand of rank 0 serves every position.
  ValueId operand_at(ir::NodeId id, const Exprs& index) {
    return element(id, flat_[id].rank() == 0 ? Exprs() : index);
  }
  // The element nearest to an index that may be outside the shape.
  ValueId nearest(ir::NodeId id, Exprs index);
  Expr clamped_position(ValueId position, const Expr& limit);
  // `chosen()` where the conditions hold, and else `otherwise()`.
  ValueId choose(const Conditions& conditions, absl::FunctionRef<ValueId()> chosen,
                 absl::FunctionRef<ValueId()> otherwise);
  Conditions settled(Conditions conditions) const;
  void check_own_position(const StateLayout::Axes& axes, const Exprs& index) const;

  const FlatGraph& flat_;
  const Control& loop_;
  const StateLayout& layout_;
  StatementWriter& writer_;
  std::vector<absl::flat_hash_map<std::pair<ir::NodeId, Exprs>, ValueId>> known_;  // for each depth
  absl::flat_hash_map<ir::NodeId, Registers> registers_;
  std::vector<Version> in_memory_;  // for each state
  absl::flat_hash_map<ir::NodeId, Surroundings> checks_;
  int recursion_ = 0;
};

// The sum of index * stride.
Expr offset_of(const Exprs& index, const Exprs& strides);

}  // namespace plait::passes
