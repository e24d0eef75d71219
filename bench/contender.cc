// plait's side of bench/compare and bench/compare-programs. It obeys the commands that
// comparison/contender.py describes.
#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "bench/cuda_libraries.h"
#include "bench/programs.h"
#include "bench/workloads.h"

namespace plait::bench {
namespace {

class Contender {
 public:
  explicit Contender(Device device) : device_(device) {}

  // Reads the command's argument from `in`, and writes its reply to `out`.
  void obey(const std::string& command, std::istream& in, std::ostream& out) {
    if (command == "list") {
      list(out);
    } else if (command == "load") {
      load(read<std::string>(in));
      out << seconds_of_a_call();
    } else if (workload_ == nullptr) {
      throw std::runtime_error("expected list or load, not " + command);
    } else if (command == "time") {
      out << median_seconds(read<double>(in));
    } else if (command == "least") {
      out << least_seconds(read<double>(in));
    } else if (command == "queue") {
      out << queued_seconds();
    } else if (command == "save") {
      out << save(read<std::string>(in));
    } else if (command == "compiled") {
      out << counters().kernels_compiled;
    } else if (command == "footprint") {
      const Footprint used = footprint(*workload_, inputs_);
      out << used.kernels << ' ' << used.extra_bytes << ' ' << workload_->bytes_read(inputs_) << ' '
          << used.result_bytes;
    } else {
      throw std::runtime_error("unknown command " + command);
    }
  }

 private:
  template <class T>
  static T read(std::istream& in) {
    T value{};
    if (!(in >> value)) throw std::runtime_error("a command lacks its argument");
    return value;
  }

  static std::string file_name(const std::string& stem, size_t index) {
    return stem + std::to_string(index) + ".npy";
  }

  void list(std::ostream& out) const {
    const char* separator = "[";
    for (const Workload& workload : workloads(device_)) {
      out << std::exchange(separator, ", ") << R"({"name": ")" << workload.name << R"(", "group": ")"
          << name_of(workload.group) << R"(", "inputs": [)";
      const char* comma = "";
      for (const Input& input : workload.inputs) {
        out << std::exchange(comma, ", ") << R"({"shape": )" << input.shape << R"(, "dtype": ")"
            << input.dtype << R"(", "bound": )" << input.bound << '}';
      }
      out << "]}";
    }
    out << ']';
  }

  const Workload& named(const std::string& name) const {
    for (const auto* catalog : {&workloads(device_), &whole_programs()}) {
      const auto found = std::ranges::find(*catalog, name, &Workload::name);
      if (found != catalog->end()) return *found;
    }
    throw std::runtime_error("unknown workload " + name);
  }

  void load(const std::string& name) {
    workload_ = &named(name);
    inputs_.clear();
    for (const Input& input : workload_->inputs) {
      const Tensor elements = load_npy(file_name("input", inputs_.size())).to(device_);
      const int64_t count = zeros(input.shape).numel();
      const Tensor repeated = count == elements.numel()
                                  ? elements
                                  : copy(tile(elements, {count / elements.numel() + 1})[Slice(none, count)]);
      inputs_.push_back(repeated.reshape(input.shape));
    }
    synchronize(device_);
  }

  double seconds_of_calls(int count) const {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < count; ++call) workload_->run(inputs_);
    synchronize(device_);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double seconds_of_a_call() const { return seconds_of_calls(1); }

  // The host runs ahead, so this is the device's time, unless the host is the slower of the two.
  double queued_seconds() const {
    constexpr int kCalls = 50;
    return std::min({seconds_of_calls(kCalls), seconds_of_calls(kCalls), seconds_of_calls(kCalls)}) / kCalls;
  }

  double median_seconds(double budget) const {
    constexpr size_t kWarmUps = 3, kFewestCalls = 5;
    for (size_t i = 0; i < kWarmUps; ++i) seconds_of_a_call();
    std::vector<double> times;
    while (times.size() < kFewestCalls || budget > 0) budget -= times.emplace_back(seconds_of_a_call());
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  double least_seconds(double budget) const {
    std::vector<double> times;
    while (times.empty() || budget > 0) budget -= times.emplace_back(seconds_of_a_call());
    return std::ranges::min(times);
  }

  size_t save(const std::string& stem) const {
    const Tensors results = workload_->run(inputs_);
    constexpr int64_t kSample = 1 << 20;
    for (size_t i = 0; i < results.size(); ++i) {
      const Slice sample(none, none, results[i].numel() / kSample | 1);
      const Tensor kept = device_ == cpu ? results[i] : results[i].flatten()[sample];
      save_npy(file_name(stem, i), kept.dtype() == bf16 ? kept.astype(f32) : kept);
    }
    return results.size();
  }

  Device device_;
  const Workload* workload_ = nullptr;
  Tensors inputs_;
};

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  try {
    const plait::Device device =
        argc > 1 && std::string(argv[1]) == "cuda" ? plait::cuda_device() : plait::cpu;
    // The compiler's own start-up is no part of a workload's first call.
    cos(plait::from_vector(std::vector<float>(100, 1), {100}).to(device)).max().item<float>();
    const std::string libraries =
        device == plait::cpu ? "" : " with " + plait::bench::describe_cuda_libraries(device);
    std::cout << "plait" << libraries << '\n' << std::flush;

    plait::bench::Contender contender(device);
    for (std::string command; std::cin >> command;) {
      contender.obey(command, std::cin, std::cout);
      std::cout << '\n' << std::flush;
    }
  } catch (const std::exception& error) {
    std::cerr << "plait_contender: " << error.what() << '\n';
    return 1;
  }
}
