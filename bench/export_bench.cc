// Times an exported function and the Function that it came from, by turns on the same inputs. The export runs
// on the calling thread, so PLAIT_THREADS=1 makes the two alike.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

constexpr int64_t kWidth = 768;

// Each takes f32[rows, kWidth], and gives the same shape.
using Body = Tensor (*)(const Tensor&);

Tensor normalized(const Tensor& x) { return layer_norm(x); }

Tensor stencil(const Tensor& x) {
  const Tensor padded = pad(x, {{1, 1}, {1, 1}});
  const auto shifted = [&](int down, int right) {
    return padded.narrow(0, down, x.extent(0)).narrow(1, right, kWidth);
  };
  return shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * x;
}

Tensor two_kernels(const Tensor& x) { return softmax(x - x.mean(0, keepdims)); }

struct Exported {
  size_t (*workspace_bytes)(int64_t rows);
  int (*call)(const float* x, float* y, int64_t rows, void* workspace, const void* threads);
};

Exported export_and_load(const Function& function) {
  static int count = 0;  // the loader knows a library by its path
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() /
      ("plait-bench-" + std::to_string(getpid()) + "-" + std::to_string(count++));
  function.export_to(folder, "timed");
  void* library = dlopen((folder / "libtimed.so").c_str(), RTLD_NOW);
  std::filesystem::remove_all(folder);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return {reinterpret_cast<decltype(Exported::workspace_bytes)>(dlsym(library, "timed_workspace_bytes")),
          reinterpret_cast<decltype(Exported::call)>(dlsym(library, "timed"))};
}

// Of one call, from a batch that is long enough for the clock.
template <class Call>
double seconds_of(int64_t batch, Call call) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t done = 0; done < batch; ++done) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(batch);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void exported(benchmark::State& state, Body body) {
  const int64_t rows = state.range(0);
  const Function function =
      trace([&](const Tensors& in) { return Tensors{body(in[0])}; }, {{f32, {"rows", kWidth}}});
  const Exported library = export_and_load(function);
  const Tensor x = sin(arange(rows * kWidth, f32)).reshape({rows, kWidth}).eval();
  std::vector<std::byte> workspace(library.workspace_bytes(rows));
  // The memory that the Function's results come from, so that both have the same alignment and pages.
  const Tensor y = copy(x);
  const float* input = x.data<float>().data();
  auto* output = const_cast<float*>(y.data<float>().data());

  const auto call_function = [&] { return function({x}); };
  const auto call_export = [&] { return library.call(input, output, rows, workspace.data(), nullptr); };
  if (call_export() != 0 || !equal(y, call_function()[0])) return state.SkipWithError("the results differ");
  const int64_t batch = std::max<int64_t>(1, 256 / rows);
  std::vector<double> of_export, of_function, ratios;
  for ([[maybe_unused]] auto iteration : state) {
    of_export.push_back(seconds_of(batch, call_export));
    of_function.push_back(seconds_of(batch, call_function));
    ratios.push_back(of_export.back() / of_function.back());
  }
  state.counters["export"] = median(of_export);
  state.counters["function"] = median(of_function);
  state.counters["ratio"] = median(ratios);
}

void at_each_size(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1)->Arg(64)->Arg(1024)->Arg(16384);
}

BENCHMARK_CAPTURE(exported, layer_norm, normalized)->Apply(at_each_size)->Iterations(101);
BENCHMARK_CAPTURE(exported, stencil, stencil)->Apply(at_each_size)->Iterations(101);
BENCHMARK_CAPTURE(exported, two_kernels, two_kernels)->Apply(at_each_size)->Iterations(101);

}  // namespace
}  // namespace plait::bench
