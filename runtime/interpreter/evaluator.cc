#include "runtime/interpreter/evaluator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/graph/fourier.h"
#include "ir/graph/regions.h"
#include "runtime/interpreter/control.h"
#include "runtime/interpreter/dft.h"
#include "runtime/interpreter/elementwise.h"
#include "runtime/interpreter/linalg.h"
#include "runtime/interpreter/lookups.h"
#include "runtime/interpreter/reductions.h"
#include "runtime/interpreter/sorting.h"

namespace plait::runtime::interpreter {
namespace {

using ir::Literal;
using ir::Node;
using ir::NodeId;
using ir::Op;

static_assert(std::endian::native == std::endian::little, "an element is the first bytes of Literal::bits");

// Views and casts are not stored but read through, so that a broadcast takes no memory. The limit keeps a
// long chain of them from taking quadratic time.
constexpr int kMaxReadThrough = 16;

int64_t count_of(const Index& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    ir::check(extent >= 0 && !__builtin_mul_overflow(count, extent, &count), "a node's size is not negative");
  }
  return count;
}

// Of each position along some axes, in row-major order: its offset in an array that has only the axes
// `stored`.
std::vector<int64_t> offsets_along(ir::VariableSet axes, const Index& shape, ir::VariableSet stored) {
  std::vector<int64_t> offsets = {0};
  int64_t stride = 1;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const int64_t inner = std::ssize(offsets);
    const int64_t step = stored.contains(axis) ? stride : 0;
    if (axes.contains(axis)) offsets.resize(inner * shape[axis]);
    for (int64_t k = inner; k < std::ssize(offsets); ++k) offsets[k] = offsets[k - inner] + step;
    if (stored.contains(axis)) stride *= shape[axis];
  }
  return offsets;
}

// The element for a result and a step of its reduction is at starts[result] + steps[step].
struct ReducedOperand {
  NodeId id;
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  // The elements of a broadcast operand, each read once. A product would read them again for every row or
  // column.
  std::optional<Column> distinct;
};

// The result for no elements.
Literal identity_of(ir::Combiner combiner, ir::DType dtype) {
  if (combiner == ir::Combiner::max || combiner == ir::Combiner::logsumexp) return Literal::lowest(dtype);
  if (combiner == ir::Combiner::min) return Literal::highest(dtype);
  return Literal::from_int(combiner == ir::Combiner::prod ? 1 : 0, dtype);
}

struct NodeState {
  Index shape;
  int chain_length = 0;     // of the views and casts that a read passes through, this one included
  NodeId last_reader = -1;  // -1 if no output needs it
  std::vector<size_t> outputs;
  std::vector<NodeId> last_reader_of;
  std::optional<Column> column;
  Columns results;  // of a loop, a cond or a linalg
};

