// The activations that other operators name in their attributes.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "onnx_import/value.h"

namespace plait::onnx_import {

// As log_softmax, but the sum leaves out the 1 of the largest element. So that element's result keeps its
// digits when it is near 0, which ONNX asks for.
Tensor precise_log_softmax(Arg given, Axis axis);

using Activation = std::function<Tensor(const Tensor&)>;

// It takes as many of the alphas and the betas as it needs from their fronts, and has its operator's
// defaults if there are none left.
Activation activation_called(const std::string& name, std::span<const double>& alphas,
                             std::span<const double>& betas);

}  // namespace plait::onnx_import
