#include "ir/graph/implied_requirements.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/graph/linalg_node.h"
#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"
#include "ir/graph/reshape.h"

namespace plait::ir {
namespace {

using Kind = Atom::Kind;

// That one proof may split its positions into.
constexpr int kMostBoxes = 1 << 12;

bool has_varying_divisor(const Expr& expr) {
  return std::ranges::any_of(expr.terms(), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const Atom& atom) {
      if (atom.is_leaf()) return false;
      const bool divides = atom.kind == Kind::floor_div || atom.kind == Kind::mod;
      return (divides && !atom.right().variables().empty()) || has_varying_divisor(atom.left()) ||
             has_varying_divisor(atom.right());
    });
  });
}

std::vector<Interval> positions_in(const Exprs& shape, CheckedArithmetic& arithmetic) {
  std::vector<Interval> ranges;
  for (const Expr& extent : shape) ranges.push_back({0, arithmetic.subtract(extent, 1)});
  return ranges;
}

bool is_always_empty(const Node& node) { return std::ranges::count(node.shape, Expr(0)) > 0; }

bool has_counter(const Expr& expr) { return !counters_in(expr).empty(); }

}  // namespace

ImpliedRequirements::ImpliedRequirements(Program& program, CheckedArithmetic& arithmetic)
    : program_(program), arithmetic_(arithmetic), prover_(arithmetic), scopes_(1) {
  for (const Program::Requirement& stated : program.requirements) required_.insert(stated.nonnegative);
}

void ImpliedRequirements::enter_loop(const Counter& counter) {
  counters_.push_back(counter);
  scopes_.emplace_back();
}

void ImpliedRequirements::leave_loop() {
  counters_.pop_back();
  scopes_.pop_back();
}

// The expression is free of variables. Its divisors have been required to be positive.
Interval ImpliedRequirements::range_over(const Expr& expr, const Counter& counter) {
  if (!mentions_size(expr, counter.size)) return {expr, expr};
  const Interval values{0, arithmetic_.subtract(counter.count, 1)};
  IndexRange ranges({&values, 1}, arithmetic_);
  Interval range = ranges.of(arithmetic_.replace_size(expr, counter.size, Expr::variable(0)));
  for (const Expr& extreme : ranges.extremes()) require_small(extreme);
  return range;
}

Interval ImpliedRequirements::range_in_all_iterations(const Expr& expr) {
  Interval range{expr, expr};
  for (const Counter& counter : std::views::reverse(counters_))
    range = {range_over(range.low, counter).low, range_over(range.high, counter).high};
  return range;
}

// What mentions no counter may be computed outside the loop, even if that has no iterations. So only the
// counters that occur are taken to be in their ranges.
bool ImpliedRequirements::holds_in_all_iterations(const Expr& nonnegative, Conditions assumptions) {
  if (counters_.empty()) return false;
  VariableSet occurring = counters_in(nonnegative);
  for (const Expr& assumption : assumptions) occurring |= counters_in(assumption);
  if (occurring.empty()) return false;
  for (const Counter& counter : std::views::reverse(counters_)) {
    if (!occurring.contains(counter.size - kFirstCounter)) continue;
    occurring |= counters_in(counter.count);
    assumptions.push_back(arithmetic_.subtract(counter.count, Expr::size(counter.size) + 1));
  }
  return prover_.proves(nonnegative, assumptions);
}

void ImpliedRequirements::require(Expr nonnegative, const std::string& complaint) {
  if (is_never_negative(nonnegative) || holds_in_all_iterations(nonnegative, {})) return;
  for (const Counter& counter : std::views::reverse(counters_)) {
    if (!mentions_size(nonnegative, counter.size)) continue;
    nonnegative = arithmetic_.apply(Kind::max, range_over(nonnegative, counter).low,
                                    arithmetic_.multiply(counter.count, -1));
  }
  if (is_never_negative(nonnegative)) return;
  if (nonnegative.is_constant()) throw UnsafeNode(complaint);
  if (required_.insert(nonnegative).second)
    program_.requirements.push_back(
        {nonnegative, absl::StrCat("line ", line_, " of the graph: ", complaint), true});
}