class GraphEvaluator {
 public:
  // The inputs of a region are columns, and not memory.
  GraphEvaluator(const ir::Graph& graph, const GraphArguments& arguments, const Columns* inputs = nullptr)
      : graph_(graph), arguments_(arguments), inputs_(inputs), states_(graph.nodes.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      states_[id].shape = evaluate(graph[id].shape, arguments.sizes);
      if (graph[id].op == Op::view || graph[id].op == Op::cast) {
        const NodeId source = graph[id].operands[0];
        states_[id].chain_length = is_stored(source) ? 1 : states_[source].chain_length + 1;
      }
    }
    find_last_readers();
  }

  void run(absl::FunctionRef<void(size_t, int64_t, const Estimate&)> visit) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      NodeState& state = states_[id];
      if (state.last_reader < 0) continue;
      const int64_t count = count_of(state.shape);
      if (is_control(graph_[id].op)) {
        state.results = compute_control(graph_[id], columns_of(graph_[id].operands), arguments_);
      } else if (graph_[id].op == Op::linalg) {
        state.results = compute_linalg(graph_, graph_[id], columns_of(graph_[id].operands), arguments_);
      } else if (is_stored(id)) {
        state.column = compute_column(id, count);
      }
      for (const size_t output : state.outputs) {
        for (int64_t element = 0; element < count; ++element) visit(output, element, read(id, element));
      }
      for (const NodeId dead : state.last_reader_of) states_[dead].column.reset();
    }
  }

 private:
  bool is_stored(NodeId id) const {
    const int length = states_[id].chain_length;
    return length == 0 ? !graph_[id].operands.empty() : length == kMaxReadThrough;
  }

  Columns columns_of(std::span<const NodeId> nodes) const {
    Columns columns;
    for (const NodeId id : nodes) {
      Column& column = columns.emplace_back(graph_[id].dtype, count_of(states_[id].shape));
      for (int64_t element = 0; element < column.size(); ++element) column.set(element, read(id, element));
    }
    return columns;
  }

  void find_last_readers() {
    for (size_t output = 0; output < graph_.outputs.size(); ++output) {
      const NodeId id = graph_.outputs[output].node;
      states_[id].outputs.push_back(output);
      states_[id].last_reader = id;
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (states_[id].last_reader < 0) continue;
      states_[states_[id].last_reader].last_reader_of.push_back(id);
      const NodeId reader = is_stored(id) ? id : states_[id].last_reader;
      for (const NodeId operand : graph_[id].operands) {
        states_[operand].last_reader = std::max(states_[operand].last_reader, reader);
      }
    }
  }

  // Follows views and casts down to a leaf or a stored node, and then applies the casts.
  Estimate read(NodeId id, int64_t element) const {
    absl::InlinedVector<ir::DType, kMaxReadThrough> casts;
    while (!states_[id].column && !graph_[id].operands.empty()) {
      if (graph_[id].op == Op::view) {
        std::tie(id, element) = follow_view(id, element);
      } else {
        casts.push_back(graph_[id].dtype);
        id = graph_[id].operands[0];
        if (graph_[id].rank() == 0) element = 0;
      }
    }
    Estimate estimate = states_[id].column ? states_[id].column->get(element) : read_leaf(id, element);
    for (; !casts.empty(); casts.pop_back()) {
      estimate = estimate_elementwise(Op::cast, casts.back(), std::array{estimate});
    }
    return estimate;
  }

  std::pair<NodeId, int64_t> follow_view(NodeId id, int64_t element) const {
    const Node& view = graph_[id];
    const auto& map = view.as<ir::IndexMap>();
    const Index position = unflatten(element, states_[id].shape);
    for (const ir::Expr& condition : map.conditions) {
      if (condition.evaluate(arguments_.sizes, position) < 0) return {view.operands[1], 0};
    }
    return {view.operands[0], element_at(map.source_index, position, id)};
  }

  // The element of the node's first operand that an index names.
  int64_t element_at(const ir::Exprs& index, const Index& position, NodeId id) const {
    const Index& shape = states_[graph_[id].operands[0]].shape;
    int64_t element = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t step = index[axis].evaluate(arguments_.sizes, position);
      if (step < 0 || step >= shape[axis]) {
        ir::fail(absl::StrCat(std::string(name(graph_[id].op)), " %", id, " reads index ", step,
                              " of an axis of extent ", shape[axis]));
      }
      element = element * shape[axis] + step;
    }
    return element;
  }

  Estimate read_leaf(NodeId id, int64_t element) const {
    const Node& node = graph_[id];
    if (node.op == Op::input && inputs_ != nullptr)
      return (*inputs_)[node.as<ir::Input>().index].get(element);
    return {read_literal(id, element)};
  }

  Literal read_literal(NodeId id, int64_t element) const {
    const Node& node = graph_[id];
    if (node.op == Op::constant) return node.as<Literal>();
    if (node.op == Op::scalar) return {node.dtype, arguments_.scalars[node.as<ir::Scalar>().index]};
    if (node.op == Op::iota) return Literal::from_int(element, node.dtype);
    const auto& input = node.as<ir::Input>();
    const Index position = unflatten(element, states_[id].shape);
    int64_t offset = 0;
    for (int axis = 0; axis < node.rank(); ++axis) {
      offset += position[axis] * input.strides[axis].evaluate(arguments_.sizes);
    }
    const Literal value =
        load(arguments_.inputs[input.index] + offset * ir::byte_size(node.dtype), node.dtype);
    return node.dtype == ir::DType::boolean ? Literal::from_uint(value.bits, node.dtype) : value;
  }

  Column compute_column(NodeId id, int64_t count) const {
    const Node& node = graph_[id];
    if (node.op == Op::result) return states_[node.operands[0]].results[node.as<ir::Projection>().index];
    if (is_marker(node.op) || node.op == ir::Op::measure) return std::move(columns_of(node.operands).front());
    Column column(node.dtype, count);
    if (count == 0) return column;  // as a slice may be, in some iterations of a loop
    if (node.op == Op::concat) {
      concatenate(id, column);
    } else if (node.op == Op::update) {
      update(id, column);
    } else if (node.op == Op::check_index || std::holds_alternative<ir::Lookup>(node.attributes)) {
      compute_indexed(graph_, node, arguments_,
                      {[&](NodeId operand, int64_t element) { return read(operand, element); },
                       [&](int64_t element, const Estimate& estimate) { column.set(element, estimate); }});
    } else if (node.op == Op::reduce) {
      reduce(id, column);
    } else if (node.op == Op::scan) {
      scan(id, column);
    } else if (node.op == Op::fourier) {
      transform(id, column);
    } else if (node.op == Op::sort) {
      sort(id, column);
    } else {
      for (int64_t element = 0; element < count; ++element) {
        column.set(element, node.op == Op::view ? read(id, element) : compute_elementwise(node, element));
      }
    }
    return column;
  }

  Estimate compute_elementwise(const Node& node, int64_t element) const {
    absl::InlinedVector<Estimate, 3> operands;
    for (const NodeId operand : node.operands) {
      operands.push_back(read(operand, graph_[operand].rank() == 0 ? 0 : element));
    }
    return estimate_elementwise(node.op, node.dtype, operands);
  }

  // In row-major order, the parts take turns to give a block each.
  void concatenate(NodeId id, Column& column) const {
    const int axis = graph_[id].as<ir::Concatenation>().axis;
    const Index& shape = states_[id].shape;
    const int64_t turns = count_of({shape.begin(), shape.begin() + axis});
    int64_t extent = 0;
    for (const NodeId part : graph_[id].operands) extent += states_[part].shape[axis];
    ir::check(extent == shape[axis], "a concat's extent is the total of its parts'");
    int64_t next = 0;
    for (int64_t turn = 0; turn < turns; ++turn) {
      for (const NodeId part : graph_[id].operands) {
        const int64_t block = count_of(states_[part].shape) / turns;
        for (int64_t i = 0; i < block; ++i) column.set(next++, read(part, turn * block + i));
      }
    }
  }

  void update(NodeId id, Column& column) const {
    const Node& node = graph_[id];
    const Index& region = states_[node.operands[1]].shape;
    for (int64_t i = 0, count = count_of(states_[id].shape); i < count; ++i)
      column.set(i, read(node.operands[0], i));
    for (int64_t i = 0, count = count_of(region); i < count; ++i) {
      column.set(element_at(node.as<ir::Placement>().base_index, unflatten(i, region), id),
                 read(node.operands[1], i));
    }
  }

  // The axes along which a node's elements may differ. It is broadcast along the others.
  ir::VariableSet varying_axes(NodeId id) const {
    const Node& node = graph_[id];
    ir::VariableSet axes;
    if (const auto* map = std::get_if<ir::IndexMap>(&node.attributes)) {
      for (const ir::Expr& index : map->source_index) axes |= index.variables();
      for (const ir::Expr& condition : map->conditions) axes |= condition.variables();
      return axes;
    }
    const auto* input = std::get_if<ir::Input>(&node.attributes);
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (input == nullptr || input->strides[axis] != 0) axes.insert(axis);
    }
    return axes;
  }

  ReducedOperand prepare(NodeId id, ir::VariableSet reduced) const {
    const Index& shape = states_[id].shape;
    const ir::VariableSet all = ir::VariableSet::below(graph_[id].rank());
    const ir::VariableSet varying = varying_axes(id);
    ReducedOperand operand{id, offsets_along(all - reduced, shape, varying),
                           offsets_along(reduced, shape, varying)};
    if (varying == all) return operand;
    const std::vector<int64_t> elements = offsets_along(varying, shape, all);
    operand.distinct.emplace(graph_[id].dtype, std::ssize(elements));
    for (int64_t k = 0; k < std::ssize(elements); ++k) operand.distinct->set(k, read(id, elements[k]));
    return operand;
  }

  const Node& behind_views(NodeId id) const {
    return graph_[id].op == Op::view ? behind_views(graph_[id].operands[0]) : graph_[id];
  }

  // Whether it chooses between anything and the constant 0.
  bool is_masked(NodeId id) const {
    const Node& node = behind_views(id);
    if (node.op != Op::select) return false;
    const Node& fill = behind_views(node.operands[2]);
    return fill.op == Op::constant && fill.as<ir::Literal>().bits == 0;
  }

  void reduce(NodeId id, Column& column) const {
    const auto& reduction = graph_[id].as<ir::Reduction>();
    if (count_of(states_[graph_[id].operands[0]].shape) == 0) {
      for (int64_t result = 0; result < column.size(); ++result)
        column.set(result, {identity_of(reduction.combiner, graph_[id].dtype)});
      return;
    }
    std::vector<ReducedOperand> operands;
    for (const NodeId operand : graph_[id].operands) operands.push_back(prepare(operand, reduction.axes));
    const ir::DType dtype = graph_[operands.front().id].dtype;
    const int64_t count = std::ssize(operands.front().steps);
    const NarrowOperands narrow = narrow_operands_of(graph_, graph_[id]);
    // A dot may skip the terms that such a mask hides, and with them a NaN.
    const bool may_skip =
        reduction.combiner == ir::Combiner::dot && ir::is_float(dtype) &&
        std::ranges::any_of(graph_[id].operands, [&](NodeId operand) { return is_masked(operand); });
    for (int64_t result = 0; result < std::ssize(operands.front().starts); ++result) {
      const auto reader = [&](const ReducedOperand& operand) {
        return [this, &operand, start = operand.starts[result]](int64_t step) {
          const int64_t element = start + operand.steps[step];
          return operand.distinct ? operand.distinct->get(element) : read(operand.id, element);
        };
      };
      const auto first = reader(operands.front()), last = reader(operands.back());
      const std::array runs = {Run{dtype, count, first}, Run{dtype, count, last}};
      const Estimate estimate =
          estimate_reduction(reduction.combiner, std::span(runs).first(operands.size()), narrow);
      const bool is_in_doubt = may_skip && std::isnan(estimate.value.to_double());
      column.set(result, is_in_doubt ? Estimate::unknown(estimate.value) : estimate);
    }
  }

  void scan(NodeId id, Column& column) const {
    const Node& node = graph_[id];
    const auto [combiner, axis] = node.as<ir::Scan>();
    const Index& shape = states_[id].shape;
    const int64_t length = shape[axis];
    const int64_t stride = count_of({shape.begin() + axis + 1, shape.end()});
    for (int64_t line = 0, lines = count_of(shape) / length; line < lines; ++line) {
      const int64_t first = line / stride * length * stride + line % stride;
      const auto at = [&](int64_t step) { return read(node.operands[0], first + step * stride); };
      estimate_scan(combiner, {node.dtype, length, at},
                    [&](int64_t step, const Estimate& result) { column.set(first + step * stride, result); });
    }
  }

  void transform(NodeId id, Column& column) const {
    const Node& node = graph_[id];
    const auto& fourier = node.as<ir::Fourier>();
    const ir::FourierSide from = operand_side(fourier);
    const ir::FourierSide to = result_side(fourier);
    const Index& shape = states_[id].shape;
    const int64_t stride = count_of({shape.begin() + fourier.axis + 1, shape.end()}) / to.parts();
    const Dft dft(fourier, node.dtype);
    for (int64_t line = 0, lines = count_of(shape) / to.parts() / to.extent; line < lines; ++line) {
      const auto element = [&](const ir::FourierSide& side, int64_t number) {
        const int64_t position = line / stride * side.extent + number / side.parts();
        return (position * stride + line % stride) * side.parts() + number % side.parts();
      };
      std::vector<Estimate> operand;
      for (int64_t number = 0; number < from.extent * from.parts(); ++number)
        operand.push_back(read(node.operands[0], element(from, number)));
      int64_t number = 0;
      for (const Estimate& result : dft.estimate(operand)) column.set(element(to, number++), result);
    }
  }

  void sort(NodeId id, Column& column) const {
    const auto& sorting = graph_[id].as<ir::Sorting>();
    const NodeId source = graph_[id].operands[0];
    const Index& shape = states_[id].shape;
    const int64_t length = states_[source].shape[sorting.axis];
    const int64_t count = shape[sorting.axis];
    const int64_t stride = count_of({shape.begin() + sorting.axis + 1, shape.end()});
    ir::check(count <= length, "a sort gives no more positions than its operand has");
    for (int64_t row = 0, rows = count_of(shape) / count; row < rows; ++row) {
      const auto place = [&](int64_t extent, int64_t step) {
        return (row / stride * extent + step) * stride + row % stride;
      };
      const auto at = [&](int64_t step) { return read(source, place(length, step)); };
      const std::vector<Estimate> order =
          estimate_order({graph_[source].dtype, length, at}, sorting.descending);
      for (int64_t i = 0; i < count; ++i) {
        Estimate result = sorting.gives_elements ? at(order[i].value.to_int()) : order[i];
        if (!order[i].is_exact()) result = Estimate::unknown(result.value);
        column.set(place(count, i), result);
      }
    }
  }

  const ir::Graph& graph_;
  const GraphArguments& arguments_;
  const Columns* inputs_;
  std::vector<NodeState> states_;
};

}  // namespace

