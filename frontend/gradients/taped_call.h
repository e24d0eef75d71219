// What every way of differentiating a function begins with: one call of it, with its ops on a tape.
#pragma once

#include <string>
#include <vector>

#include <plait/gradients.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/errors.h"
#include "frontend/gradients/tape.h"

namespace plait::detail {

struct TapedCall {
  Tensors watched;  // the function's arguments
  Tensors results;
  std::vector<TapeEntry> entries;
};

// The derivatives are recorded while it lives, so that they and the function are not evaluated in pieces.
class Differentiation {
 public:
  // Checks the arguments, and calls the function.
  Differentiation(const Call& call, const TensorFunction& function, const Tensors& at);

  TapedCall& taped() { return taped_; }
  // Afterwards, only what the gradients around this one need is still watched.
  void finish();
  // Call this for the derivatives, which the laziness policy then weighs as one training step.
  static void count_as_one_step(const Tensors& tensors);

 private:
  laziness::WholeExpression whole_;
  Recording recording_;
  TapedCall taped_;
};

// The gradient by each argument, and the tangent of each result. A cotangent or tangent that is given may
// hold nothing, for zeros. As any op's results, these are row-major and share no storage.
Tensors gradients_of(const Call& call, TapedCall taped, const Tensors& cotangents);
Tensors tangents_of(const Call& call, const TapedCall& taped, const Tensors& tangents);

// Throws unless `given` can stand for a gradient or a tangent of x. It may have another float's dtype.
Tensor fitted(const Call& call, const Tensor& given, const Tensor& x, const std::string& what);

}  // namespace plait::detail
