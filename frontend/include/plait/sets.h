// Tensors as sets of their elements. As with ==, NaN equals nothing, and -0 equals +0.
#pragma once

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

struct Unique {
  Tensor values;   // ascending, with each NaN by itself at the end
  Tensor indices;  // i64: where each value first comes, in row-major order
  Tensor inverse;  // i64, in the shape of x: where each element is among the values
  Tensor counts;   // i64: how often each value comes
};

// The shapes depend on the elements, so it sorts x now, unless that is traced. The results are pending, and
// those that you do not read cost nothing more.
[[nodiscard]] Unique unique(Arg x);

// Whether each element equals any of the candidates, whose shape plays no part. The dtypes promote.
[[nodiscard]] Tensor isin(Operand elements, Operand candidates);

}  // namespace plait
#pragma GCC visibility pop
