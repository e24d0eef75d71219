// A notation for tests of derivatives. An expression calls its arguments a, b, c, d and e:
//
//   EXPECT_DERIVATIVES(random_point({{3, 4}, {4}}), a * b);
#pragma once

#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "tests/gradients/transformed.h"
#include "tests/support/finite_differences.h"
#include "tests/support/random_tensor.h"

namespace plait {

inline Tensors random_point(const std::vector<Shape>& shapes, Elements elements = Elements::ordinary,
                            DType dtype = f64) {
  Tensors point;
  for (const Shape& shape : shapes) point.push_back(random_tensor(shape, dtype, point.size(), elements));
  return point;
}

using detail::as_list;

// A function of five tensors that gives one or a list, as a function of up to five.
template <class Body>
TensorFunction of_a_list(Body body) {
  return [body](Tensors in) {
    in.resize(5);
    return as_list(body(in[0], in[1], in[2], in[3], in[4]));
  };
}

// x, after x.set(indices, value).
inline Tensor with(Tensor x, std::initializer_list<Index> indices, Operand value) {
  x.set(indices, value);
  return x;
}

inline testing::AssertionResult has_its_derivatives(const TensorFunction& function, const Tensors& at) {
  try {
    const Verdict verdict = check_derivatives(function, at);
    if (verdict.kind != Verdict::Kind::agrees) return testing::AssertionFailure() << verdict.reason;
    return survives_transformations(function, at);
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "it throws: " << error.what();
  }
}

#define FUNCTION(...)                                                                               \
  of_a_list([&]([[maybe_unused]] Tensor& a, [[maybe_unused]] Tensor& b, [[maybe_unused]] Tensor& c, \
                [[maybe_unused]] Tensor& d, [[maybe_unused]] Tensor& e) { return __VA_ARGS__; })

#define EXPECT_DERIVATIVES(at, ...) EXPECT_TRUE(has_its_derivatives(FUNCTION(__VA_ARGS__), at))

}  // namespace plait
