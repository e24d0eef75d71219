#include "ir/graph/program.h"

#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "ir/graph/regions.h"

namespace plait::ir {

Data Data::of(size_t first, std::span<const std::byte> memory, std::shared_ptr<const void> owner) {
  return {first, memory.size(), [memory, owner = std::move(owner)](size_t offset, std::span<std::byte> to) {
            std::copy_n(memory.data() + offset, to.size(), to.data());
          }};
}

std::vector<std::byte> Data::read() const {
  std::vector<std::byte> all(bytes);
  if (bytes != 0) copy(0, all);
  return all;
}

std::vector<NodeId> Program::input_nodes() const {
  std::vector<NodeId> nodes(inputs.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::input) nodes[graph[id].as<ir::Input>().index] = id;
  }
  return nodes;
}

std::vector<std::string> Program::size_names() const {
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const Size& size : sizes) names.push_back(size.name);
  return names;
}

std::vector<Expr> bounded_expressions(const Program& program) {
  std::vector<Expr> bounded;
  absl::flat_hash_set<Expr> seen;
  const auto add = [&](const Expr& expr) {
    if (!expr.is_constant() && seen.insert(expr).second) bounded.push_back(expr);
  };
  for (int size = 0; size < program.graph.size_count; ++size) add(Expr::size(size));
  for (const Program::Requirement& requirement : program.requirements) add(requirement.nonnegative);
  const auto add_node = [&](const Node& node, std::span<const Counter> counters) {
    // As if of the widest dtype, and with no empty axis, which would hide the others but not their strides.
    Expr bytes = sizeof(double);
    for (const Expr& extent : node.shape) bytes = bytes * max(highest(extent, counters), 1);
    add(bytes);
    if (const std::optional<Counter> counter = counter_of(node)) add(highest(counter->count, counters));
  };
  for (const Node& node : program.graph.nodes) for_each_nested_node(node, add_node);
  return bounded;
}

}  // namespace plait::ir
