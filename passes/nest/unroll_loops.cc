#include "passes/nest/unroll_loops.h"

#include <algorithm>

#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"
#include "passes/nest/product.h"

namespace plait::passes {
namespace {

constexpr int64_t kShortExtent = 32;
constexpr int64_t kMaxUnrolledValues = 768;
constexpr double kMinPinnedIterations = 1 << 23;
constexpr double kMinPinnedMatrix = 1 << 16;

bool stays_small(const Nest& nest, int variable) {
  int64_t copied = 0;
  for (const Nest::Value& value : nest.values) {
    if ((value.variables | value.reduction.loops).contains(variable)) {
      // A math function is one value here, and many instructions for LLVM.
      const int64_t instructions = value.kind == Nest::Value::Kind::compute ? cost_of(nest, value) / 2 : 0;
      copied += std::max<int64_t>({1, std::ssize(value.operands) - 1, instructions});
    }
  }
  return copied * nest.extents[variable].constant_term() <= kMaxUnrolledValues;
}

// Unrolling an axis that memory runs along turns several strided passes into one.
bool is_adjacent_in_memory(const Nest& nest, int variable) {
  bool adjacent = false;
  nest.for_each_expr([&](const Expr& expr) { adjacent |= has_unit_stride(expr, variable); });
  // So it does if a faster axis has been unrolled already, such as that of a complex number's parts.
  for (const Nest::Store& store : nest.stores)
    adjacent |= store.index.coefficient(variable) ==
                Expr(std::ranges::count(nest.stores, store.memory, &Nest::Store::memory));
  return adjacent && std::ranges::count(nest.windows, variable, &Nest::Window::variable) == 0;
}

bool is_innermost_reduction(const Nest& nest, int variable) {
  const auto stores_over_it = [&](const Nest::Store& store) { return store.loops.contains(variable); };
  const auto loops_inside_it = [&](const Nest::Value& value) {
    return value.is_loop() &&
           (value.variables.contains(variable) ||
            (value.reduction.loops.contains(variable) && value.reduction.loops.size() > 1));
  };
  return std::ranges::none_of(nest.stores, stores_over_it) &&
         std::ranges::none_of(nest.values, loops_inside_it);
}

bool is_parameter(const Expr& extent) {
  return !extent.is_constant() && extent == Expr::size(extent.terms()[0].factors[0].id);
}

}  // namespace

Nest unroll(const Nest& nest, int variable, ir::SizeOracle& sizes) {
  const int64_t count = nest.extents[variable].constant_term();
  auto [extents, renaming] = replace_variable(nest, variable, {}, 0);
  NestBuilder builder(std::move(extents), nest.memories, sizes);
  builder.add_windows(nest.windows, &renaming);

  // A value that does not depend on the variable has one copy.
  std::vector<absl::InlinedVector<Nest::ValueId, 4>> copies(nest.values.size());
  const auto copy_of = [&](Nest::ValueId id, int64_t step) {
    return copies[id][copies[id].size() == 1 ? 0 : step];
  };

  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& original = nest.values[id];
    const bool reduces_it = original.reduction.loops.contains(variable);
    for (int64_t step = 0; step < (original.variables.contains(variable) ? count : 1); ++step) {
      renaming.values[variable] = step;
      Nest::Value value = builder.renamed(original, renaming);
      value.operands.clear();
      for (int64_t element = 0; element < (reduces_it ? count : 1); ++element) {
        for (const Nest::ValueId operand : original.operands)
          value.operands.push_back(copy_of(operand, step + element));
      }
      copies[id].push_back(builder.add(std::move(value)));
    }
  }
  for (const Nest::Store& original : nest.stores) {
    for (int64_t step = 0; step < (original.loops.contains(variable) ? count : 1); ++step) {
      renaming.values[variable] = step;
      Nest::Store store = builder.renamed(original, renaming);
      store.value = copy_of(original.value, step);
      builder.add(std::move(store));
    }
  }
  return std::move(builder).finish();
}

Nest unroll_tiny_loops(Nest nest, ir::SizeOracle& sizes) {
  for (int variable = nest.variable_count() - 1; variable >= 0; --variable) {
    if (is_tiny(nest.extents[variable]) && is_adjacent_in_memory(nest, variable) &&
        stays_small(nest, variable)) {
      nest = unroll(nest, variable, sizes);
    }
  }
  return nest;
}

Nest pin_thin_side(Nest nest, ir::SizeOracle& sizes) {
  const std::optional<Product> product = find_product(nest);
  if (!product) return nest;
  for (const Product& way : {*product, transposed(*product)}) {
    if (way.rows.size() != 1) continue;
    const Expr& extent = nest.extents[way.rows.first()];
    if (is_parameter(extent) &&
        estimate_iterations(nest, way.columns | way.depth, sizes) >= kMinPinnedMatrix &&
        sizes.is_at_most(extent, kTinyExtent) && sizes.assume_nonnegative(extent - 1)) {
      const PinnedSize size{extent, static_cast<int64_t>(sizes.approximate(extent))};
      return pin_size(nest, size, sizes).value_or(nest);
    }
  }
  return nest;
}

Nest unroll_thin_side(Nest nest, ir::SizeOracle& sizes) {
  const std::optional<Product> product = find_product(nest);
  if (!product) return nest;
  for (VariableSet side : {product->rows, product->columns}) {
    if (side.empty() || !is_thin(nest, side)) continue;
    for (; !side.empty(); side.erase(side.last())) nest = unroll(nest, side.last(), sizes);
    break;
  }
  return nest;
}

std::optional<Nest> unroll_short_reductions(const Nest& nest, ir::SizeOracle& sizes) {
  std::optional<Nest> result;
  for (int variable = nest.variable_count() - 1; variable >= 0; --variable) {
    const Nest& current = result ? *result : nest;
    const std::optional<int64_t> extent = current.extents[variable].as_constant();
    if (extent && *extent <= kShortExtent && is_innermost_reduction(current, variable) &&
        stays_small(current, variable)) {
      result = unroll(current, variable, sizes);
    }
  }
  return result;
}

std::optional<PinnedSize> find_size_to_pin(const Nest& nest, ir::SizeOracle& sizes) {
  for (int variable = nest.variable_count() - 1; variable >= 0; --variable) {
    const Expr& extent = nest.extents[variable];
    if (!is_parameter(extent) || !is_innermost_reduction(nest, variable)) continue;
    const auto today = static_cast<int64_t>(sizes.approximate(extent));
    if (today < 2 || today > kShortExtent) continue;
    const VariableSet loops = surroundings_of(nest)[variable];
    double iterations = 1;
    for (const int loop : loops) iterations *= sizes.approximate(nest.extents[loop]);
    if (iterations >= kMinPinnedIterations) return PinnedSize{extent, today};
  }
  return std::nullopt;
}

std::optional<Nest> pin_size(Nest nest, const PinnedSize& size, ir::SizeOracle& sizes) {
  if (!sizes.assume_equal(size.parameter, size.value)) return std::nullopt;
  const auto pin = [&](Expr& expr) {
    expr = expr.replace(
        [&](const ir::Atom& leaf) { return Expr(leaf) == size.parameter ? size.value : Expr(leaf); });
  };
  std::ranges::for_each(nest.extents, pin);
  for (Nest::Value& value : nest.values) {
    pin(value.index);
    std::ranges::for_each(value.conditions, pin);
  }
  for (Nest::Store& store : nest.stores) pin(store.index);
  return simplified(nest, sizes);
}

}  // namespace plait::passes
