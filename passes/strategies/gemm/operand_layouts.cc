#include "passes/strategies/gemm/operand_layouts.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "ir/graph/graph.h"
#include "passes/cost/estimates.h"
#include "passes/nest/sliding_windows.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;
using Id = Nest::ValueId;

// With fewer terms, another launch takes longer than reading an operand element by element does.
constexpr double kMinTermsForCopies = 1 << 20;
// A block uses each element that it stages about so often. Beyond that it is staged again, and a copy pays.
constexpr double kMinUses = 128;
// A copy may be so much larger than the memory that it is made from, or else no larger than the result.
constexpr double kMaxGrowth = 6;

// How an operand reaches shared memory.
struct Layout {
  std::optional<int> along;  // the loop of its vectors, if it has one
  bool is_copy = false;
  bool is_padded = false;  // that loop is no whole number of vectors, so zeros lengthen it
  double cost = 0;         // in elements moved
};

struct Operand {
  Id elements;
  VariableSet side;
  std::vector<SlidingAxis> windows;
  Layout layout = {};
};

// The dot's operands become casts of narrow values, with the left one first.
Nest with_narrow_operands(const Nest& nest, const Product& product, const TensorCores& cores,
                          ir::SizeOracle& sizes) {
  return rewrite(
      nest, nest.extents, same_variables(nest), sizes, [&](NestBuilder& builder, Id id, Nest::Value value) {
        if (id != product.value) return builder.add(std::move(value));
        // Unsigned sums have the same bits.
        const DType dtype = std::exchange(value.dtype, is_float(value.dtype) ? DType::f32 : DType::i32);
        if (nest.values[id].operands[0] != product.left) std::swap(value.operands[0], value.operands[1]);
        for (const auto& [operand, elements] :
             {std::pair(value.operands.data(), cores.left), {&value.operands[1], cores.right}})
          *operand = builder.compute(ir::Op::cast, value.dtype, {narrowed(builder, *operand, elements)});
        return builder.compute(ir::Op::cast, dtype, {builder.add(std::move(value))});
      });
}

class Planner {
 public:
  Planner(const Nest& nest, const Product& product, const TensorCores& cores, ir::SizeOracle& sizes)
      : nest_(with_narrow_operands(nest, product, cores, sizes)),
        product_(product),
        dot_(*std::ranges::find_if(nest_.values, &Nest::Value::is_loop)),
        sizes_(sizes),
        estimates_(nest_, sizes),
        vector_(kCopyBytes / byte_size(cores.left)),
        operands_{operand(0, cores.left, product.rows), operand(1, cores.right, product.columns)} {}

  LaidOutProduct run(Copies copies, bool is_left_first) && {
    choose_layouts(copies);
    LaidOutProduct result;
    Exprs extents = nest_.extents;
    for (const Operand& operand : operands_) {
      // Said so, the lowering sees that a vector is wholly inside the range or wholly outside.
      if (const std::optional<int> along = operand.layout.along;
          along && !is_multiple_of(extents[*along], vector_))
        extents[*along] = ceil_div(extents[*along], vector_) * vector_;
    }
    std::array<std::optional<Nest::Value>, 2> loads;
    for (int k = 0; k < 2; ++k) {
      if (!operands_.at(k).layout.is_copy) continue;
      auto [copy, load] = copy_of(operands_.at(k), extents);
      result.copies.push_back({is_left_first ? k : 1 - k, std::move(copy)});
      loads.at(k) = std::move(load);
    }
    result.nest = reading(loads, extents);
    return result;
  }

 private:
  Operand operand(size_t k, DType dtype, VariableSet side) const {
    const Id elements = elements_under(nest_, dot_.operands[k], dtype);
    return {elements, side, find_windows(nest_, elements, product_.depth)};
  }

  double source_elements(const Operand& operand) const {
    const std::vector<bool> needed = needed_by(nest_, {&operand.elements, 1});
    double most = 0;
    for (Id id = 0; id < nest_.value_count(); ++id) {
      if (needed[id] && nest_.values[id].reads_memory())
        most = std::max(most, sizes_.approximate(nest_.memories[nest_.values[id].slot].elements));
    }
    return most;
  }

