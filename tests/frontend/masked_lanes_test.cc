// Lanes that a tail or a pad fills with 0, on every kind of machine.
#include <cmath>

#include "tests/frontend/expectations.h"
#include "tests/support/machines.h"

namespace plait {
namespace {

// Fixed extents and constant fills let LLVM see which lanes are 0.
Tensor traced(const std::function<Tensor(const Tensor&, const Tensor&)>& body, int64_t length, DType dtype) {
  const Function function = trace([&](const Tensors& in) { return Tensors{body(in[0], in[1])}; },
                                  {{dtype, {length}}, {dtype, {length}}});
  return function({ones({length}, dtype), full({length}, 2, dtype)})[0];
}

TEST(MaskedLanes, DoNotLeakTheirZeroOverZero) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine scope({.vectors = vectors});
    for (const DType dtype : {f32, f64}) {
      SCOPED_TRACE(to_string(vectors));
      const auto sum = [](const Tensor& y, const Tensor& x) { return (y / x).sum(); };
      EXPECT_TRUE(holds(traced(sum, 1001, dtype), {500.5}));
      const auto padded = [](const Tensor& y, const Tensor& x) { return pad(y / x, {{0, 3}}); };
      EXPECT_TRUE(holds(traced(padded, 5, dtype), {.5, .5, .5, .5, .5, 0, 0, 0}));
      const auto of_pads = [](const Tensor& y, const Tensor& x) {
        return pad(y, {{0, 3}}) / pad(x, {{0, 3}});
      };
      EXPECT_TRUE(holds(traced(of_pads, 5, dtype), {.5, .5, .5, .5, .5, NAN, NAN, NAN}));
    }
  }
}

}  // namespace
}  // namespace plait
