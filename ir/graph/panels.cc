#include "ir/graph/panels.h"

#include <algorithm>

namespace plait::ir {
namespace {

// The widest register tile of any CPU, and its narrowest.
constexpr int64_t kMaxPanelBytes = 256;
constexpr int64_t kMinPanelBytes = 64;

}  // namespace

VariableSet own_axes(const Node& node) {
  VariableSet own;
  if (const auto* map = std::get_if<IndexMap>(&node.attributes)) {
    for (const Expr& index : map->source_index) own |= index.variables();
  } else if (const auto* input = std::get_if<Input>(&node.attributes)) {
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (input->strides[axis] != 0) own.insert(axis);
    }
  }
  return own;
}

std::optional<int> column_axis(const Node& operand, const Reduction& reduction) {
  const VariableSet own = own_axes(operand);
  std::optional<int> columns;
  Expr rows = 1;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (reduction.axes.contains(axis) || operand.shape[axis] == 1) continue;
    columns = axis;
    if (!own.contains(axis)) rows = rows * operand.shape[axis];
  }
  // One row streams its matrix as fast in any layout.
  return rows.as_constant().value_or(2) > 1 ? columns : std::nullopt;
}

std::optional<Panels> panels_of(const Node& matrix, int axis) {
  const int64_t extent = matrix.shape[axis].as_constant().value_or(1);
  if (is_complex(matrix.dtype) || !own_axes(matrix).contains(axis)) return std::nullopt;
  const auto* input = std::get_if<Input>(&matrix.attributes);
  for (int64_t bytes = kMaxPanelBytes; bytes >= kMinPanelBytes; bytes /= 2) {
    const int64_t width =
        bytes / std::max(byte_size(matrix.dtype), 4);  // a narrower element still takes a lane
    if (extent % width != 0) continue;
    const bool lies_so = input != nullptr && extent == width && input->strides[axis] == 1;
    return lies_so ? std::nullopt : std::optional(Panels{axis, width});
  }
  return std::nullopt;
}

}  // namespace plait::ir
