// Chooses how a GPU sorts, by the length of the rows and by how many results are wanted. The rows lie along
// the last axis, to which graph/rewrite_sorts has moved every other. If the plan must serve any length, it
// has the launches of all methods, and only those that suit the length have tasks.
#include <functional>

#include "passes/strategies/sort/gpu/methods.h"

namespace plait::passes {
namespace {

// Rows up to this length get a smaller block, even if their length is not known.
constexpr int64_t kLongestRowInSmallBlock = 512;
// A row that is not so many times as long as its result is sorted whole.
constexpr int64_t kMinSelectedRatio = 4;

// It serves the rows that are too long for the method before it.
struct Method {
  int64_t longest;
  std::function<void(const Expr& rows)> add_launches;
};

// A bound on the results of a row, if selecting them pays.
std::optional<int64_t> few_results(const GpuSort& sort) {
  ir::SizeOracle& sizes = sort.request.sizes;
  if (sort.count == sort.length() || !sizes.is_at_most(sort.count, kMaxSelected)) return std::nullopt;
  const int64_t kept = std::max<int64_t>(sizes.bound(sort.count).value_or(kMaxSelected), 1);
  if (sort.length().as_constant().value_or(kLongestSortedRow) < kMinSelectedRatio * kept) return std::nullopt;
  return kept;
}

std::vector<Method> methods_for(GpuSort& sort) {
  std::vector<Method> methods = {
      {kLongestCountedRow, [&](const Expr& rows) { add_counting_sort(sort, rows); }}};
  if (const std::optional<int64_t> few = few_results(sort)) {
    const int64_t kept = *few;
    for (const int64_t longest : {kLongestRowInSmallBlock, selection_tile(kept)}) {
      if (longest < kept) continue;
      methods.push_back({longest, [&, kept, longest](const Expr& rows) {
                           add_block_selection(sort, rows, kept, longest);
                         }});
    }
    methods.push_back({kLongestSortedRow, [&, kept](const Expr& rows) { add_selection(sort, rows, kept); }});
    return methods;
  }
  for (const int64_t longest : {kLongestRowInSmallBlock, kLongestRowInBlock})
    methods.push_back(
        {longest, [&, longest](const Expr& rows) { add_block_radix_sort(sort, rows, longest); }});
  methods.push_back({kLongestSortedRow, [&](const Expr& rows) { add_onesweep_sort(sort, rows); }});
  return methods;
}

}  // namespace

std::optional<NestPlan> plan_gpu_sort(const Nest& nest, const Request& request) {
  GpuSort sort(nest, request);
  const Expr& length = sort.length();
  // 1 or 0.
  const auto exceeds = [&](int64_t limit) -> Expr {
    if (limit == kLongestSortedRow || request.sizes.is_at_most(length, limit)) return 0;
    return request.sizes.assume_nonnegative(length - limit - 1) ? 1 : min(max(length - limit, 0), 1);
  };
  Expr reaches = min(length, 1);
  for (const Method& method : methods_for(sort)) {
    const Expr is_too_long = exceeds(method.longest);
    if (is_too_long != 1) method.add_launches(sort.rows() * (reaches - is_too_long));
    if (is_too_long == 0) break;
    reaches = is_too_long;
  }
  sort.plan.memories = sort.lines.nest.memories;
  return std::move(sort.plan);
}

}  // namespace plait::passes
