#include "runtime/interpreter/interpreter.h"

#include <atomic>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/check.h"
#include "runtime/interpreter/evaluator.h"

namespace plait::runtime {
namespace {

using interpreter::Estimate;

std::atomic<int64_t> elements_compared = 0;
std::atomic<int64_t> elements_skipped = 0;

std::string describe_element(const ir::Graph& graph, const GraphArguments& arguments, size_t output,
                             int64_t element) {
  const ir::NodeId id = graph.outputs[output].node;
  const interpreter::Index shape = interpreter::evaluate(graph[id].shape, arguments.sizes);
  return absl::StrCat("output ", output, " (%", id, ": ", std::string(name(graph[id].dtype)), "[",
                      absl::StrJoin(shape, ", "), "]) at [",
                      absl::StrJoin(interpreter::unflatten(element, shape), ", "), "]");
}

// In bytes, from the address of the output. `element` counts in row-major order.
int64_t offset_of(const ir::Graph& graph, const GraphArguments& arguments, size_t output, int64_t element) {
  const ir::Node& node = graph[graph.outputs[output].node];
  const ir::Exprs& strides = graph.outputs[output].strides;
  if (strides.empty()) return element * ir::byte_size(node.dtype);
  const interpreter::Index position =
      interpreter::unflatten(element, interpreter::evaluate(node.shape, arguments.sizes));
  int64_t offset = 0;
  for (int axis = 0; axis < node.rank(); ++axis)
    offset += position[axis] * strides[axis].evaluate(arguments.sizes);
  return offset * ir::byte_size(node.dtype);
}

}  // namespace

void interpret(const ir::Graph& graph, const GraphArguments& arguments, std::span<std::byte* const> outputs) {
  ir::check(outputs.size() == graph.outputs.size(), "every output has a buffer");
  interpreter::evaluate_graph(
      graph, arguments, [&](size_t output, int64_t element, const Estimate& estimate) {
        interpreter::store(outputs[output] + offset_of(graph, arguments, output, element), estimate.value);
      });
}

std::optional<std::string> find_mismatch(const ir::Graph& graph, const GraphArguments& arguments,
                                         std::span<const std::byte* const> outputs) {
  ir::check(outputs.size() == graph.outputs.size(), "every output has a buffer");
  std::string first;
  int64_t wrong = 0;
  CheckTotals totals;
  interpreter::evaluate_graph(
      graph, arguments, [&](size_t output, int64_t element, const Estimate& expected) {
        const ir::DType dtype = expected.value.dtype;
        const ir::Literal actual =
            interpreter::load(outputs[output] + offset_of(graph, arguments, output, element), dtype);
        ++totals.elements;
        if (!expected.is_bounded()) ++totals.skipped;
        if (expected.admits(actual) || ++wrong > 1) return;
        const bool is_stray_byte = dtype == ir::DType::boolean && actual.bits > 1;
        first = absl::StrCat(describe_element(graph, arguments, output, element), " is ",
                             is_stray_byte ? absl::StrCat("the byte ", actual.bits) : to_string(actual),
                             ", but should be ", to_string(expected));
      });
  elements_compared += totals.elements;
  elements_skipped += totals.skipped;
  if (wrong == 0) return std::nullopt;
  return absl::StrCat(first, "; wrong elements: ", wrong, " of ", totals.elements);
}

CheckTotals check_totals() { return {elements_compared, elements_skipped}; }

}  // namespace plait::runtime