// A kernel computes a value in the outermost loop that it depends on. So an empty axis excuses only what
// varies along it.
void ImpliedRequirements::require_unless_empty(Expr nonnegative, const Exprs& shape, VariableSet axes,
                                               const std::string& complaint) {
  if (is_never_negative(nonnegative) || required_.contains(nonnegative)) return;
  for (const int axis : axes) {
    if (!is_never_negative(arithmetic_.subtract(shape[axis], 1)))
      nonnegative = arithmetic_.apply(Kind::max, nonnegative, arithmetic_.multiply(shape[axis], -1));
  }
  require(nonnegative, complaint);
}

// The requirement always holds. It is there because a call is refused if computing it overflows.
void ImpliedRequirements::require_small(const Expr& value) {
  constexpr int64_t kHarmless = int64_t{1} << 62;
  if (!counters_.empty() && has_counter(value)) {
    if (!scopes_.back().small.insert(value).second) return;
    const Interval range = range_in_all_iterations(value);
    require_small(range.low);
    return require_small(range.high);
  }
  const bool is_shifted_size = value.complexity() == 1 && std::abs(value.terms()[0].coefficient) <= 2 &&
                               std::abs(value.constant_term()) < kHarmless;
  if (value.is_constant() || is_shifted_size) return;
  const Expr checked = arithmetic_.apply(Kind::min, arithmetic_.apply(Kind::max, value, 0), 0);
  if (required_.insert(checked).second) program_.requirements.push_back({checked, "", true});
}

Interval ImpliedRequirements::range_of(const Expr& index, const Exprs& shape) {
  if (has_varying_divisor(index)) throw UnsafeNode("a divisor must not depend on a position");
  const std::vector<Interval> positions = positions_in(shape, arithmetic_);
  IndexRange ranges(positions, arithmetic_);
  Interval range = ranges.of(index);
  for (const Expr& extreme : ranges.extremes()) require_small(extreme);
  for (const Expr& divisor : ranges.divisors())
    require_unless_empty(arithmetic_.subtract(divisor, 1), shape, index.variables(),
                         "a divisor is not positive");
  return range;
}

// A range is too wide where a variable comes twice, or where conditions leave positions out. Smaller boxes of
// positions have closer ranges, and a single position has an exact one. It gives up at named extents.
bool ImpliedRequirements::holds_by_halving(const Expr& margin, const Conditions& conditions,
                                           std::vector<Interval> ranges, int& boxes_left) {
  while (--boxes_left >= 0) {
    IndexRange range(ranges, arithmetic_);
    const Expr least = range.of(margin).low;
    if (!least.is_constant()) return false;
    if (least.constant_term() >= 0) return true;
    VariableSet variables = margin.variables();
    for (const Expr& condition : conditions) {
      const Interval values = range.of(condition);
      if (values.high.as_constant().value_or(0) < 0) return true;
      if (values.low.as_constant().value_or(0) < 0 && condition.variables().intersects(margin.variables()))
        variables |= condition.variables();
    }
    int widest = 0;
    int64_t width = 0;
    for (const int variable : variables) {
      const int64_t own = (ranges[variable].high - ranges[variable].low).as_constant().value_or(0);
      if (own > width) std::tie(widest, width) = std::pair(variable, own);
    }
    if (width == 0) return false;
    // Recursing only into a half bounds the depth by the bits of the number of elements.
    std::vector<Interval> lower = ranges;
    lower[widest].high = ranges[widest].low + width / 2;
    ranges[widest].low = lower[widest].high + 1;
    if (!holds_by_halving(margin, conditions, std::move(lower), boxes_left)) return false;
  }
  return false;
}

