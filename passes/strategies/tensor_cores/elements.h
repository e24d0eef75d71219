// Finds out whether tensor cores can take a dot's operands, and makes those narrow.
#pragma once

#include <optional>
#include <string>

#include "ir/nest/schedule.h"
#include "passes/nest/integer_ranges.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {

using TensorCores = tree::Mma::TensorCores;

// The most that one thread reads at once, and what it takes for a copy to pass the first cache.
inline constexpr int kCopyBytes = 16;

// Such as "in bf16".
std::string in_words(const TensorCores& cores);

class TensorElements {
 public:
  // TF32 rounds its operands, so only fast math allows it.
  TensorElements(const Nest& nest, bool allows_tf32)
      : nest_(nest), ranges_(integer_ranges(nest)), allows_tf32_(allows_tf32) {}

  // Whether the dtype has each number that the value can be.
  bool fits(Nest::ValueId id, DType dtype) const;
  bool is_whole(Nest::ValueId id) const { return ranges_[id].has_value(); }
  // For operands of the dtype of their sum.
  std::optional<TensorCores> for_operands(Nest::ValueId left, Nest::ValueId right) const;

 private:
  const Nest& nest_;
  IntegerRanges ranges_;
  bool allows_tf32_;
};

// The value in a dtype that it fits. If it is a widened load, perhaps with a pad of zeros, that is the load.
Nest::ValueId narrowed(NestBuilder& builder, Nest::ValueId id, DType dtype);

// An operand of that dtype itself, or else the value that it is a cast of.
Nest::ValueId elements_under(const Nest& nest, Nest::ValueId operand, DType dtype);

// Whether it is a load whose vectors of kCopyBytes along the variable are aligned, and wholly there or not.
bool can_copy_along(const Nest& nest, Nest::ValueId id, int variable, ir::SizeOracle& sizes);

}  // namespace plait::passes
