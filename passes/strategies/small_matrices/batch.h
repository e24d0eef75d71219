// Shares a batch of matrices among tasks and lanes, and moves their elements between memory and registers.
#pragma once

#include <span>
#include <vector>

#include "passes/strategies/small_matrices/number.h"

namespace plait::passes::small {

// Where the matrices of an operand or a result lie in a memory. The offset and the strides count real
// numbers.
struct Layout {
  int memory = 0;
  int rows = 1;
  int columns = 1;
  bool is_complex = false;
  Expr offset;
  Exprs batch_strides;
  Expr row_stride;
  Expr column_stride;
  Expr part_stride;
};

class Batch {
 public:
  // It joins the axes that every layout runs through, in the layouts too.
  Batch(const Exprs& extents, std::span<Layout> layouts, int widest, ir::SizeOracle& sizes);

  int lanes() const { return lanes_; }
  // The number of vectors of matrices.
  Expr units() const;

  // The vector of matrices with that number.
  Matrix load(Writer& writer, const Layout& layout, const Expr& unit) const;
  void store(Writer& writer, const Layout& layout, const Expr& unit, const Matrix& matrix) const;

 private:
  // Of lane 0's matrix.
  Expr start_of(const Layout& layout, Expr unit) const;
  // From that start, for each real number of the matrix in row-major order.
  static Exprs offsets_of(const Layout& layout);
  // The same as numbers, if the lanes' matrices fill a stretch of memory.
  std::optional<std::vector<int>> dense_offsets_of(const Layout& layout) const;
  Expr lane_step(const Layout& layout) const;

  Exprs extents_;
  int vector_ = 0;  // the axis that the lanes run along
  int lanes_ = 1;
  ir::SizeOracle& sizes_;
};

}  // namespace plait::passes::small
