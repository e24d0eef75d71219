#include "passes/strategies/gemm/library_product.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "ir/graph/graph.h"
#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// A library is far slower on rows that start at any less.
constexpr int kRowAlignment = 16;
// A copy pays only if each of its elements goes into so many results.
constexpr double kMinUses = 64;
// A copy that is larger than the result, and so much larger than its sources, repeats them: a convolution's
// windows do. A generated kernel finds those in the cache.
constexpr int kMaxGrowth = 2;
// Loops go to the batch only if those that are left are still this long.
constexpr double kMinSide = 32;

struct Matrix {
  LibraryProduct::Place place;
  Expr stride;
  Expr batch_stride;
  bool is_transposed = false;
  std::optional<Expr> temporary_index = {};  // if it is in a temporary, which then has these elements
  Expr elements = {};
};

// One way to see the product as three strided batches of matrices.
struct Arrangement {
  Product product;
  std::array<Matrix, ir::MatrixProduct::kMatrices> matrices;
  double copied = 0;  // elements
  // The library writes this value, which is the sum or a part of what follows it, rounded to this dtype.
  Nest::ValueId written = 0;
  DType written_dtype = DType::f32;
  std::optional<LibraryProduct::Place> bias;
};

Expr first_position(Expr index) {
  for (const int variable : index.variables()) index = index.substitute(variable, 0);
  return index;
}

class Splitter {
 public:
  Splitter(const Nest& nest, const Product& product, ir::SizeOracle& sizes)
      : nest_(nest), product_(product), sizes_(sizes), estimates_(nest, sizes) {
    // The library takes halves as they are, if both operands are of one kind.
    if (dtype_of(half_under(product.left)) == dtype_of(half_under(product.right))) {
      product_.left = half_under(product.left);
      product_.right = half_under(product.right);
    }
  }

  std::optional<LibraryProduct> run() const {
    std::optional<Arrangement> best = arrange(product_);
    for (VariableSet Product::* side : {&Product::rows, &Product::columns}) {
      const VariableSet kept = VariableSet::of((product_.*side).last());
      if ((best && best->copied == 0) || kept == product_.*side || estimates_.iterations(kept) < kMinSide)
        continue;
      Product batched = product_;
      batched.batch |= product_.*side - kept;
      batched.*side = kept;
      std::optional<Arrangement> other = arrange(batched);
      if (other && (!best || other->copied < best->copied)) best = std::move(other);
    }
    return best ? std::optional(split(*std::move(best))) : std::nullopt;
  }

 private:
  DType dtype_of(Nest::ValueId id) const { return nest_.values[id].dtype; }
  Expr extent(VariableSet loops) const { return iterations_of(nest_, loops); }
  bool is_nonnegative(const Expr& expr) const {
    return ir::Bounds().proves_nonnegative(expr) || sizes_.assume_nonnegative(expr);
  }

  // The half that the value widens to f32, or else the value itself.
  Nest::ValueId half_under(Nest::ValueId id) const {
    const Nest::Value& value = nest_.values[id];
    const bool widens =
        value.op == ir::Op::cast && value.dtype == DType::f32 && is_half(dtype_of(value.operands[0]));
    return widens ? value.operands[0] : id;
  }

  // If the index moves evenly as the loops are walked as one.
  std::optional<Expr> stride_along(const Expr& index, VariableSet loops) const {
    std::optional<Expr> slower;
    for (const int variable : loops) {
      const std::optional<Expr> step = index.coefficient(variable);
      if (!step || !step->variables().empty() ||
          (slower && !sizes_.assume_equal(*slower, *step * nest_.extents[variable])))
        return std::nullopt;
      slower = step;
    }
    return slower.value_or(0);
  }

