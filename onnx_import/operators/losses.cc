// Losses, over scores[batch, classes, ...].
#include "onnx_import/operators.h"
#include "onnx_import/operators/activations.h"

namespace plait::onnx_import {
namespace {

Tensor negative_likelihood(Node& n, const Tensor& log_chances) {
  Extents shape = extents_of(log_chances);
  shape.erase(shape.begin() + axis_of(log_chances, 1));
  Tensor labels = stretch(n[1], shape).broadcast_to(shape);
  const Tensor counts = n.has_attribute("ignore_index") ? labels.astype(i64) != n.integer("ignore_index")
                                                        : ones_like(labels, boolean);
  labels = where(counts, labels, 0);
  const Tensor weights =
      where(counts, n.has(2) ? take(widened(n[2]), labels) : ones_like(labels, log_chances.dtype()), 0);
  const Tensor losses =
      where(counts, -take_along_axis(log_chances, labels.unsqueeze(1), 1).squeeze(1) * weights, 0);
  const std::string_view reduction = n.choice("reduction", {"mean", "sum", "none"});
  return (reduction == "none"  ? losses
          : reduction == "sum" ? losses.sum()
                               : losses.sum() / weights.sum())
      .astype(n[0].dtype());
}

Outputs cross_entropy_of_scores(Node& n) {
  const Tensor log_chances = precise_log_softmax(widened(n[0]), 1);
  return {negative_likelihood(n, log_chances), log_chances.astype(n[0].dtype())};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", "ignore_index reduction",
       [](Node& n) { return negative_likelihood(n, widened(n[0])); }},
      {"SoftmaxCrossEntropyLoss", "ignore_index reduction", cross_entropy_of_scores},
  };
}

}  // namespace plait::onnx_import
