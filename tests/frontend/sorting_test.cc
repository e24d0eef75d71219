#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using Positions = std::vector<int64_t>;

// Of each row of a matrix whose elements are exact in f64.
Positions stable_order(const Tensor& x, int64_t count, SortOrder order) {
  const Values values = x.to_vector<double>();
  const int64_t length = x.size(-1);
  Positions all;
  for (const double* row = values.data(); row != values.data() + values.size(); row += length) {
    Positions positions(length);
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, [&](int64_t a, int64_t b) {
      if (order == descending) std::swap(a, b);
      return row[a] < row[b] || (std::isnan(row[b]) && !std::isnan(row[a]));
    });
    all.insert(all.end(), positions.begin(), positions.begin() + count);
  }
  return all;
}

std::vector<int64_t> bits_of(const Tensor& x) {
  if (x.dtype() == boolean) return x.to_vector<int64_t>();
  const int64_t bytes = x.nbytes() / x.numel();
  return bitcast(x, bytes == 1 ? i8 : bytes == 2 ? i16 : bytes == 4 ? i32 : i64).to_vector<int64_t>();
}

// The rows are exact in f64. They are sorted as they lie, or as the columns of their transpose.
void expect_stable_sort(const Tensor& rows, SortOrder order, bool as_columns = false) {
  SCOPED_TRACE(testing::Message() << rows.dtype() << rows.shape()
                                  << (order == descending ? " descending" : "")
                                  << (as_columns ? " as columns" : ""));
  const int64_t length = rows.size(1);
  const Positions positions = stable_order(rows, length, order);
  const std::vector<int64_t> bits = bits_of(rows);
  std::vector<int64_t> sorted_bits(bits.size());
  for (int64_t k = 0; k < std::ssize(bits); ++k) sorted_bits[k] = bits[k - k % length + positions[k]];

  const Tensor x = as_columns ? rows.t().contiguous().eval() : rows;
  const int axis = as_columns ? 0 : 1;
  const auto as_rows = [&](const Tensor& result) { return as_columns ? result.eval().t() : result.eval(); };
  EXPECT_TRUE(bits_of(as_rows(sort(x, axis, order))) == sorted_bits);
  EXPECT_TRUE(as_rows(argsort(x, axis, order)).to_vector<int64_t>() == positions);
}

