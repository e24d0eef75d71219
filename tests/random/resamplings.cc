// Adaptive pools, the indices of pools, resizing by filters, and sampling at a grid.
#include <algorithm>
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// Each element may have dozens of taps.
constexpr int64_t kMaxElements = 4000;

// How many of the last axes an op takes.
int any_spatial_rank(Call& call, int most) {
  require(call.rank() > 0 && call.count() > 0 && call.count() <= kMaxElements);
  return static_cast<int>(call.random.between(1, std::min(call.rank(), most)));
}

Extents any_size(Call& call, int rank) {
  Extents size(rank);
  for (int64_t& extent : size) extent = call.random.pick({1, 2, 3, 7, 12}) + call.nudge();
  return size;
}

Value adaptively_pooled(Call& call) {
  const int rank = any_spatial_rank(call, 3);
  const Extents size = any_size(call, rank);
  if (call.random.one_in(2)) {
    constexpr std::array kPools = {adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d};
    return {.tensor = kPools[rank - 1](call.tensor(), size),
            .code = Substitute("adaptive_avg_pool$0d($1, $2)", rank, call.name(), spell(size)),
            .depends_on_order = true};
  }
  constexpr std::array kPools = {adaptive_max_pool1d_with_indices, adaptive_max_pool2d_with_indices,
                                 adaptive_max_pool3d_with_indices};
  const auto [largest, indices] = kPools[rank - 1](call.tensor(), size);
  const bool takes_indices = call.random.one_in(2);
  return {takes_indices ? indices : largest,
          Substitute("adaptive_max_pool$0d_with_indices($1, $2).$3", rank, call.name(), spell(size),
                     takes_indices ? "second" : "first")};
}

// Every index that a pool gives must pass the check of unpooling.
Value unpooled(Call& call) {
  constexpr std::array kPools = {max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices};
  constexpr std::array kUnpools = {max_unpool1d, max_unpool2d, max_unpool3d};
  const int rank = any_spatial_rank(call, 3);
  const int64_t window = call.random.pick({2, 3}), stride = call.random.pick({1, 2, 3});
  const auto [largest, indices] = kPools[rank - 1](call.tensor(), window, {.stride = stride, .padding = 1});
  const std::string pool = Substitute("max_pool$0d_with_indices($1, $2, {.stride = $3, .padding = 1})", rank,
                                      call.name(), window, stride);
  return {kUnpools[rank - 1](largest, indices, window, {.output_size = call.tensor().shape()}),
          Substitute("max_unpool$0d($1.first, $1.second, $2, {.output_size = $3.shape()})", rank, pool,
                     window, call.name())};
}

Value resized(Call& call) {
  using enum Interpolation;
  struct Way {
    Interpolation mode;
    const char* name;
    bool antialias;
  };
  const Way way = call.random.pick<Way>({{cubic, "cubic", false},
                                         {cubic, "cubic", true},
                                         {linear, "linear", true},
                                         {lanczos, "lanczos", true},
                                         {area, "area", false},
                                         {nearest_exact, "nearest_exact", false}});
  const Extents size = any_size(call, any_spatial_rank(call, 2));
  require(way.mode == nearest_exact || call.tensor().dtype() != boolean);
  const bool aligns = way.mode == cubic && call.random.one_in(3);
  return {.tensor = interpolate(call.tensor(), size, way.mode,
                                {.align_corners = aligns, .antialias = way.antialias}),
          .code = Substitute("interpolate($0, $1, Interpolation::$2, {.align_corners = $3, .antialias = $4})",
                             call.name(), spell(size), way.name, aligns, way.antialias),
          .depends_on_order = way.mode != nearest_exact};
}

// The grid is affine, or else is made of the operand's own elements, which may be huge or NaN.
Value sampled(Call& call) {
  constexpr std::array kModeNames = {"nearest", "linear", "cubic"};
  constexpr std::array kModes = {Interpolation::nearest, Interpolation::linear, Interpolation::cubic};
  constexpr std::array kPaddingNames = {"zeros", "border", "reflection"};
  const int rank = any_spatial_rank(call, 3), mode = call.random.below(3), padding = call.random.below(3);
  require(call.rank() <= rank + 2 && (mode == 0 || call.tensor().dtype() != boolean));
  Value x{call.tensor(), call.name()};
  while (x.tensor.ndim() < rank + 2) x = {x.tensor.unsqueeze(0), x.code + ".unsqueeze(0)"};
  const bool aligns = call.random.one_in(2);
  Value grid;
  if (is_float(x.tensor) && call.random.one_in(2)) {
    const Tensor first = x.tensor[{Slice(), 0}];
    grid = {stack(Tensors(rank, first), -1),
            Substitute("stack(Tensors($0, $1[{Slice(), 0}]), -1)", rank, x.code)};
  } else {
    Extents size = any_size(call, rank);
    size.insert(size.begin(), {1, 1});
    const Tensor theta = random_tensor({1, rank, rank + 1}).to(call.device);
    std::vector<Extent> batched(rank + 2, -1);
    batched.front() = x.tensor.extent(0);
    grid = {affine_grid(theta, size, aligns).expand(batched),
            Substitute("affine_grid(random_tensor({1, $0, $1}), $2, $3) /* expanded to the batch */", rank,
                       rank + 1, spell(size), aligns)};
  }
  return {
      .tensor = grid_sample(x.tensor, grid.tensor, {kModes[mode], static_cast<GridPadding>(padding), aligns}),
      .code = Substitute("grid_sample($0, $1, {Interpolation::$2, GridPadding::$3, $4})", x.code, grid.code,
                         kModeNames[mode], kPaddingNames[padding], aligns),
      .depends_on_order = mode > 0};
}

}  // namespace

std::span<const Operation> resamplings() {
  static const std::vector<Operation> table = {
      {"adaptive pool", Arity::one, 2, adaptively_pooled},
      {"pool and unpool", Arity::one, 1, unpooled},
      {"resize by a filter", Arity::one, 2, resized},
      {"grid_sample", Arity::one, 2, sampled},
  };
  return table;
}

}  // namespace plait::fuzz
