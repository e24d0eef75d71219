// A Function packs the weights of its products once.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kPacksNoWeight = "its columns read where they lie";

TEST(PackedWeights, GiveTheBitsOfEagerCodeOnEveryMachine) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine machine({vectors});
    for (const int64_t columns : {48, 96, 640}) {
      const Tensor first = random_tensor({columns, 300}), second = random_tensor({columns, 128}, f32, 1);
      const auto layers = [&](const Tensor& x) { return matmul(relu(matmul(x, first.t()) + 1), second); };
      const Function function = trace(layers, {{f32, {37, 300}}});
      const std::string text = function.explain();
      EXPECT_NE(text.find(kPacksNoWeight), text.rfind(kPacksNoWeight)) << text;
      const Tensor x = random_tensor({37, 300}, f32, 2);
      EXPECT_EQ(function(x)[0].to_vector<float>(), layers(x).to_vector<float>());
    }
  }
}

TEST(PackedWeights, ServeAnyNumberOfRowsAndSurviveAGraphFile) {
  const Tensor weight = random_tensor({70, 192}, f64);
  const Function traced = trace([&](const Tensor& x) { return matmul(x, weight); }, {{f64, {"rows", 70}}});
  const Function function = Function::parse(traced.dump());
  EXPECT_THAT(function.explain(), HasSubstr(kPacksNoWeight));
  for (const int64_t rows : {0, 1, 5, 64, 301}) {
    const Tensor x = random_tensor({rows, 70}, f64, 1);
    EXPECT_TRUE(allclose(function(x)[0], matmul(x, weight), 0, 1e-12)) << rows;
  }
}

TEST(PackedWeights, AWeightThatHasOtherUsesIsNotCopied) {
  const Tensor weight = random_tensor({256, 128});
  const Counters before = counters();
  const Function tied =
      trace([&](const Tensor& x) { return matmul(matmul(x, weight), weight.t()); }, {{f32, {32, 256}}});
  const Function one_row = trace([&](const Tensor& x) { return matmul(x, weight); }, {{f32, {1, 256}}});
  EXPECT_EQ((counters() - before).bytes_allocated, 0);
  EXPECT_THAT(tied.explain() + one_row.explain(), Not(HasSubstr(kPacksNoWeight)));
}

}  // namespace
}  // namespace plait
