// Times recording and evaluating against the size of the graph. The tensors are tiny and the kernels
// compiled, so what grows is the engine's own work.
#include <chrono>
#include <map>
#include <utility>

#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

constexpr int64_t kGrowth = 10;

// Records `nodes` ops, on as many stored tensors as it likes of the `nodes` that it is given.
using GraphShape = Tensor (*)(const Tensors& stored, int64_t nodes);

Tensor chain(const Tensors& stored, int64_t nodes) {
  Tensor end = stored[0];
  for (int64_t i = 0; i < nodes; i += 2) end = end * stored[1] + stored[2];
  return end;
}

Tensor wide_sum(const Tensors& stored, int64_t nodes) {
  Tensor total = stored[0];
  for (int64_t i = 0; i < nodes; ++i) total = total + stored[i];
  return total;
}

// Each value is used twice, so the paths through the graph are exponentially many.
Tensor shared(const Tensors& stored, int64_t nodes) {
  Tensor left = stored[0];
  Tensor right = stored[1];
  for (int64_t i = 0; i < nodes; i += 2) right = std::exchange(left, maximum(left, right)) * right;
  return left + right;
}

void scaling(benchmark::State& state, GraphShape shape) {
  const int64_t nodes = state.range(0);
  Tensors stored;
  for (int64_t i = 0; i < nodes; ++i) stored.push_back(from_vector(std::vector<float>(64, 1), {64}));
  shape(stored, nodes).eval();  // compiles

  const Counters before = counters();
  const auto start = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) shape(stored, nodes).eval();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const Counters cost = counters() - before;

  static std::map<std::pair<GraphShape, int64_t>, double> seconds_by_size;
  const double seconds = elapsed.count() / static_cast<double>(state.iterations());
  seconds_by_size[{shape, nodes}] = seconds;
  if (const auto smaller = seconds_by_size.find({shape, nodes / kGrowth}); smaller != seconds_by_size.end()) {
    state.counters["growth"] = seconds / smaller->second;
  }
  state.counters["per_node"] = seconds / static_cast<double>(nodes);
  state.counters["plans_built"] = static_cast<double>(cost.plans_built);
}

void sizes(benchmark::internal::Benchmark* family) {
  family->RangeMultiplier(kGrowth)->Range(1'000, 100'000)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(scaling, chain, chain)->Apply(sizes);
BENCHMARK_CAPTURE(scaling, wide_sum, wide_sum)->Apply(sizes);
BENCHMARK_CAPTURE(scaling, shared, shared)->Apply(sizes);

}  // namespace
}  // namespace plait::bench
