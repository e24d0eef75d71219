#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaSmallMatrices = GpuTest;

TEST_F(CudaSmallMatrices, GiveWhatTheCpuDoes) {
  const auto factor = [](const Tensor& a) {
    const Tensor gram = matmul(a, t(conj(a))) + eye(3, f64, a.device());
    return Tensors{linalg::solve(gram, a), linalg::cholesky(gram), linalg::det(gram), linalg::qr(a).r,
                   linalg::eigvalsh(gram)};
  };
  for (const DType dtype : {f64, c128}) {
    const Tensor a = random_tensor({70, 3, 3}, dtype);
    const Tensors expected = factor(a), found = factor(a.to(gpu));
    for (size_t k = 0; k < found.size(); ++k)
      EXPECT_TRUE(allclose(found[k].to(cpu), expected[k], 1e-10, 1e-10)) << k;
  }
}

TEST_F(CudaSmallMatrices, ASingularOneIsReportedAtTheRead) {
  const Tensor inverse = linalg::inv(ones({70, 2, 2}, f32, gpu));
  EXPECT_THAT([&] { inverse.to_vector<float>(); }, testing::Throws<LinAlgError>());
}

}  // namespace
}  // namespace plait
