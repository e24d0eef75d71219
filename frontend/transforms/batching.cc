#include "frontend/transforms/batching.h"

#include <algorithm>
#include <utility>

#include "frontend/engine/recipes.h"
#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/transforms/subgraph.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::Combiner, ir::Op;

ir::Literal reduction_of_nothing(Combiner combiner, ir::DType dtype) {
  if (combiner == Combiner::max || combiner == Combiner::logsumexp) return ir::Literal::lowest(dtype);
  if (combiner == Combiner::min) return ir::Literal::highest(dtype);
  return ir::Literal::from_int(combiner == Combiner::prod ? 1 : 0, dtype);
}

AffineView view_of_all(int rank) {
  AffineView view;
  view.starts.resize(rank, 0);
  for (int axis = 0; axis < rank; ++axis) view.mappings.push_back({axis, axis, 1});
  return view;
}

// The batching rule of each form.
class Primitive {
 public:
  Primitive(const Call& call, const Node& node, std::span<const Mapped> sources,
            const Substitution& substitution, bool is_summed)
      : call_{call.op, node.where.line() != 0 ? node.where : call.caller},
        node_(node),
        sources_(sources),
        substitution_(substitution),
        is_summed_(is_summed),
        is_batched_(is_summed || std::ranges::any_of(sources, &Mapped::is_batched)),
        shape_(substitution.of(node.shape, is_batched_ && !is_summed)) {
    call_.check_shape(shape_, node.dtype);
  }

  Mapped record() const {
    if (was_asked_for(node_)) return {asked_for(result(), call_.caller), is_batched_};
    const bool is_defaulted = node_.op == Op::cast && node_.is_default_float;
    return {is_defaulted ? defaulted(result(), node_.defaulted_at) : result(), is_batched_};
  }

 private:
  Tensor result() const {
    switch (node_.form) {
      case Form::constant:
      case Form::scalar:
        return literal();
      case Form::iota:
        return record_iota(shape_.extent(0), node_.device, call_.caller);
      case Form::elementwise:
        return elementwise();
      case Form::reduce:
        return reduce();
      case Form::scan:
        return record_scan(std::get<ir::Scan>(node_.attributes).combiner, full(0),
                           std::get<ir::Scan>(node_.attributes).axis + shift(), call_.caller);
      case Form::sort: {
        ir::Sorting sorting = std::get<ir::Sorting>(node_.attributes);
        const Extent count = shape_.extent(sorting.axis - static_cast<int>(node_.shape.size()));
        sorting.axis += shift();
        return record_sort(sorting, full(0), count, call_.caller);
      }
      case Form::fourier: {
        ir::Fourier fourier = std::get<ir::Fourier>(node_.attributes);
        fourier.axis += shift();
        return record_fourier(fourier, full(0), call_.caller);
      }
      case Form::affine:
        return record_view(full(0), shape_, view(view_of(node_), is_batched_), call_.caller);
      case Form::reshape:
        return record_reshape(full(0), shape_, call_.caller);
      case Form::pad:
        return pad();
      case Form::concat:
        return record_concat(full_from(0), std::get<ir::Concatenation>(node_.attributes).axis + shift(),
                             shape_, call_.caller);
      case Form::update:
        return update();
      case Form::indexed:
        return indexed();
      default:
        ir::fail("a node that is recorded again is a primitive");
    }
  }

  int shift() const { return is_batched_ ? 1 : 0; }
  // A source, with a batch axis if any source has one.
  Tensor full(size_t position) const {
    return is_batched_ ? substitution_.batched(call_, sources_[position]) : sources_[position].tensor;
  }
  Tensors full_from(size_t first) const {
    Tensors tensors;
    for (size_t position = first; position < sources_.size(); ++position) tensors.push_back(full(position));
    return tensors;
  }
  AffineView view(const AffineView& own, bool source_is_batched) const {
    return is_batched_ ? with_batch_axis(substitution_.of(own), source_is_batched) : substitution_.of(own);
  }

