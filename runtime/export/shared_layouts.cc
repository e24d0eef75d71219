#include "runtime/export/shared_layouts.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace plait::runtime {
namespace {

// Every order of a view's axes is tried, so there may not be many.
constexpr size_t kMostPackedAxes = 5;
// So many elements are compared before all are.
constexpr int kProbedElements = 16;

// The offset of a view's element in its constant is a sum of one term for each axis.
struct AxisOffsets {
  int axis = 0;
  std::vector<int64_t> bytes;  // for each position
  int64_t extent() const { return std::ssize(bytes); }
};

// A view with as many distinct elements as its constant.
struct WholeView {
  ir::NodeId node = 0;
  std::vector<AxisOffsets> axes;  // but for those that it broadcasts
};

bool mentions_a_size(const ir::Expr& expr) {
  bool mentions = false;
  expr.replace([&](const ir::Atom& leaf) {
    mentions = mentions || leaf.kind == ir::Atom::Kind::size;
    return ir::Expr(leaf);
  });
  return mentions;
}

// With every other variable at 0.
ir::Expr term_of_axis(const ir::Expr& offset, int axis) {
  return offset.replace([&](const ir::Atom& leaf) { return leaf.id == axis ? ir::Expr(leaf) : ir::Expr(0); });
}

// Nothing, unless the node is such a view, and no strides could describe it.
std::optional<WholeView> as_packed_view(const ir::Graph& graph, ir::NodeId id, const ir::Data& data) {
  const ir::Node& view = graph[id];
  const auto* map = std::get_if<ir::IndexMap>(&view.attributes);
  if (map == nullptr || !map->conditions.empty()) return std::nullopt;
  const ir::Exprs& strides = graph[view.operands.front()].as<ir::Input>().strides;
  ir::Expr offset = 0;
  for (size_t k = 0; k < strides.size(); ++k)
    offset = offset + map->source_index[k] * strides[k] * byte_size(view.dtype);
  if (mentions_a_size(offset)) return std::nullopt;

  WholeView whole{.node = id};
  ir::Expr sum_of_terms = 0, bytes = byte_size(view.dtype);
  bool is_strided = true;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (!offset.variables().contains(axis)) continue;
    whole.axes.push_back({axis});
    sum_of_terms = sum_of_terms + term_of_axis(offset, axis);
    bytes = bytes * view.shape[axis];
    is_strided = is_strided && offset.coefficient(axis).has_value();
  }
  if (is_strided || sum_of_terms != offset || bytes != static_cast<int64_t>(data.bytes) ||
      whole.axes.size() > kMostPackedAxes)
    return std::nullopt;
  for (AxisOffsets& each : whole.axes) {
    std::vector<int64_t> position(view.rank());
    for (int64_t& index = position[each.axis]; index < view.shape[each.axis].constant_term(); ++index)
      each.bytes.push_back(offset.evaluate({}, position));
  }
  return whole;
}

struct StoredConstant {
  ir::Program* program = nullptr;
  ir::NodeId node = 0;
  ir::DType dtype = ir::DType::f32;
  ir::Data data;
  std::vector<WholeView> views;  // all its uses if it is packed, and otherwise none
};

std::vector<StoredConstant> constants_of(ir::Program& program) {
  const ir::Graph& graph = program.graph;
  std::vector<std::vector<ir::NodeId>> users(graph.nodes.size());
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    for (const ir::NodeId operand : graph[id].operands) users[operand].push_back(id);
  }
  std::vector<StoredConstant> constants;
  for (const ir::NodeId id : program.input_nodes()) {
    const std::optional<ir::Data>& data = program.inputs[graph[id].as<ir::Input>().index].data;
    if (!data || data->first != 0 || data->bytes == 0) continue;
    std::vector<WholeView> views;
    for (const ir::NodeId user : users[id]) {
      if (graph[user].operands.front() != id) continue;
      if (std::optional<WholeView> view = as_packed_view(graph, user, *data))
        views.push_back(std::move(*view));
    }
    if (views.size() != users[id].size() || std::ranges::count(graph.outputs, id, &ir::Output::node) > 0)
      views.clear();
    constants.push_back({&program, id, graph[id].dtype, *data, std::move(views)});
  }
  return constants;
}

