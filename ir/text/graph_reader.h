// Reads the statements that the texts of a Graph and of a Program have in common: nodes and outputs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/graph/graph.h"
#include "ir/text/line_reader.h"

namespace plait::ir {

class GraphReader {
 public:
  explicit GraphReader(LineReader& in) : in_(in) {}

  // Each takes what follows the statement's first token. A node joins the graph unverified, and the result is
  // its label.
  std::string_view read_node();
  void read_output();

  Graph& graph() { return graph_; }
  // Of the node's op.
  const TextPlace& place_of(NodeId node) const { return places_[node]; }

  // The graph's counts are set. Throws ParseError.
  void verify() const;

 private:
  Exprs read_shape();
  void read_arguments(Node& node);
  Input read_input(const Exprs& shape);
  void read_view(Node& node);
  void read_lookup(Node& node);
  NodeId read_operand();
  void read_operands(Node& node);
  int read_number(int& next);
  void infer_type(Node& node);
  void check_shape(const Exprs& shape, const TextPlace& place);

  LineReader& in_;
  Graph graph_;
  absl::flat_hash_map<std::string, NodeId> ids_;
  std::vector<TextPlace> places_;
  int next_input_ = 0;
  int next_scalar_ = 0;
  int next_check_ = 0;
};

}  // namespace plait::ir
