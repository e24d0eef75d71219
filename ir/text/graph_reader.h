// Reads the statements that the texts of a Graph and of a Program have in common: nodes with their regions,
// gradient rules, and outputs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/graph/graph.h"
#include "ir/text/line_reader.h"

namespace plait::ir {

class GraphReader {
 public:
  explicit GraphReader(LineReader& in);

  // Each takes what follows the statement's first token. A node joins the innermost open graph unverified,
  // and the result is its label. The caller may read more of its line, and then calls finish_node.
  std::string_view read_node();
  void finish_node();
  // Reads any of the other statements. Returns false if the line has none of them.
  bool accept_statement();
  // For the end of the text.
  void expect_no_open_region() const;

  bool is_in_region() const { return scopes_.size() > 1; }
  // The innermost open one.
  Graph& graph() { return scopes_.back().graph; }
  // Of each node's op, in the order of the text, which is that of for_each_nested_node.
  const std::vector<TextPlace>& places() const { return places_; }

  // The graph's counts are set. Throws ParseError.
  void verify() const;

 private:
  // What the line of a loop says about it, but for its operands.
  struct LoopHeader {
    int carried = 0;
    std::optional<Expr> count;
    int counter = kFirstCounter;
  };

  // A graph that is being read. If another follows it, that is a region of its last node.
  struct Scope {
    Graph graph;
    absl::flat_hash_map<std::string, NodeId> ids;
    VariableSet counters;
    int next_input = 0;
    int opening_line = 0;
    // Of its last node.
    LoopHeader loop;
    std::optional<Region> first_branch;
  };

  void read_output();
  void read_rule();
  void read_loop(Node& node);
  void read_measure(Node& node);
  void open_region();
  void close_region();
  void infer_result_type(Node& node);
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
  std::vector<Scope> scopes_;
  std::vector<TextPlace> places_;
  size_t rule_count_ = 0;
  int next_scalar_ = 0;
  int next_check_ = 0;
};

}  // namespace plait::ir
