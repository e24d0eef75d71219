// Products of random layouts, against the CPU. They are larger than those of the random programs, which
// seldom reach cuBLASLt or fill a tile. Sums of small integers are exact, so the results must be equal.
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/random/random.h"
#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

class RandomProduct {
 public:
  RandomProduct(uint64_t seed, Device device)
      : random_(seed), device_(device), dtype_(random_.pick({f32, f32, f32, bf16, f16, f64, i32})) {}

  Tensor record() {
    const std::string batch = random_.one_in(2) ? "" : labels("ab", random_.between(2, 4));
    const std::string rows = labels("ij", random_.pick({12, 66, 72, 96}));
    const std::string columns = labels("mn", random_.pick({66, 72, 96}));
    const std::string depth = labels("pq", random_.pick({18, 64, 66}));
    const std::string left = shuffled(batch + rows + depth);
    const std::string right = shuffled((random_.one_in(3) ? "" : batch) + depth + columns);
    const std::string result = shuffled(batch + rows + columns);
    const std::string formula = left + "," + right + "->" + result;
    if (dtype_ != i32 && random_.one_in(2)) {
      // As linear has it, halves are rounded only after the bias is added.
      const DType wide = promote_types(dtype_, f32);
      const Tensor sums = einsum(formula, {operand(left).astype(wide), operand(right).astype(wide)});
      const Tensor bias = random_tensor({extents_[result.back()]}, dtype_, random_.seed(), Elements::few);
      const Tensor biased = (sums + bias.to(device_)).astype(dtype_);
      return random_.one_in(3) ? relu(biased) : biased;
    }
    const Tensor product = einsum(formula, {operand(left), operand(right)});
    return random_.one_in(2) ? product : product - operand(result);
  }

 private:
  // One axis or two, with that many elements.
  std::string labels(const std::string& letters, int64_t count) {
    const int64_t outer = count % 2 == 0 && random_.one_in(3) ? 2 : 1;
    extents_[letters[0]] = outer;
    extents_[letters[1]] = count / outer;
    return outer == 1 ? letters.substr(1) : letters;
  }

  std::string shuffled(const std::string& axes) {
    if (random_.one_in(2)) return axes;
    std::string result;
    for (const int axis : random_.permutation(static_cast<int>(axes.size()))) result += axes[axis];
    return result;
  }

  // Part of a larger tensor, and now and then reversed or computed.
  Tensor operand(const std::string& axes) {
    std::vector<int64_t> shape;
    for (const char label : axes) shape.push_back(extents_[label]);
    const int axis = random_.below(std::ssize(shape));
    const int margin = random_.pick({0, 0, 1, 8});
    shape[axis] += margin;
    const Tensor whole = random_tensor(Shape(shape), dtype_, random_.seed(), Elements::few).to(device_);
    const Tensor part = whole.narrow(axis, margin, shape[axis] - margin);
    const int change = random_.below(6);
    return change == 0 ? part.flip(axis) : change == 1 ? part - 1 : part;
  }

  fuzz::Random random_;
  Device device_;
  DType dtype_;
  std::map<char, int64_t> extents_;
};

using CudaLayouts = GpuTest;

TEST_F(CudaLayouts, GiveTheProductsOfTheCpu) {
  const char* asked = std::getenv("PLAIT_TEST_PROGRAMS");
  const int count = asked != nullptr ? std::atoi(asked) : 8;
  const Counters before = counters();
  int with_bias = 0;
  for (int seed = 0; seed < count; ++seed) {
    const Tensor product = RandomProduct(seed, gpu).record();
    const std::string account = explain({product});
    with_bias += account.find("plus a bias") != std::string::npos;
    EXPECT_TRUE((product.to(cpu) == RandomProduct(seed, cpu).record()).all().item<bool>())
        << "seed " << seed << ": " << account;
  }
  EXPECT_GE(with_bias, 1);
  if (runtime::settings().cublas_lt == "0") return;
  EXPECT_GE((counters() - before).library_calls, count / 4);
}

}  // namespace
}  // namespace plait
