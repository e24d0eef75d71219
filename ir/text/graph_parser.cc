#include "ir/text/graph_parser.h"

#include <optional>
#include <utility>

#include "ir/graph/graph_verifier.h"
#include "ir/text/graph_reader.h"

namespace plait::ir {

Graph parse_graph(std::string_view text) {
  LineReader in(text);
  GraphReader reader(in);
  std::optional<ParameterCounts> declared;
  while (in.next_line()) {
    if (in.accept("%")) {
      reader.read_node();
      reader.finish_node();
    } else if (in.accept("parameters")) {
      const auto count = [&](std::string_view kind) { return in.accept(kind) ? in.small_number() : 0; };
      declared = {.inputs = count("inputs"), .scalars = count("scalars"), .sizes = count("sizes")};
    } else if (!reader.accept_statement()) {
      in.fail_expecting("a node, 'output', 'gradient' or 'parameters'");
    }
    in.expect_end();
  }
  reader.expect_no_open_region();
  Graph& graph = reader.graph();
  const ParameterCounts counts = declared ? *declared : parameters_needed(graph);
  graph.input_count = counts.inputs;
  graph.scalar_count = counts.scalars;
  graph.size_count = counts.sizes;
  reader.verify();
  return std::move(graph);
}

Expr parse_expr(std::string_view text) {
  LineReader in(text);
  in.next_line();
  Expr expr = in.expr();
  in.expect_end();
  return expr;
}

}  // namespace plait::ir