  Tensor literal() const {
    const auto& [value, exact] = std::get<Filling>(node_.attributes);
    const bool is_constant = node_.form == Form::constant;
    if (!node_.is_default_float)
      return (is_constant ? record_constant : record_scalar)(value, shape_, node_.device);
    return record_default_float(value, exact, is_constant ? Passing::compiled_in : Passing::at_launch, shape_,
                                node_.device);
  }

  Tensor elementwise() const {
    if (node_.op == Op::stop_gradient) return detached({call_, full(0)}).tensor();
    // The parameter that stood for a default float had no recipe.
    const Tensor& first = sources_.front().tensor;
    if (node_.op == Op::cast && part_dtype(node_.dtype) == f64 && is_default_float(first) &&
        !first.is_traced())
      return cast_as_asked(call_, first, node_.dtype);
    Tensors x;
    for (const auto& [tensor, is_batched] : sources_)
      x.push_back(is_batched ? aligned_to_rank(call_, tensor, node_.rank() + 1) : tensor);
    const auto with = [&](std::initializer_list<const Tensor*> operands) {
      return record_elementwise(node_.op, node_.dtype, shape_, operands, call_.caller);
    };
    if (x.size() == 1) return with({&x.front()});
    return x.size() == 2 ? with({&x.front(), &x.back()}) : with({&x.front(), &x[1], &x.back()});
  }

  // One view, straight from the source, so that the gradient of a source that the batch shares is one
  // contraction.
  Tensor spread_operand(size_t side) const {
    const Node& operand = *node_.operands[side];
    const Shape space = substitution_.of(operand.shape, is_batched_);
    call_.check_shape(space, operand.dtype);
    const AffineView own = is_spread(operand) ? view_of(operand) : view_of_all(operand.rank());
    return record_view(sources_[side].tensor, space, view(own, sources_[side].is_batched), call_.caller);
  }

  Tensor reduce() const {
    const auto& [reduction, keep] = std::get<Reduce>(node_.attributes);
    const auto axes = ir::VariableSet::from_bits(reduction.axes.bits() << shift() | (is_summed_ ? 1 : 0));
    const bool is_contraction = sources_.size() > 1;
    const Tensor first = is_contraction ? spread_operand(0) : full(0);
    if (same(reduced_count(first.shape(), axes), 0))
      return record_constant(reduction_of_nothing(reduction.combiner, to_ir(node_.dtype)), shape_,
                             node_.device);
    if (is_contraction)
      return record_contraction(reduction.combiner, first, spread_operand(1), axes, call_.caller);
    return record_reshape(record_reduce(reduction.combiner, first, axes, keep, call_.caller), shape_,
                          call_.caller);
  }

  Tensor pad() const {
    const Pad& pad = *std::get<std::unique_ptr<const Pad>>(node_.attributes);
    ExtentList amounts = extents_of(substitution_.of(pad.before));
    if (is_batched_) amounts.insert(amounts.begin(), 0);
    const Shape before(amounts);
    if (sources_.size() == 1) return record_pad(full(0), before, shape_, pad.border, call_.caller);
    const auto filled = [&](const Term& x, const Term& fill) {
      return Term(call_, record_pad(x.tensor(), before, shape_, fill.tensor(), call_.caller));
    };
    const Term source(call_, full(0)), fill(call_, sources_[1].tensor);
    if (!sources_[1].is_batched) return filled(source, fill).tensor();
    // A pad has only one fill.
    const Term is_source = filled(source.constant(ir::Literal{ir::DType::boolean, 1}, source.shape()),
                                  source.constant(ir::Literal{ir::DType::boolean, 0}));
    return where(is_source, filled(source, source.constant(0)),
                 {call_, aligned_to_rank(call_, fill.tensor(), node_.rank() + 1)})
        .tensor();
  }

  Tensor update() const {
    Tensor target = full(0);
    record_update(target, view(view_of(node_), true), full(1), call_.caller);
    return target;
  }