  std::optional<Matrix> as_matrix(int memory, const Expr& index, VariableSet batch, VariableSet first,
                                  VariableSet second) const {
    const std::optional<Expr> batch_stride = stride_along(index, batch);
    const std::optional<Expr> down = stride_along(index, first);
    const std::optional<Expr> across = stride_along(index, second);
    if (!batch_stride || !down || !across || !is_nonnegative(*batch_stride)) return std::nullopt;
    const Expr offset = first_position(index);
    if (*across == 1 && is_nonnegative(*down - extent(second)))
      return Matrix{{memory, offset}, *down, *batch_stride};
    if (*down == 1 && is_nonnegative(*across - extent(first)))
      return Matrix{{memory, offset}, *across, *batch_stride, true};
    return std::nullopt;
  }

  bool has_aligned_elements(int memory) const {
    return nest_.memories[memory].alignment >= byte_size(nest_.memories[memory].dtype);
  }

  // It has a matrix for each iteration of those loops of the batch that are among the variables.
  std::optional<Matrix> temporary(DType dtype, VariableSet variables, VariableSet batch, VariableSet first,
                                  VariableSet second, bool is_transposed) const {
    if (is_transposed) std::swap(first, second);
    const int unit = kRowAlignment / byte_size(dtype);
    const Expr stride = sizes_.assume_divisible(extent(second), unit) ? extent(second)
                                                                      : ceil_div(extent(second), unit) * unit;
    const auto ordinal = [&](VariableSet loops, Expr before) {
      for (const int variable : loops) before = before * nest_.extents[variable] + Expr::variable(variable);
      return before;
    };
    const Expr index = ordinal(first, ordinal(batch & variables, 0)) * stride + ordinal(second, 0);
    const std::optional<Expr> batch_stride = stride_along(index, batch);
    if (!batch_stride) return std::nullopt;
    return Matrix{
        {}, stride, *batch_stride, is_transposed, index, extent((batch & variables) | first) * stride};
  }

