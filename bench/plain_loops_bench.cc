// Times loops of tiny steps, written as plain C++ loops over tensors: recording, planning and running them.
// An op is one call of an operator or a function that gives a tensor, or of `set`.
#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace plait::bench {
namespace {

void report_time_per_op(benchmark::State& state, int steps, int ops_per_step) {
  using Counter = benchmark::Counter;
  const auto seconds_each = Counter::kIsIterationInvariantRate | Counter::kInvert;
  state.counters["per_op"] = Counter(steps * ops_per_step, seconds_each);
  state.counters["per_step"] = Counter(steps, seconds_each);
}

// The first call compiles, and is not timed.
template <class Loop>
void time_loop(benchmark::State& state, int steps, int ops_per_step, Loop loop) {
  loop();
  for ([[maybe_unused]] auto iteration : state) loop();
  report_time_per_op(state, steps, ops_per_step);
}

// One section of an IIR filter, on 8 channels.
void plain_biquad(benchmark::State& state) {
  constexpr int kSamples = 4800;
  const Tensor x = randn({kSamples, 8}).eval();
  time_loop(state, kSamples, 11, [&] {
    Tensor out = zeros_like(x), s1 = zeros({8}, f32), s2 = s1;
    for (int t = 0; t < kSamples; ++t) {
      const Tensor v = x[t];
      const Tensor y = 0.2 * v + s1;
      s1 = 0.4 * v + 0.37 * y + s2;
      s2 = 0.2 * v - 0.2 * y;
      out.set(t, y);
    }
    out.eval();
  });
}

// This is 12 ops.
Tensor lorenz_slope(const Tensor& s) {
  const Tensor x = s[0], y = s[1], z = s[2];
  return stack({10 * (y - x), x * (28 - z) - y, x * y - 8.0 / 3 * z});
}

// One trajectory, by the classical Runge-Kutta method.
void plain_lorenz(benchmark::State& state) {
  constexpr int kSteps = 1000;
  constexpr double kStep = 0.005;
  const Tensor start = randn({3}, f64).eval();
  time_loop(state, kSteps, 4 * 12 + 13, [&] {
    Tensor s = start;
    for (int step = 0; step < kSteps; ++step) {
      const Tensor k1 = lorenz_slope(s);
      const Tensor k2 = lorenz_slope(s + kStep / 2 * k1);
      const Tensor k3 = lorenz_slope(s + kStep / 2 * k2);
      const Tensor k4 = lorenz_slope(s + kStep * k3);
      s = s + kStep / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    }
    s.eval();
  });
}

// Tracks a position and a velocity in the plane, from one measurement at each step.
void plain_kalman(benchmark::State& state) {
  constexpr int kSteps = 1000;
  const Tensor measurements = randn({kSteps}, f64).eval();
  const Tensor motion = (eye(4, f64) + 0.1 * roll(eye(4, f64), 2, 1)).eval();
  const Tensor noise = (0.01 * eye(4, f64)).eval();
  const Tensor sensor = tensor({1.0, 0.5, 0.0, 0.0}).eval();
  time_loop(state, kSteps, 19, [&] {
    Tensor x = zeros({4}, f64), p = eye(4, f64), track = zeros({kSteps, 4}, f64);
    for (int t = 0; t < kSteps; ++t) {
      x = matmul(motion, x);
      p = matmul(matmul(motion, p), motion.t()) + noise;
      const Tensor spread = matmul(p, sensor);
      const Tensor gain = spread / (matmul(sensor, spread) + 0.25);
      x = x + gain * (measurements[t] - matmul(sensor, x));
      p = p - gain.unsqueeze(1) * matmul(sensor, p);
      track.set(t, x);
    }
    track.eval();
  });
}

BENCHMARK(plain_biquad)->Unit(benchmark::kMillisecond);
BENCHMARK(plain_lorenz)->Unit(benchmark::kMillisecond);
BENCHMARK(plain_kalman)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace plait::bench
