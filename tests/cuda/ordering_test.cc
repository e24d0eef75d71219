// Scans, sorts and draws, at shapes that reach each way of running them.
#include <limits>

#include <plait/plait.h>

#include "tests/frontend/expectations.h"
#include "tests/frontend/extreme_products.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using CudaOrdering = GpuTest;

TEST_F(CudaOrdering, Scans) {
  struct Case {
    Shape shape;
    int axis;
    DType dtype;
    int kernels;
  };
  const std::vector<Case> cases = {{{130, 5}, 1, i32, 1},     // a thread for each short row
                                   {{3, 20, 45}, 1, f32, 1},  // and for each column
                                   {{600, 33}, 0, i64, 2},    // in chunks
                                   {{3, 70}, 1, f64, 1},      // a warp for each row
                                   {{2, 300}, 1, f32, 1},     // with wide accesses
                                   {{1501, 2}, 0, u8, 1},     // a block for each line
                                   {{2, 33333}, 1, f32, 2}};  // in chunks
  for (const auto& [shape, axis, dtype, kernels] : cases) {
    const Tensor x = random_tensor(shape, dtype, 1, Elements::few).to(gpu);
    EXPECT_THAT(cumsum(x + 1, axis), AllOf(RunsInKernels(kernels), MatchesInterpreter())) << shape;
  }
  const Tensor x = random_tensor({2, 200}, f32, 2, Elements::extreme).to(gpu);
  EXPECT_THAT((Tensors{cummax(x, 1), cummin(x > -1, 1), cumprod(x, 1)}), MatchesInterpreter());
}

TEST_F(CudaOrdering, ProductsMeetTheRangeOfTheirDTypeOnlyAtTheEnd) {
  expect_extreme_products(9, 1, f32, gpu);      // a thread for each line
  expect_extreme_products(300, 1, f32, gpu);    // a warp
  expect_extreme_products(1501, 0, f64, gpu);   // a block
  expect_extreme_products(70001, 1, f32, gpu);  // in chunks
}

TEST_F(CudaOrdering, ASumOfTermsThatAreNotNegativeNeverFalls) {
  const Tensor terms = relu(random_tensor({40000}, f32, 3)).eval();
  const Tensor totals = cumsum(terms.to(gpu), 0).to(cpu);
  const Tensor rise = totals[Slice(1)] - totals[Slice(none, -1)];
  EXPECT_TRUE(where(terms[Slice(1)] == 0, rise == 0, rise >= 0).all());
}

std::vector<int64_t> bits_of(const Tensor& on_any_device) {
  const Tensor x = on_any_device.to(cpu);
  if (x.dtype() == boolean || x.numel() == 0) return x.to_vector<int64_t>();
  const int64_t bytes = x.nbytes() / x.numel();
  return bitcast(x, bytes == 1 ? i8 : bytes == 2 ? i16 : bytes == 4 ? i32 : i64).to_vector<int64_t>();
}

// `function` gives the same bits on both devices, and takes so many launches on the GPU.
template <class Sort>
void expect_as_on_cpu(const Tensor& x, Device gpu, int64_t launches, Sort function) {
  SCOPED_TRACE(testing::Message() << x.dtype() << x.shape());
  const Tensor actual = function(x.to(gpu));
  EXPECT_THAT(actual, RunsInKernels(launches));
  EXPECT_TRUE(bits_of(actual) == bits_of(function(x)));
}

struct SortCase {
  Shape shape;
  DType dtype;
  SortOrder order;
  bool gives_positions;
  int launches = 1;
};

// The elements include zeros of both signs, several kinds of NaN, and the keys that fill a tile.
void expect_sorts(const std::vector<SortCase>& cases, Device gpu) {
  for (const SortCase& test : cases) {
    expect_as_on_cpu(random_tensor(test.shape, test.dtype, 4, Elements::extreme), gpu, test.launches,
                     [&](const Tensor& x) {
                       return test.gives_positions ? argsort(x, -1, test.order) : sort(x, -1, test.order);
                     });
  }
}

TEST_F(CudaOrdering, ShortRowsShareABlock) {
  expect_sorts(
      {{{300, 7}, f16, ascending, false}, {{5, 64}, f64, descending, true}, {{9, 1}, i8, ascending, true}},
      gpu);
  const Tensor x = random_tensor({1000, 8}).to(gpu);
  EXPECT_THAT(dump(argsort(x), Stage::plan), testing::HasSubstr("tasks 32,"));
}

TEST_F(CudaOrdering, ARowThatFitsABlockIsOneLaunch) {
  expect_sorts({{{7, 65}, f32, descending, false},
                {{2, 300}, i16, ascending, false},
                {{2, 1100}, bf16, ascending, true},
                {{4096}, u64, descending, true}},
               gpu);
}

TEST_F(CudaOrdering, ALongRowTakesALaunchForEachByteOfItsKey) {
  expect_sorts({{{2, 9001}, f32, descending, true, 6},
                {{4097}, f16, ascending, false, 4},
                {{3, 4100}, boolean, ascending, true, 3}},
               gpu);
}

TEST_F(CudaOrdering, SortsLongRowsOfWideKeys) { expect_sorts({{{4500}, i64, ascending, true, 10}}, gpu); }

