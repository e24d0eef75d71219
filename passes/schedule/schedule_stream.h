// How a CPU multiplies a few vectors by a large matrix, which it reads once, as fast as memory gives it.
//
// The hardware fetches ahead only so far in one stream of addresses. So a task reads several long ones side
// by side: it divides its rows of the matrix into parts, and takes a row of each at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/nest/product.h"
#include "passes/schedule/blocking.h"

namespace plait::passes {

struct StreamSchedule {
  Product product;  // its rows are the few, with constant extents; its depth is one loop
  Blocking batch;
  Blocking columns;
  Packing matrix;  // which way its vectors run
  int streams = 1;
  Sweep stores;
  std::vector<Expr> prefetch;  // as in a Schedule
  bool has_fma = false;
  DType index_dtype = DType::i64;
};

// Nothing, unless the product is of that kind.
std::optional<StreamSchedule> schedule_stream(const Nest& nest, Product product, const ir::Target& target,
                                              ir::SizeOracle& sizes);

std::string summarize(const StreamSchedule& schedule);

}  // namespace plait::passes
