#include "passes/nest/bit_fields.h"

#include <algorithm>

#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

constexpr int64_t kMaxFields = 8;

void rename_product(Nest& nest, Product& product, Exprs extents, const Renaming& renaming,
                    ir::SizeOracle& sizes) {
  Nest result = rename(nest, std::move(extents), renaming, sizes);
  product = renamed(product, nest, result, renaming);
  nest = std::move(result);
}

// For each value: whether it is a load of integers that the right operand needs.
std::vector<bool> find_integer_loads(const Nest& nest, const Product& product) {
  std::vector<bool> found = needed_by(nest, {&product.right, 1});
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id)
    found[id] =
        found[id] && nest.values[id].kind == Nest::Value::Kind::load && is_integer(nest.values[id].dtype);
  return found;
}

struct Cut {
  int variable;
  int64_t parts;
  Expr part;
};

// A loop of the product that the conditions of those loads divide into a few equal parts, as a concat
// does.
std::optional<Cut> find_cut(const Nest& nest, const Product& product, ir::SizeOracle& sizes) {
  Conditions conditions;
  const std::vector<bool> loads = find_integer_loads(nest, product);
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (loads[id]) std::ranges::copy(nest.values[id].conditions, std::back_inserter(conditions));
  }
  for (int64_t parts = kMaxFields; parts > 1; parts /= 2) {
    for (const Expr& condition : conditions) {
      if (condition.variables().size() != 1 ||
          !(product.columns | product.depth).includes(condition.variables()))
        continue;
      const int variable = condition.variables().first();
      const Expr part = condition.substitute(variable, 0) + 1;
      if (condition.coefficient(variable) == Expr(-1) && part != 1 &&
          sizes.assume_equal(nest.extents[variable], part * parts))
        return Cut{variable, parts, part};
    }
  }
  return std::nullopt;
}

// A load that is made at one position of a short loop may as well be made at all of them, for that position.
// The parts of a concat that read the same element then share one load.
Nest::Value without_choice_of_part(const Nest& nest, Nest::Value load, VariableSet loops) {
  for (const int variable : loops) {
    const auto is_about_it = [&](const Expr& condition) {
      return condition.variables() == VariableSet::of(variable);
    };
    const int64_t extent = nest.extents[variable].as_constant().value_or(kMaxFields + 1);
    if (extent > kMaxFields || std::ranges::none_of(load.conditions, is_about_it)) continue;
    std::vector<int64_t> positions;
    for (int64_t position = 0; position < extent; ++position) {
      const auto may_hold = [&](const Expr& condition) {
        return !is_about_it(condition) ||
               condition.substitute(variable, position).as_constant().value_or(0) >= 0;
      };
      if (std::ranges::all_of(load.conditions, may_hold)) positions.push_back(position);
    }
    if (positions.size() != 1) continue;
    load.index = load.index.substitute(variable, positions[0]);
    for (Expr& condition : load.conditions) condition = condition.substitute(variable, positions[0]);
    std::erase_if(load.conditions,
                  [](const Expr& condition) { return condition.as_constant().value_or(-1) >= 0; });
  }
  return load;
}

// Where its conditions failed the load gave 0, and a pad may count on that, so a select now does.
void share_loads_of_parts(Nest& nest, Product& product, ir::SizeOracle& sizes) {
  using Kind = Nest::Value::Kind;
  const Renaming same = same_variables(nest);
  const std::vector<bool> loads = find_integer_loads(nest, product);
  Nest result = rewrite(
      nest, nest.extents, same, sizes, [&](NestBuilder& builder, Nest::ValueId id, Nest::Value value) {
        if (!loads[id]) return builder.add(std::move(value));
        const Nest::Value shared = without_choice_of_part(nest, value, product.columns | product.depth);
        if (shared == value) return builder.add(std::move(value));
        const Nest::ValueId is_made = builder.add(
            Nest::Value{.kind = Kind::predicate, .dtype = DType::boolean, .conditions = value.conditions});
        const Nest::ValueId element = builder.add(shared);
        return builder.compute(ir::Op::select, value.dtype,
                               {is_made, element, builder.constant({value.dtype, 0})});
      });
  product = renamed(product, nest, result, same);
  nest = std::move(result);
}

}  // namespace

std::optional<Nest::ValueId> find_matrix_load(const Nest& nest, const Product& product,
                                              ir::SizeOracle& sizes) {
  const std::vector<bool> needed = needed_by(nest, {&product.right, 1});
  std::optional<Nest::ValueId> largest;
  double most = 0;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& load = nest.values[id];
    if (!needed[id] || load.kind != Nest::Value::Kind::load) continue;
    const double bytes = estimate_iterations(nest, load.index.variables(), sizes) * byte_size(load.dtype);
    if (bytes > most) largest = id;
    most = std::max(most, bytes);
  }
  return largest;
}

VariableSet find_field_loops(const Nest& nest, const Product& product, ir::SizeOracle& sizes) {
  const std::optional<Nest::ValueId> id = find_matrix_load(nest, product, sizes);
  if (!id || !is_integer(nest.values[*id].dtype)) return {};
  const Nest::Value& load = nest.values[*id];
  VariableSet fields = (product.columns | product.depth) - load.index.variables();
  int64_t count = 1;
  for (const int variable : VariableSet(fields)) {
    const int64_t extent = nest.extents[variable].as_constant().value_or(kMaxFields + 1);
    if (count * extent > kMaxFields) {
      fields.erase(variable);
    } else {
      count *= extent;
    }
  }
  return fields;
}

void separate_fields(Nest& nest, Product& product, ir::SizeOracle& sizes) {
  const std::optional<Nest::ValueId> first = find_matrix_load(nest, product, sizes);
  const auto is_fixed = [](const Expr& extent) { return extent.variables().empty(); };
  if (!first || !is_integer(nest.values[*first].dtype) || !std::ranges::all_of(nest.extents, is_fixed))
    return;
  if (const std::optional<Cut> cut = find_cut(nest, product, sizes)) {
    const auto [extents, renaming] =
        replace_variable(nest, cut->variable, {cut->parts, cut->part},
                         Expr::variable(cut->variable) * cut->part + Expr::variable(cut->variable + 1));
    rename_product(nest, product, extents, renaming, sizes);
  }
  share_loads_of_parts(nest, product, sizes);

  const VariableSet fields = find_field_loops(nest, product, sizes);
  if (fields.empty()) return;
  const Expr index = nest.values[find_matrix_load(nest, product, sizes).value()].index;
  Exprs extents = nest.extents;
  Renaming renaming = same_variables(nest);
  for (const VariableSet loops : {product.columns, product.depth}) {
    std::vector<int> order;
    for (const int variable : loops) order.push_back(variable);
    std::ranges::stable_sort(order, {}, [&](int variable) {
      return fields.contains(variable) ? 1 : index.coefficient(variable) == Expr(1) ? 2 : 0;
    });
    auto old = order.begin();
    for (const int number : loops) {
      extents[number] = nest.extents[*old];
      renaming.values[*old] = Expr::variable(number);
      renaming.loops[*old++] = VariableSet::of(number);
    }
  }
  rename_product(nest, product, std::move(extents), renaming, sizes);
}

}  // namespace plait::passes
