// Scans, sorts, quantiles, draws, and the norms of channels.
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

struct Scanner {
  const char* name;
  Tensor (*function)(Arg, Axis);
  bool rounds;
};

constexpr auto kScanners = std::to_array<Scanner>({
    {"cumsum", cumsum, true},
    {"cumsum", cumsum, true},
    {"cumprod", cumprod, true},
    {"cummax", cummax, false},
    {"cummin", cummin, false},
});

const char* spell(SortOrder order) { return order == ascending ? "ascending" : "descending"; }

Value scanned(Call& call) {
  const int axis = call.any_axis();
  const Scanner& scanner = call.random.pick(kScanners);
  const Tensor result = scanner.function(call.tensor(), axis);
  return {.tensor = result,
          .code = Substitute("$0($1, $2)", scanner.name, call.name(), axis),
          .depends_on_order = scanner.rounds && is_inexact(result)};
}

Value sorted(Call& call) {
  const int axis = call.any_axis();
  const SortOrder order = call.random.pick({ascending, descending});
  const bool gives_positions = call.random.one_in(2);
  return {gives_positions ? argsort(call.tensor(), axis, order) : sort(call.tensor(), axis, order),
          Substitute("$0sort($1, $2, $3)", gives_positions ? "arg" : "", call.name(), axis, spell(order))};
}

Value sorted_place(Call& call) {
  const int axis = call.any_axis();
  const SortOrder order = call.random.pick({ascending, descending});
  require(call.shape()[axis] > 0);
  const int64_t place = call.numbers.below(call.shape()[axis]);
  return {sort(call.tensor(), axis, order).narrow(axis, place, 1),
          Substitute("sort($0, $1, $2).narrow($1, $3, 1)", call.name(), axis, spell(order), place)};
}

Value leading(Call& call) {
  const int axis = call.any_axis();
  const SortOrder order = call.random.pick({ascending, descending});
  const int64_t length = call.shape()[axis];
  require(length > 0);
  const int64_t k = call.numbers.between(1, call.random.one_in(2) ? length : std::min<int64_t>(length, 8));
  const auto [values, positions] = topk(call.tensor(), k, axis, order);
  const bool gives_positions = call.random.one_in(2);
  return {gives_positions ? positions : values,
          Substitute("topk($0, $1, $2, $3).$4", call.name(), k, axis, spell(order),
                     gives_positions ? "second" : "first")};
}

Value selected(Call& call) {
  require(call.count() <= 50'000);  // The interpreter makes every pass too.
  const int axis = call.any_axis();
  if (call.random.one_in(2))
    return {median(call.tensor(), axis), Substitute("median($0, $1)", call.name(), axis)};
  const double q = call.numbers.below(9) / 8.0;
  return {nanquantile(call.tensor(), q, axis), Substitute("nanquantile($0, $1, $2)", call.name(), q, axis)};
}

// The draw meets its operand's loops, whatever views they come through.
Value with_noise(Call& call) {
  const uint64_t seed = call.numbers.seed();
  const Tensor key = random_key(seed, call.device);
  const Shape& shape = call.tensor().shape();
  const std::string key_code = Substitute("random_key($0)", seed);
  const std::string extents = fuzz::spell(call.shape());
  if (call.random.one_in(3)) {
    return {
        where(randint(key, 0, 3, shape) == 0, call.tensor(), zeros_like(call.tensor())),
        Substitute("where(randint($0, 0, 3, $1) == 0, $2, zeros_like($2))", key_code, extents, call.name())};
  }
  const DType dtype = call.random.pick({f32, f32, f64, bf16});
  const bool is_normal = call.random.one_in(2);
  return {call.tensor() + (is_normal ? randn(key, shape, dtype) : rand(key, shape, dtype)),
          Substitute("$0 + rand$1($2, $3, $4)", call.name(), is_normal ? "n" : "", key_code, extents,
                     fuzz::spell(dtype))};
}

// The weights are whole numbers, so their totals are exact in any order.
Value sampled(Call& call) {
  require(call.rank() > 0 && call.shape().back() > 0);
  const uint64_t seed = call.numbers.seed();
  const int64_t count = call.numbers.between(1, call.shape().back());
  const bool repeats = call.random.one_in(2);
  const Tensor weights = where(call.tensor().astype(f32) > 0, 5, 1);
  return {multinomial(random_key(seed, call.device), weights, count,
                      repeats ? with_replacement : Replacement::no),
          Substitute("multinomial(random_key($0), where($1.astype(f32) > 0, 5, 1), $2$3)", seed, call.name(),
                     count, repeats ? ", with_replacement" : "")};
}

Value normalized_by_channels(Call& call) {
  require(call.rank() > 1);
  const bool in_groups = call.random.one_in(2);
  const int64_t groups = call.shape()[1] % 2 == 0 ? 2 : 1;
  return {.tensor = in_groups ? group_norm(call.tensor(), groups) : batch_norm_training(call.tensor()).output,
          .code = in_groups ? Substitute("group_norm($0, $1)", call.name(), groups)
                            : Substitute("batch_norm_training($0).output", call.name()),
          .depends_on_order = true};
}

}  // namespace

std::span<const Operation> orderings() {
  static const std::vector<Operation> table = {
      {"scan", Arity::one, 6, scanned},
      {"sort", Arity::one, 2, sorted},
      {"sorted place", Arity::one, 1, sorted_place},
      {"topk", Arity::one, 3, leading},
      {"add noise", Arity::one, 3, with_noise},
      {"multinomial", Arity::one, 1, sampled},
      {"channel norm", Arity::one, 1, normalized_by_channels},
      {"quantile", Arity::one, 2, selected},
  };
  return table;
}

}  // namespace plait::fuzz
