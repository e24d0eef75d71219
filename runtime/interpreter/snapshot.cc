#include "runtime/interpreter/snapshot.h"

#include <algorithm>
#include <cstdint>

#include <absl/strings/str_cat.h>

#include "ir/graph/lookup.h"
#include "runtime/interpreter/lookups.h"

namespace plait::runtime {
namespace {

// The memory from an input's lowest element to the end of its highest.
struct Reach {
  const std::byte* begin;
  const std::byte* end;
  int input;
};

Reach reach_of(const ir::Node& node, const GraphArguments& arguments) {
  const auto& input = node.as<ir::Input>();
  const std::byte* first = arguments.inputs[input.index];
  Reach reach{first, first + byte_size(node.dtype), input.index};
  for (int axis = 0; axis < node.rank(); ++axis) {
    const int64_t steps = node.shape[axis].evaluate(arguments.sizes) - 1;
    const int64_t distance = steps * input.strides[axis].evaluate(arguments.sizes) * byte_size(node.dtype);
    (distance < 0 ? reach.begin : reach.end) += distance;
  }
  return reach;
}

size_t bytes_of(const ir::Node& node, const GraphArguments& arguments) {
  return product(node.shape).evaluate(arguments.sizes) * byte_size(node.dtype);
}

}  // namespace

std::span<const std::byte> memory_of(const ir::Node& input, const GraphArguments& arguments) {
  const Reach reach = reach_of(input, arguments);
  return {reach.begin, reach.end};
}

Snapshot::Snapshot(const Backend& backend, const ir::Graph& graph, const GraphArguments& arguments)
    : backend_(backend), graph_(graph), arguments_(arguments), inputs_(arguments.inputs.size()) {
  std::vector<Reach> reaches;
  for (const ir::Node& node : graph.nodes) {
    if (node.op == ir::Op::input) reaches.push_back(reach_of(node, arguments));
  }
  // Views that overlap share one copy.
  std::ranges::sort(reaches, {}, &Reach::begin);
  for (auto first = reaches.begin(), next = first; first != reaches.end(); first = next) {
    const std::byte* end = first->end;
    for (; next != reaches.end() && std::less()(next->begin, end); ++next)
      end = std::max(end, next->end, std::less());
    std::vector<std::byte>& copy = copies_.emplace_back(end - first->begin);
    backend.copy_to_host(copy, first->begin);
    for (const Reach& reach : std::span(first, next))
      inputs_[reach.input] = copy.data() + (arguments.inputs[reach.input] - first->begin);
  }
}

std::optional<std::string> Snapshot::find_mismatch(const ir::Graph& graph,
                                                   std::span<std::byte* const> outputs) const {
  std::vector<std::vector<std::byte>> copies;
  std::vector<const std::byte*> results;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (!graph.outputs[index].strides.empty()) {  // which only a CPU is given
      results.push_back(outputs[index]);
      continue;
    }
    std::vector<std::byte>& copy =
        copies.emplace_back(bytes_of(graph[graph.outputs[index].node], arguments_));
    backend_.copy_to_host(copy, outputs[index]);
    results.push_back(copy.data());
  }
  return runtime::find_mismatch(graph, arguments(), results);
}

std::optional<std::string> Snapshot::find_wrong_size() const {
  std::vector<ir::Output> measures;
  std::vector<const std::byte*> sizes;
  for (ir::NodeId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].op != ir::Op::measure) continue;
    measures.push_back({id});
    sizes.push_back(
        reinterpret_cast<const std::byte*>(&arguments_.sizes[graph_[id].as<ir::Measurement>().size]));
  }
  if (measures.empty()) return std::nullopt;
  ir::Graph graph = graph_;
  graph.outputs = std::move(measures);
  const std::optional<std::string> mismatch = runtime::find_mismatch(graph, arguments(), sizes);
  return mismatch ? std::optional("of the measured sizes, " + *mismatch) : std::nullopt;
}

std::optional<std::string> Snapshot::find_stray_mark() const {
  if (arguments_.status == nullptr) return std::nullopt;
  std::vector<int64_t> marked(status_words(graph_));
  backend_.copy_to_host(std::as_writable_bytes(std::span(marked)), arguments_.status);
  if (std::ranges::count(marked, 0) == std::ssize(marked)) return std::nullopt;
  const std::vector<int64_t> allowed = interpreter::find_marks(graph_, arguments());
  for (size_t word = 0; word < marked.size(); ++word) {
    if (marked[word] != 0 && allowed[word] == 0)
      return absl::StrCat("check ", word, " marked the index ", marked[word],
                          ", but has none out of range, and no bad matrix");
  }
  return std::nullopt;
}

void Snapshot::restore() const {
  for (const ir::Node& node : graph_.nodes) {
    if (node.op != ir::Op::input || !node.as<ir::Input>().donated) continue;
    const int index = node.as<ir::Input>().index;
    backend_.copy_from_host(const_cast<std::byte*>(arguments_.inputs[index]),
                            {inputs_[index], bytes_of(node, arguments_)});
  }
}

}  // namespace plait::runtime
