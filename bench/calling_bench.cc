// Times a Function's call on so little data that its kernel costs next to nothing, and the same code eagerly.
#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

Tensors body(const Tensors& in) { return {relu(in[0] * 2 + in[1]) - in[0].mean(-1, keepdims)}; }

void calling(benchmark::State& state, bool is_traced) {
  const Function function = trace(body, {{f32, {"rows", 16}}, {f32, {16}}});
  const Tensor x = ones({1, 16}).eval(), y = ones({16}).eval();
  const auto call = [&] { return is_traced ? function({x, y})[0] : body({x, y})[0].eval(); };
  call();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(call());
}

BENCHMARK_CAPTURE(calling, traced, true);
BENCHMARK_CAPTURE(calling, eager, false);

}  // namespace
}  // namespace plait::bench
