// Programs of several stages: how many kernels they take, and that running them tile by tile changes no bit.
#include <array>
#include <functional>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using Program = std::function<Tensor(const Tensor&)>;

Tensor shifted(const Tensor& padded, int64_t down, int64_t across, int64_t margin) {
  return padded.narrow(0, down, padded.extent(0) - margin).narrow(1, across, padded.extent(1) - margin);
}

// Over the first two axes, which each lose two positions.
Tensor stencil(const Tensor& u) {
  const auto at = [&](int64_t down, int64_t across) { return shifted(u, down, across, 2); };
  return tanh(at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - at(1, 1)) * 0.5;
}

Tensor padded_stencil(const Tensor& u, PadMode mode) {
  Padding padding(u.ndim(), {0, 0});
  padding[0] = padding[1] = {1, 1};
  return stencil(pad(u, padding, mode));
}

std::vector<float> unfused(const Program& program, const Tensor& x) {
  const runtime::ScopedSettings settings({.fuse = false});
  return program(x).to_vector<float>();
}

int64_t extra_bytes(const Tensor& result) {
  const Counters before = counters();
  eval(result);
  return (counters() - before).bytes_allocated - result.nbytes();
}

class Pipelines : public testing::TestWithParam<Vectors> {
 protected:
  static void expect_one_pipeline(const Program& program, const Tensor& x, const char* phrase = "") {
    const Tensor result = program(x);
    EXPECT_THAT(explain(result), AllOf(HasSubstr("a pipeline of"), HasSubstr(phrase)));
    EXPECT_THAT(result, RunsInKernels(1));
    EXPECT_EQ(result.to_vector<float>(), unfused(program, x));
  }

 private:
  OnMachine machine_{{GetParam(), 2, /*has_tiny_cache=*/true}};
};

INSTANTIATE_TEST_SUITE_P(, Pipelines, testing::ValuesIn(kAllVectors),
                         [](const auto& each) { return to_string(each.param).substr(sizeof "Vectors:"); });

TEST_P(Pipelines, AChainOfStencilsIsOneKernel) {
  expect_one_pipeline([](const Tensor& u) { return stencil(stencil(stencil(u))); },
                      random_tensor({131, 203}));
}

TEST_P(Pipelines, ATileFindsItsHaloBeyondAnyBorder) {
  for (const PadMode mode : {PadMode::edge, PadMode::reflect, PadMode::wrap, PadMode::symmetric}) {
    expect_one_pipeline([&](const Tensor& u) { return padded_stencil(padded_stencil(u, mode), mode); },
                        random_tensor({120 + static_cast<int>(mode), 77}));
  }
}

TEST_P(Pipelines, APyramidGoesDownAndUpInOneKernel) {
  const auto pyramid = [](const Tensor& u) {
    const Tensor small = padded_stencil(u, PadMode::edge)[{Slice(none, none, 2), Slice(none, none, 2)}];
    return u - repeat(repeat(padded_stencil(small, PadMode::edge), 2, 0), 2, 1);
  };
  expect_one_pipeline(pyramid, random_tensor({160, 96}));
}

TEST_P(Pipelines, InterleavedChannelsAreStagedInPlanes) {
  const auto sharpen = [](const Tensor& image) {
    const Tensor gray = tanh(image[{Slice(), Slice(), 0}] + image[{Slice(), Slice(), 2}]);
    return shifted(image, 1, 1, 2) * stencil(gray).unsqueeze(2);
  };
  expect_one_pipeline(sharpen, random_tensor({90, 131, 3}));
}

TEST_P(Pipelines, AProducerRunsWithItsPool) {
  expect_one_pipeline([](const Tensor& x) { return max_pool2d(tanh(exp(x)), {3, 3}, {.stride = 1}); },
                      random_tensor({2, 3, 70, 67}));
}

TEST_P(Pipelines, ATracedChainServesEverySize) {
  const Program program = [](const Tensor& u) {
    return padded_stencil(padded_stencil(u, PadMode::edge), PadMode::edge);
  };
  const Function function = trace([&](const Tensor& u) { return program(u); }, {{f32, {"h", "w"}}});
  EXPECT_THAT(function.explain(), HasSubstr("a pipeline of"));
  for (const Shape& shape : {Shape{1, 1}, Shape{3, 500}, Shape{150, 131}, Shape{400, 384}}) {
    const Tensor u = random_tensor(shape);
    EXPECT_EQ(function(u)[0].to_vector<float>(), unfused(program, u));
  }
}

