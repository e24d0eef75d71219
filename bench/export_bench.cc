// Times an exported function and the Function that it came from, by turns, on the same input and the same
// number of threads.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kWidth = 768, kHeads = 12;

// Each takes f32[rows, kWidth].
using Body = Tensor (*)(const Tensor&);

Tensor weight(const Shape& shape, DType dtype) {
  return (randn(random_key(1), shape) / 32).astype(dtype).eval();
}

// As a quantized checkpoint holds it: int8, with a scale for each row.
Tensor int8_weight(int64_t rows, int64_t columns) {
  const Tensor values = randint(random_key(2), -127, 128, {rows, columns}, i8).eval();
  return values * (weight({rows, 1}, f32) / 64).eval();
}

Tensor normalized(const Tensor& x) { return layer_norm(x); }

Tensor stencil(const Tensor& x) {
  const Tensor padded = pad(x, {{1, 1}, {1, 1}});
  const auto shifted = [&](int down, int right) {
    return padded.narrow(0, down, x.extent(0)).narrow(1, right, kWidth);
  };
  return shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * x;
}

Tensor two_kernels(const Tensor& x) { return softmax(x - x.mean(0, keepdims)); }

Tensor product(const Tensor& x) { return matmul(x, weight({kWidth, kWidth}, f32)); }

// Each row of x is a line of an image, with 32 channels.
Tensor convolution(const Tensor& x) {
  const Tensor image = x.reshape({x.extent(0), 32, kWidth / 32}).permute({1, 0, 2});
  return conv2d(image, weight({64, 32, 3, 3}, f32), {.padding = {1}});
}

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v) {
  const auto heads = [](const Tensor& x) {
    return x.reshape({x.extent(0), kHeads, kWidth / kHeads}).transpose(0, 1);
  };
  return attention(heads(q), heads(k), heads(v), {.causal = true}).transpose(0, 1).reshape(q.shape());
}

Tensor self_attention(const Tensor& x) { return attend(x, x, x); }

// GPT-2's, with bf16 weights around the attention and int8 weights in the feed-forward network.
Tensor transformer_layer(const Tensor& x) {
  const Tensors qkv = split(linear(layer_norm(x), weight({3 * kWidth, kWidth}, bf16)), 3, 1);
  const Tensor y = x + linear(attend(qkv[0], qkv[1], qkv[2]), weight({kWidth, kWidth}, bf16));
  const Tensor hidden = gelu_tanh(linear(layer_norm(y), int8_weight(4 * kWidth, kWidth)));
  return y + linear(hidden, int8_weight(kWidth, 4 * kWidth));
}

// The plait_threads of an export's header.
struct Threads {
  void (*parallel_for)(void* pool, int parts, void (*run)(void* job, int part), void* job);
  void* pool;
  int max_parts;
};

// What a caller's pool would do with two threads. The second spins briefly between kernels and then sleeps,
// as plait's own workers do.
class TwoThreads {
 public:
  TwoThreads() = default;
  TwoThreads(const TwoThreads&) = delete;
  TwoThreads& operator=(const TwoThreads&) = delete;
  ~TwoThreads() {
    set(State::closed);
    helper_.join();
  }

  Threads threads() { return {parallel_for, this, 2}; }

 private:
  enum class State : uint8_t { idle, offered, taken, closed };

  static void parallel_for(void* pool, int /*parts*/, void (*run)(void*, int), void* job) {
    auto& self = *static_cast<TwoThreads*>(pool);
    self.second_part_ = [=] { run(job, 1); };
    self.set(State::offered);
    run(job, 0);
    self.take_second_part();  // if the helper is late
    self.await_change(State::taken);
  }

  void serve() {
    for (State seen = state_; seen != State::closed; seen = state_) {
      if (seen == State::offered) {
        take_second_part();
      } else {
        await_change(seen);
      }
    }
  }

  void take_second_part() {
    if (State expected = State::offered; !state_.compare_exchange_strong(expected, State::taken)) return;
    second_part_();
    set(State::idle);
  }

  void set(State state) {
    state_ = state;
    state_.notify_all();
  }

  void await_change(State old) const {
    const Clock::time_point deadline = Clock::now() + std::chrono::microseconds(100);
    while (state_ == old && Clock::now() < deadline) {
    }
    state_.wait(old);
  }

  std::atomic<State> state_ = State::idle;
  std::function<void()> second_part_;
  std::thread helper_{&TwoThreads::serve, this};
};