Index evaluate(std::span<const ir::Expr> exprs, std::span<const int64_t> sizes) {
  Index values;
  for (const ir::Expr& expr : exprs) values.push_back(expr.evaluate(sizes));
  return values;
}

Index unflatten(int64_t element, const Index& shape) {
  Index position(shape.size(), element);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    position[axis - 2] = position[axis - 1] / shape[axis - 1];
    position[axis - 1] %= shape[axis - 1];
  }
  return position;
}

Literal load(const std::byte* address, ir::DType dtype) {
  Literal value{dtype, 0};
  std::memcpy(&value.bits, address, ir::byte_size(dtype));
  return value;
}

void store(std::byte* address, Literal value) {
  std::memcpy(address, &value.bits, ir::byte_size(value.dtype));
}

void evaluate_graph(const ir::Graph& graph, const GraphArguments& arguments,
                    absl::FunctionRef<void(size_t, int64_t, const Estimate&)> visit) {
  verify(graph);
  ir::check(std::ssize(arguments.inputs) >= graph.input_count &&
                std::ssize(arguments.scalars) >= graph.scalar_count &&
                std::ssize(arguments.sizes) >= graph.size_count,
            "every parameter has an argument");
  if (!has_regions(graph)) return GraphEvaluator(graph, arguments).run(visit);
  const ir::Graph numbered = number_counters(graph);
  std::vector<int64_t> sizes(arguments.sizes.begin(), arguments.sizes.end());
  sizes.resize(numbered.size_count);
  GraphArguments with_counters = arguments;
  with_counters.sizes = sizes;
  GraphEvaluator(numbered, with_counters).run(visit);
}

Columns evaluate_region(const ir::Graph& region, const GraphArguments& arguments, const Columns& inputs) {
  Columns outputs;
  for (const ir::Output& output : region.outputs)
    outputs.emplace_back(region[output.node].dtype,
                         count_of(evaluate(region[output.node].shape, arguments.sizes)));
  GraphEvaluator(region, arguments, &inputs)
      .run([&](size_t output, int64_t element, const Estimate& estimate) {
        outputs[output].set(element, estimate);
      });
  return outputs;
}

}  // namespace plait::runtime::interpreter