TEST(Pipeline, AGradientOfAChainMatchesTheInterpreter) {
  const auto loss = [](const Tensor& u) { return stencil(stencil(u)).sum(); };
  const OnMachine machine({.has_tiny_cache = true});
  const Tensor gradient = grad(loss, random_tensor({70, 90}));
  EXPECT_THAT(explain(gradient), HasSubstr("a pipeline of"));
  EXPECT_THAT(gradient, MatchesInterpreter());
}

TEST(Pipeline, AStageThatIsAlsoAResultIsStoredWhole) {
  const OnMachine machine({.has_tiny_cache = true});
  const Tensor first = stencil(random_tensor({70, 90}));
  EXPECT_THAT((Tensors{first, stencil(first)}), AllOf(RunsInKernels(2), MatchesInterpreter()));
}

TEST(Pipeline, SpelledOutAttentionStoresNoTable) {
  const OnMachine machine({});
  const auto attend = [](const Tensor& x) { return matmul(softmax(matmul(x, x.t()) * 0.25), x); };
  const Tensor x = random_tensor({2048, 16});
  const Tensor result = attend(x);
  EXPECT_THAT(explain(result), HasSubstr("1 launch of"));
  EXPECT_LT(extra_bytes(result), 2048 * 2048);  // a quarter of the table
  EXPECT_TRUE(allclose(result, attention(x, x, x), 1e-5, 1e-5));
}

TEST(Pipeline, AttentionMayDivideAfterItsSecondProduct) {
  const OnMachine machine({});
  const auto attend = [](const Tensor& x) {
    const Tensor scores = matmul(x, x.t()) * 0.25;
    const Tensor weights = exp(scores - scores.max(-1, keepdims));
    return matmul(weights, x) / weights.sum(-1, keepdims);
  };
  const Tensor x = random_tensor({2048, 16});
  const Tensor result = attend(x);
  EXPECT_THAT(result, RunsInKernels(1));
  EXPECT_TRUE(allclose(result, attention(x, x, x), 1e-5, 1e-5));
}

TEST(Pipeline, ADepthwiseConvolutionRunsWithItsProducer) {
  const OnMachine machine({});
  const Tensor filters = random_tensor({8, 1, 3, 3});
  const Program program = [&](const Tensor& x) {
    return conv2d(tanh(x), filters, {.padding = 1, .groups = 8});
  };
  const Tensor x = random_tensor({1, 8, 256, 256});
  const Tensor result = program(x);
  EXPECT_THAT(result, RunsInKernels(1));
  EXPECT_TRUE(allclose(result, conv2d(tanh(x).eval(), filters, {.padding = 1, .groups = 8}), 1e-5, 1e-5));
}

