#include "passes/strategies/small_matrices/batch.h"

#include <algorithm>
#include <utility>

#include "ir/plan/plan.h"
#include "passes/lower/interleave.h"

namespace plait::passes::small {

Batch::Batch(const Exprs& extents, std::span<Layout> layouts, int widest, ir::SizeOracle& sizes)
    : extents_(extents), sizes_(sizes) {
  for (auto axis = std::ssize(extents_) - 1; axis > 0; --axis) {
    const auto runs_through = [&](const Layout& layout) {
      return sizes.assume_equal(layout.batch_strides[axis - 1], layout.batch_strides[axis] * extents_[axis]);
    };
    if (!std::ranges::all_of(layouts, runs_through)) continue;
    extents_[axis] = extents_[axis - 1] * extents_[axis];
    extents_.erase(extents_.begin() + axis - 1);
    for (Layout& layout : layouts) layout.batch_strides.erase(layout.batch_strides.begin() + axis - 1);
  }
  // The last axis that fills the most lanes. One that has few matrices gets no kernel for each count of them.
  for (int axis = 0; axis < std::ssize(extents_); ++axis) {
    for (const int lanes : {widest, std::min(widest, 4)}) {
      if (lanes < lanes_ || sizes.is_at_most(extents_[axis], lanes - 1) ||
          !sizes.assume_nonnegative(extents_[axis] - lanes))
        continue;
      vector_ = axis;
      lanes_ = lanes;
    }
  }
}

Expr Batch::units() const {
  Exprs tiles = extents_;
  if (lanes_ > 1) tiles[vector_] = ceil_div(tiles[vector_], lanes_);
  return product(tiles);
}

// The last vector of an axis moves back to end with it, so no lane is masked. It then stores some results a
// second time, with the same bits.
Expr Batch::start_of(const Layout& layout, Expr unit) const {
  Expr start = layout.offset;
  for (auto axis = std::ssize(extents_); axis-- > 0;) {
    const int lanes = axis == vector_ ? lanes_ : 1;
    const Expr tiles = max(ceil_div(extents_[axis], lanes), 1);
    Expr position = (axis == 0 ? unit : mod(unit, tiles)) * lanes;
    if (!is_multiple_of(extents_[axis], lanes)) position = min(position, extents_[axis] - lanes);
    start = start + position * layout.batch_strides[axis];
    unit = floor_div(unit, tiles);
  }
  return start;
}

Exprs Batch::offsets_of(const Layout& layout) {
  Exprs offsets;
  for (int row = 0; row < layout.rows; ++row) {
    for (int column = 0; column < layout.columns; ++column) {
      offsets.push_back(layout.row_stride * row + layout.column_stride * column);
      if (layout.is_complex) offsets.push_back(offsets.back() + layout.part_stride);
    }
  }
  return offsets;
}

std::optional<std::vector<int>> Batch::dense_offsets_of(const Layout& layout) const {
  const Exprs offsets = offsets_of(layout);
  if (lanes_ == 1 || !sizes_.assume_equal(layout.batch_strides[vector_], std::ssize(offsets)))
    return std::nullopt;
  std::vector<int> numbers;
  for (const Expr& offset : offsets) {
    const int64_t number = sizes_.sample(offset);
    const bool is_new =
        number >= 0 && number < std::ssize(offsets) && std::ranges::count(numbers, number) == 0;
    if (!is_new || !sizes_.assume_equal(offset, number)) return std::nullopt;
    numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

Expr Batch::lane_step(const Layout& layout) const {
  return lanes_ == 1 ? Expr(0) : layout.batch_strides[vector_] * lane_among(lanes_);
}

Matrix Batch::load(Writer& writer, const Layout& layout, const Expr& unit) const {
  const Scope& scope = *writer.scope;
  const Expr start = start_of(layout, unit);
  State values;
  if (const std::optional<std::vector<int>> offsets = dense_offsets_of(layout)) {
    State vectors;
    for (int k = 0; k < std::ssize(*offsets); ++k)
      vectors.push_back(
          scope.load({layout.memory, start + int64_t{k} * lanes_ + lane_among(lanes_)}, lanes_));
    const State channels = deinterleaved(scope, vectors);
    for (const int offset : *offsets) values.push_back(channels[offset]);
  } else {
    for (const Expr& offset : offsets_of(layout))
      values.push_back(scope.load({layout.memory, start + offset + lane_step(layout)}, lanes_));
  }
  writer.cost += ir::kMemoryCost * static_cast<int>(values.size());
  Matrix matrix(layout.rows);
  const ValueId* next = values.data();
  for (Row& row : matrix) {
    while (std::ssize(row) < layout.columns) {
      row.push_back({{writer, *next++}});
      if (layout.is_complex) row.back().im = {writer, *next++};
    }
  }
  return matrix;
}

void Batch::store(Writer& writer, const Layout& layout, const Expr& unit, const Matrix& matrix) const {
  const Scope& scope = *writer.scope;
  const Expr start = start_of(layout, unit);
  State values;
  for (const Row& row : matrix) {
    for (const Number& element : row) {
      values.push_back(scope.widen(element.re.id(), lanes_));
      if (layout.is_complex) values.push_back(scope.widen(element.im_or_zero().id(), lanes_));
    }
  }
  writer.cost += ir::kMemoryCost * static_cast<int>(values.size());
  const auto add_store = [&](const Expr& offset, ValueId value) {
    scope.add(ir::Store{{layout.memory, start + offset}, value, lanes_});
  };
  if (const std::optional<std::vector<int>> offsets = dense_offsets_of(layout)) {
    State channels(values.size());
    for (size_t k = 0; k < values.size(); ++k) channels[(*offsets)[k]] = values[k];
    Expr element = lane_among(lanes_);
    for (const ValueId vector : interleaved(scope, channels))
      add_store(std::exchange(element, element + lanes_), vector);
  } else {
    const ValueId* next = values.data();
    for (const Expr& offset : offsets_of(layout)) add_store(offset + lane_step(layout), *next++);
  }
}

}  // namespace plait::passes::small
