// Measures the errors in docs/figures.md, and fails if a function breaks its bound. ULP counts floats from
// the correctly rounded result. The next column is the error from the exact one, in the same unit.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/accuracy/measure.h"

namespace accuracy {
namespace {

constexpr const char* kUsage =
    "usage: plait_accuracy [--stride=N] [--samples=N] [FUNCTION...]\n"
    "  --stride=N   try every Nth f32 on unary functions (default 1: all of them)\n"
    "  --samples=N  random arguments for f64 and for binary functions (default 10000000)\n";

struct Options {
  uint32_t stride = 1;
  uint32_t samples = 10'000'000;
  std::vector<Function> selected;
};

bool parse_count(std::string_view argument, std::string_view prefix, uint32_t& count) {
  if (!argument.starts_with(prefix)) return false;
  const char* end = argument.data() + argument.size();
  const auto [stop, error] = std::from_chars(argument.data() + prefix.size(), end, count);
  return error == std::errc() && stop == end && count > 0;
}

std::optional<Options> parse_options(std::span<char* const> arguments) {
  Options options;
  for (const std::string_view argument : arguments) {
    if (parse_count(argument, "--stride=", options.stride) ||
        parse_count(argument, "--samples=", options.samples))
      continue;
    const auto function = std::ranges::find(functions(), argument, &Function::name);
    if (function == functions().end()) {
      std::fprintf(stderr, "plait_accuracy: '%s' is neither a valid option nor a function\n%s",
                   argument.data(), kUsage);
      return std::nullopt;
    }
    options.selected.push_back(*function);
  }
  if (options.selected.empty()) options.selected.assign(functions().begin(), functions().end());
  return options;
}

// Returns whether the bound holds.
bool print_cells(const Function& function, const WorstError& worst, int digits) {
  std::printf(" %.0f | %.2f | %.*g", worst.steps, std::max(worst.ulps, 0.5), digits, worst.x);
  if (function.arity == 2) std::printf(", %.*g", digits, worst.y);
  std::printf(" |");
  return worst.steps <= function.bound;
}

bool print_row(const Function& function, const Options& options) {
  const WorstError in_f32 =
      function.arity == 1 ? sweep_f32(function, options.stride) : sample<float>(function, options.samples);
  const WorstError in_f64 = sample<double>(function, options.samples);
  std::printf("| `%s` | %d |", std::string(function.name).c_str(), function.bound);
  const bool f32_holds = print_cells(function, in_f32, std::numeric_limits<float>::max_digits10);
  const bool f64_holds = print_cells(function, in_f64, std::numeric_limits<double>::max_digits10);
  std::puts(f32_holds && f64_holds ? "" : " **breaks its bound**");
  std::fflush(stdout);
  return f32_holds && f64_holds;
}

}  // namespace
}  // namespace accuracy

int main(int argc, char** argv) {
  const auto options = accuracy::parse_options({argv + 1, argv + argc});
  if (!options) return 2;
  std::puts("| Function | Bound | f32 ULP | from exact | at | f64 ULP | from exact | at |");
  std::puts("|---|--:|--:|--:|---|--:|--:|---|");
  bool all_hold = true;
  for (const accuracy::Function& function : options->selected)
    all_hold &= accuracy::print_row(function, *options);
  return all_hold ? 0 : 1;
}
