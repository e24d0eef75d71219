// Stopping an evaluation between its launches, as Python's Ctrl-C does.
#include <gtest/gtest.h>
#include <plait/binding.h>
#include <plait/plait.h>

namespace plait {
namespace {

using detail::Interrupt, detail::Interrupted;

// While one lives, evaluations are told to stop once this many kernels' worth of polls have passed.
class InterruptAfter {
 public:
  explicit InterruptAfter(int polls) {
    left = polls;
    detail::set_interrupt_source([] { return left-- > 0 ? Interrupt::not_yet : Interrupt::now; });
  }
  InterruptAfter(const InterruptAfter&) = delete;
  InterruptAfter& operator=(const InterruptAfter&) = delete;
  ~InterruptAfter() {
    detail::set_interrupt_source([] { return Interrupt::impossible; });
  }

 private:
  static inline int left = 0;
};

// Multiplying by it moves each column one place, so results are exact.
Tensor rotation(int64_t size) { return roll(eye(size, f32), 1, 1).eval(); }
Tensor numbered(int64_t size) { return arange(size * size, f32).reshape({size, size}).eval(); }

TEST(Interrupts, AStoppedEvaluationCanBeRunAgain) {
  const Tensor start = numbered(128), turn = rotation(128);
  Tensor x = start;
  for (int step = 0; step < 20; ++step) x = matmul(x, turn);
  const Function function = trace(
      [&](const Tensor& y) { return matmul(matmul(matmul(y, turn) + 1, turn), turn); }, {{f32, {"n", 128}}});
  const Tensor tall = tile(start, {8, 1}).eval();
  function(tall);
  {
    const InterruptAfter interrupt(7);
    EXPECT_THROW(x.eval(), Interrupted);
    EXPECT_THROW(x.to_vector<float>(), Interrupted);
    EXPECT_THROW(function(tall), Interrupted);
  }
  EXPECT_FALSE(x.is_evaluated());
  EXPECT_TRUE(equal(x, roll(start, 20, 1)));
}

// Nothing else holds the first x, so the first step overwrites it.
Tensor stepped_in_place(int64_t size, int steps) {
  const Tensor turn = rotation(size);
  Tensor x = numbered(size);
  for (int step = 0; step < steps; ++step) {
    x.set(0, x[0] + 1);
    x = matmul(x, turn);
  }
  return x;
}

Tensor expected_after(int64_t size, int steps) {
  return roll(numbered(size), steps, 1) + steps * (arange(size) == 0).unsqueeze(1).astype(f32);
}

TEST(Interrupts, AShortRunThatHasOverwrittenAnInputGoesOnToItsEnd) {
  const Tensor x = stepped_in_place(128, 20);
  {
    const InterruptAfter interrupt(10);
    x.eval();
  }
  EXPECT_TRUE(equal(x, expected_after(128, 20)));
}

TEST(Interrupts, ALongRunPutsBackTheInputThatItOverwrote) {
  const Tensor x = stepped_in_place(512, 60);
  {
    const InterruptAfter interrupt(10);
    EXPECT_THROW(x.eval(), Interrupted);
  }
  EXPECT_TRUE(equal(x, expected_after(512, 60)));
}

TEST(Interrupts, AnOpThatEvaluatesItsBacklogIsRecordedAllTheSame) {
  const Tensor start = numbered(64), turn = rotation(64);
  Tensor x = start;
  {
    const InterruptAfter interrupt(0);
    for (int step = 0; step < 700; ++step) x = matmul(x, turn);
  }
  EXPECT_TRUE(equal(x, roll(start, 700, 1)));
}

}  // namespace
}  // namespace plait
