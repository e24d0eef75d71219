#include "tests/random/gpu_openings.h"

#include <array>

namespace plait::fuzz {
namespace {

// Mostly stored as tensor cores take it, and sometimes broadcast, or computed on its way.
int narrow_operand(Builder& builder, const Extents& shape, DType dtype) {
  using enum Elements;
  Random& random = builder.random;
  const Elements elements =
      dtype == i8 || dtype == u8 ? extreme : random.pick({few, few, ordinary, ordinary, infinite});
  const int value =
      builder.add({.operation = &sources().front(), .shape = shape, .dtype = dtype, .elements = elements});
  if (!random.one_in(4)) return value;
  return builder.add_operation(operation_named(random.pick({"flip", "roll", "add an offset",
                                                            "broadcast a corner", "broadcast a corner"})),
                               value);
}

// Whole vectors, or not.
int64_t extent_near(Random& random, int64_t least, int64_t most) {
  const int64_t extent = random.between(least, most);
  return random.one_in(3) ? extent : (extent + 15) / 16 * 16;
}

int narrow_product(Builder& builder, DType dtype) {
  Random& random = builder.random;
  const int64_t batch = random.pick({1, 1, 2});
  const int64_t rows = extent_near(random, 9, 70), columns = extent_near(random, 9, 40);
  const int64_t depth = extent_near(random, 5, 150 / batch);
  const bool turns_left = random.one_in(3), turns_right = random.one_in(2);
  Step step{.operation = &operation_named("contract")};
  step.operands = {
      narrow_operand(builder, {batch, turns_left ? depth : rows, turns_left ? rows : depth}, dtype),
      narrow_operand(builder, {batch, turns_right ? columns : depth, turns_right ? depth : columns}, dtype)};
  step.equation = std::string(turns_left ? "bki," : "bik,") + (turns_right ? "bjk" : "bkj") +
                  random.pick({"->bij", "->jbi"});
  return builder.add(std::move(step));
}

int product_of_halves(Builder& builder) { return narrow_product(builder, builder.random.pick({bf16, f16})); }
int product_of_bytes(Builder& builder) { return narrow_product(builder, builder.random.pick({i8, u8})); }

// Large enough that its operands are laid out anew.
int convolution_of_halves(Builder& builder) {
  Random& random = builder.random;
  const DType dtype = random.pick({bf16, f16});
  const int64_t channels = random.pick({3, 8, 16, 20}), taps = channels == 3 ? 5 : 3;
  const int64_t outputs = random.between(40, 48), width = random.between(12, 20);
  const int64_t height = 1'500'000 / (channels * taps * taps * outputs * width) + 1;
  const int image = narrow_operand(builder, {1, channels, height, width}, dtype);
  const int filters = builder.add_source({outputs, channels, taps, taps}, dtype, Elements::few);
  return builder.add({.operation = &operation_named("filter"), .operands = {image, filters}});
}

int attention_over_halves(Builder& builder) {
  Random& random = builder.random;
  const DType dtype = random.pick({bf16, f16});
  const int64_t heads = random.pick({1, 2}), depth = random.pick({8, 16, 16, 19, 32});
  const int64_t queries = random.between(5, 80 / heads), keys = random.between(32, 140);
  Step step{.operation = &operation_named("attend by heads")};
  for (const Extents& shape :
       {Extents{1, heads, queries, depth}, {1, 1, keys, depth}, {1, 1, keys, random.pick({5, 8, 16, 24})}})
    step.operands.push_back(narrow_operand(builder, shape, dtype));
  if (random.one_in(3))
    step.operands.push_back(builder.add_source({queries, keys}, random.pick({boolean, f32}), Elements::few));
  return builder.add(std::move(step));
}

int chain_of_halves(Builder& builder) {
  Random& random = builder.random;
  const DType dtype = random.pick({bf16, f16});
  const int64_t queries = random.between(512, 520), keys = random.between(512, 520);
  Step step{.operation = &operation_named("chain products")};
  for (const int64_t rows : {queries, keys, keys})
    step.operands.push_back(
        builder.add_source({rows, 2}, dtype, random.pick({Elements::few, Elements::ordinary})));
  return builder.add(std::move(step));
}

// Rows with so many elements, or a few more, that the operation takes.
int rows_for(Builder& builder, const char* operation, int64_t length) {
  Random& random = builder.random;
  Extents shape = {random.between(length, length + length / 4)};
  if (random.one_in(3)) shape.insert(shape.begin(), random.between(2, 3));
  return builder.add_operation(operation_named(operation), builder.add_source(shape, builder.common_dtype()));
}

int sort_in_a_block(Builder& builder) { return rows_for(builder, "sort", 700); }
int sort_in_passes(Builder& builder) { return rows_for(builder, "sort", 5000); }
int selection(Builder& builder) { return rows_for(builder, "topk", 9000); }

int long_scan(Builder& builder) { return rows_for(builder, "scan", 9000); }

int histogram_of(Builder& builder, DType dtype) {
  return builder.add_operation(operation_named("histogram"),
                               builder.add_source({builder.random.between(300, 3000)}, dtype));
}

int counts(Builder& builder) { return histogram_of(builder, builder.random.pick({i32, i64, u8})); }
int weighted_counts(Builder& builder) { return histogram_of(builder, builder.random.pick({f32, f64, bf16})); }

int assignment(Builder& builder) {
  return builder.add_operation(
      operation_named("set at indices to its own slices"),
      builder.add_source({builder.random.between(100, 5000)}, builder.common_dtype()));
}

}  // namespace

std::span<const GpuOpening> gpu_openings() {
  using enum Theme;
  static constexpr auto kOpenings = std::to_array<GpuOpening>({
      {"f16, in tiles", {contraction, 1, product_of_halves}},
      {"8, in tiles", {contraction, 1, product_of_bytes}},
      {"tensor cores read it in another layout", {huge, 1, convolution_of_halves}},
      {"attention on tensor cores", {contraction, 1, attention_over_halves}},
      {"of products on tensor cores", {huge, 1, chain_of_halves}},
      {"a radix sort of each row", {contraction, 1, sort_in_a_block}},
      {"a pass of a radix sort", {huge, 1, sort_in_passes}},
      {"a radix selection of", {huge, 1, selection}},
      {"tiles that look back", {huge, 1, long_scan}},
      {"a scatter by atomics", {contraction, 1, counts}},
      {"a scatter of sorted values", {huge, 1, weighted_counts}},
      {"a scatter of the last value", {huge, 1, assignment}},
  });
  return kOpenings;
}

}  // namespace plait::fuzz
