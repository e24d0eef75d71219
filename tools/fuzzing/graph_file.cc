// libFuzzer's target for graph files. Any text is either refused with a ParseError, or gives a program that
// prints and parses back unchanged, and whose indices are in range at all small sizes that it accepts, in the
// first and last iterations of its loops.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/check.h"
#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"
#include "ir/text/program_text.h"

namespace plait::ir {
namespace {

using Numbers = std::vector<int64_t>;

bool accepts(const Program& program, const Numbers& sizes) {
  const auto fits = [&](const Expr& expr) { return expr.evaluate_within(sizes, kMaxMagnitude).has_value(); };
  const auto is_met = [&](const Program::Requirement& each) { return each.nonnegative.evaluate(sizes) >= 0; };
  return std::ranges::all_of(bounded_expressions(program), fits) &&
         std::ranges::all_of(program.requirements, is_met);
}

// The first and the last so many, in row-major order.
std::vector<Numbers> some_positions(const Exprs& shape, const Numbers& sizes) {
  constexpr int64_t kEachEnd = 16;
  const int64_t count = product(shape).evaluate(sizes);
  std::vector<Numbers> positions;
  for (int64_t flat = 0; flat < count;
       flat = flat == kEachEnd ? std::max(flat + 1, count - kEachEnd) : flat + 1) {
    Numbers& position = positions.emplace_back(shape.size());
    int64_t rest = flat;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis].evaluate(sizes))
      position[axis] = rest % shape[axis].evaluate(sizes);
  }
  return positions;
}

// Returns the places that were reached.
std::vector<Numbers> check_inside(const Exprs& index, const Conditions& conditions, const Exprs& domain,
                                  const Exprs& bounds, const Numbers& sizes) {
  std::vector<Numbers> places;
  for (const Numbers& position : some_positions(domain, sizes)) {
    if (std::ranges::any_of(conditions, [&](const Expr& each) { return each.evaluate(sizes, position) < 0; }))
      continue;
    Numbers& place = places.emplace_back();
    for (size_t axis = 0; axis < index.size(); ++axis) {
      place.push_back(index[axis].evaluate(sizes, position));
      check(place.back() >= 0 && place.back() < bounds[axis].evaluate(sizes), "an index is inside its axis");
    }
  }
  return places;
}

void check_node(const Program& program, const Graph& graph, const Node& node, const Numbers& sizes) {
  for (const Expr& extent : node.shape) check(extent.evaluate(sizes) >= 0, "no extent is negative");
  if (const auto* map = std::get_if<IndexMap>(&node.attributes)) {
    check_inside(map->source_index, map->conditions, node.shape, graph[node.operands[0]].shape, sizes);
  } else if (const auto* placement = std::get_if<Placement>(&node.attributes)) {
    auto places = check_inside(placement->base_index, {}, graph[node.operands[1]].shape, node.shape, sizes);
    std::ranges::sort(places);
    check(std::ranges::adjacent_find(places) == places.end(), "no two elements go to one place");
  } else if (const auto* lookup = std::get_if<Lookup>(&node.attributes)) {
    check_inside(lookup->index, {}, variable_extents(graph, node), graph[node.operands[0]].shape, sizes);
  } else if (const auto* input = std::get_if<Input>(&node.attributes);
             input && &graph == &program.graph && program.inputs[input->index].data) {
    const Data& data = *program.inputs[input->index].data;
    Expr offset = data.first / byte_size(node.dtype);
    for (int axis = 0; axis < node.rank(); ++axis)
      offset = offset + input->strides[axis] * Expr::variable(axis);
    check_inside({offset}, {}, node.shape, {data.bytes / byte_size(node.dtype)}, sizes);
  }
}

// `sizes` has room for the counters. `budget` bounds the number of nodes that are looked at.
void check_graph(const Program& program, const Graph& graph, Numbers& sizes, int& budget) {
  constexpr int64_t kEachEnd = 4;
  for (const Node& node : graph.nodes) {
    if (--budget < 0) return;
    check_node(program, graph, node, sizes);
    const std::optional<Counter> counter = counter_of(node);
    const int64_t count = counter ? counter->count.evaluate(sizes) : 1;
    check(count >= 0, "no count is negative");
    for (int64_t step = 0; step < count;
         step = step == kEachEnd ? std::max(step + 1, count - kEachEnd) : step + 1) {
      if (counter) sizes[counter->size] = step;
      for (const Region* region : regions_of(node)) check_graph(program, **region, sizes, budget);
    }
  }
}

void check_text(std::string_view text) {
  Program program;
  try {
    program = parse_program(text);
  } catch (const ParseError&) {
    return;
  }
  const std::string printed = to_string(program);
  const Program again = parse_program(printed);
  check(again.graph == program.graph && to_string(again) == printed, "a program parses back unchanged");

  Program numbered = program;
  numbered.graph = number_counters(program.graph);
  for (const int64_t first : {0, 1, 2, 7}) {
    for (const int64_t step : {0, 3}) {
      Numbers sizes;
      while (sizes.size() < program.sizes.size()) sizes.push_back((first + step * std::ssize(sizes)) % 8);
      if (!accepts(program, sizes)) continue;
      sizes.resize(numbered.graph.size_count);
      int budget = 1000;
      check_graph(numbered, numbered.graph, sizes, budget);
    }
  }
}

}  // namespace
}  // namespace plait::ir

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::ir::check_text({reinterpret_cast<const char*>(data), size});
  return 0;
}
