// Each of the GPU's schedules against the interpreter, at sizes that leave tails, and the cases of the
// semantics that a GPU could get wrong.
#include <cstdlib>
#include <limits>

#include <absl/strings/str_split.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::Not;

class CudaSchedules : public GpuTest {
 protected:
  Tensor input(const Shape& shape, DType dtype = f32, const MemoryLayout& layout = {}) {
    return with_layout_on(gpu, random_tensor(shape, dtype, ++seed_, Elements::ordinary, layout));
  }
  static auto IsOneRightKernel() { return AllOf(RunsInKernels(1), MatchesInterpreter()); }
  static auto AreTwoRightKernels() { return AllOf(RunsInKernels(2), MatchesInterpreter()); }

 private:
  uint64_t seed_ = 0;
};

TEST_F(CudaSchedules, PointwiseWorkMovesVectors) {
  const Tensor y = gelu_tanh(input({33, 520}) + input({520}));
  EXPECT_THAT(dump({y}, Stage::cuda), AllOf(HasSubstr("load_vector(v"), HasSubstr("store_vector(&")));
  EXPECT_THAT(y, IsOneRightKernel());
}

TEST_F(CudaSchedules, ViewsNeedNoAlignment) {
  const Tensor x = input({3001});
  EXPECT_THAT(x[Slice(1)] - x[Slice(none, -1)], IsOneRightKernel());
  EXPECT_THAT(input({9, 333}) * input({333}), IsOneRightKernel());
  EXPECT_THAT(softmax(input({9, 333})), IsOneRightKernel());
  EXPECT_THAT(input({700}, f64, {.misalignment = 3}) + 1, IsOneRightKernel());
}

TEST_F(CudaSchedules, PadsAndJoinsMaskTheirVectors) {
  const Tensor padded = pad(input({20, 256}), {{1, 1}, {4, 6}}, 7);
  EXPECT_THAT(padded[Slice(2)] + padded[Slice(none, -2)], IsOneRightKernel());
  EXPECT_THAT(concat({input({5, 64}), input({5, 130})}, 1) * 2, IsOneRightKernel());
}

TEST_F(CudaSchedules, RowsGoToPartOfAWarpOrAWarpOrABlock) {
  for (const int length : {7, 100, 768, 4100, 20000}) {
    const Tensor x = input({length < 1000 ? 70 : 3, length});
    EXPECT_THAT(layer_norm(x), MatchesInterpreter()) << length;
    Tensor in_place = copy(x).eval();
    in_place = layer_norm(in_place);
    EXPECT_TRUE(allclose(in_place.to(cpu), layer_norm(x.to(cpu)), 1e-5, 1e-5)) << length;
    EXPECT_THAT(softmax(x), MatchesInterpreter()) << length;
    EXPECT_FALSE(layer_norm(full_like(x, 3.3).eval(), none, none, 1e-12).any().item<bool>()) << length;
  }
}

TEST_F(CudaSchedules, LongReductionsAreSplitAcrossBlocks) {
  EXPECT_THAT(logsumexp(input({2, 151936}), -1), AreTwoRightKernels());
  EXPECT_THAT(square(input({300001})).mean(), AreTwoRightKernels());
  EXPECT_THAT(input({300001}, i8).argmax(), AreTwoRightKernels());
  const Tensor table = input({2001, 132});
  EXPECT_THAT((Tensors{table.mean(0), table.var(0)}), AreTwoRightKernels());
}

TEST_F(CudaSchedules, ManyColumnReductionsFitInSharedMemory) {
  Tensors results;
  const Tensor x = input({64, 256}, f64);
  for (int k = 1; k <= 6; ++k) results.push_back((x * k).var(0));
  EXPECT_THAT(results, MatchesInterpreter());
}

TEST_F(CudaSchedules, TransposesGoThroughTiles) {
  const Tensor y = input({130, 201}).t() + input({201, 130});
  EXPECT_THAT(dump({y}, Stage::cuda), HasSubstr("__shared__"));
  EXPECT_THAT(y, IsOneRightKernel());
  EXPECT_THAT(input({3, 40, 70}, f64).t() * input({3, 40, 70}, u8).t(), IsOneRightKernel());
}

TEST_F(CudaSchedules, EnoughTilesAreLargeOnes) {
  const Tensor x = input({700, 765}, u8), y = x.t() + 1;
  EXPECT_THAT(dump({y}, Stage::cuda, "sm_90"), HasSubstr(" 4160 bytes of shared memory"));
  EXPECT_TRUE(equal(y.to(cpu), x.to(cpu).t() + 1));
}

TEST_F(CudaSchedules, ARowsSumHasTheSameBitsInBlocksOfAnyHeight) {
  const Tensor rows = input({1056, 200});
  EXPECT_TRUE(equal(rows[Slice(none, 70)].sum(1).eval(), rows.sum(1).eval()[Slice(none, 70)]));
}

