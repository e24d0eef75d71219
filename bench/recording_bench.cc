// Times recording alone: each chain of ops is recorded and then dropped, and nothing is evaluated.
#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

// `step` records `ops_per_step` ops on the chain's end `x` and a stored tensor `y` of the same shape.
void recording(benchmark::State& state, int ops_per_step, Tensor (*step)(const Tensor& x, const Tensor& y)) {
  constexpr int kSteps = 16;
  const Tensor stored = ones({64, 64}).eval();
  for ([[maybe_unused]] auto iteration : state) {
    Tensor chain = stored;
    for (int i = 0; i < kSteps; ++i) chain = step(chain, stored);
    benchmark::DoNotOptimize(chain);
  }
  using Counter = benchmark::Counter;
  state.counters["per_op"] =
      Counter(kSteps * ops_per_step, Counter::kIsIterationInvariantRate | Counter::kInvert);
}

BENCHMARK_CAPTURE(recording, unary, 1, [](const Tensor& x, const Tensor&) { return tanh(x); });
BENCHMARK_CAPTURE(recording, binary, 1, [](const Tensor& x, const Tensor& y) { return x + y; });
BENCHMARK_CAPTURE(recording, scalar, 1, [](const Tensor& x, const Tensor&) { return x * 0.5; });
BENCHMARK_CAPTURE(recording, view, 2, [](const Tensor& x, const Tensor& y) { return x.t() + y; });
BENCHMARK_CAPTURE(recording, reduction, 2,
                  [](const Tensor& x, const Tensor& y) { return y - x.sum(-1, keepdims); });
BENCHMARK_CAPTURE(recording, mixed, 4, [](const Tensor& x, const Tensor& y) { return tanh(x * y + 1) - y; });

}  // namespace
}  // namespace plait::bench
