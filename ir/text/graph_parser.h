// The text of a bare Graph, which to_string writes and parse_graph reads: the stages between passes, and
// their tests. It has the nodes and outputs of a graph file (docs/graph-files.md), without data, values or
// source lines. Sizes are n0, n1, ..., and one more statement may count what a launch binds, if the nodes use
// less:
//
//   parameters inputs 3 scalars 1 sizes 1
#pragma once

#include <string_view>

#include "ir/algebra/expr.h"
#include "ir/graph/graph.h"
#include "ir/text/parse_error.h"

namespace plait::ir {

// The result is verified: a malformed graph is a ParseError too. Its indices are trusted.
Graph parse_graph(std::string_view text);

Expr parse_expr(std::string_view text);

}  // namespace plait::ir
