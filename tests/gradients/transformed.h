// Holds a function's transformations to the function itself, whose gradient is known to be right.
#pragma once

#include <gtest/gtest.h>
#include <plait/gradients.h>

namespace plait {

// Whether each tensor has the other's shape and dtype, and its values to nine digits of the largest.
testing::AssertionResult are_close(const Tensors& found, const Tensors& wanted);

// jvp must be the transpose of vjp. A map, a map of remat and a scan over two points near `at` must give the
// results, gradients and tangents of two calls, whichever arguments they share. A Function must give those of
// one. These are left out if the function reads values, and so cannot be traced.
testing::AssertionResult survives_transformations(const TensorFunction& function, const Tensors& at);

}  // namespace plait
