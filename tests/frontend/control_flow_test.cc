// Loops and branches in the graph: their values, their launches and their errors.
#include <thread>

#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr;

std::pair<Tensor, Tensor> add_up(const Tensor& total, const Tensor& x) { return {total + x, total + x}; }

Tensor doubled(const Tensor& /*i*/, const Tensor& x) { return x + x; }

// Every element moves, so no two are independent.
Tensor diffused(const Tensor& /*i*/, const Tensor& u) {
  return 0.5 * u + 0.25 * (roll(u, 1, 0) + roll(u, -1, 0));
}

TEST(ControlFlow, CountsFromFirstToBelowEnd) {
  const auto append_digit = [](const Tensor& i, const Tensor& number) { return 10 * number + i; };
  EXPECT_TRUE(holds(fori_loop(2, 6, append_digit, zeros({}, i64)), {2345}));
  EXPECT_TRUE(holds(fori_loop(-2, 0, append_digit, zeros({}, i64)), {-21}));
  EXPECT_TRUE(holds(fori_loop(6, 2, append_digit, ones({}, i64)), {1}));
  EXPECT_TRUE(holds(fori_loop(full({}, 2, u8), full({}, 5, i32), append_digit, zeros({}, i64)), {234}));
}

TEST(ControlFlow, ScansEitherWayAndStacks) {
  const Tensor x = vector_of({1, 2, 3});
  EXPECT_TRUE(holds(scan(add_up, zeros({}), x).second, {1, 3, 6}));
  EXPECT_TRUE(holds(scan(add_up, zeros({}), x, {.reverse = true}).second, {6, 5, 3}));
  const auto [last, none_stacked] = scan(add_up, ones({2}), zeros({0, 2}));
  EXPECT_TRUE(holds(last, {1, 1}));
  EXPECT_TRUE(holds(none_stacked, Shape{0, 2}, {}));
  const auto fibonacci = [](const Tensors& s, const Tensors& /*x*/) {
    return std::pair(Tensors{s[1], s[0] + s[1]}, Tensors{s[0]});
  };
  EXPECT_TRUE(holds(scan(fibonacci, {ones({}), ones({})}, {}, {.length = 6}).second[0], {1, 1, 2, 3, 5, 8}));
}

TEST(ControlFlow, AWhileLoopMayNeverRun) {
  const auto is_small = [](const Tensor& x) { return x.sum() < 100; };
  const auto grow = [](const Tensor& x) { return x * 3; };
  EXPECT_TRUE(holds(while_loop(is_small, grow, vector_of({1, 2})), {81, 162}));
  EXPECT_TRUE(holds(while_loop(is_small, grow, vector_of({100, 2})), {100, 2}));
  EXPECT_TRUE(holds(while_loop(is_small, grow, full({1000}, 0.0625)).max(), {0.1875}));
}

TEST(ControlFlow, ASmallStateMakesOneKernelOnEveryMachine) {
  for (const Machine& machine : every_machine()) {
    const OnMachine scope(machine);
    for (const Shape& problems : {Shape{}, Shape{3}, Shape{37}, Shape{5, 130}}) {
      std::vector<int64_t> extents(problems.begin(), problems.end());
      extents.insert(extents.end(), {3, 3});
      const Tensor matrix = random_tensor(extents, f64);
      const auto step = [&](const Tensor& i, const Tensor& p) { return 0.25 * matmul(matrix, p) + i; };
      EXPECT_THAT(fori_loop(0, 9, step, matrix), AllOf(RunsInKernels(1), MatchesInterpreter()))
          << to_string(machine);
    }
  }
}

TEST(ControlFlow, ASumOfNegativeZerosIsZeroAsOutsideALoop) {
  const Tensor start = (-zeros({2, 3})).eval();
  const auto sums = [](const Tensor& state, const Tensor& next) {
    return std::pair(next, concat({state.sum(1), matmul(state, ones({3}))}));
  };
  const Tensor stacked = scan(sums, start, start.unsqueeze(0)).second;
  EXPECT_TRUE(holds(bitcast(stacked, i32).flatten(), {0, 0, 0, 0}));
}

TEST(ControlFlow, ALongStateThatIsUpdatedBySlicesStaysInOneKernel) {
  const Tensor x = random_tensor({300, 21}, f32);
  const auto step = [](const Tensor& i, Tensor y) {
    y.set(i, y[i] + 0.5 * y[i - 1]);
    return y;
  };
  EXPECT_THAT(fori_loop(1, 300, step, x),
              AllOf(RunsInKernels(2), MatchesInterpreter()));  // The first copies x.
}

