// The C++ spellings of linalg, and what the interpreter makes of its routines. tests/python has their values.
#include <cmath>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/node.h"
#include "frontend/engine/pending_program.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/settings.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::DoubleNear, testing::HasSubstr, testing::Pointwise, testing::ThrowsMessage;

auto holds(const std::vector<double>& expected) {
  return testing::ResultOf([](const Tensor& x) { return x.astype(f64).to_vector<double>(); },
                           Pointwise(DoubleNear(1e-12), expected));
}

TEST(Linalg, GivesWhatTheTextbookDoes) {
  const Tensor a = tensor({{4.0, 2.0}, {2.0, 10.0}}), b = tensor({8.0, 22.0});
  EXPECT_THAT(linalg::solve(a, b), holds({1, 2}));
  EXPECT_THAT(linalg::solve_triangular(a, b, linalg::Triangle::lower), holds({2, 1.8}));
  EXPECT_THAT(linalg::cholesky(a, linalg::Triangle::upper), holds({2, 1, 0, 3}));
  EXPECT_THAT(linalg::inv(a) * linalg::det(a), holds({10, -2, -2, 4}));
  EXPECT_THAT(linalg::eigh(a).eigenvalues, holds({7 - std::sqrt(13), 7 + std::sqrt(13)}));
  EXPECT_THAT(linalg::matrix_norm(a, linalg::NamedNorm::nuclear), holds({14}));
  EXPECT_THAT(linalg::norm(a, 1), holds({12}));
  EXPECT_THAT(linalg::lstsq(ones({2, 1}, f64), b).solution, holds({15}));
  EXPECT_THAT(linalg::matrix_rank(outer(b, b), 1e-9), holds({1}));
  EXPECT_THAT(linalg::trace(a, 1), holds({2}));
  EXPECT_THAT([&] { (void)linalg::cholesky(-a); },
              ThrowsMessage<LinAlgError>(
                  AllOf(HasSubstr("linalg_test.cc:"), HasSubstr("cholesky: the matrix is not"))));
}

TEST(Linalg, ALoopThatFailsLeavesATargetItsLastGoodValue) {
  Tensor total = ones({2, 2}).eval();
  total += fori_loop(0, 3, [](const Tensor& /*i*/, Tensor x) { return linalg::inv(x) - eye(2); }, eye(2));
  EXPECT_THROW(total.to_vector<float>(), LinAlgError);
  EXPECT_THAT(last_good(total), holds({1, 1, 1, 1}));
}

TEST(Linalg, TheInterpreterRaisesNoFalseAlarm) {
  const runtime::ScopedSettings settings({.check = true});
  for (const DType dtype : {f32, f64}) {
    for (const int64_t n : {3, 11}) {
      for (const Elements elements : {Elements::ordinary, Elements::few, Elements::extreme}) {
        const Tensor a = exp(random_tensor({20, n, n}, dtype, n, elements));
        const auto [u, s, vh] = linalg::svd(a);
        EXPECT_THAT(
            (Tensors{linalg::det(a), linalg::slogdet(a).sign, linalg::eigh(a).eigenvectors,
                     linalg::eigvalsh(a), linalg::qr(a).q, u, s, real(linalg::eigvals(a)), linalg::pinv(a)}),
            MatchesInterpreter());
      }
      const Tensor a = random_tensor({20, n, n}, dtype, 1);
      EXPECT_NO_THROW(eval({linalg::inv(a), linalg::solve(make_complex(a, t(a)), a),
                            linalg::cholesky(matmul(a, t(a)) + eye(n))}));
      EXPECT_THROW((void)linalg::inv(a * 0), LinAlgError);
    }
  }
}

// Whether the interpreter takes `actual` for the value of the pending `expected`.
bool is_admitted(const Tensor& expected, const Tensor& actual) {
  const auto address_of = [](const Tensor& x) { return detail::TensorAccess::node(x)->address(); };
  const auto [program, stored] = detail::pending_program({expected}, detail::backend_of(cpu).target());
  std::vector<const std::byte*> inputs;
  for (const Tensor& input : stored) inputs.push_back(address_of(input));
  const std::vector<const std::byte*> outputs = {address_of(actual.eval())};
  return !runtime::find_mismatch(program.graph, {inputs}, outputs);
}

TEST(Linalg, TheInterpreterSeesASmallError) {
  const Tensor a = (random_tensor({4, 10, 10}, f64, 1) + 20 * eye(10, f64)).eval();
  for (const auto routine : {linalg::det, linalg::eigvalsh, linalg::svdvals}) {
    EXPECT_TRUE(is_admitted(routine(a), routine(a)));
    EXPECT_FALSE(is_admitted(routine(a), routine(a) * (1 + 1e-9)));
  }
}

}  // namespace
}  // namespace plait