TEST_F(CudaOrdering, SortsEveryDType) {
  Tensors actual, expected;
  for (const DType dtype : kAllDTypes) {
    const Tensor x = random_tensor({2, 90}, dtype, 7, Elements::extreme);
    const SortOrder order = static_cast<int>(dtype) % 2 == 0 ? ascending : descending;
    actual.push_back(sort(x.to(gpu), -1, order));
    expected.push_back(sort(x, -1, order));
  }
  eval(actual);
  for (size_t k = 0; k < actual.size(); ++k)
    EXPECT_TRUE(bits_of(actual[k]) == bits_of(expected[k])) << actual[k].dtype();
}

TEST_F(CudaOrdering, SortsAlongAnyAxisAndComputesItsOperand) {
  const Tensor x = random_tensor({300, 3}, f32, 6, Elements::extreme).to(gpu).eval();
  EXPECT_THAT(sort(x, 0, descending), MatchesInterpreter());
  EXPECT_THAT(sort(x).narrow(1, 1, 1) == 0, MatchesInterpreter());
  // This operand is too long to be repeated for each of a thread's items.
  expect_as_on_cpu(random_tensor({2, 700}, i32, 8), gpu, 1, [](const Tensor& start) {
    Tensor y = start;
    for (int round = 0; round < 8; ++round) y = y * y + start;
    return argsort(y);
  });
}

TEST_F(CudaOrdering, TopkOfAVocabularyIsASelection) {
  // Ties cross the tiles, and the last kept. The lowest elements tie with what fills the last tile.
  constexpr int64_t kLength = 50'257;
  const Tensor x =
      stack({random_tensor({kLength}, f32, 1), random_tensor({kLength}, f32, 2, Elements::extreme),
             where(arange(kLength) > kLength - 20, 1.f, -std::numeric_limits<float>::infinity()).astype(f32)})
          .eval();
  expect_as_on_cpu(x, gpu, 2, [](const Tensor& rows) { return topk(rows, 50).second; });
  expect_as_on_cpu(x, gpu, 3, [](const Tensor& rows) { return topk(rows, 50).first; });
}

TEST_F(CudaOrdering, SelectsFewOrMany) {
  struct Case {
    Shape shape;
    DType dtype;
    int64_t k;
    int launches;
  };
  for (const Case& test : std::vector<Case>{{{5, 40}, f32, 3, 1},         // by counting
                                            {{5, 200}, f64, 1, 1},        // in a warp
                                            {{66'000}, u8, 1000, 3},      // in three rounds
                                            {{2, 4200}, i8, 2000, 3}}) {  // as the start of a sort
    expect_as_on_cpu(random_tensor(test.shape, test.dtype, 5, Elements::extreme), gpu, test.launches,
                     [&](const Tensor& x) { return topk(x, test.k, -1, ascending).second; });
  }
}

TEST_F(CudaOrdering, SortsRowsOfANamedLength) {
  const Function sorted = trace([](const Tensor& x) { return argsort(x); }, {{u8, {"rows", "n"}, gpu}});
  for (const int64_t length : {0, 1, 64, 65, 512, 513, 4096, 4097}) {
    const Tensor x = random_tensor({2, length}, u8, length, Elements::extreme);
    const Tensor on_gpu = x.to(gpu), expected = argsort(x).eval();
    const Counters before = counters();
    const Tensor actual = sorted({on_gpu})[0];
    EXPECT_EQ((counters() - before).kernels_launched, length == 0 ? 0 : length <= 4096 ? 1 : 3) << length;
    EXPECT_TRUE(bits_of(actual) == bits_of(expected)) << length;
  }
}

TEST_F(CudaOrdering, SelectsFromRowsOfANamedLength) {
  const Function first =
      trace([](const Tensor& x) { return topk(x, 128).second; }, {{i8, {"rows", "n"}, gpu}});
  for (const int64_t length : {128, 4096, 4097, 131'073}) {
    const Tensor x = random_tensor({length > 5000 ? 1 : 2, length}, i8, length, Elements::extreme);
    EXPECT_TRUE(bits_of(first({x.to(gpu)})[0]) == bits_of(topk(x, 128).second)) << length;
  }
}

TEST_F(CudaOrdering, DrawsAsTheCpuDoes) {
  const auto draws = [](Device device) {
    const Tensor keys = split_key(random_key(6, device));
    const Tensor weights = arange(40, f32, device).reshape({2, 20});
    manual_seed(7);
    return Tensors{rand({1000}, f32, device),
                   rand(keys[0], {3, 333}, f64) + arange(333, f64, device),
                   randint(keys[1], -5, int64_t{1} << 40, {70}),
                   randperm(keys[0], 50),
                   multinomial(keys[1], weights, 3),
                   multinomial(weights, 3, with_replacement)};
  };
  const Tensors expected = draws(cpu), actual = draws(gpu);
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(equal(actual[i].to(cpu), expected[i])) << i;
  EXPECT_THAT(randn({500}, f32, gpu), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THROW(multinomial(random_key(0), ones({3}, f32, gpu), 1), DeviceError);
}

}  // namespace
}  // namespace plait