// `least` is the low end of the margin's range.
void ImpliedRequirements::keep_nonnegative(const Expr& margin, const Expr& least, const Domain& domain,
                                           const std::string& complaint) {
  if (is_never_negative(least)) return;
  const std::vector<Interval> positions = positions_in(domain.shape, arithmetic_);
  Expr best = least;
  for (const Expr& condition : domain.conditions) {
    // Where the view reads, the margin is no less than this.
    const Expr surplus = arithmetic_.subtract(margin, condition);
    if (!surplus.variables().empty()) continue;
    if (is_never_negative(surplus)) return;
    best = arithmetic_.apply(Kind::max, best, surplus);
  }
  int boxes_left = kMostBoxes;
  if (holds_by_halving(margin, domain.conditions, positions, boxes_left)) return;
  if (boxes_left < 0 && best.is_constant())
    throw UnsafeNode("cannot prove that an index stays inside its axis: clamp it with min and max");
  require_unless_empty(best, domain.shape, margin.variables(), complaint);
}

void ImpliedRequirements::keep_inside(const Expr& index, const Expr& extent, const Domain& domain,
                                      const std::string& complaint) {
  const Interval range = range_of(index, domain.shape);
  const Expr last = arithmetic_.subtract(extent, 1);
  const std::pair<Expr, Expr> ends[] = {
      {index, range.low}, {arithmetic_.subtract(last, index), arithmetic_.subtract(last, range.high)}};
  for (const auto& [margin, least] : ends) {
    if (counters_.empty() || !try_to_prove(margin, least, last, domain, complaint))
      keep_nonnegative(margin, least, domain, complaint);
  }
}

// For an index in a loop, whose axis ends at `last`. It may require that the axis is not empty.
bool ImpliedRequirements::try_to_prove(const Expr& margin, const Expr& least, const Expr& last,
                                       const Domain& domain, const std::string& complaint) {
  require_small(least);  // A proof leaves no requirement that would overflow if the index does.
  if (is_never_negative(least)) return true;
  Conditions known = domain.conditions;
  for (const int axis : margin.variables()) {
    const Expr position = Expr::variable(axis);
    known.insert(known.end(), {position, arithmetic_.subtract(domain.shape[axis], position + 1)});
  }
  if (holds_in_all_iterations(margin, known)) return true;
  known.push_back(last);
  if (!domain.conditions.empty() || !holds_in_all_iterations(margin, std::move(known))) return false;
  require_unless_empty(last, domain.shape, margin.variables(), complaint);
  return true;
}

void ImpliedRequirements::add_extent(const Expr& extent) {
  if (extent.is_constant() || !scopes_.back().extents.insert(extent).second) return;
  range_of(extent, {});
  if (!counters_.empty()) require_small(extent);
  require(extent, "an extent is negative");
}

// For the shapes whose number of elements the reader has not bounded: those with counters, and stacked
// results.
void ImpliedRequirements::add_element_count(const Exprs& shape) {
  Expr bytes = sizeof(double);
  for (const Expr& extent : shape)
    bytes =
        arithmetic_.multiply(bytes, arithmetic_.apply(Kind::max, range_in_all_iterations(extent).high, 1));
  require_small(bytes);
}

void ImpliedRequirements::add_loop(const Node& loop) {
  const auto& iteration = loop.as<Iteration>();
  if (!iteration.count) return;
  const Expr& count = *iteration.count;
  if (count.as_constant().value_or(0) > kMaxMagnitude) throw UnsafeNode("the loop's count is above 2^60");
  range_of(count, {});
  require_small(count);
  require(count, "the loop's count is negative");
  for (int index = iteration.carried; index < std::ssize(iteration.body->outputs); ++index) {
    const Exprs shape = result_shape(loop, index);
    if (shape.size() > kMaxRank) throw UnsafeNode(absl::StrCat("the rank of a result is above ", kMaxRank));
    add_element_count(shape);
  }
}

