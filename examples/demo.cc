// Runs a small pipeline on a .npy file, and shows what plait makes of it. tools/demo builds and calls this.
//
// usage: plait_demo [--time | --result | --ir] [FILE.npy]
// By default it explains the pipeline's kernels. --time prints the microseconds, kernels and allocated bytes
// of a warm call, --result the input and the result, and --ir the recorded graph and the Kernel IR.
#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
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

void show_kernels(const Tensor& input) {
  std::cout << "== Pipeline: standardize the last axis of " << input.dtype() << input.shape()
            << ", clip, softmax ==\n";
  std::cout << plait::explain(pipeline(input));
}

void show_result(const Tensor& input) {
  std::cout << "== Input ==\n" << input << "\n\n== Result ==\n" << pipeline(input).eval() << '\n';
}

void show_ir(const Tensor& input) {
  const Tensor result = pipeline(input);
  std::cout << "== Graph ==\n" << plait::dump(result) << '\n';
  std::cout << "== Kernel IR ==\n" << plait::dump(result, plait::Stage::kernels);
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
  auto* action = show_kernels;
  for (const auto& [option, chosen] : {std::pair<std::string, decltype(action)>("--time", measure),
                                       {"--result", show_result},
                                       {"--ir", show_ir}}) {
    if (action == show_kernels && std::erase(files, option) > 0) action = chosen;
  }
  if (files.size() > 1 || (!files.empty() && files[0].starts_with("--"))) {
    std::cerr << "usage: plait_demo [--time | --result | --ir] [FILE.npy]\n";
    return 2;
  }
  try {
    action(files.empty() ? built_in_input() : load_input(files[0]));
  } catch (const std::exception& error) {
    std::cerr << "demo: " << error.what() << '\n';
    return 1;
  }
}
