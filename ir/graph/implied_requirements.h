// What the passes take for granted of a graph, and verify() does not check. Ops ensure it as they record. A
// graph from a file has it proved, or else required of each call. What a node in a loop needs must hold in
// every iteration.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "ir/algebra/counters.h"
#include "ir/algebra/index_range.h"
#include "ir/algebra/linear_prover.h"
#include "ir/graph/program.h"

namespace plait::ir {

// No sizes would make the node right, or its indices are beyond proof.
class UnsafeNode : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// Adds to the requirements of a program that is verified. It throws UnsafeNode and CheckedArithmetic::Excess.
class ImpliedRequirements {
 public:
  ImpliedRequirements(Program& program, CheckedArithmetic& arithmetic);

  // The graph is the program's, or a region. Complaints cite the node's `line`. This leaves out the nodes in
  // its regions.
  void add_node(const Graph& graph, const Node& node, int line);
  // The nodes that are added between these two calls are in that loop.
  void enter_loop(const Counter& counter);
  void leave_loop();
  // For the input that was added last, which has data of so many elements.
  void add_data(const Node& input, int64_t length);

 private:
  // The positions at which a node computes its indices.
  struct Domain {
    const Exprs& shape;
    const Conditions& conditions;
  };

  // What need not be looked at again, while the counters keep their meaning.
  struct Checked {
    absl::flat_hash_set<Expr> extents;
    absl::flat_hash_set<Expr> small;
  };

  void add_extent(const Expr& extent);
  void add_element_count(const Exprs& shape);
  void add_loop(const Node& loop);
  bool try_as_reshape(const Node& view);
  void add_view(const Node& view);
  void add_update(const Node& update);
  void add_limit(const Expr& limit, const Exprs& domain);
  void add_lookup(const Node& node);
  void add_concat(const Node& concat);
  void add_reduce(const Node& reduce);
  void add_sort(const Node& sort);
  void add_linalg(const Node& linalg);
  void add_linalg_result(const Node& result);
  void require_equal(const Expr& a, const Expr& b, const std::string& complaint);

  Interval range_of(const Expr& index, const Exprs& shape);
  void keep_inside(const Expr& index, const Expr& extent, const Domain& domain, const std::string& complaint);
  bool try_to_prove(const Expr& margin, const Expr& least, const Expr& last, const Domain& domain,
                    const std::string& complaint);
  void keep_apart(const Exprs& index, const Exprs& region, VariableSet axes, const char* owner);
  void keep_nonnegative(const Expr& margin, const Expr& least, const Domain& domain,
                        const std::string& complaint);
  bool holds_by_halving(const Expr& margin, const Conditions& conditions, std::vector<Interval> ranges,
                        int& boxes_left);

  Interval range_over(const Expr& expr, const Counter& counter);
  Interval range_in_all_iterations(const Expr& expr);
  bool holds_in_all_iterations(const Expr& nonnegative, Conditions assumptions);

  void require(Expr nonnegative, const std::string& complaint);
  void require_unless_empty(Expr nonnegative, const Exprs& shape, VariableSet axes,
                            const std::string& complaint);
  void require_small(const Expr& value);

  Program& program_;
  CheckedArithmetic& arithmetic_;
  absl::flat_hash_set<Expr> required_;
  LinearProver prover_;
  std::vector<Counter> counters_;
  std::vector<Checked> scopes_;  // outside all loops, and then for each counter
  const Graph* graph_ = nullptr;
  int line_ = 0;
};

}  // namespace plait::ir
