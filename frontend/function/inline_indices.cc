#include "frontend/function/inline_indices.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "frontend/engine/encoding.h"
#include "frontend/gradients/tape.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "ir/algebra/bounds.h"
#include "ir/graph/lookup.h"
#include "ir/graph/reshape.h"

namespace plait::detail {
namespace {

using ir::Expr, ir::Exprs, ir::Op;

bool is_void(const Tensor& x) { return TensorAccess::node(x)->numel == 0; }

Exprs exprs_of(const Shape& shape) {
  Exprs exprs;
  for (const Extent extent : extents_of(shape)) exprs.push_back(expression_of(extent));
  return exprs;
}

// Nothing, unless each index is linear with steps that are numbers.
std::optional<AffineView> as_affine(const Exprs& index) {
  AffineView view;
  for (int source_axis = 0; source_axis < std::ssize(index); ++source_axis) {
    Expr start = index[source_axis];
    for (const int axis : index[source_axis].variables()) {
      const std::optional<Expr> step = index[source_axis].coefficient(axis);
      if (!step || !step->is_constant()) return std::nullopt;
      view.mappings.push_back({axis, source_axis, step->constant_term()});
      start = start - *step * Expr::variable(axis);
    }
    view.starts.push_back(extent_of(start));
  }
  return view;
}

template <class Key>
bool repeats(const AffineView& view, Key key) {
  return std::ranges::any_of(view.mappings, [&](const AffineView::AxisMapping& mapping) {
    return std::ranges::count(view.mappings, std::invoke(key, mapping), key) > 1;
  });
}
bool has_window(const AffineView& view) { return repeats(view, &AffineView::AxisMapping::source_axis); }
bool has_diagonal(const AffineView& view) { return repeats(view, &AffineView::AxisMapping::axis); }

// A view that has both a window and a diagonal has no gradient, so it is recorded as one of each.
Tensor strided_view(const Call& call, const Tensor& source, const Shape& shape, AffineView view) {
  if (!has_window(view) || !has_diagonal(view)) return record_view(source, shape, view, call.caller);
  ExtentList extents;
  AffineView diagonals;
  for (AffineView::AxisMapping& mapping : view.mappings) {
    const int own = static_cast<int>(extents.size());
    extents.push_back(shape.extent(mapping.axis));
    diagonals.starts.push_back(0);
    diagonals.mappings.push_back({std::exchange(mapping.axis, own), own, 1});
  }
  call.check_shape(Shape(extents), source.dtype());
  return record_view(record_view(source, Shape(extents), view, call.caller), shape, diagonals, call.caller);
}

// Computes expressions as i64 tensors, at every position of a shape.
class IndexTensors {
 public:
  IndexTensors(const Call& call, Shape shape, Device device)
      : call_(call), shape_(std::move(shape)), device_(device) {
    call.check_shape(shape_, i64);
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      const Tensor positions = Term::iota(call, shape_.extent(axis), device).tensor();
      variables_.push_back(spread(call, positions, axis + 1, shape_));
    }
  }

  // It follows the positions, and the variables that were added before.
  void add_variable(const Term& values) { variables_.push_back(values.tensor()); }

  Term of(const Expr& expr) const {
    if (expr.variables().empty())
      return {call_, filled_with(call_, {extent_of(expr), call_.caller}, i64, {}, device_)};
    Term total = of(expr.constant_term());
    for (const ir::Term& term : expr.terms()) {
      Term product = of(term.coefficient);
      for (const ir::Atom& atom : term.factors) product = product * of(atom);
      total = total + product;
    }
    return total;
  }

  Tensor everywhere(const Term& values) const { return broadcast_view(call_, values.tensor(), shape_); }
  Tensors everywhere(const Exprs& index) const {
    Tensors tensors;
    for (const Expr& each : index) tensors.push_back(everywhere(of(each)));
    return tensors;
  }

  // Maps one index tensor to each axis of a source.
  AffineView view_of_all_axes(int source_rank) const {
    AffineView view;
    view.starts.resize(source_rank, 0);
    for (int axis = 0; axis < source_rank; ++axis)
      view.mappings.push_back({static_cast<int>(shape_.size()) + axis, axis, 1});
    return view;
  }

  Tensor gather(const Tensor& source, const Exprs& index) const {
    if (index.empty()) return broadcast_view(call_, source, shape_);
    return record_gather(source, view_of_all_axes(source.ndim()), everywhere(index), call_.caller);
  }

 private:
  Term of(const ir::Atom& atom) const {
    using enum ir::Atom::Kind;
    if (atom.variables().empty()) return of(Expr(atom));
    if (atom.kind == variable) return {call_, variables_[atom.id]};
    if (atom.kind == min || atom.kind == max)
      return of(atom.left()).apply(atom.kind == min ? Op::minimum : Op::maximum, of(atom.right()));
    return of(atom.left()).apply(atom.kind == mod ? Op::mod : Op::floor_div, of(ir::max(atom.right(), 1)));
  }

