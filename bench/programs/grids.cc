// Partial differential equations on regular grids.
#include <array>

#include "bench/programs/source.h"

namespace plait::bench {
namespace {

// Heat in a periodic box. Some cells are held at 0.5, and the first plane at 1.
Tensors diffusion3d(const Tensors& in, Loops loops) {
  const Tensor& is_held = in[1];
  return {iterate(loops, 20, in[0], [&](const Tensor& heat) {
    const Tensor box = pad(heat, 1, PadMode::wrap);
    const Tensor around = box[{kAfter, kInner, kInner}] + box[{kBefore, kInner, kInner}] +
                          box[{kInner, kAfter, kInner}] + box[{kInner, kBefore, kInner}] +
                          box[{kInner, kInner, kAfter}] + box[{kInner, kInner, kBefore}];
    Tensor next = where(is_held, 0.5, heat + 0.1 * (around - 6 * heat));
    next.set(0, 1.0);
    return next;
  })};
}

// One step of a conserved quantity on a periodic grid, given its fluxes along x and y.
Tensor lax_friedrichs(const Tensor& q, const Tensor& flux_x, const Tensor& flux_y, const Tensor& dt) {
  const Tensor average = 0.25 * (roll(q, 1, 0) + roll(q, -1, 0) + roll(q, 1, 1) + roll(q, -1, 1));
  const Tensor outflow = roll(flux_x, -1, 1) - roll(flux_x, 1, 1) + roll(flux_y, -1, 0) - roll(flux_y, 1, 0);
  return average - 0.5 * dt * outflow;
}

// The state is the depth and two momenta. The fastest wave sets the length of each step.
Tensors shallow_water(const Tensors& in, Loops loops) {
  constexpr double kGravity = 9.81;
  const Tensors at_rest = {in[0], zeros_like(in[0]), zeros_like(in[0])};
  return iterate(loops, 40, at_rest, [&](const Tensors& state) -> Tensors {
    const Tensor &depth = state[0], &mx = state[1], &my = state[2];
    const Tensor vx = mx / depth, vy = my / depth;
    const Tensor pressure = kGravity / 2 * depth * depth;
    const Tensor dt = 0.2 / max(maximum(abs(vx), abs(vy)) + sqrt(kGravity * depth));
    return {lax_friedrichs(depth, mx, my, dt), lax_friedrichs(mx, mx * vx + pressure, mx * vy, dt),
            lax_friedrichs(my, my * vx, my * vy + pressure, dt)};
  });
}

// The five-point operator of Poisson's equation, for the points inside a grid's border.
Tensor poisson(const Tensor& inside, const Tensor& grid) {
  return 4 * inside - grid[{kAfter, kInner}] - grid[{kBefore, kInner}] - grid[{kInner, kAfter}] -
         grid[{kInner, kBefore}];
}

// Conjugate gradients, with zeros on the border.
Tensors cg_poisson(const Tensors& in, Loops loops) {
  const Tensor& load = in[0];
  const Tensors start = {zeros_like(load), load, load, sum(load * load)};
  const Tensors end = iterate(loops, 100, start, [](const Tensors& state) -> Tensors {
    const Tensor &solution = state[0], &residual = state[1], &direction = state[2], &error = state[3];
    const Tensor response = poisson(direction, pad(direction, 1));
    const Tensor length = error / sum(direction * response);
    const Tensor next_residual = residual - length * response;
    const Tensor next_error = sum(next_residual * next_residual);
    return {solution + length * direction, next_residual, next_residual + next_error / error * direction,
            next_error};
  });
  return {end[0]};
}

// Two sweeps of red-black Gauss-Seidel. A colour is two of the four lattices of every other row and column.
Tensor relax(Tensor u, const Tensor& load) {
  constexpr std::array<std::pair<int, int>, 4> kLattices = {{{1, 1}, {2, 2}, {1, 2}, {2, 1}}};
  const int64_t border = u.size(0) - 1;
  const auto lines = [&](int first, int shift = 0) { return Slice(first + shift, border + shift, 2); };
  for (int sweep = 0; sweep < 2; ++sweep) {
    for (const auto& [row, column] : kLattices) {
      const Slice rows = lines(row), columns = lines(column);
      const Tensor around = u[{lines(row, 1), columns}] + u[{lines(row, -1), columns}] +
                            u[{rows, lines(column, 1)}] + u[{rows, lines(column, -1)}];
      u.set({rows, columns}, 0.25 * (around + load[{rows, columns}]));
    }
  }
  return u;
}

Tensor coarsen(const Tensor& x, int axis) {
  return 0.5 * x.slice(axis, 0, -2, 2) + x.slice(axis, 1, -1, 2) + 0.5 * x.slice(axis, 2, none, 2);
}

// Bilinear interpolation, onto a grid with half the spacing.
Tensor refine(const Tensor& coarse) {
  const Slice even(0, none, 2), odd(1, none, 2);
  const int64_t side = 2 * coarse.size(0) - 1;
  Tensor fine = zeros({side, side}, coarse.dtype());
  fine.set({even, even}, coarse);
  fine.set({odd, even}, 0.5 * (coarse[Slice(1)] + coarse[Slice(none, -1)]));
  fine.set({kAll, odd}, 0.5 * (fine[{kAll, Slice(2, none, 2)}] + fine[{kAll, Slice(0, -2, 2)}]));
  return fine;
}

Tensor v_cycle(Tensor u, const Tensor& load) {
  constexpr int64_t kCoarsestSide = 9;
  u = relax(std::move(u), load);
  if (u.size(0) <= kCoarsestSide) return u;
  const Tensor residual = load[{kInner, kInner}] - poisson(u[{kInner, kInner}], u);
  const Tensor coarse_load = pad(coarsen(coarsen(residual, 0), 1), 1);
  return relax(u + refine(v_cycle(zeros_like(coarse_load), coarse_load)), load);
}

Tensors multigrid(const Tensors& in, Loops loops) {
  const Tensor& load = in[0];
  return {iterate(loops, 2, zeros_like(load), [&](Tensor u) { return v_cycle(std::move(u), load); })};
}

}  // namespace

std::vector<Source> grid_sources() {
  return {
      {"diffusion3d", diffusion3d, {{{96, 96, 96}, f64}, {{96, 96, 96}, boolean}}},
      {"shallow_water", shallow_water, {{{384, 384}, f64}}},
      {"cg_poisson", cg_poisson, {{{384, 384}, f64}}},
      {"multigrid", multigrid, {{{513, 513}, f64}}},
  };
}

}  // namespace plait::bench