// Tests whether a plain constant is a view of a packed one, row-major in the order of the given axes.
class LayoutComparison {
 public:
  LayoutComparison(const StoredConstant& packed, const StoredConstant& plain)
      : packed_(packed.data), plain_(plain.data), element_bytes_(byte_size(packed.dtype)) {}

  bool matches(std::span<const AxisOffsets> axes) const {
    if (!agrees_at_probes(axes)) return false;
    const std::vector<std::byte> packed = packed_.read(), plain = plain_.read();
    const std::byte* next = plain.data();
    return agrees_everywhere(axes, packed.data(), next);
  }

 private:
  bool agrees_at_probes(std::span<const AxisOffsets> axes) const {
    std::minstd_rand random;
    for (int probe = 0; probe < kProbedElements; ++probe) {
      int64_t packed_offset = 0, plain_position = 0;
      for (const AxisOffsets& axis : axes) {
        const int64_t index = static_cast<int64_t>(random()) % axis.extent();
        packed_offset += axis.bytes[index];
        plain_position = plain_position * axis.extent() + index;
      }
      std::array<std::byte, 2 * sizeof(double)> from_packed{}, from_plain{};
      packed_.copy(packed_offset, std::span(from_packed).first(element_bytes_));
      plain_.copy(plain_position * element_bytes_, std::span(from_plain).first(element_bytes_));
      if (from_packed != from_plain) return false;
    }
    return true;
  }

  // It moves `plain` past the elements that it has compared.
  bool agrees_everywhere(std::span<const AxisOffsets> axes, const std::byte* packed,
                         const std::byte*& plain) const {
    for (const int64_t offset : axes.front().bytes) {
      if (axes.size() > 1) {
        if (!agrees_everywhere(axes.subspan(1), packed + offset, plain)) return false;
      } else {
        if (std::memcmp(packed + offset, plain, element_bytes_) != 0) return false;
        plain += element_bytes_;
      }
    }
    return true;
  }

  const ir::Data& packed_;
  const ir::Data& plain_;
  size_t element_bytes_;
};

ir::Exprs extents_of(const WholeView& view) {
  ir::Exprs extents;
  for (const AxisOffsets& axis : view.axes) extents.emplace_back(axis.extent());
  return extents;
}

// Puts the view's axes in the order that the plain constant has them in, if there is one.
bool order_axes(WholeView& view, const LayoutComparison& comparison) {
  std::ranges::sort(view.axes, {}, &AxisOffsets::axis);
  do {
    if (comparison.matches(view.axes)) return true;
  } while (std::ranges::next_permutation(view.axes, {}, &AxisOffsets::axis).found);
  return false;
}

bool try_to_unpack(StoredConstant& packed, const StoredConstant& plain) {
  if (!plain.views.empty() || plain.program == packed.program || plain.dtype != packed.dtype ||
      plain.data.bytes != packed.data.bytes)
    return false;
  for (WholeView& view : packed.views) {
    if (!order_axes(view, {packed, plain}) || extents_of(view) != extents_of(packed.views.front()))
      return false;
  }
  ir::Graph& graph = packed.program->graph;
  ir::Node& node = graph.nodes[packed.node];
  auto& input = std::get<ir::Input>(node.attributes);
  node.shape = extents_of(packed.views.front());
  input.strides = ir::row_major_strides(node.shape);
  packed.program->inputs[input.index].data = plain.data;
  for (const WholeView& view : packed.views) {
    ir::IndexMap map;
    for (const AxisOffsets& axis : view.axes) map.source_index.push_back(ir::Expr::variable(axis.axis));
    graph.nodes[view.node].attributes = std::move(map);
  }
  return true;
}

}  // namespace

void share_layouts(std::span<ir::Program* const> programs) {
  if (programs.size() < 2) return;
  std::vector<StoredConstant> constants;
  for (ir::Program* program : programs)
    std::ranges::move(constants_of(*program), std::back_inserter(constants));
  for (StoredConstant& packed : constants) {
    if (packed.views.empty()) continue;
    for (const StoredConstant& plain : constants) {
      if (try_to_unpack(packed, plain)) break;
    }
  }
}

}  // namespace plait::runtime
