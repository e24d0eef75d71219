// Runs a small pipeline on a .npy file, and shows what plait makes of it. tools/demo builds and calls this.
//
// usage: plait_demo [--time] [FILE.npy]
// With --time it prints only the microseconds, kernels and allocated bytes of a warm call.
#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <plait/plait.h>

namespace {

using plait::keepdims;
using plait::Tensor;

// Standardizes along the last axis, clips outliers, and turns each row into weights that sum to one. Every
// line reads as if it made an array, but nothing runs until the result is needed.
Tensor pipeline(const Tensor& input) {
  const Tensor x = input.dtype() == plait::f64 ? input : input.astype(plait::f32);
  const Tensor centered = x - x.mean(-1, keepdims);
  const Tensor scores = centered * rsqrt(square(centered).mean(-1, keepdims) + 1e-12);
  const Tensor weights = exp(clip(scores, -3, 3));
  return weights / weights.sum(-1, keepdims);
}

Tensor built_in_input() {
  const Tensor frequencies = plait::linspace(1, 8, 2048).unsqueeze(1);
  return sin(frequencies * plait::linspace(0, 6.28, 1024)).eval();
}

Tensor load_input(const std::string& path) {
  const Tensor input = plait::load_npy(path);
  if (input.numel() == 0) throw std::runtime_error(path + ": the array has no elements");
  return input.ndim() == 0 ? input.unsqueeze(0) : input;
}

void show(const Tensor& input) {
  const Tensor result = pipeline(input);
  std::cout << "== Input: " << input.dtype() << input.shape() << " ==\n" << input << "\n\n";
  std::cout << "== Graph: standardize the last axis, clip, softmax ==\n" << plait::dump({result}) << '\n';
  std::cout << "== Kernels ==\n" << plait::dump({result}, plait::Stage::kernels) << '\n';
  std::cout << "== Result: " << result.dtype() << result.shape() << " ==\n" << result.eval() << '\n';
}

void measure(const Tensor& input) {
  using Clock = std::chrono::steady_clock;
  const plait::Counters before = plait::counters();
  pipeline(input).eval();  // compiles
  const plait::Counters cost = plait::counters() - before;

  std::vector<double> microseconds;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(300);
  while (microseconds.size() < 3 || Clock::now() < deadline) {
    const Clock::time_point start = Clock::now();
    pipeline(input).eval();
    microseconds.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(microseconds);
  std::cout << microseconds[microseconds.size() / 2] << ' ' << cost.kernels_launched << ' '
            << cost.bytes_allocated << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> files(argv + 1, argv + argc);
  const bool timing = std::erase(files, "--time") > 0;
  if (files.size() > 1 || (!files.empty() && files[0].starts_with("--"))) {
    std::cerr << "usage: plait_demo [--time] [FILE.npy]\n";
    return 2;
  }
  try {
    const Tensor input = files.empty() ? built_in_input() : load_input(files[0]);
    timing ? measure(input) : show(input);
  } catch (const std::exception& error) {
    std::cerr << "demo: " << error.what() << '\n';
    return 1;
  }
}