// A reshape divides by extents. Where those have counters, only its form shows that it stays inside its
// source.
bool ImpliedRequirements::try_as_reshape(const Node& view) {
  const Exprs& source = (*graph_)[view.operands[0]].shape;
  if (counters_.empty() || view.operands.size() > 1 ||
      (std::ranges::none_of(source, has_counter) && std::ranges::none_of(view.shape, has_counter)))
    return false;
  const ReshapedAxes axes(view.shape, source);
  if (axes.changed(source).empty()) return false;  // It is a broadcast.
  const auto count = [&](const Exprs& shape) {
    Expr product = 1;
    for (const Expr& extent : axes.changed(shape)) product = arithmetic_.multiply(product, extent);
    arithmetic_.spend(product.complexity() * std::ssize(source));  // for reshape_index
    return product;
  };
  const Expr spare = arithmetic_.subtract(count(source), count(view.shape));
  if (view.as<IndexMap>().source_index != reshape_index(view.shape, source)) return false;
  require(spare, "the view has more elements than its source");
  return true;
}

void ImpliedRequirements::add_view(const Node& view) {
  if (try_as_reshape(view)) return;
  const auto& map = view.as<IndexMap>();
  for (const Expr& condition : map.conditions) {
    const Interval range = range_of(condition, view.shape);
    require_small(range.low);
    require_small(range.high);
  }
  const Exprs& source = (*graph_)[view.operands[0]].shape;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    keep_inside(map.source_index[axis], source[axis], {view.shape, map.conditions},
                absl::StrCat("the view reads outside axis ", axis, " of its source"));
  }
}

void ImpliedRequirements::add_update(const Node& update) {
  const Exprs& index = update.as<Placement>().base_index;
  const Exprs& region = (*graph_)[update.operands[1]].shape;
  for (int axis = 0; axis < update.rank(); ++axis) {
    keep_inside(index[axis], update.shape[axis], {region, {}},
                absl::StrCat("the update writes outside axis ", axis, " of its base"));
  }
  keep_apart(index, region, VariableSet::below(static_cast<int>(region.size())), "the update's value");
}

// No two elements meet if each of the axes moves along an axis of the base that no other moves along.
void ImpliedRequirements::keep_apart(const Exprs& index, const Exprs& region, VariableSet axes,
                                     const char* owner) {
  VariableSet long_axes;
  for (const int axis : axes) {
    if (region[axis] != 1) long_axes.insert(axis);
  }
  for (const int axis : long_axes) {
    Expr apart = arithmetic_.subtract(1, region[axis]);
    for (const Expr& position : index) {
      if ((position.variables() & long_axes) != VariableSet::of(axis)) continue;
      const Expr step = *position.coefficient(axis);
      const Expr distance = arithmetic_.apply(Kind::max, step, arithmetic_.multiply(step, -1));
      apart = arithmetic_.apply(Kind::max, apart, arithmetic_.subtract(distance, 1));
    }
    require(apart, absl::StrCat("axis ", axis, " of ", owner,
                                " needs an axis of the base to itself, or "
                                "two elements may go to one place"));
  }
}

// Nothing can be chosen from an empty axis.
void ImpliedRequirements::add_limit(const Expr& limit, const Exprs& domain) {
  add_extent(limit);
  require_unless_empty(arithmetic_.subtract(limit, 1), domain,
                       VariableSet::below(static_cast<int>(domain.size())), "it indexes an empty axis");
}

void ImpliedRequirements::add_lookup(const Node& node) {
  const Graph& graph = *graph_;
  const auto& lookup = node.as<Lookup>();
  for (const Expr& limit : lookup.limits)
    node.op == Op::gather ? add_limit(limit, node.shape) : add_extent(limit);
  const Exprs extents = variable_extents(graph, node);
  VariableSet occurring;
  for (size_t axis = 0; axis < lookup.index.size(); ++axis) {
    keep_inside(lookup.index[axis], graph[node.operands[0]].shape[axis], {extents, {}},
                absl::StrCat("it reaches outside axis ", axis, " of its first operand"));
    occurring |= lookup.index[axis].variables();
  }
  if (is_scatter(node.op)) keep_apart(lookup.index, extents, occurring, "the scatter");
}