  Tensor index_check() const {
    const auto& [extent, op] = std::get<IndexLimit>(node_.attributes);
    Term indices(call_, full(0));
    if (substitution_.active.defined() && (is_batched_ || !substitution_.some_is_active)) {
      const Term matters(call_, is_batched_ ? aligned_to_rank(call_, substitution_.active, node_.rank() + 1)
                                            : substitution_.is_any_active(call_));
      indices = where(matters, indices, indices.constant(0));
    }
    return record_index_check(indices.tensor(), substitution_.of(extent), op, call_.caller);
  }

  Tensor indexed() const {
    if (node_.op == Op::check_index) return index_check();
    if (ir::is_scatter(node_.op)) {
      Tensor target = is_summed_ ? sources_[0].tensor : full(0);
      record_scatter(node_.op, target, view(view_of(node_), !is_summed_), full(1), full_from(2),
                     call_.caller);
      return target;
    }
    const auto& [source, is_batched] = sources_[0];
    const AffineView lookup = view(view_of(node_), is_batched);
    if (node_.op == Op::gather) return record_gather(source, lookup, full_from(1), call_.caller);
    return record_search(node_.op, source, lookup, full(1), call_.caller);
  }

  Call call_;
  const Node& node_;
  std::span<const Mapped> sources_;
  const Substitution& substitution_;
  bool is_summed_;
  bool is_batched_;
  Shape shape_;
};

}  // namespace

void Substitution::set(int size, Extent value) {
  sizes.erase(size);
  if (expression_of(value) != ir::Expr::size(size)) sizes.emplace(size, value);
}

Extent Substitution::of(Extent extent) const {
  if (extent.is_number() || sizes.empty()) return extent;
  return extent_of(expression_of(extent).replace([&](const ir::Atom& size) {
    const auto found = sizes.find(size.id);
    return found == sizes.end() ? ir::Expr(size) : expression_of(found->second);
  }));
}

Shape Substitution::of(const Shape& shape, bool is_batched) const {
  ExtentList extents;
  if (is_batched) extents.push_back(batch.value());
  for (const Extent extent : extents_of(shape)) extents.push_back(of(extent));
  return Shape(extents);
}

AffineView Substitution::of(AffineView view) const {
  for (Extent& start : view.starts) start = of(start);
  return view;
}

Tensor Substitution::batched(const Call& call, const Mapped& x) const {
  return x.is_batched ? x.tensor : insert_axis(call, x.tensor, 0, batch.value());
}

Tensor Substitution::is_any_active(const Call& call) const {
  return record_reduce(Combiner::max, active, ir::VariableSet::of(0), KeepDims::no, call.caller);
}

Mapped record_again(const Call& call, const Node& node, std::span<const Mapped> sources,
                    const Substitution& substitution) {
  return Primitive(call, node, sources, substitution, /*is_summed=*/false).record();
}

Tensor record_summed(const Call& call, const Node& node, std::span<const Mapped> sources,
                     const Substitution& substitution) {
  return Primitive(call, node, sources, substitution, /*is_summed=*/true).record().tensor;
}

AffineView with_batch_axis(AffineView view, bool source_is_batched) {
  for (AffineView::AxisMapping& mapping : view.mappings) {
    ++mapping.axis;
    if (source_is_batched) ++mapping.source_axis;
  }
  if (source_is_batched) {
    view.starts.insert(view.starts.begin(), 0);
    view.mappings.insert(view.mappings.begin(), {0, 0, 1});
  }
  return view;
}

Tensor aligned_to_rank(const Call& call, const Tensor& x, int rank) {
  if (x.ndim() == rank) return x;
  ViewBuilder view(call, x);
  view.keep(0);
  for (int added = x.ndim(); added < rank; ++added) view.broadcast(1);
  view.keep(1, x.ndim());
  return view.finish();
}

Tensor moved_axis(const Call& call, const Tensor& x, int from, int to) {
  if (from == to) return x;
  ViewBuilder view(call, x);
  for (int axis = 0, next = 0; axis < x.ndim(); ++axis) {
    if (next == from) ++next;
    view.keep(axis == to ? from : next++);
  }
  return view.finish();
}

}  // namespace plait::detail
