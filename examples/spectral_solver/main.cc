// An incompressible flow in a periodic square of side 2 pi, by the pseudo-spectral method. The state is the
// spectrum of the vorticity. Derivatives are products there, and the products of advection are taken on the
// grid.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <fstream>
#include <numbers>
#include <string_view>

#include <plait/plait.h>

#include "examples/models/support/command_line.h"

namespace {

namespace pl = plait;
namespace fft = plait::fft;
using pl::Tensor, std::numbers::pi;

constexpr const char* kUsage = R"(usage: plait_spectral_solver [OPTION]...
  --flow NAME           merger, of two vortices that turn anticlockwise, or cells, which only decay (merger)
  --grid COUNT          of points along each side (128)
  --viscosity NUMBER    (0.0005)
  --time NUMBER         at which to stop (12)
  --image FILE          also writes the vorticity as a PPM image
  --device NAME         cpu or cuda
)";

constexpr std::complex<double> kI(0, 1);
constexpr double kCellsPerStep = 0.5;  // that the fastest fluid of the start would cross

class Solver {
 public:
  Solver(int64_t grid, double viscosity, pl::Device device) : shape_{grid, grid}, viscosity_(viscosity) {
    const double spacing = 1 / static_cast<double>(grid);
    kx_ = fft::rfftfreq(grid, spacing, pl::f64, device);
    ky_ = fft::fftfreq(grid, spacing, pl::f64, device).unsqueeze(1);
    squares_ = square(kx_) + square(ky_);
    inverse_squares_ = where(squares_ > 0, 1 / squares_, 0);
    // The product of two waves below a third of the grid's frequency cannot alias to another such wave.
    is_resolved_ = 3 * maximum(abs(kx_), abs(ky_)) < grid - 0.5;
    pl::eval(kx_, ky_, squares_, inverse_squares_, is_resolved_);
  }

  // A periodic flow has no mean vorticity.
  Tensor spectrum_of(const Tensor& vorticity) const {
    return fft::rfft2(vorticity - vorticity.mean()) * is_resolved_;
  }
  Tensor on_grid(const Tensor& spectrum) const { return fft::irfft2(spectrum, shape_); }

  std::pair<Tensor, Tensor> velocity(const Tensor& spectrum) const {
    const Tensor stream_function = spectrum * inverse_squares_;
    return {on_grid(kI * ky_ * stream_function), on_grid(-kI * kx_ * stream_function)};
  }

  // The classical Runge-Kutta step for advection. Viscosity is integrated exactly, as a factor.
  Tensor step(const Tensor& now, double dt) const {
    const Tensor half_decay = exp(-viscosity_ * dt / 2 * squares_);
    const Tensor first = advection(now);
    const Tensor second = advection(half_decay * (now + dt / 2 * first));
    const Tensor third = advection(half_decay * now + dt / 2 * second);
    const Tensor fourth = advection(half_decay * (half_decay * now + dt * third));
    return half_decay * (half_decay * (now + dt / 6 * first) + dt / 3 * (second + third)) + dt / 6 * fourth;
  }

 private:
  Tensor advection(const Tensor& spectrum) const {
    const auto [u, v] = velocity(spectrum);
    return -fft::rfft2(u * on_grid(kI * kx_ * spectrum) + v * on_grid(kI * ky_ * spectrum)) * is_resolved_;
  }

  pl::Shape shape_;
  double viscosity_;
  Tensor kx_, ky_;  // wavenumbers along the columns and the rows
  Tensor squares_;  // of their lengths
  Tensor inverse_squares_;
  Tensor is_resolved_;
};

Tensor initial_vorticity(const std::string& flow, int64_t grid, pl::Device device) {
  const Tensor x = pl::arange(grid, pl::f64, device) * (2 * pi / static_cast<double>(grid));
  const Tensor y = x.unsqueeze(1);
  if (flow == "cells") return 2 * sin(x) * sin(y);
  if (flow != "merger") throw std::runtime_error("--flow is merger or cells");
  const auto vortex = [&](double centre) { return 3 * exp(-(square(x - centre) + square(y - pi)) / 0.25); };
  return vortex(pi - 0.75) + vortex(pi + 0.75);
}

void report(double time, const Solver& solver, const Tensor& spectrum) {
  const auto [u, v] = solver.velocity(spectrum);
  std::printf("time %-6g energy %.10f  enstrophy %.10f\n", time,
              (square(u) + square(v)).mean().item<double>() / 2,
              square(solver.on_grid(spectrum)).mean().item<double>() / 2);
}

// In both pictures y points up.
void draw(const Tensor& vorticity) {
  constexpr std::string_view kShades = " .:-=+*#%@";
  constexpr int64_t kRows = 32, kColumns = 64;
  const Tensor small = interpolate(vorticity.flip(0)[pl::newaxis][pl::newaxis], {kRows, kColumns});
  const Tensor levels =
      (small - small.min()) / maximum(small.max() - small.min(), 1e-30) * (kShades.size() - 1);
  int64_t count = 0;
  for (const int level : round(levels).astype(pl::i32).to_vector<int>()) {
    std::putchar(kShades[level]);
    if (++count % kColumns == 0) std::putchar('\n');
  }
}

// Red turns anticlockwise, and blue clockwise.
void write_image(const std::string& path, const Tensor& vorticity) {
  const Tensor level = vorticity.flip(0) / maximum(abs(vorticity).max(), 1e-30);
  const Tensor colours = pl::stack({1 - relu(-level), 1 - abs(level), 1 - relu(level)}, -1);
  const std::vector<uint8_t> bytes = round(255 * colours).astype(pl::u8).to_vector<uint8_t>();
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << level.size(1) << ' ' << level.size(0) << "\n255\n";
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

void solve(const models::CommandLine& line) {
  const auto grid = line.number<int64_t>("--grid", 128);
  const double viscosity = line.number("--viscosity", 5e-4), end = line.number("--time", 12.0);
  if (grid < 8 || grid > 8192) throw std::runtime_error("--grid is from 8 to 8192");
  if (!(viscosity >= 0 && viscosity <= 1e6 && end >= 0 && end <= 1e6))
    throw std::runtime_error("--viscosity and --time are from 0 to a million");
  const pl::Device device = line.placement().device;

  const Solver solver(grid, viscosity, device);
  Tensor spectrum =
      solver.spectrum_of(initial_vorticity(line.text("--flow").value_or("merger"), grid, device)).eval();
  report(0, solver, spectrum);

  const auto [u, v] = solver.velocity(spectrum);
  const double cells = end * hypot(u, v).max().item<double>() * static_cast<double>(grid) / (2 * pi);
  const double steps = std::max(std::ceil(cells / kCellsPerStep), 1.0);
  const auto advance = [&](const Tensor& /*i*/, const Tensor& now) { return solver.step(now, end / steps); };
  spectrum = pl::fori_loop(0, static_cast<int64_t>(steps), advance, spectrum).eval();
  report(end, solver, spectrum);

  const Tensor vorticity = solver.on_grid(spectrum).eval();
  if (!isfinite(vorticity).all().item<bool>()) throw std::runtime_error("the solution has blown up");
  draw(vorticity);
  if (const std::optional<std::string> path = line.text("--image")) write_image(*path, vorticity);
}

}  // namespace

int main(int argc, char** argv) {
  const models::Syntax syntax{.usage = kUsage,
                              .options = {"--flow", "--grid", "--viscosity", "--time", "--image", "--device"},
                              .fewest_operands = 0,
                              .most_operands = 0};
  return run_program(argc, argv, syntax, solve);
}
