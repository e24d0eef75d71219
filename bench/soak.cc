// usage: plait_soak [EVALUATIONS]
// Evaluates varied programs as a long-running process would, and fails unless resident memory levels off.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <random>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <plait/plait.h>

namespace plait::bench {
namespace {

constexpr int64_t kDefaultEvaluations = 200'000;
constexpr int64_t kSamples = 20;
constexpr int64_t kMaxExtent = 256;
// One evaluation in so many has a structure of its own. The others share a few, with ever other extents.
constexpr int64_t kNovelPeriod = 10;
constexpr int64_t kCommonStructures = 100;
constexpr double kMostGrowth = 0.03;

using Op = Tensor (*)(const Tensor& x, const Tensor& other, double number);

constexpr auto kOps = std::to_array<Op>({
    [](const Tensor& x, const Tensor& y, double) { return x + y; },
    [](const Tensor& x, const Tensor& y, double) { return x * y; },
    [](const Tensor& x, const Tensor& y, double) { return maximum(x, y); },
    [](const Tensor& x, const Tensor& y, double c) { return where(x > c, x, y); },
    [](const Tensor& x, const Tensor&, double c) { return x * c; },
    [](const Tensor& x, const Tensor&, double c) { return c - x; },
    [](const Tensor& x, const Tensor&, double) { return abs(x); },
    [](const Tensor& x, const Tensor&, double) { return tanh(x); },
    [](const Tensor& x, const Tensor&, double) { return x.flip(0); },
    [](const Tensor& x, const Tensor& y, double) { return x - y.max(1, keepdims); },
    [](const Tensor& x, const Tensor& y, double) { return x + y[0]; },
    [](const Tensor& x, const Tensor& y, double) {
      Tensor updated = x;
      updated.set(-1, y[0]);
      return updated;
    },
});

class Process {
 public:
  void evaluate_one(int64_t number) {
    const bool is_novel = number % kNovelPeriod == 0;
    const Tensor result = record(is_novel ? kCommonStructures + number : below(kCommonStructures));
    switch (number % 7) {
      case 0:
        result.to_vector<float>();
        break;
      case 1:
        result.copy_to(std::span(destination_).first(result.numel()));
        break;
      case 2:
        average_ += 0.01 * (tanh(result.eval()).mean(0).mean() - average_);  // a state that is seldom read
        break;
      default:
        recent_[below(std::ssize(recent_))] = result.eval();  // dies at some later time
    }
  }

  void finish() const {
    if (!(abs(average_).max().item<float>() <= 1)) throw std::runtime_error("the running average is wrong");
  }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  Tensor record(int64_t structure) {
    const int64_t rows = 1 + below(kMaxExtent);
    const int64_t columns = 1 + below(kMaxExtent);
    const auto window = [&] { return data_.narrow(0, below(kMaxExtent), rows).narrow(1, 0, columns); };
    std::mt19937 choices(structure);
    Tensors values = {window(), window()};
    for (auto steps = 4 + choices() % 3; steps > 0; --steps) {
      const Op op = kOps[choices() % kOps.size()];
      const double number = static_cast<double>(below(1000)) / 1000;
      values.push_back(op(values.back(), values[choices() % values.size()], number));
    }
    return values.back();
  }

  std::mt19937 random_;
  Tensor data_ = sin(arange(2 * kMaxExtent * kMaxExtent, f32)).reshape({-1, kMaxExtent}).eval();
  Tensor average_ = zeros({4096});
  std::array<Tensor, 16> recent_;
  std::vector<float> destination_ = std::vector<float>(kMaxExtent * kMaxExtent);
};

double resident_mebibytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages))
    throw std::runtime_error("cannot read /proc/self/statm");
  return static_cast<double>(resident_pages * sysconf(_SC_PAGESIZE)) / (1 << 20);
}

// The first half of the run is for the caches to fill.
bool soak(int64_t evaluations) {
  Process process;
  std::vector<double> resident;
  std::puts("evaluations  resident MiB  plans built  kernels compiled or loaded");
  for (int64_t done = 0, sample = 1; sample <= kSamples; ++sample) {
    while (done < evaluations * sample / kSamples) process.evaluate_one(done++);
    resident.push_back(resident_mebibytes());
    const Counters totals = counters();
    std::printf("%11" PRId64 "  %12.1f  %11" PRId64 "  %26" PRId64 "\n", done, resident.back(),
                totals.plans_built, totals.kernels_compiled + totals.disk_cache_hits);
    std::fflush(stdout);
  }
  process.finish();
  const auto middle = resident.begin() + kSamples / 2;
  const double growth =
      *std::max_element(middle, resident.end()) / *std::max_element(resident.begin(), middle) - 1;
  std::printf("The peak changed by %+.1f%% in the second half, and may grow by %.0f%%.\n", 100 * growth,
              100 * kMostGrowth);
  return growth <= kMostGrowth;
}

int64_t parse_count(std::span<char*> arguments) {
  if (arguments.empty()) return kDefaultEvaluations;
  const std::string_view text = arguments.front();
  int64_t count = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), count);
  if (arguments.size() > 1 || parsed.ptr != text.end() || count < kSamples)
    throw std::invalid_argument("usage: plait_soak [EVALUATIONS], which are at least 20");
  return count;
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) try {
  return plait::bench::soak(plait::bench::parse_count({argv + 1, argv + argc})) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
