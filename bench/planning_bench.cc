// Times building a plan whose kernels are all compiled. Independent parts are evaluated together, each time
// in another order: that is a new structure, with the same kernels.
#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string>

#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

using Layer = Tensor (*)(const Tensor&);

constexpr auto kLayers = std::to_array<Layer>({
    [](const Tensor& x) { return softmax(x * 0.5); },
    [](const Tensor& x) { return log_softmax(x, 0); },
    [](const Tensor& x) { return layer_norm(x) + x; },
    [](const Tensor& x) { return x * rsqrt(square(x).mean(-1, keepdims) + 1e-6); },
    [](const Tensor& x) { return x - x.mean(0, keepdims); },
    [](const Tensor& x) { return gelu_tanh(x + 1); },
    [](const Tensor& x) { return silu(x) * x; },
    [](const Tensor& x) { return tanh(x * x + 1) - x; },
    [](const Tensor& x) { return where(x > 0, x, 0.1 * x); },
    [](const Tensor& x) { return 0.5 * (x + x.t()); },
    [](const Tensor& x) { return 0.9 * x + 0.1 * roll(x, 1, 0); },
    [](const Tensor& x) { return concat({-x.slice(1, 4, none), x.slice(1, 0, 4)}, 1); },
});

using Order = std::array<size_t, kLayers.size()>;

// Each part is one layer, applied `depth` times.
Tensors record(const Tensors& inputs, const Order& order, int64_t depth) {
  Tensors parts;
  for (const size_t layer : order) {
    Tensor part = inputs[layer];
    for (int64_t i = 0; i < depth; ++i) part = kLayers[layer](part);
    parts.push_back(part);
  }
  return parts;
}

double count_nodes(const Tensors& tensors) {
  const std::string graph = dump(tensors);
  double count = 0;
  for (size_t at = graph.find(" = "); at != std::string::npos; at = graph.find(" = ", at + 1)) ++count;
  return count;
}

void planning(benchmark::State& state) {
  static std::minstd_rand random;  // goes on from one run to the next, so that no order comes again
  const int64_t depth = state.range(0);
  Tensors inputs;
  for (int64_t i = 0; i < std::ssize(kLayers); ++i) inputs.push_back(ones({8 + i, 8 + i}).eval());
  Order order{};
  std::iota(order.begin(), order.end(), 0);
  const double nodes = count_nodes(record(inputs, order, depth));
  eval(record(inputs, order, depth));  // compiles

  const Counters before = counters();
  for ([[maybe_unused]] auto iteration : state) {
    std::ranges::shuffle(order, random);
    eval(record(inputs, order, depth));
  }
  const Counters cost = counters() - before;
  if (cost.plans_built < state.iterations()) state.SkipWithError("a plan was reused");
  if (cost.kernels_compiled + cost.disk_cache_hits > 0) state.SkipWithError("a kernel was not reused");

  using Counter = benchmark::Counter;
  state.counters["nodes"] = nodes;
  state.counters["launches"] = Counter(static_cast<double>(cost.kernels_launched), Counter::kAvgIterations);
  state.counters["per_node"] = Counter(nodes, Counter::kIsIterationInvariantRate | Counter::kInvert);
}

BENCHMARK(planning)->ArgName("depth")->Arg(1)->Arg(4)->Arg(8)->UseRealTime()->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace plait::bench
