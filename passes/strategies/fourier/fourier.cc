// The launch of a Fourier transform. A task takes some lines: it computes their operand into memory of its
// own, transforms them there, and computes the epilogue from the results.
#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "passes/cost/traffic.h"
#include "passes/strategies/fourier/limits.h"
#include "passes/strategies/fourier/line_transform.h"
#include "passes/strategies/fourier/transform_nest.h"

namespace plait::passes {
namespace {

// In additions, for each real number: to move it into the task's memory and out again, and for each halving
// of the length.
constexpr double kCostOfMoving = 12;
constexpr double kCostOfALevel = 3;

}  // namespace

std::optional<NestPlan> plan_fourier(const Nest& nest, const Request& request) {
  const TransformNest transform = take_apart(nest, *request.ordering->node, request.sizes);
  const ir::Fourier& fourier = transform.fourier;
  TransformKernel kernel = (request.target.is_gpu() ? lower_gpu_transform : lower_cpu_transform)(
      transform, request.target, request.sizes);

  NestPlan plan{.memories = nest.memories};
  ir::Launch& launch = plan.add(std::move(kernel.lowered), absl::StrCat("fourier_", fourier.length, "_",
                                                                        std::string(name(transform.dtype))))
                           .launch;
  const int64_t staged = staged_length(fourier);
  const bool convolves = staged != complex_length(fourier);
  double cost =
      (kCostOfMoving + kCostOfALevel * std::log2(staged) * (convolves ? 4 : 1)) * (is_real(fourier) ? 1 : 2);
  for (const Nest::Value& value : transform.nest.values) cost += cost_of(transform.nest, value);
  launch.work = transform.count(transform.over_lines()) * fourier.length;
  launch.cost_per_element = static_cast<int>(cost);
  launch.bytes_read = bytes_read(transform.nest);
  launch.bytes_written = bytes_written(transform.nest);
  const std::vector<int> radices = radices_of(staged);
  launch.schedule =
      absl::StrCat("a transform of length ", fourier.length,
                   convolves ? absl::StrCat(" as a convolution of length ", staged) : "",
                   radices.empty() ? "" : " by radices ", absl::StrJoin(radices, ", "), ", ", kernel.summary);
  return plan;
}

}  // namespace plait::passes