TEST(ControlFlow, ALargeStateSwapsBetweenTwoBuffers) {
  for (const int count : {10, 11}) {
    const Tensor u = random_tensor({5000}, f32);
    EXPECT_THAT(fori_loop(0, count, diffused, u), AllOf(RunsInKernels(count + 1), MatchesInterpreter()));
    EXPECT_LE(cost_of([&] { fori_loop(0, count, diffused, u).eval(); }).bytes_allocated,
              2 * u.nbytes() + 128);
  }
}

TEST(ControlFlow, LargeStatesMayTradePlaces) {
  const auto leapfrog = [](const Tensor& i, const Tensors& u) {
    return Tensors{u[1], diffused(i, u[1]) - u[0]};
  };
  EXPECT_THAT(fori_loop(0, 7, leapfrog, {random_tensor({999}, f64, 1), random_tensor({999}, f64, 2)}),
              MatchesInterpreter());
}

TEST(ControlFlow, SlicesMayGrowWithTheCounter) {
  const Tensor lower = random_tensor({12, 12}, f64, 1, Elements::positive);
  const Tensor right = random_tensor({12}, f64, 2);
  const auto substitute = [&](const Tensor& i, Tensor x) {
    const Slice known(0, as_extent(i));
    x.set(i, (x[i] - (lower[{i, known}] * x[known]).sum()) / lower[{i, i}]);
    return x;
  };
  EXPECT_TRUE(
      is_near(matmul(tril(lower), fori_loop(0, 12, substitute, right)), right.to_vector<double>(), 1e5));
}

TEST(ControlFlow, NewCountsAndNumbersCompileOnlyOnce) {
  const auto run = [](int count, double rate) {
    const Tensor x = random_tensor({count, 8}, f32);
    return cost_of([&] {
      scan([&](const Tensor& s, const Tensor& v) { return add_up(rate * s, v); }, zeros({8}), x)
          .second.eval();
    });
  };
  run(100, 0.5);
  run(101, 0.5);
  for (const int count : {100, 102, 999}) EXPECT_EQ(run(count, 1.0 / count).kernels_compiled, 0);
}

TEST(ControlFlow, ReadingOneResultComputesThoseThatAreHeld) {
  const auto [last, all] = scan(add_up, zeros({}), counting({100}));
  EXPECT_EQ(last.item<float>(), 4950);
  EXPECT_TRUE(all.is_evaluated());
  const Tensor x = counting({10000});
  const Tensor only_last = scan(add_up, zeros({}), x).first;
  EXPECT_LT(cost_of([&] { only_last.eval(); }).bytes_allocated, x.nbytes());
}

TEST(ControlFlow, ThreadsMayReadAndDropTheResultsOfOneLoop) {
  for (int round = 0; round < 50; ++round) {
    Tensors results = fori_loop(
        0, 3,
        [](const Tensor& i, const Tensors& s) { return Tensors{doubled(i, s[0]), s[1] + s[0], s[2] + 1}; },
        {ones({}), zeros({}), zeros({})});
    std::jthread reader([second = std::move(results[1])] { EXPECT_EQ(second.item<float>(), 7); });
    std::jthread dropper([third = std::move(results[2])]() mutable { third = {}; });
    EXPECT_EQ(results[0].item<float>(), 8);
  }
}

TEST(ControlFlow, OnlyTheChosenBranchIsComputed) {
  const Tensor x = counting({5});
  const auto look_up = [&](int64_t position) {
    const Tensor k = full({}, position, i64).eval();
    return cond(
        k < 5, [&](const Tensor& /*unused*/) { return x[k]; }, [](const Tensor& other) { return other; },
        -ones({}));
  };
  EXPECT_TRUE(holds(look_up(3), {3}));
  EXPECT_TRUE(holds(look_up(7), {-1}));
  const auto add_next = [&](const Tensor& i, const Tensor& total) {
    return cond(
        i < 4, [&](const Tensor& sum) { return sum + x[i + 1]; }, [](const Tensor& sum) { return sum; },
        total);
  };
  EXPECT_TRUE(holds(fori_loop(0, 5, add_next, zeros({})), {10}));
}

TEST(ControlFlow, ABadIndexInsideALoopIsAnError) {
  const Tensor x = counting({5});
  const auto add_next = [&](const Tensor& i, const Tensor& total) { return total + x[i + 1]; };
  for (const bool fuse : {true, false}) {
    const runtime::ScopedSettings settings({.fuse = fuse});
    EXPECT_TRUE(holds(fori_loop(-3, 4, add_next, zeros({})), {17}));
    EXPECT_REFUSED(IndexError, "5 is out of range", fori_loop(0, 5, add_next, zeros({})).item<float>());
  }
}

