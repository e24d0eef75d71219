// Every elementwise op, cast and reduction on every dtype, against the interpreter. Ops are evaluated many at
// a time, to keep the number of kernels down.
#include <functional>

#include <plait/plait.h>

#include "ir/dtype.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

class CudaOps : public GpuTest, public testing::WithParamInterface<int> {
 protected:
  // Devices may differ in architecture, and so in the instructions that they use.
  Device device() const { return cuda_device(GetParam() % cuda_device_count()); }
  Tensor input(const Shape& shape, uint64_t seed, Elements elements = Elements::extreme) const {
    return random_tensor(shape, dtype, seed, elements).to(device());
  }
  bool is_float() const { return ir::is_float(static_cast<ir::DType>(dtype)); }

  const DType dtype = static_cast<DType>(GetParam());
};

// With a vector for every thread, each op would be compiled up to 16 times over.
const Shape kOneLane = {40, 61};

Tensor rows_of(const Tensor& x) { return x.narrow(1, 0, 60); }

TEST_P(CudaOps, Arithmetic) {
  const Tensor a = rows_of(input(kOneLane, 1)), b = rows_of(input(kOneLane, 2));
  Tensors results = {maximum(a, b), minimum(a, b), a == b, a != b, a < b, a <= b, where(a < b, a, b)};
  if (dtype != boolean)
    results.insert(results.end(),
                   {a + b, a - b, a * b, a / b, -a, abs(a), floor_divide(a, b), a % b, pow(a, b)});
  if (!is_float()) results.insert(results.end(), {a & b, a | b, a ^ b, ~a});
  if (!is_float() && dtype != boolean) results.insert(results.end(), {a << b, a >> b, pow(a, b & 7)});
  if (is_float())
    results.insert(results.end(), {fma(a, b, a), copysign(a, where(b < 0, -1, 1).astype(dtype))});
  EXPECT_THAT(results, MatchesInterpreter());
}

TEST_P(CudaOps, Casts) {
  const Tensor x = rows_of(input(kOneLane, 3));
  Tensors results;
  for (const ir::DType to : ir::kRealDTypes) {
    const auto other = static_cast<DType>(to);
    results.push_back(x.astype(other));
    const bool are_numbers = dtype != boolean && other != boolean;
    if (are_numbers && ir::byte_size(to) == ir::kDTypes[GetParam()].bytes)
      results.push_back(bitcast(x, other));
  }
  EXPECT_THAT(results, MatchesInterpreter());
}

TEST_P(CudaOps, VectorsWithATail) {
  const Tensor a = input({4099}, 4), b = input({4099}, 5);
  EXPECT_THAT((Tensors{maximum(a, b), a < b, full({4099}, 1, dtype, device())}), MatchesInterpreter());
}

TEST_P(CudaOps, ReductionsOfRowsAndOfColumns) {
  const Tensor x = input({70, 136}, 6, Elements::ordinary);
  const Tensor wild = input({70, 136}, 7);
  for (const int axis : {0, 1}) {
    EXPECT_THAT((Tensors{x.sum(axis), x.var(axis), wild.max(axis), wild.min(axis), wild.argmax(axis),
                         x.argmin(axis), wild.any(axis), x.all(axis), x.prod(axis)}),
                MatchesInterpreter());
  }
}

// The 8-bit floats are only converted, so they have a test of their own below.
INSTANTIATE_TEST_SUITE_P(EveryDType, CudaOps, testing::Range(0, static_cast<int>(c64)),
                         [](const auto& instance) { return std::string(ir::kDTypes[instance.param].name); });

using CudaMath = CudaOps;

TEST_P(CudaMath, FunctionsAreWithinTheirBounds) {
  for (const Elements elements : {Elements::extreme, Elements::ordinary}) {
    const Tensor x = rows_of(input(kOneLane, 8, elements)), y = rows_of(input(kOneLane, 9, elements));
    EXPECT_THAT((Tensors{floor(x), ceil(x),  round(x), trunc(x),    sqrt(x),  rsqrt(x), exp(x),
                         exp2(x),  expm1(x), log(x),   log2(x),     log10(x), log1p(x), sin(x),
                         cos(x),   tan(x),   asin(x),  acos(x),     atan(x),  sinh(x),  cosh(x),
                         tanh(x),  asinh(x), acosh(x), atan2(x, y), atanh(x), erf(x),   hypot(x, y)}),
                MatchesInterpreter());
    EXPECT_THAT((Tensors{erfc(x), erfinv(x), lgamma(x), digamma(x)}), MatchesInterpreter());
  }
}

INSTANTIATE_TEST_SUITE_P(Floats, CudaMath, testing::Values(static_cast<int>(f32), static_cast<int>(f64)));

using CudaFloat8 = GpuTest;

// Every f16 takes in every tie between two 8-bit floats, and its neighbours.
TEST_F(CudaFloat8, ConvertsEveryValue) {
  const Tensor bits = arange(0, 1 << 16, 1, i32, gpu).eval();
  Tensors results;
  for (const DType narrow : {f8e4m3, f8e5m2}) {
    results.push_back(bitcast(bits.astype(u8), narrow).astype(f32));
    results.push_back(bitcast(bits.astype(u16), f16).astype(narrow));
  }
  EXPECT_THAT(results, MatchesInterpreter());
}

}  // namespace
}  // namespace plait
