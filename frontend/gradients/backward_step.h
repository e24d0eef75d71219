// One step of a loop's gradient, traced once, and the decision of what is computed where.
//
// The gradient has three parts. The forward loop runs, and stacks its *residuals*: the values that the
// gradient needs and that are not recomputed. A backward loop carries the cotangents from the last step to
// the first. Last come the *deferred* products, each of which is one contraction over all the steps.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/record.h"

namespace plait::detail {

struct BackwardStep {
  // A gradient of one of the loop's inputs.
  struct Part {
    size_t input;
    Tensor value;
    // For the gradient of a slice that moves with the counter: the view of the input that has all the slices.
    std::optional<AffineView> slices;
  };

  // A term of a gradient that is a sum across a batch, as for a parameter that an ensemble shares. The loop
  // carries a total for each element of the batch, so those stay independent, and it can be one kernel.
  struct BatchSum {
    Part term;
    Tensor reduction;  // which the term is a view of
    Tensor carried;
    Tensor next;
    ir::VariableSet axes;  // of the totals, which are summed after the loop
  };

  uint32_t trace = 0;
  int counter = 0;  // the number of that size, which counts the forward steps
  Tensors state;    // parameters: the forward loop's state
  Tensors results;  // of the forward body

  // The backward loop's state: parameters, and their next values. It has the cotangents of the forward state,
  // and then the gradients so far of captured tensors.
  Tensors carried;
  std::vector<Part> next;
  std::vector<BatchSum> batch_sums;
  std::vector<Part> stacked;   // gradients of slices
  std::vector<Part> deferred;  // gradients of slices, and terms that are summed over the steps

  // What the deferred parts are computed from, apart from residuals.
  Tensors backward_operands;  // which the backward loop stacks
  Tensors sliced_operands;    // which are slices of captured tensors
  Tensors residuals;
};

// Moves large products and sums out of `next` and `stacked`, and then chooses the residuals. The step's trace
// must be the current one.
void plan_backward_step(BackwardStep& step);

}  // namespace plait::detail