class SortingOn : public testing::TestWithParam<Machine> {
  OnMachine scope_{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Machines, SortingOn,
                         testing::Values(Machine{Vectors::avx512, 64}, Machine{Vectors::avx2, 2},
                                         Machine{Vectors::neon, 64}, Machine{Vectors::sse, 1}),
                         testing::PrintToStringParamName());

TEST_P(SortingOn, ShortRowsKeepTheBitsOfTheirTies) {
  int turn = 0;
  for (const DType dtype : {f32, f64, f16, u8}) {
    for (const int64_t length : {9, 1, 2, 8, 16, 17, 65, 256, 257, 2048}) {
      const Tensor x = random_tensor({19, length}, dtype, length, Elements::extreme);
      expect_stable_sort(x, turn % 2 == 0 ? ascending : descending, turn % 5 == 4);
      ++turn;
    }
    ++turn;
  }
}

TEST_P(SortingOn, LongRowsKeepTheBitsOfTheirTies) {
  for (const DType dtype : {f32, f64, bf16, i8}) {
    const SortOrder order = dtype == f32 || dtype == i8 ? ascending : descending;
    for (const int64_t length : {8192, 129, 2049, 8193, 40'001})
      expect_stable_sort(random_tensor({2, length}, dtype, length, Elements::extreme), order, length == 2049);
  }
}

TEST_P(SortingOn, RowsInAnyInitialOrder) {
  const Tensor rising = arange(65'537, f32);
  const Tensor highest = full({65'537}, kInf);
  expect_stable_sort(
      stack({rising, -rising, rising * 0 - 1, where(rising < 40'000, highest, rising), (rising - 3) * 0})
          .eval(),
      ascending);
  // The last position that fits beside a 16-bit key, and the first that does not. The highest key equals a
  // filler.
  for (const int64_t length : {65'536, 65'537})
    expect_stable_sort(where(arange(length) % 3 == 1, 5, 32'767).astype(i16).unsqueeze(0).eval(), ascending);
}

TEST_P(SortingOn, TheFirstFewOfLongRows) {
  const Tensor x = random_tensor({2, 30'000}, f32, 8, Elements::extreme);
  const Function first = trace([](const Tensor& rows) { return topk(rows, 70).second; }, {{f32, {2, "n"}}});
  EXPECT_TRUE(first({x})[0].to_vector<int64_t>() == stable_order(x, 70, descending));
}

TEST(Sorting, EveryLaunchOfALongRowHasTasksForAllCores) {
  const ir::Target target = target_of({Vectors::avx512, 64});
  const OnMachine scope({Vectors::avx512, 64});
  const std::string plan = dump(sort(random_tensor({1'000'000}, f32, 9)), Stage::plan);
  const std::regex tasks("tasks ([0-9]+),");
  int launches = 0;
  for (auto found = std::sregex_iterator(plan.begin(), plan.end(), tasks); found != std::sregex_iterator();
       ++found, ++launches)
    EXPECT_GE(std::stoll((*found)[1]), target.cores) << plan;
  EXPECT_GT(launches, 2) << plan;
}

TEST(Sorting, APlaceOfShortRowsIsANetworkThatKeepsTheBitsOfTies) {
  for (const auto& [length, dtype] : {std::pair<int64_t, DType>(9, f32), {4, f16}, {25, f64}, {5, u8}}) {
    const Tensor x = random_tensor({300, length}, dtype, 10, Elements::extreme);
    for (const SortOrder order : {ascending, descending}) {
      const Tensor whole = sort(x, 1, order).eval();
      for (const int64_t place : {int64_t{0}, length / 2, length - 1}) {
        const Function f = trace([&](const Tensor& rows) { return sort(rows, 1, order).narrow(1, place, 1); },
                                 {{dtype, x.shape()}});
        EXPECT_THAT(f.explain(), testing::Not(testing::HasSubstr("sorts a row")));
        EXPECT_EQ(bits_of(f({x})[0]), bits_of(whole.narrow(1, place, 1))) << dtype << " at " << place;
      }
    }
  }
}

TEST(Sorting, AMedianFilterIsOneKernel) {
  const Tensor image = random_tensor({22, 42}, f32, 11);
  const auto shifted = [&] {
    Tensors views;
    for (int k = 0; k < 9; ++k) views.push_back(image.narrow(0, k / 3, 20).narrow(1, k % 3, 40));
    return stack(views);
  };
  const Tensor by_median = median(shifted(), 0);
  EXPECT_THAT(by_median, AllOf(RunsInKernels(1), MatchesInterpreter()));
  const Tensor sorted = sort(shifted(), 0);
  const Tensor by_sort = sorted[4];
  EXPECT_THAT(by_sort, AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_TRUE(equal(by_median, by_sort));
}

TEST(Sorting, GraphFilesHoldEveryKind) {
  const Tensor x = tensor({{3.f, 1.f, 2.f}, {0.f, 5.f, 2.f}});
  EXPECT_TRUE(holds(Function::parse(dump(sort(x, 0, descending)))({x})[0], {3, 5, 2, 0, 1, 2}));
  const Function old = Function::parse(R"(plait 1
    %x: f32[2, 3] = input 0
    %y: i64[2, 2] = sort %x descending
    output %y)");
  EXPECT_TRUE(holds(old({x})[0], {0, 2, 1, 2}));
  const Function first = Function::parse(R"(plait 2
    %x: f32[2, 3] = input 0
    %y: f32[2, 2] = sort %x elements
    output %y)");
  EXPECT_TRUE(holds(first({x})[0], {1, 2, 0, 2}));
}

TEST(Sorting, IsStableWithNanAboveAll) {
  const Tensor x = vector_of({2, kNan, 0.0, -kInf, -0.0, 2, kInf, -kNan, 0.0});
  EXPECT_TRUE(holds(argsort(x), i64, {3, 2, 4, 8, 0, 5, 6, 1, 7}));
  EXPECT_TRUE(holds(argsort(x, 0, descending), i64, {1, 7, 6, 0, 5, 2, 4, 8, 3}));
  EXPECT_TRUE(holds(sort(x), f32, {-kInf, 0.0, -0.0, 0.0, 2, 2, kInf, kNan, kNan}));
  const auto [values, positions] = topk(x, 4);
  EXPECT_TRUE(holds(values, {kNan, kNan, kInf, 2}));
  EXPECT_TRUE(holds(positions, {1, 7, 6, 0}));
  EXPECT_TRUE(holds(topk(x, 3, 0, ascending).second, {3, 2, 4}));
}

TEST(Sorting, TakesAnyAxis) {
  const Tensor x = tensor({{3, 1, 2}, {0, 5, 2}});
  EXPECT_TRUE(holds(sort(x, 0), Shape{2, 3}, {0, 1, 2, 3, 5, 2}));
  EXPECT_TRUE(holds(argsort(x, 0), Shape{2, 3}, {1, 0, 0, 0, 1, 1}));
  EXPECT_TRUE(argsort(x, 0).is_contiguous());
  EXPECT_TRUE(holds(topk(x, 1, 0).first, Shape{1, 3}, {3, 5, 2}));
  EXPECT_TRUE(holds(argsort(x.reshape({6, 1})), Shape{6, 1}, {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(sort(zeros({2, 0})), Shape{2, 0}, {}));
  EXPECT_TRUE(holds(topk(x, 0).first, Shape{2, 0}, {}));
  const Tensor cube = random_tensor({4, 70, 3}, f32, 1);
  EXPECT_TRUE(equal(sort(cube, 1), sort(cube.transpose(1, 2)).transpose(1, 2)));
}

TEST(Sorting, TakesEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = random_tensor({2, 150}, dtype, 2, Elements::extreme);
    EXPECT_THAT(sort(x, 1, static_cast<int>(dtype) % 2 == 0 ? descending : ascending), MatchesInterpreter())
        << dtype;
    EXPECT_THAT(argsort(x, 1, static_cast<int>(dtype) % 2 == 0 ? ascending : descending),
                MatchesInterpreter())
        << dtype;
  }
}

TEST(Sorting, AgreesWithTheStandardLibraryAtEveryLength) {
  for (const DType dtype : {f32, f64}) {
    for (const int64_t length : {130, 2, 63, 64, 65, 127, 128, 129, 256, 257, 1000, 4097, 9001}) {
      const Tensor x =
          random_tensor({3, length}, dtype, length, length % 2 == 0 ? Elements::few : Elements::extreme);
      EXPECT_EQ(argsort(x).to_vector<int64_t>(), stable_order(x, length, ascending)) << length;
      for (const int64_t k : {length / 9 + 1, length - 1})
        EXPECT_EQ(topk(x, k).second.to_vector<int64_t>(), stable_order(x, k, descending))
            << k << " of " << length;
    }
  }
}

TEST(Sorting, FindsAFewOfManyByGroups) {
  // The wanted elements tie with each other, with NaNs, and with what fills the last group.
  const Tensor special = random_tensor({5003}, f32, 3, Elements::extreme);
  const Tensor x = stack({special, random_tensor({5003}, f32, 4, Elements::few), full({5003}, -kInf),
                          full({5003}, kNan), where(arange(5003) > 4990, kInf, kNan), arange(5003, f32)})
                       .eval();
  for (const SortOrder order : {descending, ascending}) {
    for (const int64_t k : {20, 1})
      EXPECT_EQ(topk(x, k, -1, order).second.to_vector<int64_t>(), stable_order(x, k, order)) << k;
  }
  const Tensor logits = random_tensor({150000}, f32, 5);
  EXPECT_LT(cost_of([&] { topk(logits, 50).second.eval(); }).bytes_allocated, logits.nbytes() / 2);
}

TEST(Sorting, ComputesItsOperandOnTheWay) {
  const Tensor x = random_tensor({5, 40}, f32, 6);
  EXPECT_THAT(argsort(abs(x.t() - 1), 0), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THAT(argsort(x * x), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THAT(sort(softmax(x)), MatchesInterpreter());
  const Tensor y = random_tensor({100}, f32, 7);
  EXPECT_THAT((Tensors{argsort(x), argsort(x), argsort(y), argsort(y)}), MatchesInterpreter());
}

TEST(Sorting, ChangingExtentsStopCompiling) {
  const auto run = [](int64_t first, int64_t end) {
    for (int64_t length = first; length < end; length += length / 5)
      EXPECT_THAT(argsort(random_tensor({length}, i16, length)), MatchesInterpreter()) << length;
  };
  run(70, 100);
  EXPECT_EQ(cost_of([&] { run(100, 20000); }).kernels_compiled, 0);
}

TEST(Sorting, RefusesBadArguments) {
  EXPECT_REFUSED(ShapeError, "sort", sort(tensor(1)));
  EXPECT_REFUSED(ShapeError, "argsort", argsort(zeros({2, 3}), 2));
  EXPECT_REFUSED(ShapeError, "topk: cannot choose 4 elements along axis 1 of f32[2, 3]",
                 topk(zeros({2, 3}), 4));
  EXPECT_REFUSED(ShapeError, "cannot choose -1 elements", topk(zeros({2, 3}), -1));
}

}  // namespace
}  // namespace plait
