#include "tests/random/openings.h"

#include <algorithm>
#include <array>
#include <string>

#include "tests/random/model.h"
#include "tests/random/traced_program.h"

namespace plait::fuzz {
namespace {

// Extents lie around the widths of vectors, and among the primes.
int small_tensor(Builder& builder) {
  constexpr int64_t kMaxElements = 3000;
  Random& random = builder.random;
  Extents shape(random.pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5}));
  do {
    for (int64_t& extent : shape) {
      extent = random.one_in(2)
                   ? random.between(1, 8)
                   : random.pick({2, 3, 4, 11, 13, 15, 16, 17, 24, 31, 32, 33, 64, 67, 128, 131, 257, 1000});
    }
  } while (count_of(shape) > kMaxElements);
  if (!shape.empty() && random.one_in(30)) shape[random.below(std::ssize(shape))] = 0;
  return builder.add_source(shape, builder.common_dtype());
}

Extents shape_near(Random& random, int64_t least, int64_t most) {
  Extents shape(random.pick({1, 2, 2, 2, 3}));
  int64_t& longest = shape[random.below(std::ssize(shape))];
  do {
    for (int64_t& extent : shape) extent = random.pick({2, 3, 7, 16, 37, 64, 129, 256, 389});
    longest = 1;
  } while (count_of(shape) > least);
  longest = random.between(least, most) / count_of(shape);
  if (longest > 64 && random.one_in(3)) longest -= longest % 64;
  return shape;
}

int state_tensor(Builder& builder) {
  return builder.add_source(shape_near(builder.random, kMaxModelElements / 2, kMaxModelElements),
                            builder.common_dtype());
}

