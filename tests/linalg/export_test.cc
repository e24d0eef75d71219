// Exports that call LAPACK.
#include <gmock/gmock.h>

#include "tests/export/c_programs.h"
#include "tests/support/random_tensor.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::Not, testing::ThrowsMessage;
using LinalgExport = CPrograms;

TEST_F(LinalgExport, GivesTheBitsOfItsFunction) {
  const auto body = [](const Tensors& in) {
    const auto [u, s, vh] = linalg::svd(in[0], linalg::Factors::reduced);
    return Tensors{u, s, vh, linalg::solve(matmul(t(in[0]), in[0]), t(in[0])),
                   linalg::eigvals(matmul(vh, vh))};
  };
  const Function function = trace(body, {{f64, {"n", 14, 10}}});
  function.export_to(root(), "factor");
  EXPECT_THAT(text_of("factor.h"), HasSubstr("It needs LAPACK"));
  EXPECT_THAT(shell("ldd ./libfactor.so").output, Not(HasSubstr("blas")));
  build_caller(function, "factor", 5, /*is_shared=*/true);
  for (const int64_t n : {0, 1, 50}) {
    const Tensors arguments = {random_tensor({n, 14, 10}, f64, n)};
    const Tensors expected = function(arguments);
    const Reply reply = call(function, arguments, {{"n", n}}, expected, {.threads = 3});
    ASSERT_EQ(reply.status, 0);
    EXPECT_EQ(reply.most_parts > 1, n == 50);
    for (size_t k = 0; k < expected.size(); ++k)
      EXPECT_EQ(reply.outputs[k].to_bytes(), expected[k].to_bytes());
  }
}

TEST_F(LinalgExport, ReportsEachKindOfFailureByItsOwnStatus) {
  const auto body = [](const Tensors& in) { return Tensors{linalg::inv(in[0][in[1]])}; };
  trace(body, {{f32, {1, 10, 10}}, {i32, {}}}).export_to(root(), "invert", {.shared_library = false});
  build(R"(#include "invert.h"
    int main(int count, char** arguments) {
      static float a[100], x[100];
      static char workspace[1 << 16];
      const int32_t good = 0, bad = 1;
      int k;
      (void)arguments;
      CHECK(invert_workspace_bytes() <= sizeof workspace);
      if (count > 1) return invert(a, &good, x, workspace, NULL) == PLAIT_ERROR_LAPACK ? 0 : 1;
      CHECK(invert(a, &good, x, workspace, NULL) == PLAIT_ERROR_LINALG);
      for (k = 0; k < 100; k += 11) a[k] = 4;
      CHECK(invert(a, &bad, x, workspace, NULL) == PLAIT_ERROR_INDEX);
      CHECK(invert(a, &good, x, workspace, NULL) == PLAIT_OK);
      CHECK(x[0] == 0.25f && x[1] == 0 && x[99] == 0.25f);
      return 0;
    })",
        "libinvert.a -lm -ldl -lpthread");
  const Outcome outcome = run();
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_EQ(shell("PLAIT_LAPACK=/nowhere/liblapack.so ./program with_no_lapack").status, 0);
}

TEST_F(LinalgExport, OthersDoNotMentionLapack) {
  trace([](const Tensors& in) { return Tensors{linalg::norm(in[0])}; }, {{f32, {9}}})
      .export_to(root(), "length", {.shared_library = false});
  EXPECT_THAT(text_of("length.h"), Not(HasSubstr("LAPACK")));
}

TEST_F(LinalgExport, AGpuIsRefusedByName) {
  const Function function =
      trace([](const Tensors& in) { return Tensors{linalg::svdvals(in[0])}; }, {{f32, {9, 9}}});
  EXPECT_THAT([&] { function.export_to(root(), "values", {.target = "sm_90"}); },
              ThrowsMessage<Error>(HasSubstr("svdvals needs LAPACK")));
}

}  // namespace
}  // namespace plait::export_test