  std::vector<Layout> layouts_for(const Operand& operand, Copies copies) const {
    const Nest::Value& value = nest_.values[operand.elements];
    const double results = estimates_.iterations(dot_.variables);
    const double terms = results * estimates_.iterations(product_.depth);
    // Of its loops, a copy has all but the taps. Only the others can be adjacent in it.
    VariableSet plain = value.variables;
    double elements = estimates_.iterations(plain);
    for (const SlidingAxis& window : operand.windows) {
      plain = plain - VariableSet::of(window.column) - VariableSet::of(window.tap);
      elements *= static_cast<double>(window.stride) / estimates_.extent(window.tap);
    }
    bool has_fixed_extents = true;
    for (const int variable : value.variables)
      has_fixed_extents &= nest_.extents[variable].variables().empty();
    const bool may_copy = copies == Copies::if_they_pay && terms >= kMinTermsForCopies &&
                          terms >= kMinUses * elements && has_fixed_extents;

    std::vector<Layout> layouts = {{.cost = terms}};
    const bool is_bytes = byte_size(value.dtype) == 1;
    for (const VariableSet kind : {product_.depth, is_bytes ? VariableSet() : operand.side}) {
      for (const int variable : kind& value.variables) {
        // The stores are adjacent along the last of the columns.
        const double strewn = kind == product_.columns && variable != kind.last() ? results : 0;
        if (can_copy_along(nest_, operand.elements, variable, sizes_))
          layouts.push_back({variable, false, false, strewn});
        if (!may_copy || !plain.contains(variable)) continue;
        const bool is_padded = !sizes_.assume_divisible(nest_.extents[variable], vector_);
        const double extent = estimates_.extent(variable);
        const double copied =
            is_padded ? elements * std::ceil(extent / vector_) * vector_ / extent : elements;
        // A short loop makes short runs of memory.
        if ((!is_padded || kind == product_.depth) &&
            (copied <= results || copied <= kMaxGrowth * source_elements(operand)))
          layouts.push_back({variable, true, is_padded, strewn + copied * (2 + vector_ / extent)});
      }
    }
    return layouts;
  }

  // Only one loop of the depth can be the fastest, and if it is padded, it is so for both.
  void choose_layouts(Copies copies) {
    double least = std::numeric_limits<double>::infinity();
    const std::vector<Layout> rights = layouts_for(operands_[1], copies);
    for (const Layout& left : layouts_for(operands_[0], copies)) {
      for (const Layout& right : rights) {
        const auto is_deep = [&](const Layout& layout) {
          return layout.along && product_.depth.contains(*layout.along);
        };
        const bool agree = left.is_padded == right.is_padded &&
                           (!is_deep(left) || !is_deep(right) || left.along == right.along);
        if (!agree || left.cost + right.cost >= least) continue;
        least = left.cost + right.cost;
        operands_[0].layout = left;
        operands_[1].layout = right;
      }
    }
  }

  // The nest that writes the operand to a new memory, and the load that then stands for it.
  std::pair<Nest, Nest::Value> copy_of(const Operand& operand, const Exprs& padded_extents) {
    const Nest::Value& value = nest_.values[operand.elements];
    const int along = operand.layout.along.value();
    std::vector<int> order;
    for (const int variable : value.variables) {
      if (variable != along && std::ranges::count(operand.windows, variable, &SlidingAxis::tap) == 0)
        order.push_back(variable);
    }
    order.push_back(along);

    Exprs extents;
    Renaming renaming{Exprs(nest_.extents.size(), 0), std::vector<VariableSet>(nest_.extents.size())};
    Expr written;
    Expr read;
    for (const int variable : order) {
      const Expr own = Expr::variable(static_cast<int>(extents.size()));
      Expr extent = padded_extents[variable];
      Expr position = Expr::variable(variable);
      int stands_for = variable;
      if (const auto window = std::ranges::find(operand.windows, variable, &SlidingAxis::column);
          window != operand.windows.end()) {
        extent = (extent - 1) * window->stride + (nest_.extents[window->tap] - 1) * window->dilation + 1;
        position = position * window->stride + Expr::variable(window->tap) * window->dilation;
        if (window->stride > 1) stands_for = window->tap;
      }
      renaming.values[stands_for] = own;
      extents.push_back(extent);
      written = written * extent + own;
      read = read * extent + position;
    }

    const auto memory = static_cast<int>(nest_.memories.size());
    nest_.memories.push_back(
        {.dtype = value.dtype, .alignment = ir::kBufferAlignment, .elements = ir::product(extents)});
    Conditions is_real;
    if (operand.layout.is_padded) is_real.push_back(nest_.extents[along] - 1 - renaming.values[along]);
    NestBuilder builder(extents, nest_.memories, sizes_);
    const Id copied = add_guarded(builder, operand.elements, renaming, along, is_real);
    builder.add(Nest::Store{.memory = memory,
                            .index = written,
                            .value = copied,
                            .loops = VariableSet::below(static_cast<int>(extents.size()))});
    return {std::move(builder).finish(),
            {.kind = Kind::load, .dtype = value.dtype, .slot = memory, .index = read}};
  }