  // The reads of memory that an operand is computed from.
  std::vector<const Nest::Value*> sources_of(Nest::ValueId operand) const {
    const std::vector<bool> needed = needed_by(nest_, {&operand, 1});
    std::vector<const Nest::Value*> sources;
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      if (needed[id] && nest_.values[id].reads_memory()) sources.push_back(&nest_.values[id]);
    }
    return sources;
  }

  bool copying_pays(Nest::ValueId operand, VariableSet copied) const {
    const VariableSet results = nest_.values[product_.value].variables;
    const auto is_as_large = [&](const Nest::Value* source) {
      return is_nonnegative(kMaxGrowth * nest_.memories[source->slot].elements - extent(copied));
    };
    return estimates_.iterations(results - copied) >= kMinUses &&
           (estimates_.iterations(copied) <= estimates_.iterations(results) ||
            std::ranges::any_of(sources_of(operand), is_as_large));
  }

  std::optional<Matrix> place_operand(Nest::ValueId operand, Arrangement& arrangement, VariableSet first,
                                      VariableSet second) const {
    const VariableSet batch = arrangement.product.batch;
    const Nest::Value& value = nest_.values[operand];
    if (value.kind == Kind::load && value.conditions.empty() && has_aligned_elements(value.slot)) {
      if (std::optional<Matrix> matrix = as_matrix(value.slot, value.index, batch, first, second))
        return matrix;
    }
    const VariableSet copied = (batch & value.variables) | first | second;
    if (!copying_pays(operand, copied)) return std::nullopt;
    arrangement.copied += estimates_.iterations(copied);
    // The copy lies as its sources do, so that making it takes no transpose.
    const bool is_transposed = std::ranges::any_of(sources_of(operand), [&](const Nest::Value* source) {
      return source->variables.intersects(second) && has_unit_stride(source->index, first.last()) &&
             !has_unit_stride(source->index, second.last());
    });
    return temporary(value.dtype, value.variables, batch, first, second, is_transposed);
  }

  // The computation that is all that uses the value, if it has one of these ops.
  std::optional<Nest::ValueId> only_user(Nest::ValueId id, std::initializer_list<ir::Op> ops) const {
    if (std::ranges::count(nest_.stores, id, &Nest::Store::value) > 0) return std::nullopt;
    std::optional<Nest::ValueId> user;
    for (Nest::ValueId other = id + 1; other < nest_.value_count(); ++other) {
      const Nest::Value& value = nest_.values[other];
      if (std::ranges::count(value.operands, id) == 0) continue;
      if (user || value.kind != Kind::compute || std::ranges::count(ops, value.op) == 0) return std::nullopt;
      user = other;
    }
    return user;
  }

  // If rounding the value to the operands' dtype changes no result: the cast that does so, or else the value
  // itself. Rounding keeps the order of numbers and ignores their sign, so it may come before a ReLU, say.
  std::optional<Nest::ValueId> in_operand_dtype(Nest::ValueId id) const {
    using enum ir::Op;
    const DType dtype = dtype_of(product_.left);
    if (dtype_of(id) == dtype) return id;
    if (const std::optional<Nest::ValueId> user = only_user(id, {maximum, minimum, neg, abs}))
      return in_operand_dtype(*user) ? std::optional(id) : std::nullopt;
    const std::optional<Nest::ValueId> rounded = only_user(id, {cast});
    return rounded && dtype_of(*rounded) == dtype ? rounded : std::nullopt;
  }

  // Where the addend lies, if the library can read it as a bias.
  std::optional<LibraryProduct::Place> place_bias(Nest::ValueId addend, VariableSet columns) const {
    constexpr int kAlignment = ir::MatrixProduct::kBiasAlignment;
    const Nest::Value& load = nest_.values[half_under(addend)];
    if (load.kind != Kind::load || !load.conditions.empty() || load.dtype != dtype_of(product_.left) ||
        load.variables != columns || nest_.memories[load.slot].alignment < kAlignment)
      return std::nullopt;
    const Expr offset = first_position(load.index);
    const std::optional<Expr> stride = stride_along(load.index, columns);
    if (!stride || *stride != 1 || !sizes_.assume_divisible(offset, kAlignment / byte_size(load.dtype)))
      return std::nullopt;
    return LibraryProduct::Place{load.slot, offset};
  }

  // The library adds its bias to the unrounded sum. So it cannot take an addition that follows a rounding, as
  // in matmul(x, w) + b of halves: that would give other bits.
  void choose_epilogue(Arrangement& arrangement) const {
    const Nest::ValueId sum = product_.value;
    std::optional<Nest::ValueId> rounded = in_operand_dtype(sum);
    const std::optional<Nest::ValueId> biased = only_user(sum, {ir::Op::add});
    if (biased && in_operand_dtype(*biased)) {
      const auto& addends = nest_.values[*biased].operands;
      arrangement.bias = place_bias(addends[addends[0] == sum ? 1 : 0], arrangement.product.columns);
      if (arrangement.bias) rounded = in_operand_dtype(*biased);
    }
    arrangement.written = rounded.value_or(sum);
    arrangement.written_dtype = dtype_of(rounded ? product_.left : sum);
  }

  std::optional<Matrix> place_result(Arrangement& arrangement) const {
    const Product& product = arrangement.product;
    const Nest::Value& written = nest_.values[arrangement.written];
    const Nest::Store& store = nest_.stores.front();
    if (nest_.stores.size() == 1 && store.value == arrangement.written &&
        has_aligned_elements(store.memory)) {
      std::optional<Matrix> matrix =
          as_matrix(store.memory, store.index, product.batch, product.rows, product.columns);
      if (matrix && !matrix->is_transposed) return matrix;
      arrangement.copied += estimates_.iterations(written.variables);
    }
    return temporary(arrangement.written_dtype, written.variables, product.batch, product.rows,
                     product.columns, false);
  }

  std::optional<Arrangement> arrange(const Product& product) const {
    Arrangement arrangement{product};
    choose_epilogue(arrangement);
    const std::optional<Matrix> left = place_operand(product.left, arrangement, product.rows, product.depth);
    const std::optional<Matrix> right =
        place_operand(product.right, arrangement, product.depth, product.columns);
    const std::optional<Matrix> result = place_result(arrangement);
    if (!left || !right || !result) return std::nullopt;
    arrangement.matrices = {*left, *right, *result};
    return arrangement;
  }

  struct Replacement {
    Nest::ValueId id;
    Nest::Value value;  // which is cast to the dtype of the one that it replaces
  };

  // The same values over some of the loops.
  Nest rebuild(const std::vector<Nest::Memory>& memories, std::vector<Nest::Store> stores,
               const std::optional<Replacement>& replacement = std::nullopt) const {
    Exprs extents(nest_.extents.size(), 1);
    for (const int variable : stores.front().loops) extents[variable] = nest_.extents[variable];
    NestBuilder builder(std::move(extents), memories, sizes_);
    std::vector<Nest::ValueId> copies;
    for (Nest::Value value : nest_.values) {
      for (Nest::ValueId& operand : value.operands) operand = copies[operand];
      const bool is_replaced = replacement && replacement->id == std::ssize(copies);
      copies.push_back(is_replaced
                           ? builder.compute(ir::Op::cast, value.dtype, {builder.add(replacement->value)})
                           : builder.add(std::move(value)));
    }
    for (Nest::Store& store : stores) {
      store.value = copies[store.value];
      builder.add(std::move(store));
    }
    return std::move(builder).finish();
  }

  LibraryProduct split(Arrangement arrangement) const {
    const Product& product = arrangement.product;
    auto& [left, right, result] = arrangement.matrices;
    LibraryProduct parts{.memories = nest_.memories};
    for (const auto& [matrix, dtype] : {std::pair(&left, dtype_of(product.left)),
                                        {&right, dtype_of(product.right)},
                                        {&result, arrangement.written_dtype}}) {
      if (!matrix->temporary_index) continue;
      matrix->place.memory = static_cast<int>(parts.memories.size());
      parts.memories.push_back(
          {.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = matrix->elements});
    }
    for (const auto& [matrix, value] : {std::pair(&left, product.left), {&right, product.right}}) {
      if (!matrix->temporary_index) continue;
      const Expr& index = *matrix->temporary_index;
      const Nest::ValueId first = nest_.values[product.value].operands[0];
      const bool is_first = nest_.values[first].variables == nest_.values[value].variables;
      parts.copies.push_back({is_first ? 0 : 1, rebuild(parts.memories, {{.memory = matrix->place.memory,
                                                                          .index = index,
                                                                          .value = value,
                                                                          .loops = index.variables()}})});
    }
    if (result.temporary_index) {
      parts.rest = rebuild(parts.memories, nest_.stores,
                           Replacement{arrangement.written,
                                       {.kind = Kind::load,
                                        .dtype = arrangement.written_dtype,
                                        .slot = result.place.memory,
                                        .index = *result.temporary_index}});
    }
    parts.call = {.operand_dtype = dtype_of(product.left),
                  .result_dtype = arrangement.written_dtype,
                  .left_is_transposed = left.is_transposed,
                  .right_is_transposed = right.is_transposed,
                  .has_bias = arrangement.bias.has_value()};
    parts.places = {left.place, right.place};
    if (arrangement.bias) parts.places.push_back(*arrangement.bias);
    parts.places.push_back(result.place);
    parts.sizes = {extent(product.batch), extent(product.rows), extent(product.columns),
                   extent(product.depth), left.stride,          right.stride,
                   result.stride,         left.batch_stride,    right.batch_stride,
                   result.batch_stride};
    return parts;
  }

  const Nest& nest_;
  Product product_;  // whose operands are what the library reads
  ir::SizeOracle& sizes_;
  Estimates estimates_;
};

}  // namespace

std::optional<LibraryProduct> split_for_library(const Nest& nest, const Product& product,
                                                ir::SizeOracle& sizes) {
  if (!is_float(nest.values[product.value].dtype)) return std::nullopt;
  return Splitter(nest, product, sizes).run();
}

}  // namespace plait::passes
