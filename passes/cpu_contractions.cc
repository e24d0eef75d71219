#include "passes/cpu_contractions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "passes/lower/lower_attention.h"
#include "passes/lower/lower_product.h"
#include "passes/lower/lower_stream.h"
#include "passes/nest/hoist_bit_fields.h"
#include "passes/nest/split_reductions.h"

namespace plait::passes {
namespace {

// A product with no more results than this makes too few tasks, unless they share out its depth too.
constexpr double kFewResults = 1 << 14;
constexpr double kDeepChunk = 1 << 12;
// Rows as short as this are read whole, since parts of them would make short streams.
constexpr double kShortRow = 4096;
constexpr double kStreamedChunk = 1 << 17;
constexpr double kMinStreamedChunks = 4;

class Launcher {
 public:
  Launcher(const ir::Target& target, PlanBuilder& plan, ir::SizeOracle& sizes)
      : target_(target), plan_(plan), sizes_(sizes) {}

  std::optional<ir::Launch> launch(const Nest& nest) {
    if (const std::optional<Product> product = find_product(nest)) {
      if (const auto schedule = schedule_stream(nest, *product, target_, sizes_))
        return add(nest, nest, *schedule);
      const std::optional<Nest> hoisted = hoist_bit_fields(nest, *product, sizes_);
      const Nest& packed = hoisted ? *hoisted : nest;
      if (const auto schedule = schedule_product(packed, find_product(packed).value(), target_, sizes_))
        return add(packed, packed, *schedule);
    } else if (const std::optional<Attention> attention = find_attention(nest, sizes_)) {
      if (const auto schedule = schedule_attention(*attention, target_, sizes_))
        return add(attention->nest, *attention, *schedule);
    }
    return std::nullopt;
  }

  // It changes the order of a sum, so only the shape decides it.
  std::optional<SplitNest> split_depth(const Nest& nest) {
    const std::optional<Product> product = find_product(nest);
    if (!product) return std::nullopt;
    const double results =
        estimate_iterations(nest, product->batch | product->rows | product->columns, sizes_);
    const double depth = estimate_iterations(nest, product->depth, sizes_);
    if (results > kFewResults) return std::nullopt;
    if (const auto stream = schedule_stream(nest, *product, target_, sizes_)) {
      const double row = estimate_iterations(nest, stream->product.columns, sizes_);
      if (stream->matrix.is_along_depth() || row > kShortRow ||
          row * depth < kMinStreamedChunks * kStreamedChunk)
        return std::nullopt;
      return split_into_chunks(nest, product->depth, kStreamedChunk / row, sizes_);
    }
    if (depth < 2 * kDeepChunk) return std::nullopt;
    return split_into_chunks(nest, product->depth, kDeepChunk, sizes_);
  }

 private:
  template <class Subject, class Schedule>
  ir::Launch add(const Nest& nest, const Subject& subject, const Schedule& schedule) {
    ir::Launch added = plan_.add_kernel(nest, lower(subject, schedule), sizes_);
    added.schedule = summarize(schedule);
    return added;
  }

  const ir::Target& target_;
  PlanBuilder& plan_;
  ir::SizeOracle& sizes_;
};

}  // namespace

bool launch_cpu_contraction(Nest& nest, const ir::Target& target, PlanBuilder& plan, ir::SizeOracle& sizes,
                            std::vector<ir::Launch>& launches) {
  Launcher launcher(target, plan, sizes);
  if (std::optional<SplitNest> split = launcher.split_depth(nest)) {
    if (std::optional<ir::Launch> chunks = launcher.launch(split->chunks)) {
      launches.emplace_back(*std::move(chunks)).reason = "a deep product is split into chunks";
      nest = std::move(split->rest);
      return false;
    }
  }
  std::optional<ir::Launch> whole = launcher.launch(nest);
  if (!whole) return false;
  launches.push_back(*std::move(whole));
  return true;
}

}  // namespace plait::passes