  // The value, which is 0 and touches no memory where the conditions on that variable fail.
  Id add_guarded(NestBuilder& builder, Id root, const Renaming& renaming, int variable,
                 const Conditions& conditions) const {
    const std::vector<bool> needed = needed_by(nest_, {&root, 1});
    std::vector<Id> copies(nest_.values.size());
    for (Id id = 0; id <= root; ++id) {
      if (!needed[id]) continue;
      Nest::Value value = builder.renamed(nest_.values[id], renaming);
      for (Id& operand : value.operands) operand = copies[operand];
      if ((value.reads_memory() || value.kind == Kind::mark) && nest_.values[id].variables.contains(variable))
        std::ranges::copy(conditions, std::back_inserter(value.conditions));
      copies[id] = builder.add(std::move(value));
    }
    const DType dtype = nest_.values[root].dtype;
    const Id holds =
        builder.add({.kind = Kind::predicate, .dtype = DType::boolean, .conditions = conditions});
    return builder.compute(ir::Op::select, dtype, {holds, copies[root], builder.constant({dtype, 0})});
  }

  // The product of those loads, where there are any, with each operand's vectors along the last of its kind.
  Nest reading(const std::array<std::optional<Nest::Value>, 2>& loads, const Exprs& extents) const {
    std::vector<int> order(extents.size());
    std::iota(order.begin(), order.end(), 0);
    for (const Operand& operand : operands_) {
      if (!operand.layout.along) continue;
      const VariableSet kind = product_.depth.contains(*operand.layout.along) ? product_.depth : operand.side;
      std::vector<int> members;
      for (const int variable : kind - VariableSet::of(*operand.layout.along)) members.push_back(variable);
      members.push_back(*operand.layout.along);
      auto next = members.begin();
      for (const int place : kind) order[place] = *next++;
    }
    Renaming renaming = same_variables(nest_);
    for (int place = 0; place < std::ssize(order); ++place) {
      renaming.values[order[place]] = Expr::variable(place);
      renaming.loops[order[place]] = VariableSet::of(place);
    }
    Exprs ordered;
    for (const int variable : order)
      ordered.push_back(ir::Bounds().substitute(extents[variable], renaming.values));
    return rewrite(nest_, ordered, renaming, sizes_, [&](NestBuilder& builder, Id /*id*/, Nest::Value value) {
      for (size_t k = 0; value.is_loop() && k < loads.size(); ++k) {
        if (const std::optional<Nest::Value>& load = loads.at(k))
          value.operands[k] =
              builder.compute(ir::Op::cast, value.dtype, {builder.add(builder.renamed(*load, renaming))});
      }
      return builder.add(std::move(value));
    });
  }

  Nest nest_;
  const Product& product_;  // for its loops
  const Nest::Value& dot_;
  ir::SizeOracle& sizes_;
  Estimates estimates_;
  int vector_;  // elements in one asynchronous copy
  std::array<Operand, 2> operands_;
};

}  // namespace

LaidOutProduct lay_out_operands(const Nest& nest, const Product& product, const TensorCores& cores,
                                Copies copies, ir::SizeOracle& sizes) {
  return Planner(nest, product, cores, sizes)
      .run(copies, nest.values[product.value].operands[0] == product.left);
}

}  // namespace plait::passes
