// The lines that the texts of a Graph and of a Program have in common.
#pragma once

#include <span>
#include <string>

#include "ir/graph/graph.h"

namespace plait::ir {

// What has no name here goes by its number.
struct Names {
  std::span<const std::string> nodes;
  std::span<const std::string> sizes;
};

// Neither ends its line. Malformed nodes print too, for debugging.
std::string node_text(const Graph& graph, NodeId id, const Names& names = {});
std::string output_text(const Output& output, const Names& names = {});

}  // namespace plait::ir
