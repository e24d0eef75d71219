// The lines that the texts of a Graph and of a Program have in common.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ir/graph/graph.h"

namespace plait::ir {

// What has no name here goes by its number, as the nodes of regions always do.
struct Names {
  std::span<const std::string> nodes;
  std::span<const std::string> sizes;
};

// What a Program adds to the line of a node.
struct NodeNotes {
  std::string statement_above;
  std::string ending;
};
using NodeAnnotator = std::function<NodeNotes(const Node&, bool is_in_region)>;

// Its nodes with their regions, its rules and its outputs. Malformed nodes print too, for debugging.
std::string statements_text(const Graph& graph, const Names& names = {}, const NodeAnnotator& annotate = {});

}  // namespace plait::ir
