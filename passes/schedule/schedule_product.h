// How a CPU multiplies matrices. A task takes a block of the result, and for each block of the depth it packs
// both operands into scratch memory and multiplies them a register tile at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/nest/product.h"
#include "passes/schedule/blocking.h"

namespace plait::passes {

struct ProductSchedule {
  Product product;
  Blocking batch;
  Blocking rows;
  Blocking columns;
  Blocking depth;  // it alone decides the order of a sum, so it depends on nothing but the depth's extents
  RegisterTile tile;
  Packing left;
  Packing right;
  Sweep stores;                // of the columns
  std::vector<Expr> prefetch;  // as in a Schedule
  std::vector<Expr> store_prefetch;
  DType index_dtype = DType::i64;
};

// Nothing, if the product is too thin or too small to gain by packing.
std::optional<ProductSchedule> schedule_product(const Nest& nest, const Product& product,
                                                const ir::Target& target, ir::SizeOracle& sizes);

std::string summarize(const ProductSchedule& schedule);

}  // namespace plait::passes
