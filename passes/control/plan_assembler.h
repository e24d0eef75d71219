// Builds one plan from the plans of the straight pieces between loops and branches, and from the kernels of
// loops. It knows which buffer holds each node.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "ir/plan/plan.h"
#include "passes/control/flat_graph.h"
#include "passes/pipeline.h"
#include "passes/strategies/linalg/linalg.h"
#include "passes/strategies/recurrence/recurrence.h"

namespace plait::passes {

// Memory that a value must be written to.
struct Home {
  ir::BufferArgument place;
  int alignment = 1;  // It is below ir::kBufferAlignment if there are no strides: see ir::Output.
  ir::Exprs strides = {};
};

// A value that a piece is to leave in its home, or else in a buffer that holds nothing else.
struct Wanted {
  ir::NodeId node = 0;
  std::string_view reason;
  std::optional<Home> home = {};
  int state = -1;  // If it is the next state of a loop, the buffer of the current one.
};

// What a piece may overwrite.
struct Overwritable {
  absl::flat_hash_set<ir::NodeId> nodes;
  absl::flat_hash_set<int> states;  // Only its own next state should end up in one of these buffers.
};

class PlanAssembler {
 public:
  // `graph` is what `flat` was made from. Its last `local_count` sizes are measured, or counters.
  PlanAssembler(const ir::Graph& graph, int local_count, const FlatGraph& flat, const ir::Target& target,
                const Options& options, ir::SizeOracle& sizes);

  ir::Expr bytes_of(ir::NodeId node) const;
  int add_temporary(const ir::Expr& bytes);
  int buffer_count() const { return static_cast<int>(plan_.buffers.size()); }
  const ir::PlanBuffer& buffer(int id) const { return plan_.buffers[id]; }
  int output_buffer(int index) const { return flat_.graph.input_count + index; }

  // From here on, the buffer holds the node. Reports show the node as made from the sources.
  void place(ir::NodeId node, int buffer, std::initializer_list<ir::NodeId> sources = {});
  bool is_placed(ir::NodeId node) const { return buffers_.contains(node); }
  int buffer_of(ir::NodeId node) const { return buffers_.at(node); }
  // Every use of the first buffer, earlier or later, is one of the second.
  void unify(int temporary, int buffer) { unified_[temporary] = buffer; }
  // The output is the buffer's last value.
  void give_as_output(int index, int buffer);

  // Adds the launches that compute the values from the placed nodes. Returns the buffer of each.
  std::vector<int> add_piece(std::span<const Wanted> wanted, const Overwritable& overwritable,
                             ir::Steps& steps);
  // `results` has the buffer of each of the loop's results that it writes.
  void add_recurrence(ir::NodeId loop, Recurrence recurrence, std::span<const int> results, ir::Steps& steps);
  // `buffers` has that of each operand. This places the results.
  void add_linalg(ir::NodeId id, LinalgLaunch planned, std::vector<int> buffers, ir::Steps& steps);

  // `shown` receives the optimized pieces, end to end.
  ir::Plan finish(ir::Steps steps, ir::Graph* shown) &&;

 private:
  struct Piece;

  Piece cut_piece(std::span<const Wanted> wanted, const Overwritable& overwritable) const;
  ir::Node input_for(ir::NodeId id, int index, const Overwritable& overwritable) const;
  std::vector<ir::NodeId> show(const Piece& piece, const ir::Graph& optimized);
  ir::NodeId shown(ir::NodeId node);
  void add_launch(ir::Launch launch, const ir::Kernel* kernel, ir::Steps& steps);

  const ir::Graph& graph_;
  const FlatGraph& flat_;
  const ir::Target& target_;
  Options options_;
  ir::SizeOracle& sizes_;
  ir::Plan plan_;
  int status_ = -1;
  absl::flat_hash_map<ir::NodeId, int> buffers_;
  absl::flat_hash_map<int, int> unified_;
  absl::flat_hash_map<std::string, int> kernel_numbers_;
  ir::Graph shown_;
  absl::flat_hash_map<ir::NodeId, ir::NodeId> shown_as_;
};

}  // namespace plait::passes
