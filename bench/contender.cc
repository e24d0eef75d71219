// plait's side of bench/compare. It obeys the commands that comparison/contender.py describes.
#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/workloads.h"

namespace plait::bench {
namespace {

class Contender {
 public:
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
    } else if (command == "save") {
      out << save(read<std::string>(in));
    } else if (command == "footprint") {
      const Footprint used = footprint(*workload_, inputs_);
      out << used.kernels << ' ' << used.extra_bytes;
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

  // As JSON: each workload's name, and the shapes of its inputs.
  static void list(std::ostream& out) {
    const char* separator = "{";
    for (const Workload& workload : workloads()) {
      out << separator << '"' << workload.name << "\": [";
      for (size_t i = 0; i < workload.cpu_shapes.size(); ++i)
        out << (i > 0 ? ", " : "") << workload.cpu_shapes[i];
      separator = "], ";
    }
    out << "]}";
  }

  void load(const std::string& name) {
    const auto found = std::ranges::find(workloads(), name, &Workload::name);
    if (found == workloads().end()) throw std::runtime_error("unknown workload " + name);
    workload_ = &*found;
    inputs_.clear();
    for (size_t i = 0; i < workload_->cpu_shapes.size(); ++i)
      inputs_.push_back(load_npy(file_name("input", i)));
  }

  double seconds_of_a_call() const {
    const auto start = std::chrono::steady_clock::now();
    workload_->run(inputs_);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double median_seconds(double budget) const {
    constexpr size_t kWarmUps = 3, kFewestCalls = 5;
    for (size_t i = 0; i < kWarmUps; ++i) seconds_of_a_call();
    std::vector<double> times;
    while (times.size() < kFewestCalls || budget > 0) budget -= times.emplace_back(seconds_of_a_call());
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  size_t save(const std::string& stem) const {
    const Tensors results = workload_->run(inputs_);
    for (size_t i = 0; i < results.size(); ++i) save_npy(file_name(stem, i), results[i]);
    return results.size();
  }

  const Workload* workload_ = nullptr;
  Tensors inputs_;
};

}  // namespace
}  // namespace plait::bench

int main() {
  try {
    // The compiler's own start-up is no part of a workload's first call.
    cos(plait::from_vector(std::vector<float>(100, 1), {100})).max().eval();
    std::cout << "plait\n" << std::flush;

    plait::bench::Contender contender;
    for (std::string command; std::cin >> command;) {
      contender.obey(command, std::cin, std::cout);
      std::cout << '\n' << std::flush;
    }
  } catch (const std::exception& error) {
    std::cerr << "plait_contender: " << error.what() << '\n';
    return 1;
  }
}
