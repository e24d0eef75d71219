// Sorts the loops of a product's nest by which operands depend on them.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "passes/nest/nest_builder.h"
#include "passes/vocabulary.h"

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

// The same product in a nest that was rewritten, with these loops in place of its own.
Product renamed(const Product& product, const Nest& before, const Nest& after, const Renaming& renaming);

// With so few rows or columns, a product is as fast as its other operand can be read.
inline constexpr int64_t kThinSide = 8;
// Whether those loops, which may be none, have at most that many iterations, and a constant number.
bool is_thin(const Nest& nest, VariableSet side);

// The reduction loops, inner ones first, if they have these combiners, take in one element at a time, and the
// last stands in the loops of every store. Else none.
std::vector<Nest::ValueId> find_contractions(const Nest& nest, std::initializer_list<ir::Combiner> combiners);

}  // namespace plait::passes
