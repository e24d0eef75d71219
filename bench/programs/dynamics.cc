// Trajectories, iterated maps, particles and rigid bodies.
#include "bench/programs/source.h"

namespace plait::bench {
namespace {

Tensor lorenz_velocity(const Tensor& points) {
  const Tensor x = points[{ellipsis, 0}], y = points[{ellipsis, 1}], z = points[{ellipsis, 2}];
  return stack({10 * (y - x), x * (28 - z) - y, x * y - 8.0 / 3 * z}, -1);
}

// The classical Runge-Kutta method.
Tensor lorenz_step(const Tensor& points) {
  constexpr double kDt = 0.005;
  const Tensor first = lorenz_velocity(points);
  const Tensor second = lorenz_velocity(points + kDt / 2 * first);
  const Tensor third = lorenz_velocity(points + kDt / 2 * second);
  const Tensor fourth = lorenz_velocity(points + kDt * third);
  return points + kDt / 6 * (first + 2 * second + 2 * third + fourth);
}

Tensors lorenz_rows(const Tensors& in, Loops loops) { return {iterate(loops, 100, in[0], lorenz_step)}; }

Tensors lorenz_single(const Tensors& in, Loops loops) { return {iterate(loops, 1000, in[0], lorenz_step)}; }

// For each point of a grid, how many of 200 steps its orbit stays within a radius of 2.
Tensors mandelbrot(const Tensors& in, Loops loops) {
  const Tensor c_real = in[0], c_imag = in[1].unsqueeze(1);
  const Tensor origin = zeros({c_imag.size(0), c_real.size(0)}, f64);
  const Tensors start = {origin, origin, zeros_like(origin, i32)};
  const Tensors end = iterate(loops, 200, start, [&](const Tensors& state) -> Tensors {
    const Tensor &re = state[0], &im = state[1], &steps = state[2];
    const Tensor is_bound = re * re + im * im < 4;
    return {where(is_bound, re * re - im * im + c_real, re), where(is_bound, 2 * re * im + c_imag, im),
            steps + is_bound.astype(i32)};
  });
  return {end[2]};
}

// The force on each atom of a periodic box, and the total energy, from all pairs within a cutoff.
Tensors lennard_jones(const Tensors& in, Loops /*loops*/) {
  constexpr double kBox = 12.1, kCutoff = 2.5;
  const Tensor direct = in[0].unsqueeze(1) - in[0].unsqueeze(0);
  const Tensor offset = direct - kBox * round(direct / kBox);
  const Tensor squared = sum(offset * offset, -1);
  const Tensor interacts = (squared > 0) & (squared < kCutoff * kCutoff);
  const Tensor over_r2 = where(interacts, 1 / where(interacts, squared, 1.0), 0.0);
  const Tensor over_r6 = pow(over_r2, 3);
  const Tensor strength = 24 * over_r6 * (2 * over_r6 - 1) * over_r2;
  return {sum(offset * strength.unsqueeze(-1), 1), sum(2 * over_r6 * (over_r6 - 1))};
}

// Takes each of many tensors of 3 x 3 into a frame of its own.
Tensors rotate_3x3(const Tensors& in, Loops /*loops*/) {
  const Tensor &frames = in[0], &tensors = in[1];
  return {matmul(matmul(frames, tensors), frames.transpose(1, 2))};
}

}  // namespace

std::vector<Source> dynamics_sources() {
  return {
      {"lorenz_rows", lorenz_rows, {{{10'000, 3}, f64}}},
      {"lorenz_single", lorenz_single, {{{3}, f64}}, /*has_tiny_steps=*/true},
      {"mandelbrot", mandelbrot, {{{512}, f64}, {{384}, f64}}},
      {"lennard_jones", lennard_jones, {{{1331, 3}, f64}}},
      {"rotate_3x3", rotate_3x3, {{{300'000, 3, 3}}, {{300'000, 3, 3}}}},
  };
}

}  // namespace plait::bench