TEST(Updates, RelaxingAnInteriorIsOnePass) {
  Tensor u = random_tensor({300, 200});
  u.set({Slice(1, -1), Slice(1, -1)}, stencil(u));
  EXPECT_THAT(u, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Updates, TheSidesOfAGridShareALaunch) {
  Tensor u = copy(random_tensor({300, 200}));
  u.set({0}, 1);
  u.set({-1}, u[{-2}]);
  u.set({Slice(), 0}, 3);
  u.set({Slice(), -1}, u[{Slice(), -2}]);
  EXPECT_THAT(u, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Updates, LargeRegionsShareALaunchOnlyIfTheyAreDisjoint) {
  const auto with_bands = [](int64_t second_begins) {
    Tensor u = copy(random_tensor({600, 400}));
    u.set({Slice(0, 200)}, 1);
    u.set({Slice(second_begins, second_begins + 200)}, 2);
    return u;
  };
  EXPECT_THAT(with_bands(200), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THAT(with_bands(199), AllOf(RunsInKernels(2), MatchesInterpreter()));
}

TEST(LargeKernels, AreCutWhereLittleIsLive) {
  const Program bilateral = [](const Tensor& padded) {
    const Tensor center = shifted(padded, 4, 4, 8);
    Tensor total = center * 0, weights = center * 0;
    for (int tap = 0; tap < 81; ++tap) {
      const Tensor neighbour = shifted(padded, tap / 9, tap % 9, 8);
      const Tensor weight = exp(-square(neighbour - center));
      total = total + weight * neighbour;
      weights = weights + weight;
    }
    return total / weights;
  };
  const Tensor x = random_tensor({108, 136});
  const Tensor result = bilateral(x);
  EXPECT_LE(extra_bytes(result), 4 * result.nbytes());
  EXPECT_EQ(result.to_vector<float>(), unfused(bilateral, x));
}

TEST(ShortAxes, ARungeKuttaStepOnRowsOfThreeIsOneKernel) {
  const auto slope = [](const Tensor& s) {
    const Tensor x = s[{Slice(), 0}], y = s[{Slice(), 1}], z = s[{Slice(), 2}];
    return stack({10 * (y - x), x * (28 - z) - y, x * y - 3 * z}, -1);
  };
  for (const Vectors vectors : kAllVectors) {
    const OnMachine machine({vectors});
    const Tensor s = random_tensor({5003, 3});
    const Tensor k1 = slope(s), k2 = slope(s + 0.005 * k1), k3 = slope(s + 0.005 * k2);
    EXPECT_THAT(s + 0.002 * (k1 + 2 * k2 + 2 * k3 + slope(s + 0.01 * k3)),
                AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

TEST(Scatters, KeepWhatIsFusedIntoThemInVectors) {
  const Tensor x = random_tensor({5003});
  const Tensor bins = clip(tanh(x) * 32 + 32, 0, 63).astype(i32);
  const Tensor histogram = scatter_add(zeros({64}), bins, exp(x), 0);
  EXPECT_THAT(explain(histogram), HasSubstr("a scatter, its operands staged in vectors"));
  EXPECT_THAT(histogram, MatchesInterpreter());
}

TEST(Scatters, OfManyValuesKeepTheLastAndTheSum) {
  for (const DType dtype : {i16, i32, i64}) {
    const Tensor rows = (floor_divide(arange(5003), 7) % 90 - 45).astype(dtype).eval();
    const Tensor values = arange(5003).astype(f64).eval();
    Tensor assigned = zeros({45}, f64);
    assigned.set(rows, values);
    EXPECT_THAT((Tensors{assigned, scatter_add(zeros({45}, f64), rows, values), take(values, rows)}),
                MatchesInterpreter())
        << dtype;
    EXPECT_THROW(scatter_add(zeros({44}, f64), rows, values).to_vector<double>(), IndexError) << dtype;
  }
}

TEST(Tiles, MayBeLongerThanAnAxisThatAGuardKeepsShort) {
  const OnMachine machine({Vectors::avx2, 64});
  for (const auto& [rows, keys, width] : {std::array<int64_t, 3>{1917, 93, 9}, {2109, 97, 6}}) {
    EXPECT_THAT(matmul(matmul(copy(random_tensor({rows, width})), random_tensor({keys, width}).t()),
                       random_tensor({keys, width})),
                MatchesInterpreter());
  }
}

// A step of conjugate gradients, on a grid that is a little too large for one task.
TEST(Threads, ShareAnUpdateThatFollowsItsOwnSum) {
  const auto step = [](const Tensor& /*i*/, const Tensors& state) {
    const Tensor &x = state[0], &r = state[1], &p = state[2];
    const Tensor next = r - 0.5 * (roll(p, 1, 0) + p);
    return Tensors{x + p, next, next + square(next).sum() * 1e-7 * p};
  };
  const Tensor b = random_tensor({384, 384}, f64);
  const Tensors states = fori_loop(0, 2, step, {b * 0, b, b});
  const std::string plan = dump(states, Stage::plan);
  EXPECT_THAT(plan, Not(HasSubstr("tasks 1, work 147456")));
  EXPECT_THAT(plan, Not(HasSubstr("swap")));
  EXPECT_THAT(dump(states, Stage::schedules), ContainsRegex("accumulate\\s+store 1"));
  EXPECT_THAT(states, MatchesInterpreter());
}

TEST(Threads, ShareAReductionByItsCost) {
  const Tensor x = random_tensor({100'000});
  EXPECT_THAT(x.sum(), RunsInKernels(1));
  EXPECT_THAT(tanh(exp(sin(x))).sum(), RunsInKernels(2));  // chunks, and their sum
}

}  // namespace
}  // namespace plait
