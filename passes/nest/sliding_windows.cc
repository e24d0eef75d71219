#include "passes/nest/sliding_windows.h"

#include <algorithm>

#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using Id = Nest::ValueId;

constexpr int64_t kMaxTaps = 16;
constexpr int64_t kMaxStride = 4;
constexpr int64_t kMaxHalo = 32;

std::optional<SlidingAxis> find_axis(const Nest& nest, const std::vector<Expr>& exprs, int column, int tap) {
  const int64_t taps = nest.extents[tap].as_constant().value_or(kMaxTaps + 1);
  const auto slides = [&](int64_t stride, int64_t dilation) {
    return std::ranges::all_of(exprs, [&](const Expr& expr) {
      return expr.substitute(column, Expr::variable(column) + dilation) ==
             expr.substitute(tap, Expr::variable(tap) + stride);
    });
  };
  if (taps < 2 || taps > kMaxTaps || !nest.extents[column].variables().empty()) return std::nullopt;
  for (int64_t stride = 1; stride < taps && stride <= kMaxStride; ++stride) {
    if (slides(stride, 1)) return SlidingAxis{column, tap, stride, 1};
  }
  for (int64_t dilation = 2; dilation * (taps - 1) <= kMaxHalo; ++dilation) {
    if (slides(1, dilation)) return SlidingAxis{column, tap, 1, dilation};
  }
  return std::nullopt;
}

// The indices and conditions behind an operand. None if it checks an index: an image has positions that no
// window covers, and those must not be checked.
std::optional<std::vector<Expr>> exprs_behind(const Nest& nest, Id operand) {
  const std::vector<bool> needed = needed_by(nest, {&operand, 1});
  std::vector<Expr> exprs;
  for (Id id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (!needed[id]) continue;
    if (value.kind == Kind::mark) return std::nullopt;
    exprs.push_back(value.index);
    std::ranges::copy(value.conditions, std::back_inserter(exprs));
  }
  return exprs;
}

}  // namespace

std::vector<SlidingAxis> find_windows(const Nest& nest, Id operand, VariableSet depth) {
  const std::optional<std::vector<Expr>> exprs = exprs_behind(nest, operand);
  std::vector<SlidingAxis> windows;
  VariableSet unused = exprs ? nest.values[operand].variables : VariableSet();
  for (const int tap : nest.values[operand].variables) {
    for (const int column : nest.values[operand].variables) {
      if (depth.contains(column) == depth.contains(tap) || !unused.contains(column) || !unused.contains(tap))
        continue;
      const std::optional<SlidingAxis> axis = find_axis(nest, *exprs, column, tap);
      // Or else they are two axes of a plain matrix.
      if (axis && axis->dilation < nest.extents[column].as_constant().value_or(axis->dilation + 1)) {
        windows.push_back(*axis);
        unused = unused - VariableSet::of(column) - VariableSet::of(tap);
      }
    }
  }
  return windows;
}

std::vector<SlidingAxis> find_sliding_axes(const Nest& nest, const Product& product) {
  const std::optional<std::vector<Expr>> exprs = exprs_behind(nest, product.right);
  if (!exprs) return {};
  std::vector<SlidingAxis> axes;
  VariableSet columns = product.columns;
  for (VariableSet depth = product.depth; !columns.empty() && !depth.empty(); depth.erase(depth.last())) {
    const std::optional<SlidingAxis> axis = find_axis(nest, *exprs, columns.last(), depth.last());
    if (!axis) break;
    axes.insert(axes.begin(), *axis);
    columns.erase(columns.last());
  }
  return axes;
}

Image separate_image(Nest& nest, Id right, const std::vector<SlidingAxis>& axes, ir::SizeOracle& sizes) {
  Image image;
  Exprs extents = nest.extents;
  Renaming in_image = same_variables(nest);
  std::vector<std::pair<int, Expr>> positions;
  Conditions is_covered;  // by a window. The last position of a phase may not be
  const auto add_variable = [&](const Expr& extent, const Expr& index) {
    positions.emplace_back(static_cast<int>(extents.size()), index);
    extents.push_back(extent);
    return positions.back().first;
  };
  for (const auto& [column, tap, stride, dilation] : axes) {
    const int64_t reach = dilation * (nest.extents[tap].constant_term() - 1);
    const Expr index = Expr::variable(column) + floor_div(Expr::variable(tap) * dilation, stride);
    const int variable = add_variable(nest.extents[column] + reach / stride, index);
    image.axes.push_back({variable, index, reach / stride});
    in_image.values[column] = Expr::variable(variable);
    in_image.values[tap] = 0;
    if (stride == 1) continue;
    image.phases.insert(add_variable(stride, mod(Expr::variable(tap), stride)));
    in_image.values[tap] = Expr::variable(image.phases.last());
    is_covered.push_back((nest.extents[column] - 1 - in_image.values[column]) * stride + reach -
                         in_image.values[tap]);
  }

  const std::vector<bool> needed = needed_by(nest, {&right, 1});
  std::vector<Id> copies(nest.values.size());
  nest = rewrite(
      nest, extents, same_variables(nest), sizes, [&](NestBuilder& builder, Id id, Nest::Value value) {
        if (needed[id]) {
          Nest::Value copy = nest.values[id];
          for (Id& operand : copy.operands) operand = copies[operand];
          const VariableSet variables = copy.variables;
          copy = builder.renamed(std::move(copy), in_image);
          const auto slides = [&](const SlidingAxis& axis) { return variables.contains(axis.column); };
          if (copy.reads_memory() && std::ranges::any_of(axes, slides)) {
            std::ranges::copy(is_covered, std::back_inserter(copy.conditions));
            copy.conditions = ir::Bounds(extents, &sizes).simplify(copy.conditions);
          }
          copies[id] = builder.add(std::move(copy));
        }
        if (id != right) return builder.add(std::move(value));
        Id result = copies[id];
        for (const auto& [variable, index] : positions)
          result = builder.add(Nest::Value{.kind = Kind::at,
                                           .dtype = value.dtype,
                                           .slot = variable,
                                           .index = index,
                                           .operands = {result}});
        return result;
      });
  image.value = std::ranges::find(nest.values, Kind::at, &Nest::Value::kind)->operands[0];
  return image;
}

}  // namespace plait::passes