int large_tensor(Builder& builder) {
  return builder.add_source(shape_near(builder.random, 10'000, builder.random.one_in(3) ? 200'000 : 40'000),
                            builder.common_dtype());
}

int large_operation(Builder& builder) {
  const Operation& operation = operation_named(builder.random.pick(
      {"permute", "permute", "pad with a value", "pad with a mode", "softmax", "norm", "sort", "topk"}));
  return builder.add_operation(
      operation, builder.add_source(shape_near(builder.random, 5000, 30'000), builder.common_dtype()));
}

int table_of_pairs(Builder& builder) {
  Random& random = builder.random;
  const int points = builder.add_source({random.between(135, 160), random.pick({3, 5, 8, 17})}, f32);
  const int table = builder.add_operation(table_of_products(), points);
  builder.program.steps[table].keep = random.pick({Keep::handle, Keep::view});
  return table;
}

// A few rows of a quantized embedding.
int decoded_rows(Builder& builder) {
  Random& random = builder.random;
  Extents shape = {random.pick({3, 16, 33})};
  if (random.one_in(2)) shape.push_back(random.pick({2, 8, 19}));
  int table =
      builder.add_operation(operation_named("decode"), builder.add_source(shape, builder.common_dtype()));
  for (int left = random.below(3); left > 0; --left) {
    const char* name = random.pick({"multiply", "permute", "reshape", "flip", "astype", "join two halves"});
    table = builder.add_operation(operation_named(name), table);
  }
  return builder.add_operation(
      operation_named(random.pick({"take", "take", "take along an axis", "index with two tensors"})), table);
}

// In a masked lane it is 0 / 0.
int ratio_of(Builder& builder, int value) {
  const int divisor = builder.add_source(builder.values[value].shape(), builder.values[value].tensor.dtype(),
                                         Elements::positive);
  return builder.add({.operation = &operation_named("divide"), .operands = {value, divisor}});
}

int masked_ratio(Builder& builder) {
  Random& random = builder.random;
  Extents shape = {random.pick({5, 13, 67, 257, 513, 1001})};
  if (random.one_in(2)) shape.insert(shape.begin(), random.between(2, 5));
  const int ratio = ratio_of(builder, builder.add_source(shape, random.pick({f32, f64})));
  return builder.add_operation(operation_named(random.pick({"reduce", "reduce", "scan", "pad with a value"})),
                               ratio);
}

// Long enough to be split into chunks.
int long_line(Builder& builder, const char* operation, int64_t least) {
  Random& random = builder.random;
  const int64_t others = random.pick({1, 1, 2, 3, 17, 37});
  const int64_t length = random.between(least, least + least / 8) / others;
  const Extents shape = others == 1        ? Extents{length}
                        : random.one_in(4) ? Extents{others, length}
                                           : Extents{length, others};
  int value =
      builder.add_source(shape, random.pick({f32, f32, f32, f64, i32, bf16}),
                         random.pick({Elements::few, Elements::few, Elements::ordinary, Elements::infinite}));
  if (random.one_in(3)) value = builder.add_operation(builder.choose(preparations()), value);
  return builder.add_operation(operation_named(operation), value);
}

// Rows of many steps, with a seam or a border, which a reduction may take in.
int joined_rows(Builder& builder) {
  Random& random = builder.random;
  const Extents shape = {random.pick({1, 2, 5}), random.between(600, 2300)};
  int value = builder.add_source(shape, random.pick({f32, f32, f64, u8, i16}));
  const char* name = random.pick(
      {"roll", "join two halves", "filter periodically", "filter an axis", "reduce long windows"});
  value = builder.add_operation(operation_named(name), value);
  return random.one_in(2) ? builder.add_operation(operation_named("reduce"), value) : value;
}

int long_reduction(Builder& builder) { return long_line(builder, "reduce", 263'000); }
int long_scan(Builder& builder) { return long_line(builder, "scan", 263'000); }
int long_sort(Builder& builder) { return long_line(builder, "sort", 20'000); }
int long_scatter(Builder& builder) { return long_line(builder, "histogram", 66'000); }

// Zeros and NaNs of several kinds tie, so a sort has to keep their order.
int sorted_short_rows(Builder& builder) {
  Random& random = builder.random;
  const Extents shape = {random.pick({1, 5, 16, 37}), random.pick({2, 3, 9, 16, 17, 25, 40})};
  return builder.add_operation(operation_named(random.pick({"sort", "sorted place"})),
                               builder.add_source(shape, builder.common_dtype(), Elements::extreme));
}

// Adds so many operations of the table, each on the last one's result. It tries again if one does not suit.
int chain(Builder& builder, int value, Table table, int64_t count) {
  for (int attempts = 100; count > 0 && attempts > 0; --attempts) {
    const size_t before = builder.values.size();
    try {
      value = builder.add_operation(builder.choose(table), value);
      --count;
    } catch (const Inapplicable&) {
      builder.truncate(before);
    }
  }
  return value;
}

// Lengths for one kernel, for the four-step algorithm, and for Bluestein's.
int transformed_lines(Builder& builder) {
  Random& random = builder.random;
  const int64_t length = random.pick({6, 30, 37, 64, 74, 77, 200, 256, 400, 1024, 2048, 5000});
  const int64_t lines = std::min<int64_t>(random.pick({1, 3, 16, 21, 32, 48}), 10'000 / length);
  const Extents shape = random.one_in(4) ? Extents{length, lines} : Extents{lines, length};
  const int source = builder.add_source(shape, random.pick({f32, f32, f64}), Elements::ordinary);
  return builder.add_operation(
      operation_named(random.one_in(4) ? "spectrogram" : "transform the longest axis"),
      chain(builder, source, preparations(), random.below(2)));
}

// With a tiny cache, an image that the interpreter can afford already takes many tiles.
int stencil_chain(Builder& builder) {
  Random& random = builder.random;
  builder.program.machine.has_tiny_cache = true;
  const int64_t height = random.between(30, 70), width = random.pick<int64_t>({128, random.between(70, 170)});
  const int64_t channels = random.pick({2, 3, 3, 4});
  const Extents shape = random.pick<Extents>({{height, width},
                                              {height, width},
                                              {height * width},
                                              {channels, height, width},
                                              {height, width, channels},
                                              {height, width, channels}});
  const int image = builder.add_source(shape, random.pick({f32, f32, f32, f64, bf16}), Elements::ordinary);
  return chain(builder, image, stencils(), random.between(2, 5));
}

int periodic_chain(Builder& builder) {
  Random& random = builder.random;
  builder.program.machine.has_tiny_cache = true;
  int grid = builder.add_source({random.between(60, 100), random.between(130, 200)}, f32, Elements::ordinary);
  for (int64_t left = random.between(2, 3); left > 0; --left)
    grid = builder.add_operation(operation_named("filter a torus"), grid);
  return grid;
}

int interleaved_image(Builder& builder) {
  Random& random = builder.random;
  builder.program.machine.has_tiny_cache = true;
  const Extents shape = {random.between(30, 50), random.between(100, 170), random.pick({2, 3, 3, 4})};
  int image = builder.add(
      {.operation = &sources().front(), .shape = shape, .dtype = f32, .elements = Elements::ordinary});
  for (int64_t left = random.between(1, 2); left > 0; --left)
    image = builder.add_operation(operation_named("filter each channel"), image);
  return image;
}

// A graph with a float sum forms its pipelines for a nominal cache, so this must be larger than that.
int pooled_producer(Builder& builder) {
  Random& random = builder.random;
  const Extents shape = {random.between(480, 520), random.between(490, 530)};
  const int image = builder.add_source(shape, f32, Elements::ordinary);
  return builder.add_operation(operation_named("sum windows"), chain(builder, image, stencils().first(1), 1));
}

int spelled_out_attention(Builder& builder) {
  Random& random = builder.random;
  const int64_t keys = random.between(90, 100), features = random.between(9, 10);
  const auto product = [&](int left, const Extents& right, const char* equation) {
    Step step{.operation = &operation_named("contract"),
              .operands = {left, builder.add_source(right, f32, Elements::few)}};
    step.equation = equation;
    return builder.add(std::move(step));
  };
  const int queries = builder.add_source({random.between(1900, 2000), features}, f32, Elements::few);
  const int scores = product(queries, {keys, features}, "ab,cb->ac");
  return product(builder.add_operation(operation_named("weight each row"), scores), {keys, features},
                 "ab,bc->ac");
}

int chained_products(Builder& builder) {
  Random& random = builder.random;
  const int64_t queries = random.between(512, 520), keys = random.between(512, 520);
  Step step{.operation = &operation_named("chain products")};
  for (const int64_t rows : {queries, keys})
    step.operands.push_back(builder.add_source({rows, 2}, f32, Elements::few));
  step.operands.push_back(
      builder.add_source({keys, 2}, f32, random.pick({Elements::few, Elements::infinite})));
  return builder.add(std::move(step));
}

int updated_bands(Builder& builder) {
  Random& random = builder.random;
  const int grid = builder.add_source({random.between(500, 540), random.between(400, 420)}, f32);
  return builder.add_operation(operation_named("set two bands"), grid);
}

// Sums of small whole numbers are exact, so a single wrong term shows however deep the product is.
int contraction_operand(Builder& builder, Extents shape, DType dtype, int broadcasts_one_in = 5) {
  using enum Elements;
  Random& random = builder.random;
  if (dtype == f32 && random.one_in(6)) dtype = random.pick({i8, u8, bf16, f16, f8e4m3, f8e5m2});
  int value = builder.add_source(std::move(shape), dtype,
                                 random.pick({few, few, few, few, ordinary, positive, infinite}));
  const auto apply = [&](const Operation& operation) {
    const size_t before = builder.values.size();
    try {
      value = builder.add_operation(operation, value);
    } catch (const Inapplicable&) {
      builder.truncate(before);
    }
  };
  if (is_float(builder.values[value].tensor) && random.one_in(10)) value = ratio_of(builder, value);
  if (random.one_in(8)) apply(operation_named(random.pick({"flip", "roll", "tril or triu"})));
  if (random.one_in(3)) apply(builder.choose(preparations()));
  if (random.one_in(broadcasts_one_in)) apply(operation_named("broadcast a corner"));
  if (random.one_in(2)) apply(operation_named("add an offset"));
  return value;
}

DType contraction_dtype(Random& random) {
  return random.pick({f32, f32, f32, f32, f32, f64, i32, bf16, bf16, i8});
}

// The axes of a product that play one part, as einsum's letters.
class ProductAxes {
 public:
  explicit ProductAxes(Random& random) : random_(random) {}

  // One axis or several, with at least so many elements. Inner extents are mostly odd.
  std::string add(int64_t count) {
    if (count == 1) return "";
    std::string inner;
    for (int left = random_.pick({0, 0, 1, 1, 1, 2}); left > 0; --left) {
      const int64_t extent = random_.pick({2, 3, 3, 5, 7, 16, 17, 33, 50, 67});
      if (2 * extent > count) continue;
      inner += add_axis(extent);
      count = (count + extent - 1) / extent;
    }
    return add_axis(count) + inner;
  }

  // Mostly as given, or else in any order.
  std::string shuffled(const std::string& letters) {
    if (!random_.one_in(4)) return letters;
    std::string result;
    for (const int position : random_.permutation(static_cast<int>(letters.size())))
      result += letters[position];
    return result;
  }

  Extents shape_of(const std::string& letters) const {
    Extents shape;
    for (const char letter : letters) shape.push_back(extents_[letter - 'a']);
    return shape;
  }

 private:
  std::string add_axis(int64_t extent) {
    extents_.push_back(extent);
    return {static_cast<char>('a' + extents_.size() - 1)};
  }

  Random& random_;
  Extents extents_;
};

struct ProductSize {
  int64_t batch = 1;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool has_adjacent_columns = false;  // for certain, in the right operand
  int broadcasts_one_in = 5;          // of the operands
};

int product_of(Builder& builder, ProductSize size) {
  Random& random = builder.random;
  // A gradient sums over the rows or the columns, so it is then the one with the size that was asked for.
  if (builder.program.is_differentiated && random.one_in(2)) std::swap(size.rows, size.depth);
  ProductAxes axes(random);
  const std::string batch = axes.add(size.batch), rows = axes.add(size.rows);
  const std::string columns = axes.add(size.columns), depth = axes.add(size.depth);
  std::array operands = {axes.shuffled(batch + (random.one_in(3) ? depth + rows : rows + depth)),
                         size.has_adjacent_columns
                             ? batch + depth + columns
                             : axes.shuffled(batch + (random.one_in(2) ? depth + columns : columns + depth))};
  // As matmul lays out a stack of matrices, whose batch counts as columns.
  if (columns.size() > 1 && random.one_in(2))
    operands[1] = batch + columns.front() + depth + columns.substr(1);
  if (random.one_in(3)) std::swap(operands[0], operands[1]);

  Step step{.operation = &operation_named("contract")};
  step.equation = operands[0] + "," + operands[1] + "->" + axes.shuffled(batch + rows + columns);
  const DType dtype = contraction_dtype(random);
  for (const std::string& letters : operands)
    step.operands.push_back(
        contraction_operand(builder, axes.shape_of(letters), dtype, size.broadcasts_one_in));
  return builder.add(std::move(step));
}

int64_t some_batch(Random& random) { return random.pick({1, 1, 1, 2, 3}); }

// One time in three, one of its sides takes several blocks.
int tiled_product(Builder& builder) {
  Random& random = builder.random;
  std::array<int64_t, 3> sides{};
  const bool has_long_side = random.one_in(3);
  for (int64_t& side : sides)
    side = has_long_side ? random.between(9, 20) : random.pick<int64_t>({random.between(9, 70), 32});
  if (has_long_side) sides[random.below(3)] = random.between(257, 620);
  return product_of(builder, {some_batch(random), sides[0], sides[1], sides[2]});
}

// A Function packs the weight, which it captures.
int dense_layer(Builder& builder) {
  Random& random = builder.random;
  const int64_t depth = random.pick<int64_t>({random.between(9, 40), random.between(257, 280)});
  const int64_t columns = 16 * random.pick({1, 2, 3, 4, 4, 8});
  const DType dtype = random.pick({f32, f32, f32, f64});
  const int x = contraction_operand(builder, {random.between(5, 30), depth}, dtype);
  const bool is_transposed = random.one_in(2);
  int weight = 0;
  for (const size_t before = builder.values.size();
       weight == 0 || !is_captured(builder.program.steps[weight]);) {
    builder.truncate(before);
    weight = builder.add({.operation = &sources().front(),
                          .shape = is_transposed ? Extents{columns, depth} : Extents{depth, columns},
                          .dtype = dtype,
                          .elements = Elements::few});
  }
  Step step{.operation = &operation_named("contract"), .operands = {x, weight}};
  step.equation = is_transposed ? "ab,cb->ac" : "ab,bc->ac";
  return builder.add(std::move(step));
}

int thin_product(Builder& builder) {
  Random& random = builder.random;
  const int64_t columns = random.one_in(8) ? random.between(1000, 1500) : random.between(64, 280);
  const int64_t depth = 16'500 / columns + random.between(5, 12);
  return product_of(builder,
                    {random.pick({1, 1, 1, 1, 2}), random.pick({1, 1, 2, 3, 4, 5, 8}), columns, depth});
}

// Its rows are those of a GEMV or of a GEMM.
int layer_input(Builder& builder, int64_t depth, DType dtype, Elements elements) {
  Random& random = builder.random;
  const int64_t rows =
      random.pick<int64_t>({1, 1, random.between(2, 8), random.between(9, 20), random.between(9, 40),
                            std::max<int64_t>(16'500 / depth, 63) + random.between(1, 9)});
  return builder.add_source(rows % 3 == 0 ? Extents{3, rows / 3, depth} : Extents{rows, depth}, dtype,
                            elements);
}

int quantized_layer(Builder& builder) {
  const int x = layer_input(builder, builder.random.pick({64, 96, 96, 192, 288, 320, 1088, 77}), f32,
                            Elements::ordinary);
  return builder.add_operation(operation_named("multiply by quantized weights"), x);
}

int narrow_layer(Builder& builder) {
  Random& random = builder.random;
  const DType dtype = random.pick({bf16, bf16, bf16, i8, i8, u8, i16});
  const int64_t depth = random.pick<int64_t>({random.between(17, 140), 64, 132, random.between(1025, 1100)});
  const Elements elements =
      dtype == bf16 ? random.pick({Elements::ordinary, Elements::few, Elements::infinite, Elements::extreme})
                    : Elements::extreme;
  int x = layer_input(builder, depth, dtype, elements);
  if (random.one_in(4))
    x = builder.add_operation(
        operation_named(random.pick({"shift in a fill", "join two halves", "add an offset"})), x);
  return builder.add_operation(operation_named("multiply narrow operands"), x);
}

// More rows than are thin, by a matrix that is too large to pack for so few.
int product_of_few_rows(Builder& builder) {
  Random& random = builder.random;
  const int64_t columns = random.pick<int64_t>({random.between(128, 250), 256});
  return product_of(builder, {.rows = random.between(9, 13),
                              .columns = columns,
                              .depth = (1 << 17) / columns + random.between(1, 20)});
}

int deep_product(Builder& builder) {
  Random& random = builder.random;
  const int64_t depth = random.one_in(4) ? 8192 : random.between(8193, 9000);
  return product_of(builder, {.rows = random.between(9, 10),
                              .columns = random.between(9, 11),
                              .depth = depth,
                              .broadcasts_one_in = 2});
}

int deep_thin_product(Builder& builder) {
  Random& random = builder.random;
  const int64_t columns = random.between(64, 300);
  return product_of(builder, {.rows = random.pick({1, 1, 2}),
                              .columns = columns,
                              .depth = (1 << 19) / columns + random.between(1, 40),
                              .has_adjacent_columns = true});
}

// With few rows and few columns, no schedule of products takes it.
int narrow_product(Builder& builder) {
  Random& random = builder.random;
  return product_of(builder, {random.pick({1, 1, 5}), random.between(1, 8), random.between(1, 12),
                              random.between(100, 1200)});
}

// Few programs run on a machine with dot instructions for bf16, so most of those take stored bf16 operands.
bool aims_at_bf16_dots(Builder& builder) {
  const Machine& machine = builder.program.machine;
  return machine.vectors == Vectors::avx512 && machine.has_dots && !builder.random.one_in(4);
}

int layer_operand(Builder& builder, const Extents& shape, DType dtype, bool is_stored_bf16) {
  return is_stored_bf16
             ? builder.add_source(shape, bf16, builder.random.pick({Elements::few, Elements::ordinary}))
             : contraction_operand(builder, shape, dtype);
}

int convolution(Builder& builder) {
  constexpr int64_t kMaxTerms = 1'000'000;
  Random& random = builder.random;
  // Strides take most of the terms away, and a direct convolution needs many.
  const int64_t least_terms = random.one_in(4) ? 0 : kMaxTerms / 4;
  // Rows just past a whole vector, which a kernel may run on through.
  const bool has_ragged_rows = random.one_in(2);
  Extents image, filters;
  const auto terms = [&] { return count_of(image) / image[1] * count_of(filters); };
  do {
    const int64_t groups = random.pick({1, 1, 1, 2, 9});
    const int64_t channels = random.pick({1, 3, 8, 17, 33});
    image = {some_batch(random), groups * channels};
    filters = {groups * random.pick({1, 2, 5, 9, 16, 19, 40}), channels};
    for (int rank = random.pick({1, 2, 2}); rank > 0; --rank) {
      image.push_back(random.pick<int64_t>({random.between(5, 20), random.between(5, 70), 16}));
      filters.push_back(random.pick({1, 2, 3, 3, 5}));
    }
    if (has_ragged_rows) {
      image = {image[0], image[1], random.between(20, 60), random.pick({19, 21, 35, 37})};
      filters = {groups * random.pick({9, 16, 19}), channels, 3, 3};
    }
  } while (terms() < least_terms || terms() > kMaxTerms);
  const DType dtype = contraction_dtype(random);
  const bool is_bf16 = aims_at_bf16_dots(builder);
  const int input = layer_operand(builder, image, dtype, is_bf16);
  // With infinite weights, a gradient's edges depend on which rule computes it.
  const int weight = builder.program.is_differentiated && !is_bf16
                         ? builder.add_source(filters, dtype, Elements::few)
                         : layer_operand(builder, filters, dtype, is_bf16);
  return builder.add({.operation = &operation_named("filter"), .operands = {input, weight}});
}

// The keys often take two or three blocks.
int attention_heads(Builder& builder) {
  Random& random = builder.random;
  const int64_t max_terms = builder.program.is_differentiated ? 60'000 : 200'000;
  const int64_t keys =
      random.pick<int64_t>({random.between(1, 70), 192, random.between(193, 220), random.between(385, 400)});
  // Dot instructions take many queries, and pairs of their features.
  const bool is_bf16 = aims_at_bf16_dots(builder);
  const bool has_few_queries = !is_bf16 && random.one_in(2);
  Extents q, k, v;
  do {
    const int64_t batch = random.pick({1, 1, 2}), heads = random.pick({1, 1, 2, 3});
    const int64_t queries = has_few_queries
                                ? random.pick({1, 1, 2, 4})
                                : random.pick<int64_t>({random.between(5, 70), 32, random.between(257, 280)});
    q = {batch, heads * random.pick({1, 1, 2}), queries, random.pick({1, 3, 6, 8, 16, 17, 32, 34, 64})};
    k = {batch, heads, keys, q[3]};
    v = {batch, heads, keys, random.pick({1, 2, 5, 16, 17, 32, 33})};
  } while (q[0] * q[1] * q[2] * keys * (q[3] + v[3]) > max_terms || (is_bf16 && q[3] % 2 != 0));

  Step step{.operation = &operation_named("attend by heads")};
  const DType dtype = random.pick({f32, f32, f32, f32, f64, bf16});
  for (const Extents& shape : {q, k, v})
    step.operands.push_back(layer_operand(builder, shape, dtype, is_bf16));
  if (random.one_in(3)) {
    const Extents shape = random.pick<Extents>({{q[2], keys}, {keys}, {q[0], 1, 1, keys}, {q[2], 1}});
    step.operands.push_back(builder.add_source(shape, random.pick({boolean, f32}),
                                               random.pick({Elements::few, Elements::infinite})));
  }
  return builder.add(std::move(step));
}

}  // namespace

std::span<const Opening> openings() {
  using enum Theme;
  static constexpr auto kOpenings = std::to_array<Opening>({
      {small, 87, small_tensor},
      {small, 2, sorted_short_rows},
      {large, 4, long_sort},
      {small, 4, decoded_rows},
      {small, 4, masked_ratio},
      {state, 24, state_tensor},
      {large, 2, large_tensor},
      {large, 4, large_operation},
      {large, 6, stencil_chain},
      {large, 10, joined_rows},
      {large, 8, transformed_lines},
      {table, 1, table_of_pairs},
      {contraction, 3, dense_layer, /*is_traced=*/true},
      {contraction, 7, tiled_product},
      {contraction, 10, thin_product},
      {contraction, 1, narrow_product},
      {contraction, 8, convolution},
      {contraction, 8, attention_heads},
      {contraction, 12, quantized_layer},
      {contraction, 5, narrow_layer},
      {huge, 1, product_of_few_rows},
      {huge, 2, deep_product},
      {huge, 2, deep_thin_product},
      {huge, 1, long_reduction},
      {huge, 1, long_scan},
      {huge, 1, long_scatter},
      {huge, 4, stencil_chain},
      {huge, 2, interleaved_image},
      {huge, 2, periodic_chain},
      {huge, 2, pooled_producer},
      {huge, 1, spelled_out_attention},
      {huge, 1, chained_products},
      {huge, 1, updated_bands},

  });
  return kOpenings;
}

}  // namespace plait::fuzz
