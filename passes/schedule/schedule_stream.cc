#include "passes/schedule/schedule_stream.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "passes/schedule/accesses.h"

namespace plait::passes {
namespace {

constexpr int kStreams = 4;
constexpr double kMinMatrix = 1 << 14;
// Along the vectors and across them.
constexpr double kMinLength = 64;
constexpr double kMinCount = 16;
// They stay in the first cache.
constexpr double kMaxTotals = 4096;
// Of a task whose vectors run along the columns: a shorter part of a row is not worth a trip to memory.
constexpr double kMinPartOfRow = 128;
// With arithmetic for more vectors than this, too few loads are in flight unless they are asked for early.
constexpr int kMaxRowsWithoutPrefetch = 4;
constexpr int kPrefetchBytes = 1024;

// The registers that a step of the matrix takes, and the streams, so that the sums leave half of them free.
void fit_registers(StreamSchedule& schedule, int rows, const ir::Target& target) {
  const int sums = target.vector_registers / 2;
  Sweep& vectors = schedule.matrix.is_along_depth() ? schedule.matrix.depth : schedule.matrix.side;
  schedule.streams = schedule.matrix.is_along_depth() ? std::clamp(sums / rows, 1, kStreams) : kStreams;
  if (2 * rows * kStreams <= sums) vectors.lanes *= 2;
}

}  // namespace

std::optional<StreamSchedule> schedule_stream(const Nest& nest, Product product, const ir::Target& target,
                                              ir::SizeOracle& sizes) {
  if (!is_thin(nest, product.rows)) product = transposed(product);
  if (!is_thin(nest, product.rows) || product.columns.empty() || product.depth.size() != 1)
    return std::nullopt;
  StreamSchedule schedule{.product = product,
                          .matrix = choose_packing(nest, product.right, Operand::rows, product.columns,
                                                   product.depth, target, sizes),
                          .prefetch = std::vector<Expr>(nest.values.size()),
                          .has_fma = target.has_fma};
  const bool along_depth = schedule.matrix.is_along_depth();
  const double length = estimate_iterations(nest, along_depth ? product.depth : product.columns, sizes);
  const double count = estimate_iterations(nest, along_depth ? product.columns : product.depth, sizes);
  if (length < kMinLength || count < kMinCount || length * count < kMinMatrix) return std::nullopt;

  const int one_register = std::max(schedule.matrix.side.lanes, schedule.matrix.depth.lanes);
  const auto rows = static_cast<int>(iterations_of(nest, product.rows).constant_term());
  fit_registers(schedule, rows, target);

  const int unit = along_depth ? schedule.streams : schedule.matrix.side.lanes;
  const double parts =
      std::ceil((along_depth ? 2 : 1) * target.cores / estimate_iterations(nest, product.batch, sizes));
  const double part =
      std::clamp(sizes.approximate(iterations_of(nest, product.columns)) / parts,
                 along_depth ? unit : kMinPartOfRow, kMaxTotals / std::max(rows, along_depth ? 4 : 1));
  schedule.batch = block_loops(nest, product.batch, 1, 1, sizes);
  schedule.columns =
      block_loops(nest, product.columns, static_cast<int64_t>(std::ceil(part / unit)) * unit, unit, sizes);
  schedule.stores = sweep_of_stores(nest, product.columns, one_register, sizes);
  schedule.index_dtype = narrowest_index_dtype(nest, sizes);

  const int along = (along_depth ? product.depth : product.columns).last();
  for (Nest::ValueId id = 0; rows > kMaxRowsWithoutPrefetch && id < nest.value_count(); ++id) {
    const Nest::Value& load = nest.values[id];
    if (load.kind == Nest::Value::Kind::load && load.variables.includes(product.depth | product.columns) &&
        load.index.coefficient(along) == Expr(1))
      schedule.prefetch[id] = kPrefetchBytes / byte_size(load.dtype);
  }
  return schedule;
}

std::string summarize(const StreamSchedule& schedule) {
  return absl::StrCat("a matrix read once in ", schedule.streams, " streams ",
                      schedule.matrix.is_along_depth() ? "along" : "across", " the depth, ",
                      schedule.columns.capacity, " results a task");
}

}  // namespace plait::passes