struct Pair {
  Function function;
  size_t (*workspace_bytes)(int64_t rows);
  int (*call)(const float* x, float* y, int64_t rows, void* workspace, const Threads* threads);
};

const Pair& trace_and_export(Body body) {
  static std::map<Body, Pair> pairs;
  if (const auto known = pairs.find(body); known != pairs.end()) return known->second;
  const Function function =
      trace([&](const Tensors& in) { return Tensors{body(in[0])}; }, {{f32, {"rows", kWidth}}});
  // The loader knows a library by its path.
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() /
      ("plait-bench-" + std::to_string(getpid()) + "-" + std::to_string(pairs.size()));
  function.export_to(folder, "timed");
  void* library = dlopen((folder / "libtimed.so").c_str(), RTLD_NOW);
  std::filesystem::remove_all(folder);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const Pair pair{function,
                  reinterpret_cast<decltype(Pair::workspace_bytes)>(dlsym(library, "timed_workspace_bytes")),
                  reinterpret_cast<decltype(Pair::call)>(dlsym(library, "timed"))};
  return pairs.emplace(body, pair).first->second;
}

// Of one call. Calls are repeated for a millisecond, after one that wakes the threads and fills the caches.
template <class Call>
double seconds_of(Call call) {
  call();
  const Clock::time_point start = Clock::now();
  int64_t calls = 0;
  std::chrono::duration<double> elapsed{};
  for (int64_t batch = 1; elapsed < std::chrono::milliseconds(1); batch = calls) {
    for (int64_t done = 0; done < batch; ++done) call();
    calls += batch;
    elapsed = Clock::now() - start;
  }
  return elapsed.count() / static_cast<double>(calls);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void exported(benchmark::State& state, Body body) {
  const int64_t rows = state.range(0);
  const auto thread_count = static_cast<int>(state.range(1));
  set_num_threads(thread_count);
  TwoThreads pool;
  const Threads threads = pool.threads();

  const Pair& pair = trace_and_export(body);
  const Tensor x = sin(arange(rows * kWidth, f32)).reshape({rows, kWidth}).eval();
  const Tensor expected = pair.function({x})[0];
  // The memory that the Function's own comes from, so that both have the same alignment and pages.
  const Tensor y = zeros_like(expected).eval();
  const Tensor workspace = zeros({pair.workspace_bytes(rows)}, u8).eval();
  const float* input = x.data<float>().data();
  auto* output = const_cast<float*>(y.data<float>().data());
  auto* space = const_cast<uint8_t*>(workspace.data<uint8_t>().data());

  const auto call_function = [&] { return pair.function({x}); };
  const auto call_export = [&] {
    return pair.call(input, output, rows, space, thread_count == 1 ? nullptr : &threads);
  };
  if (call_export() != 0 || !equal(y, expected)) return state.SkipWithError("the results differ");
  std::vector<double> of_export, of_function, ratios;
  for ([[maybe_unused]] auto iteration : state) {
    of_export.push_back(seconds_of(call_export));
    of_function.push_back(seconds_of(call_function));
    ratios.push_back(of_export.back() / of_function.back());
  }
  state.counters["export"] = median(of_export);
  state.counters["function"] = median(of_function);
  state.counters["ratio"] = median(ratios);
  // Other work on the machine disturbs this one less.
  state.counters["ratio_of_best"] = std::ranges::min(of_export) / std::ranges::min(of_function);
}

template <int64_t... kRows>
void with_rows(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgsProduct({{kRows...}, {1, 2}})->ArgNames({"rows", "threads"})->Iterations(41);
}

BENCHMARK_CAPTURE(exported, layer_norm, normalized)->Apply(with_rows<1, 64, 1024, 16384>);
BENCHMARK_CAPTURE(exported, stencil, stencil)->Apply(with_rows<1, 64, 1024, 16384>);
BENCHMARK_CAPTURE(exported, two_kernels, two_kernels)->Apply(with_rows<1, 64, 1024, 16384>);
BENCHMARK_CAPTURE(exported, matmul, product)->Apply(with_rows<1, 64, 1024>);
BENCHMARK_CAPTURE(exported, convolution, convolution)->Apply(with_rows<1, 64, 1024>);
BENCHMARK_CAPTURE(exported, attention, self_attention)->Apply(with_rows<1, 64, 1024>);
BENCHMARK_CAPTURE(exported, transformer_layer, transformer_layer)->Apply(with_rows<1, 64, 256>);

}  // namespace
}  // namespace plait::bench