TEST_F(CudaSchedules, NestedReductionsAreOneKernel) {
  const Tensor positions = input({200, 3});
  const Tensor offsets = positions.unsqueeze(0) - positions.unsqueeze(1);
  EXPECT_THAT((offsets * rsqrt(square(offsets).sum(-1, keepdims) + 0.01)).sum(1), IsOneRightKernel());
  EXPECT_THAT(square(input({300, 1, 16}) - input({64, 16})).sum(-1).argmin(1), IsOneRightKernel());
}

TEST_F(CudaSchedules, ChangingExtentsShareKernels) {
  const auto run = [&](int rows, int columns) {
    EXPECT_THAT(softmax(input({rows, columns}) * rows), MatchesInterpreter());
  };
  run(70, 204);
  run(71, 208);
  const Counters before = counters();
  for (int step = 1; step < 6; ++step) run(71 + step, 208 + 4 * step);
  EXPECT_EQ((counters() - before).kernels_compiled, 0);
  run(72, 209);
}

TEST_F(CudaSchedules, IndicesHave64Bits) {
  constexpr int64_t kStep = (int64_t{1} << 33) + 1;
  const Tensor far = arange(int64_t{1} << 35, i64, gpu).slice(0, 5, none, kStep);
  EXPECT_THAT(far.to_vector<int64_t>(), ElementsAre(5, 5 + kStep, 5 + 2 * kStep, 5 + 3 * kStep));
}

TEST_F(CudaSchedules, ChunksWithNothingAdjacentToReadStayTasks) {
  constexpr int64_t kCount = (64 << 16) - 5;
  EXPECT_EQ(arange(kCount, i64, gpu).sum().item<int64_t>(), kCount * (kCount - 1) / 2);
}

using CudaAtScale = GpuTest;

TEST_F(CudaAtScale, TensorsHaveOver2To31Elements) {
  if (std::getenv("PLAIT_TEST_REAL_GPU") == nullptr) GTEST_SKIP() << "the host shim would take hours";
  constexpr int64_t kCount = (int64_t{1} << 31) + 5;
  Tensor x = ones({kCount}, u8, gpu).eval();
  x.set(kCount - 2, 7);
  const Tensor y = (x + 1).eval();
  EXPECT_THAT(y[Slice(-3)].to_vector<int>(), ElementsAre(2, 8, 2));
  EXPECT_EQ(y.sum().item<int64_t>(), 2 * kCount + 6);
  EXPECT_EQ(y.argmax().item<int64_t>(), kCount - 2);
  EXPECT_EQ(y[0].expand({(1 << 30) + 1, 2}).flatten().sum().item<int64_t>(), 2 * 2147483650);
}

TEST_F(CudaSchedules, UpdatesAreInPlace) {
  Tensor x = (input({64, 64}) + 0).eval();
  const Tensor row = input({64});
  const Counters before = counters();
  x.set(3, row);
  x += 1;
  EXPECT_THAT(x, MatchesInterpreter());
  EXPECT_EQ((counters() - before).bytes_allocated, 0);
}

TEST_F(CudaSchedules, OnlyPointersThatCannotAliasSaySo) {
  const auto restricted = [](const Tensor& result) {
    const std::string source = dump({result}, Stage::cuda);
    return std::vector<std::string>(absl::StrSplit(source, "__restrict__")).size() - 1;
  };
  Tensor x = (input({64, 64}) + 0).eval();
  const Tensor y = input({64, 64});
  EXPECT_EQ(restricted(x * y), 3);
  x *= y;
  EXPECT_EQ(restricted(x), 1);
  EXPECT_THAT(x, MatchesInterpreter());
}

TEST_F(CudaSchedules, FusionChangesNoBit) {
  const Tensor a = input({5000}), b = input({5000}, f16);
  const auto formula = [&] { return (tanh(exp(a) * a + b) / 41 - (b * b + b)).eval(); };
  const Tensor fused = formula();
  const runtime::ScopedSettings unfused({.fuse = false});
  EXPECT_TRUE(equal(fused, formula()));
}

TEST_F(CudaSchedules, KeepTheSemantics) {
  const float tiny = std::numeric_limits<float>::denorm_min();
  EXPECT_EQ((tensor(tiny).to(gpu) * 3).item<float>(), 3 * tiny);
  EXPECT_THAT(floor(tensor({41.F, 82.F}).to(gpu) / 41).to_vector<float>(), ElementsAre(1, 2));
  const Tensor zeros = tensor({0.F, -0.F}).to(gpu);
  EXPECT_THAT(
      signbit(concat({maximum(zeros, zeros.flip(0)), minimum(zeros, zeros.flip(0))})).to_vector<int>(),
      ElementsAre(0, 0, 1, 1));
  EXPECT_EQ(ones({(1 << 24) + 1024}, f32, gpu).sum().item<float>(), 16778240);
  EXPECT_THAT(plait::zeros({2, 0}, f32, gpu).sum(1).to_vector<float>(), ElementsAre(0, 0));
}

}  // namespace
}  // namespace plait
