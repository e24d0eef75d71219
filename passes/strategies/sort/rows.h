// What a sort is asked to do, on any target.
#pragma once

#include <vector>

#include "passes/strategies/lines.h"

namespace plait::passes {

// The items of a longer row would fill petabytes.
inline constexpr int64_t kLongestSortedRow = int64_t{1} << 56;

struct SortedRows {
  // The nest's stores name the memories that get the result.
  SortedRows(const Nest& nest, const Request& request);

  const Expr& length() const { return lines.length(); }
  Expr rows() const { return lines.count(lines.others()); }
  DType element() const { return lines.nest.values[lines.operand].dtype; }
  // In the result, from one position of the variable to the next.
  Expr stride(int variable) const;
  // Where the results of a row start. The scope binds all variables but the one along the row.
  Expr result_start(const Scope& scope) const;
  // Makes the results arguments of the kernel, and gives its numbers for them.
  std::vector<int> declare_results(LoweredNest& lowered) const;
  // Gives the nest one more memory, and returns its number.
  int add_temporary(DType dtype, const Expr& elements);

  Lines lines;  // with no stores
  ir::Sorting sorting;
  Expr count;  // of the results of a row
  DType result_dtype;
  std::vector<int> results;  // the nest's memories, which all get the same
};

// Says of all launches but the last that they leave the work to later ones.
void mark_earlier_launches(NestPlan& plan);

}  // namespace plait::passes