  Call call_;
  Shape shape_;
  Device device_;
  Tensors variables_;
};

// The first sum in the expression that is the variable plus something free of variables.
std::optional<Expr> shifted_variable_in(const Expr& expr, int variable) {
  if ((expr - Expr::variable(variable)).variables().empty()) return expr;
  for (const ir::Term& term : expr.terms()) {
    for (const ir::Atom& atom : term.factors) {
      if (!atom.is_leaf() && atom.left().variables().contains(variable))
        return shifted_variable_in(atom.left(), variable);
    }
  }
  return std::nullopt;
}

class ViewInliner {
 public:
  ViewInliner(const Call& call, const Tensor& source, Shape shape)
      : call_(call), source_(source), shape_(std::move(shape)) {}

  // The index has the caller's sizes, and no conditions.
  Tensor any(const Exprs& index) const {
    if (const std::optional<AffineView> view = as_affine(index))
      return strided_view(call_, source_, shape_, *view);
    if (std::optional<Tensor> view = with_split_axis(index)) return *std::move(view);
    return IndexTensors(call_, shape_, source_.device()).gather(source_, index);
  }

  Tensor any(const Exprs& index, const Exprs& conditions, const Tensor& fill) const {
    const IndexTensors tensors(call_, shape_, source_.device());
    Term values(call_, tensors.gather(source_, index));
    for (const Expr& condition : conditions) values = where(tensors.of(condition) < 0, {call_, fill}, values);
    return values.tensor();
  }

  // A file may ask for fewer elements than there are.
  Tensor reshape(const ir::ReshapedAxes& axes) const {
    const Exprs own = exprs_of(shape_), theirs = exprs_of(source_.shape());
    const Extent wanted = extent_of(product(axes.changed(own)));
    const Extent present = extent_of(product(axes.changed(theirs)));
    if (same(wanted, present)) return record_reshape(source_, shape_, call_.caller);
    ExtentList flat = extents_of(source_.shape());
    flat.erase(flat.begin() + axes.leading + 1, flat.end() - axes.trailing);
    flat[axes.leading] = present;
    const Tensor rows = record_reshape(source_, Shape(flat), call_.caller);
    return record_reshape(narrow_view(call_, rows, axes.leading, 0, wanted), shape_, call_.caller);
  }

  // Whatever would lie outside the result is cut off first.
  Tensor pad(const Shape& before, const Tensor& fill) const {
    ViewBuilder inside(call_, source_);
    ExtentList starts;
    for (int axis = 0; axis < source_.ndim(); ++axis) {
      const Extent skipped = min(max(-before.extent(axis), 0), source_.extent(axis));
      const Extent start = starts.emplace_back(min(max(before.extent(axis), 0), shape_.extent(axis)));
      inside.start_at(axis, skipped);
      inside.map_axis(axis, min(source_.extent(axis) - skipped, shape_.extent(axis) - start));
    }
    const bool fits = same(inside.shape(), source_.shape());
    return record_pad(fits ? source_ : inside.finish(), Shape(starts), shape_, fill, call_.caller);
  }

  std::optional<Tensor> pad(const Shape& before, Border border) const {
    for (int axis = 0; axis < source_.ndim(); ++axis) {
      const Extent after = shape_.extent(axis) - source_.extent(axis) - before.extent(axis);
      if (is_nonnegative(min(before.extent(axis), after)) != Certainty::always) return std::nullopt;
    }
    return record_pad(source_, before, shape_, border, call_.caller);
  }

 private:
  // An axis that the indices divide by a number is two axes, and then a reshape. Packed weights are read so.
  std::optional<Tensor> with_split_axis(const Exprs& index) const {
    if (std::ssize(shape_) == kMaxRank) return std::nullopt;
    for (const Expr& each : index) {
      if (each.terms().size() != 1) continue;
      const ir::Atom& atom = each.terms().front().factors.front();
      if (atom.kind != ir::Atom::Kind::floor_div || !atom.left().as_variable() || !atom.right().is_constant())
        continue;
      const int axis = *atom.left().as_variable();
      const int64_t width = atom.right().constant_term();
      if (width < 1 || !same(modulo(shape_.extent(axis), width), 0)) continue;
      ExtentList extents = extents_of(shape_);
      extents[axis] = extents[axis] / width;
      extents.insert(extents.begin() + axis + 1, width);
      Exprs positions;
      for (int k = 0; k < std::ssize(shape_); ++k) positions.push_back(Expr::variable(k > axis ? k + 1 : k));
      positions[axis] = width * Expr::variable(axis) + Expr::variable(axis + 1);
      const ir::Bounds bounds(exprs_of(Shape(extents)), nullptr);
      Exprs split;
      for (const Expr& old : index) split.push_back(bounds.substitute(old, positions));
      if (const std::optional<AffineView> view = as_affine(split))
        return record_reshape(strided_view(call_, source_, Shape(extents), *view), shape_, call_.caller);
    }
    return std::nullopt;
  }