void ImpliedRequirements::add_concat(const Node& concat) {
  const int axis = concat.as<Concatenation>().axis;
  Exprs parts;
  for (const NodeId part : concat.operands) parts.push_back((*graph_)[part].shape[axis]);
  const Expr excess = arithmetic_.subtract(arithmetic_.sum(parts), concat.shape[axis]);
  for (const int sign : {1, -1})
    require(arithmetic_.multiply(excess, sign), "the concat's extent is not the total of its parts'");
}

void ImpliedRequirements::add_reduce(const Node& reduce) {
  const auto& reduction = reduce.as<Reduction>();
  if (!finds_position(reduction.combiner)) return;
  for (const int axis : reduction.axes) {
    require(arithmetic_.subtract((*graph_)[reduce.operands[0]].shape[axis], 1),
            absl::StrCat("axis ", axis, " has no elements to choose from"));
  }
}

void ImpliedRequirements::add_sort(const Node& sort) {
  const int axis = sort.as<Sorting>().axis;
  require(arithmetic_.subtract((*graph_)[sort.operands[0]].shape[axis], sort.shape[axis]),
          "the sort gives more positions than its operand has");
}

void ImpliedRequirements::require_equal(const Expr& a, const Expr& b, const std::string& complaint) {
  if (a == b) return;
  require(arithmetic_.subtract(a, b), complaint);
  require(arithmetic_.subtract(b, a), complaint);
}

// A plan has memory for every result, even for one that no node takes.
void ImpliedRequirements::add_linalg(const Node& linalg) {
  for (const LinalgResult& result : linalg_results(*graph_, linalg)) add_element_count(result.shape);
  if (!linalg.as<Linalg>().is_complex) return;
  for (const NodeId operand : linalg.operands)
    require_equal((*graph_)[operand].shape.back(), 2, "a complex operand's last extent is not 2");
}

void ImpliedRequirements::add_linalg_result(const Node& result) {
  const Exprs shape =
      linalg_results(*graph_, (*graph_)[result.operands[0]])[result.as<Projection>().index].shape;
  for (int axis = 0; axis < result.rank(); ++axis)
    require_equal(result.shape[axis], shape[axis],
                  absl::StrCat("axis ", axis, " is not that of the routine's result"));
}

void ImpliedRequirements::add_node(const Graph& graph, const Node& node, int line) {
  graph_ = &graph;
  line_ = line;
  prover_.allow_for_node();
  for (const Expr& extent : node.shape) add_extent(extent);
  if (!counters_.empty() && std::ranges::any_of(node.shape, has_counter)) add_element_count(node.shape);
  if (node.op == Op::loop) add_loop(node);
  if (node.op == Op::linalg) add_linalg(node);
  if (node.op == Op::result && graph[node.operands[0]].op == Op::linalg) add_linalg_result(node);
  if (is_always_empty(node)) return;  // it is no operand, and no plan computes it
  if (node.op == Op::view) add_view(node);
  if (node.op == Op::update) add_update(node);
  if (node.op == Op::check_index) add_limit(node.as<IndexCheck>().extent, node.shape);
  if (std::holds_alternative<Lookup>(node.attributes)) add_lookup(node);
  if (node.op == Op::concat) add_concat(node);
  if (node.op == Op::reduce) add_reduce(node);
  if (node.op == Op::sort) add_sort(node);
}

void ImpliedRequirements::add_data(const Node& input, int64_t length) {
  if (is_always_empty(input)) return;
  const auto& layout = input.as<Input>();
  const size_t first = program_.inputs[layout.index].data->first;
  if (layout.donated && (first != 0 || layout.strides != row_major_strides(input.shape)))
    throw UnsafeNode("a donated input must be row-major, from the start of its data");
  Exprs steps = {static_cast<int64_t>(first) / byte_size(input.dtype)};
  for (int axis = 0; axis < input.rank(); ++axis)
    steps.push_back(arithmetic_.multiply(layout.strides[axis], Expr::variable(axis)));
  keep_inside(arithmetic_.sum(steps), length, {input.shape, {}}, "the input has elements outside its data");
}

}  // namespace plait::ir
