// Recognises the nests that are arranged around a contraction, and sorts their loops by what they index.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "passes/nest/nest.h"

namespace plait::passes {

// The nest's one reduction loop is a dot, and every store is over all of the other loops.
struct Product {
  Nest::ValueId value = 0;
  Nest::ValueId left = 0;   // depends on no column
  Nest::ValueId right = 0;  // depends on no row
  // Any of the first three may be empty. The loop along which the first store is adjacent is never a row.
  VariableSet batch;  // includes every loop that the depth's extents depend on
  VariableSet rows;
  VariableSet columns;
  VariableSet depth;
};

std::optional<Product> find_product(const Nest& nest);
// The same sums, with rows and columns changed round.
Product transposed(Product product);

// With so few rows or columns, a product is as fast as its other operand can be read.
inline constexpr int64_t kThinSide = 8;
// Whether those loops, which may be none, have at most that many iterations, and a constant number.
bool is_thin(const Nest& nest, VariableSet side);

// The nest's reduction loops are a softmax_dot, and a dot that its scores are computed from.
struct Attention {
  Nest nest;  // the same, but the scores no longer stand inside the loop over the width

  Nest::ValueId value = 0;
  Nest::ValueId scores = 0;  // depends on no width
  Nest::ValueId values = 0;  // depends on no query
  Nest::ValueId dot = 0;
  Nest::ValueId query = 0;  // depends on no key
  Nest::ValueId key = 0;    // depends on no query

  VariableSet batch;
  std::optional<int> queries;  // the longest of the loops that only the queries depend on; the rest are batch
  int keys = 0;
  int width = 0;
  VariableSet depth;

  // If there is one: every score is -inf from this key on. It depends on the batch, and never falls as the
  // query rises.
  std::optional<Expr> hidden_from;
};

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes);

// The product of the loops' extents.
Expr iterations_of(const Nest& nest, VariableSet loops);
// The same, from the size class of each, so that their product needs no guard of its own.
double estimate_iterations(const Nest& nest, VariableSet loops, ir::SizeOracle& sizes);

}  // namespace plait::passes