TEST(ControlFlow, ASearchThatRunsOffTheEndStops) {
  const Tensor x = counting({3});
  const auto search = [&](double wanted) {
    return while_loop([&](const Tensor& i) { return x[i] < wanted; }, [](const Tensor& i) { return i + 1; },
                      zeros({}, i64));
  };
  EXPECT_TRUE(holds(search(2), {2}));
  EXPECT_REFUSED(IndexError, "3 is out of range", search(9).item<int>());
}

TEST(ControlFlow, NothingFailsOrHangsInALoopThatNeverRuns) {
  const Tensor x = counting({4});
  const Tensor zero = zeros({}, i64).eval();
  const auto is_positive = [](const Tensor& s) { return s > 0; };
  const auto endless = [&] {
    return while_loop([](const Tensor& s) { return s < 1; }, std::identity(), zero);
  };
  EXPECT_TRUE(holds(while_loop(is_positive, [&](const Tensor& s) { return s - endless(); }, zero), {0}));
  EXPECT_TRUE(
      holds(while_loop(is_positive, [&](const Tensor& s) { return s + x[zero + 7]; }, zeros({})), {0}));
  const auto add_next = [&](const Tensor& i, const Tensor& total) {
    return fori_loop(0, 3 - i, [&](const Tensor& /*j*/, const Tensor& sum) { return sum + x[i + 1]; }, total);
  };
  EXPECT_TRUE(holds(fori_loop(0, 4, add_next, zeros({})), {10}));
}

TEST(ControlFlow, ClampedSlicesAgreeIfTheyDoInEveryIteration) {
  const Tensor weights = ones({3});
  const auto add_up_prefixes = [&](const Tensor& x) {
    const auto step = [&](const Tensor& i, const Tensor& total) {
      const Slice known(0, as_extent(i));
      return total + (weights[known] * x[known]).sum();
    };
    return fori_loop(0, x.extent(0), step, zeros({}));
  };
  const Function f = trace(add_up_prefixes, {{f32, {"n"}}});
  EXPECT_TRUE(holds(f(counting({4}))[0], {4}));
  EXPECT_THROW(f(counting({5})), ShapeError);
}

TEST(ControlFlow, ANamedCountMayBeZero) {
  const Function f = trace([](const Tensor& x) { return scan(add_up, zeros({2}), x); }, {{f32, {"n", 2}}});
  EXPECT_TRUE(holds(f(counting({3, 2}))[1], Shape{3, 2}, {0, 1, 2, 4, 6, 9}));
  EXPECT_TRUE(holds(f(counting({0, 2}))[0], {0, 0}));
  EXPECT_THAT(f.explain(), HasSubstr("a loop inside the kernel"));
}

TEST(ControlFlow, RefusesWhatCannotRepeat) {
  const Tensor x = counting({4});
  const auto loop = [&](const std::function<Tensor(const Tensor&, Tensor)>& body) {
    return fori_loop(0, 3, body, x);
  };
  EXPECT_REFUSED(ShapeError, "changes state 0 from f32[4] to f32[3]",
                 loop([](auto&, const Tensor& s) { return s[Slice(1)]; }));
  EXPECT_REFUSED(DTypeError, "changes state 0 from f32[4] to f64[4]",
                 loop([](auto&, const Tensor& s) { return s.astype(f64); }));
  EXPECT_REFUSED(Error, "is traced",
                 loop([](auto& i, const Tensor& s) { return s + i.template item<int>(); }));
  EXPECT_REFUSED(Error, "must take a key", loop([](auto&, const Tensor& s) { return s + randn({4}); }));
  EXPECT_REFUSED(ShapeError, "must have one element",
                 while_loop([](const Tensor& s) { return s < 9; }, [](const Tensor& s) { return s + 1; }, x));
  EXPECT_REFUSED(DTypeError, "must be a boolean", cond(x[0], std::identity(), std::identity(), x));
  EXPECT_REFUSED(ShapeError, "second branch",
                 cond(x[0] > 0, std::identity(), [](const Tensor& s) { return s[0]; }, x));
  EXPECT_REFUSED(ShapeError, "has no axis", scan(add_up, x, x[0]));
  std::function<Tensor(const Tensor&, Tensor)> deeper = [&](const Tensor&, const Tensor& s) {
    return fori_loop(0, 2, deeper, s);
  };
  EXPECT_REFUSED(Error, "nested more than 16 deep", loop(deeper));
}

}  // namespace
}  // namespace plait