  Call call_;
  const Tensor& source_;
  Shape shape_;
};

// The amount before each axis, if the view is what decode makes of a pad with that border, or with a fill.
std::optional<Exprs> padding_of(const ir::Node& view, const Exprs& source, std::optional<Border> border) {
  const auto& map = view.as<ir::IndexMap>();
  if (source.size() != view.shape.size()) return std::nullopt;
  Exprs before;
  ir::Conditions conditions;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Expr& index = map.source_index[axis];
    const std::optional<Expr> position = shifted_variable_in(index, axis);
    if (!position) return std::nullopt;
    before.push_back(Expr::variable(axis) - *position);
    if (view.shape[axis] == source[axis] && index == Expr::variable(axis)) continue;
    if (index != (border ? fold_into(*position, source[axis], *border) : *position)) return std::nullopt;
    if (!border) conditions.insert(conditions.end(), {*position, source[axis] - 1 - *position});
  }
  return conditions == map.conditions ? std::optional(before) : std::nullopt;
}

Tensor inline_view(const Call& call, const ir::Node& view, const Exprs& source_shape, const Tensors& operands,
                   const SizeBinding& sizes) {
  const auto& map = view.as<ir::IndexMap>();
  const Shape shape = sizes.shape(view.shape);
  const ViewInliner inliner(call, operands.front(), shape);
  if (!map.conditions.empty()) {
    if (is_void(operands.front())) return broadcast_view(call, operands.back(), shape);
    if (const std::optional<Exprs> before = padding_of(view, source_shape, std::nullopt))
      return inliner.pad(sizes.shape(*before), operands.back());
    return inliner.any(sizes.exprs(map.source_index), sizes.exprs(map.conditions), operands.back());
  }
  // It is required to be empty, or is in a loop that never runs.
  if (is_void(operands.front())) return record_constant({view.dtype, 0}, shape, operands.front().device());
  const ir::ReshapedAxes axes(view.shape, source_shape);
  const size_t changed = axes.changed(source_shape).size();
  if (changed > 0 && std::max(changed, axes.changed(view.shape).size()) > 1 &&
      map.source_index == ir::reshape_index(view.shape, source_shape))
    return inliner.reshape(axes);
  const Exprs index = sizes.exprs(map.source_index);
  if (as_affine(index)) return inliner.any(index);
  for (const Border border : {Border::edge, Border::reflect, Border::wrap, Border::symmetric}) {
    const std::optional<Exprs> before = padding_of(view, source_shape, border);
    if (std::optional<Tensor> padded = before ? inliner.pad(sizes.shape(*before), border) : std::nullopt)
      return *std::move(padded);
  }
  return inliner.any(index);
}

// A base of rank 0 has no axis to index, so it is given one. A value is dropped where `is_dropped` is true.
Tensor scattered(const Call& call, Op op, const Tensor& base, const Tensor& values,
                 const IndexTensors& tensors, Exprs index, const std::optional<Term>& is_dropped) {
  Tensor target = index.empty() ? record_reshape(base, {1}, call.caller) : base;
  if (index.empty()) index.push_back(0);
  Tensors indices = tensors.everywhere(index);
  if (is_dropped) indices.front() = where(*is_dropped, tensors.of(-1), {call, indices.front()}).tensor();
  record_scatter(op, target, tensors.view_of_all_axes(target.ndim()), values, indices, call.caller);
  return record_reshape(target, base.shape(), call.caller);
}

Tensor inline_update(const Call& call, const Exprs& index, Tensor base, const Tensor& value) {
  if (is_void(value)) return base;
  const std::optional<AffineView> region = as_affine(index);
  if (!region || has_window(*region))
    return scattered(call, Op::scatter, base, value, {call, value.shape(), value.device()}, index,
                     std::nullopt);
  record_update(base, *region, value, call.caller);
  return base;
}

// Nothing, unless each computed position is one whole axis of the source, as in the library's own look-ups.
std::optional<AffineView> as_lookup_view(const Exprs& index, const Exprs& limits, const Tensor& source,
                                         int rank) {
  std::optional<AffineView> view = as_affine(index);
  if (!view || has_window(*view) || has_diagonal(*view)) return std::nullopt;
  for (int k = 0; k < std::ssize(limits); ++k) {
    const auto* const found = std::ranges::find(index, Expr::variable(rank + k));
    if (found == index.end() || !same(source.extent(found - index.begin()), extent_of(limits[k])))
      return std::nullopt;
  }
  return view;
}

