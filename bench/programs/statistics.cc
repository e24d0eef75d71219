// Finance and statistics.
#include <cmath>

#include "bench/programs/source.h"

namespace plait::bench {
namespace {

// By Monte Carlo, the price of a one-year call at 100 that is knocked out, smoothly, near 140. The market is
// the spot, the volatility and the rate. The second result is the price's derivatives by those. They are
// scaled and shifted, so that one relative tolerance covers the sampling error of all three.
Tensors barrier_greeks(const Tensors& in, Loops /*loops*/) {
  constexpr int64_t kPaths = 100'000, kSteps = 64;
  constexpr double kDt = 1.0 / kSteps;
  const Tensor shocks = randn(random_key(1), {kPaths, kSteps}, f32);
  const Loss price = [&](const Tensors& at) {
    const Tensor spot = at[0][0], volatility = at[0][1], rate = at[0][2];
    const Tensor returns = (rate - 0.5 * square(volatility)) * kDt + volatility * std::sqrt(kDt) * shocks;
    const Tensor paths = spot * exp(cumsum(returns, 1));
    const Tensor survival = 0.5 + 0.5 * tanh((140 - paths.max(1)) / 4);
    return exp(-rate) * mean(survival * maximum(paths[{kAll, -1}] - 100, 0.0));
  };
  const auto [value, gradients] = value_and_grad(price, in);
  const Tensor& greeks = gradients[0];
  return {value, stack({100 * greeks[0], greeks[1], greeks[2]}) + 10};
}

// Five order statistics, read from a whole sort.
Tensors quantiles(const Tensors& in, Loops /*loops*/) {
  const Tensor sorted = sort(in[0]);
  const auto last = static_cast<double>(sorted.size(0) - 1);
  Tensors picked;
  for (const double share : {0.01, 0.05, 0.5, 0.95, 0.99})
    picked.push_back(sorted[static_cast<int64_t>(share * last)]);
  return {stack(picked)};
}

// Counts in equal bins, from the least sample to the greatest.
Tensors equal_bins(const Tensors& in, Loops /*loops*/) {
  constexpr int kBins = 200;
  const Tensor& samples = in[0];
  const Tensor least = min(samples), greatest = max(samples);
  const Tensor bin = minimum(((samples - least) / (greatest - least) * kBins).astype(i32), kBins - 1);
  return {scatter_add(zeros({kBins}, i32), bin, ones_like(bin))};
}

Tensor radial_kernel(const Tensor& rows, const Tensor& columns) {
  return exp(-5 * sum(square(rows.unsqueeze(1) - columns.unsqueeze(0)), -1));
}

// The posterior mean at new points.
Tensors gaussian_process(const Tensors& in, Loops /*loops*/) {
  using enum linalg::Triangle;
  const Tensor &points = in[0], &observed = in[1], &queries = in[2];
  const Tensor factor = linalg::cholesky(radial_kernel(points, points) + 0.1 * eye(points.size(0), f64));
  const Tensor halfway = linalg::solve_triangular(factor, observed, lower);
  return {matmul(radial_kernel(queries, points), linalg::solve_triangular(factor.t(), halfway, upper))};
}

// The variances along the first four principal axes.
Tensors pca(const Tensors& in, Loops /*loops*/) {
  const Tensor centred = in[0] - in[0].mean(0);
  const Tensor covariance = matmul(centred.t(), centred) / (centred.size(0) - 1);
  return {linalg::eigvalsh(covariance).flip(0).narrow(0, 0, 4)};
}

}  // namespace

std::vector<Source> statistics_sources() {
  return {
      {"barrier_greeks", barrier_greeks, {{{3}}}},
      {"quantiles", quantiles, {{{1'000'000}}}},
      {"histogram", equal_bins, {{{4'000'000}}}},
      {"gaussian_process", gaussian_process, {{{256, 3}, f64}, {{256}, f64}, {{1000, 3}, f64}}},
      {"pca", pca, {{{20'000, 64}, f64}}},
  };
}

}  // namespace plait::bench
