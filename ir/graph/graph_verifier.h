// What verify(Graph) throws, and the rules that it shares with the text form.
#pragma once

#include <string>
#include <string_view>

#include "ir/check.h"
#include "ir/graph/graph.h"

namespace plait::ir {

class MalformedNode : public InternalError {
 public:
  MalformedNode(const Graph& graph, NodeId id, std::string_view rule);
  // It may be in a region, and lasts as long as the graph that was verified.
  const Node& node() const { return *node_; }
  const std::string& rule() const { return rule_; }

 private:
  const Node* node_;
  std::string rule_;
};

struct ParameterCounts {
  int inputs = 0;
  int scalars = 0;
  int sizes = 0;
  bool operator==(const ParameterCounts&) const = default;
};

// The fewest parameters that a launch could bind, whatever counts the graph declares.
ParameterCounts parameters_needed(const Graph& graph);

// How many of the graph's sizes its nodes measure.
int measured_size_count(const Graph& graph);

Exprs reduced_shape(const Exprs& shape, VariableSet axes);

}  // namespace plait::ir