Tensor inline_search(const Call& call, Op op, const Exprs& index, const Exprs& limits,
                     const Tensors& operands) {
  const Tensor& values = operands.back();
  if (const std::optional<AffineView> view = as_lookup_view(index, limits, operands.front(), values.ndim()))
    return record_search(op, operands.front(), *view, values, call.caller);
  ExtentList extents = extents_of(values.shape());
  extents.push_back(extent_of(limits.front()));
  if (same(call.check_shape(Shape(extents), values.dtype()), 0) || is_void(operands.front()))
    return record_constant({ir::DType::i64, 0}, values.shape(), values.device());
  const Tensor rows = ViewInliner(call, operands.front(), Shape(extents)).any(index);
  ViewBuilder whole(call, rows);
  whole.keep(0, rows.ndim());
  return record_search(op, rows, whole.view(), values, call.caller);
}

// Whether an index outside its limit is an error anyway.
bool is_checked(const ir::Graph& graph, ir::NodeId index, const Expr& limit) {
  while (graph[index].op == Op::view && graph[index].operands.size() == 1)
    index = graph[index].operands.front();
  return graph[index].op == Op::check_index && graph[index].as<ir::IndexCheck>().extent == limit;
}

// The gradients of a gather and a scatter take each index to be inside its limit. So where that is in doubt,
// an index is clamped by ops of its own, and a value that is dropped is cut off from its gradient.
Tensor inline_lookup(const Call& call, const ir::Graph& graph, const ir::Node& node, const Tensors& operands,
                     const SizeBinding& sizes) {
  const auto& lookup = node.as<ir::Lookup>();
  const Exprs index = sizes.exprs(lookup.index), limits = sizes.exprs(lookup.limits);
  if (is_search(node.op)) return inline_search(call, node.op, index, limits, operands);
  const bool gathers = node.op == Op::gather;
  const Shape domain = gathers ? sizes.shape(node.shape) : operands[1].shape();
  Tensor source = operands.front();
  if (is_void(source)) return record_constant({node.dtype, 0}, domain, source.device());
  if (!gathers && is_void(operands[1])) return source;

  const std::optional<AffineView> view =
      as_lookup_view(index, limits, source, static_cast<int>(domain.size()));
  const bool has_gradient = may_need_gradient(operands[gathers ? 0 : 1]);
  IndexTensors tensors(call, domain, source.device());
  Tensors indices;
  std::optional<Term> is_outside;
  for (size_t k = 0; k < limits.size(); ++k) {
    const Tensor& operand = operands[operands.size() - limits.size() + k];
    const Term given(call, same(operand.shape(), domain) ? operand : broadcast_view(call, operand, domain));
    indices.push_back(given.tensor());
    if (view && (!has_gradient || is_checked(graph, index_operands(node)[k], lookup.limits[k]))) continue;
    const Term last = tensors.of(limits[k] - 1);
    const Term clamped = given.apply(Op::minimum, last).apply(Op::maximum, tensors.of(0));
    tensors.add_variable(clamped);
    if (gathers) indices.back() = clamped.tensor();
    const Term own = (given < 0) | (last < given);
    is_outside = is_outside ? *is_outside | own : own;
  }
  if (gathers)
    return view ? record_gather(source, *view, indices, call.caller) : tensors.gather(source, index);
  Term values(call, operands[1]);
  if (is_outside && has_gradient) values = where(*is_outside, values.constant(0), values);
  if (!view) return scattered(call, node.op, source, values.tensor(), tensors, index, is_outside);
  record_scatter(node.op, source, *view, values.tensor(), indices, call.caller);
  return source;
}

}  // namespace

Expr SizeBinding::expr(const Expr& of_graph) const {
  return of_graph.replace([&](const ir::Atom& leaf) {
    return leaf.kind == ir::Atom::Kind::size ? values_.at(leaf.id) : Expr(leaf);
  });
}

Exprs SizeBinding::exprs(std::span<const Expr> of_graph) const {
  Exprs bound;
  for (const Expr& each : of_graph) bound.push_back(expr(each));
  return bound;
}

Shape SizeBinding::shape(const Exprs& of_graph) const {
  ExtentList extents;
  for (const Expr& each : of_graph) extents.push_back(extent(each));
  return Shape(extents);
}

Tensor inline_indexing(const Call& call, const ir::Graph& graph, const ir::Node& node,
                       const Tensors& operands, const SizeBinding& sizes) {
  if (node.op == Op::view)
    return inline_view(call, node, graph[node.operands.front()].shape, operands, sizes);
  if (node.op != Op::update) return inline_lookup(call, graph, node, operands, sizes);
  return inline_update(call, sizes.exprs(node.as<ir::Placement>().base_index), operands[0], operands[1]);
}

}  // namespace plait::detail
