// Checks the arguments of linalg's functions, and brings them to a dtype that its routines take.
#pragma once

#include <string_view>

#include "frontend/ops/term.h"

namespace plait::detail {

// These throw unless x is a batch of matrices, or of square ones.
const Tensor& check_matrices(const Call& call, const Tensor& x);
const Tensor& check_square(const Call& call, const Tensor& x);

// One call of a function of a matrix, and perhaps of a right-hand side.
class MatrixCall {
 public:
  enum class Takes : uint8_t { any, square };

  MatrixCall(std::string_view op, Arg a, Takes takes);
  // A b of rank 1 becomes one column.
  MatrixCall(std::string_view op, Arg a, const Tensor& b, Takes takes);

  const Term& a() const { return a_; }
  const Term& b() const { return b_; }
  // In the dtype that the arguments promote to, if that is a half type.
  Tensor finish(const Term& result) const;
  // The same for a result with a column for each of b's.
  Tensor finish_columns(const Term& result) const;

 private:
  MatrixCall(const Call& call, const Tensor& a, const Tensor& b, Takes takes);

  DType promoted_;
  bool has_vector_;
  Term a_;
  Term b_;
};

}  // namespace plait::detail
