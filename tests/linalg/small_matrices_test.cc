// The generated kernels for small matrices, on every kind of machine and in exports.
#include <gmock/gmock.h>

#include "tests/export/c_programs.h"
#include "tests/support/machines.h"
#include "tests/support/random_tensor.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::Not;

// Each is near 0 if the factors of a are right. They depend on no sign.
Tensors residuals_of(const Tensor& a) {
  const Tensor identity = eye(a.extent(-1), f64);
  const Tensor gram = matmul(a, t(a)) + identity;
  const Tensor l = linalg::cholesky(gram);
  const auto [q, r] = linalg::qr(a);
  const auto [w, v] = linalg::eigh(gram);
  return {matmul(gram, linalg::inv(gram)) - identity,
          matmul(gram, linalg::solve(gram, a)) - a,
          matmul(l, t(l)) - gram,
          matmul(q, r) - a,
          matmul(gram, v) - v * w.unsqueeze(-2),
          linalg::det(gram) / w.prod(-1) - 1};
}

TEST(SmallMatrices, AreRightWithEveryWidthOfVectors) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine machine({vectors, 64});
    for (const Tensor& residual : residuals_of(random_tensor({37, 3, 3}, f64)))
      EXPECT_TRUE(allclose(residual, zeros({}, f64), 0, 1e-12)) << to_string(vectors);
  }
}

using SmallMatricesExport = CPrograms;

TEST_F(SmallMatricesExport, NeedsNoLibrary) {
  const auto body = [](const Tensors& in) { return Tensors{linalg::inv(in[0]), linalg::eigvalsh(in[0])}; };
  const Function function = trace(body, {{f32, {"n", 4, 4}}});
  function.export_to(root(), "small", {.shared_library = false});
  EXPECT_THAT(text_of("small.h"), Not(HasSubstr("It needs LAPACK")));
  build_caller(function, "small", 2);
  for (const int64_t n : {0, 1, 5, 1001}) {
    const Tensors arguments = {random_tensor({n, 4, 4}, f32, n)};
    const Tensors expected = function(arguments);
    const Reply reply = call(function, arguments, {{"n", n}}, expected, {.threads = 3});
    ASSERT_EQ(reply.status, 0);
    expect_same_bits(reply.outputs, expected);
  }
}

}  // namespace
}  // namespace plait::export_test
