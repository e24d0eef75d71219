// Functions that take positions from tensors.
#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

constexpr int kLineOfTake = __LINE__ + 2;
Function rows_and_double() {
  const auto body = [](const Tensors& in) { return Tensors{take(in[0], in[1]), in[0] * 2}; };
  return trace(body, {{f32, {"n"}}, {i32, {"k"}}});
}

TEST(FunctionIndices, ABadOneThrowsAtTheCall) {
  const Tensor x = tensor({1.F, 2.F, 3.F});
  const auto is_bad = ThrowsMessage<IndexError>(HasSubstr(absl::StrCat(
      "indices_test.cc:", kLineOfTake, ": index: the index -4 is out of range for an axis of extent 3")));
  for (const Function& f : {rows_and_double(), Function::parse(rows_and_double().dump())}) {
    EXPECT_THAT([&] { f({x, tensor({0, -4})}); }, is_bad);
    EXPECT_THAT(f({x, tensor({0, -1})})[0].to_vector<float>(), ElementsAre(1, 3));
  }
}

TEST(FunctionIndices, ACapturedTensorKeepsItsError) {
  const Tensor bad = take(tensor({1.F}), tensor({1}));
  const Function f = trace([&](const Tensors& in) { return Tensors{in[0] + bad}; }, {{f32, {1}}});
  EXPECT_THROW(f({tensor({1.F})})[0].to_bytes(), IndexError);
  EXPECT_THROW(f.dump(), IndexError);
}

TEST(FunctionIndices, AScatterUpdatesAGivenArgumentInPlace) {
  const auto body = [](Tensors in) {
    in[0].set(in[1], in[2]);
    return Tensors{in[0]};
  };
  const Function f = trace(body, {{f32, {"length", 64}}, {i64, {"k"}}, {f32, {"k", 64}}});
  const Tensor rows = random_tensor({2, 64});
  Tensors arguments = {copy(zeros({100, 64})), tensor<int64_t>({7, -1}), rows};
  const Counters before = counters();
  const Tensor cache = f(std::move(arguments))[0];
  EXPECT_EQ((counters() - before).kernels_launched, 2);  // the first checks the indices
  EXPECT_TRUE(equal(cache[tensor({7, 99})], rows));
}

}  // namespace
}  // namespace plait
