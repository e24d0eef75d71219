// Scatters on a GPU, at sizes that reach each way of making them.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr, testing::Not, testing::ThrowsMessage;

// A small base is copied, and kept until the indices prove good.
constexpr int kBaseCopy = 1;

class CudaScatters : public GpuTest {
 protected:
  Tensor input(const Shape& shape, DType dtype = f32, Elements elements = Elements::few,
               uint64_t seed = 0) const {
    return random_tensor(shape, dtype, seed, elements).to(gpu);
  }
  // From -limit to below the limit.
  Tensor indices(const Shape& shape, int64_t limit) const {
    return randint(random_key(limit), -limit, limit, shape).to(gpu);
  }
};

// Of a pending tensor.
MATCHER_P(is_scheduled, phrase, "") {
  return testing::ExplainMatchResult(HasSubstr(phrase), explain({arg}), result_listener);
}

Tensor assigned(Tensor base, const Tensor& indices, const Tensor& values) {
  base.set(indices, values);
  return base;
}

TEST_F(CudaScatters, SomeRowsAreOneLaunchInPlace) {
  for (const auto& [count, way] : {std::pair(3, "in turn"), {75, "compares each position"}}) {
    const Tensor places = indices({count}, 40), rows = input({2, count, 264}, bf16, Elements::ordinary);
    Tensor cache = input({2, 300, 264}, bf16), expected = cache.to(cpu);
    const void* address = cache.storage().data();
    cache.set({Slice(), places}, rows);
    EXPECT_THAT(cache, AllOf(is_scheduled(way), RunsInKernels(1)));
    EXPECT_EQ(cache.storage().data(), address);
    expected.set({Slice(), places.to(cpu)}, rows.to(cpu));
    EXPECT_TRUE(equal(cache.to(cpu), expected)) << count;
  }
}

TEST_F(CudaScatters, IntegersTakeOneLaunchOfAtomics) {
  const Tensor sums =
      scatter_add(input({700, 3}, i32), indices({1500}, 700), input({1500, 3}, i32, Elements::extreme));
  EXPECT_THAT(sums, AllOf(is_scheduled("by atomics"), Not(is_scheduled("shared memory")),
                          RunsInKernels(kBaseCopy + 1), MatchesInterpreter()));
}

TEST_F(CudaScatters, AHistogramIsCountedInSharedMemory) {
  // The halves of these sums carry.
  const Tensor counts =
      scatter_add(input({3, 37}, i64), indices({5001}, 37), input({3, 5001}, i64, Elements::extreme), 1);
  EXPECT_THAT(counts,
              AllOf(is_scheduled("shared memory"), RunsInKernels(kBaseCopy + 1), MatchesInterpreter()));
}

TEST_F(CudaScatters, NarrowIntegersAreWidenedForAtomics) {
  const Tensor sums = scatter_add(input({50}, i8), indices({400}, 50), input({400}, i8, Elements::extreme));
  EXPECT_THAT(sums, AllOf(is_scheduled("by atomics"), MatchesInterpreter()));
}

TEST_F(CudaScatters, ExtremesKeepTheRulesForNansAndZeros) {
  // Every pair of these is a base and a value.
  const float nan = std::numeric_limits<float>::quiet_NaN(),
              infinity = std::numeric_limits<float>::infinity();
  const Tensor special = tensor({-nan, -infinity, -2.F, -1.F, -0.F, 0.F, 1.F, 2.F, infinity, nan});
  const Tensor base = tile(special, {10}).eval(), values = repeat(special, 10, 0).eval();
  const Tensor places = arange(100).eval();
  const Tensor highest = scatter_max(base.to(gpu), places.to(gpu), values.to(gpu));
  EXPECT_THAT(highest,
              AllOf(Not(is_scheduled("shared memory")), RunsInKernels(kBaseCopy + 1), MatchesInterpreter()));
  const Tensor lowest = scatter_min(base.astype(f64).to(gpu), tile(places, {30}).to(gpu),
                                    tile(values, {30}).astype(f64).to(gpu));
  EXPECT_THAT(lowest,
              AllOf(is_scheduled("shared memory"), RunsInKernels(kBaseCopy + 1), MatchesInterpreter()));
}

TEST_F(CudaScatters, TheLastValueWins) {
  const Tensor result =
      assigned(input({90, 8}, f16), indices({5, 410}, 90), input({5, 410, 8}, f16, Elements::ordinary));
  EXPECT_THAT(result,
              AllOf(is_scheduled("the last value"), RunsInKernels(kBaseCopy + 3), MatchesInterpreter()));
}

TEST_F(CudaScatters, NoTableIsAsLargeAsAHugeBase) {
  const Tensor places = tensor({5, 2'000'000, 5, 9}).to(gpu),
               values = arange(1064, i32, gpu).astype(u8).eval();
  const Tensor result = assigned(zeros({2'000'001}, u8).to(gpu), tile(places, {266}).eval(), values);
  EXPECT_THAT(result, is_scheduled("sorted values"));
  EXPECT_THAT(result.to(cpu)[tensor({5, 9, 2'000'000, 6})].to_vector<uint8_t>(),
              testing::ElementsAre(38, 39, 37, 0));
}

TEST_F(CudaScatters, TheGradientOfAnEmbeddingSortsOnlyItsIndices) {
  // One row takes half of the values, so its segment lies in many tiles.
  const Tensor ids = maximum(indices({200}, 30), 0).eval(), weights = input({200, 132});
  const Loss loss = [&](const Tensors& in) { return (take(in[0], ids) * weights).sum(); };
  EXPECT_THAT(grad(loss, {input({30, 132})})[0],
              AllOf(is_scheduled("sorted values"), is_scheduled("partial results"), MatchesInterpreter()));
}

TEST_F(CudaScatters, AFunctionAddsFloatsAtEverySize) {
  const auto body = [](const Tensors& in) { return Tensors{scatter_add(in[0], in[1], in[2])}; };
  const Function f = trace(body, {{f32, {"bins"}, gpu}, {i64, {"n"}, gpu}, {f32, {"n"}, gpu}});
  for (const auto& [bins, count] : {std::pair(3, 5000), {1, 6144}, {9, 0}}) {
    const Tensors given = {input({bins}), indices({count}, bins), input({count})};
    const Tensors on_host = {given[0].to(cpu), given[1].to(cpu), given[2].to(cpu)};
    EXPECT_TRUE(equal(f(given)[0].to(cpu), body(on_host)[0])) << count;
  }
  const Tensors bad = {input({3}), full({5000}, 3, i64).to(gpu), input({5000})};
  EXPECT_THAT([&] { f(bad)[0].to_bytes(); }, ThrowsMessage<IndexError>(HasSubstr("index 3")));
}

}  // namespace
}  // namespace plait
