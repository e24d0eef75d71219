#include "frontend/record.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "frontend/attribution.h"
#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/laziness/short_sorts.h"
#include "frontend/engine/node.h"
#include "frontend/engine/recipes.h"
#include "frontend/engine/strides.h"
#include "frontend/errors.h"
#include "frontend/gradients/captures.h"
#include "frontend/gradients/tape.h"
#include "frontend/regions/control.h"
#include "frontend/tracing.h"
#include "frontend/transforms/subgraph.h"
#include "ir/graph/fourier.h"

namespace plait::detail {
namespace {

Node& node_of(const Tensor& tensor) { return *TensorAccess::node(tensor); }

Tensor make_empty(DType dtype, const Shape& shape, Device device,
                  std::unique_ptr<const Layout> layout = nullptr) {
  using runtime::Buffer;
  return make_stored(device == cpu ? Buffer::allocate(0)
                                   : Buffer::on_gpu(device.index, Buffer::Origin::pooled, nullptr, 0, {}),
                     dtype, shape, device, std::move(layout));
}

// `complete` gives a new node its operands and attributes. It is not called if there are no elements.
template <class Complete>
Tensor record(Form form, DType dtype, const Shape& shape, Device device, Complete complete) {
  try {
    const Extent numel = element_count(shape);
    if (same(numel, 0) && form != Form::parameter) return make_empty(dtype, shape, device);
    Tensor result = TensorAccess::wrap(new Node(form, dtype, shape, ExtentAccess::word(numel), device));
    Node& node = node_of(result);
    node.is_traced = !numel.is_number();
    complete(node);
    if (node.form != Form::constant && node.form != Form::scalar) node.where = attributed(node.where);
    if (Trace::is_inside_a_branch()) [[unlikely]]
      node.is_traced |= node.layout == nullptr && !node.operands.empty();
    if (dtype == f32 || dtype == c64) inherit_default_float(node);
    if (dtype == boolean) note_comparison(node);
    Captures::note(result, node.operands);
    if (node.tape.load(std::memory_order_relaxed) != 0) [[unlikely]]
      note_primitive(result);
    if (node.is_traced) [[unlikely]] {
      node.birth = Trace::current() == nullptr ? 0 : Trace::current()->number();
      return result;
    }
    laziness::on_op_recorded(node);
    return result;
  } catch (const std::bad_alloc&) {
    throw MemoryError("there is no memory left to record an op");
  }
}

inline void add_operand(Node& node, const Tensor& operand) {
  Node* const added = &node_of(operand);
  node.is_traced |= added->is_traced;
  node.follows_a_comparison |= added->follows_a_comparison;
  if (const uint32_t tape = added->tape.load(std::memory_order_relaxed); tape != 0) [[unlikely]]
    node.tape.store(tape, std::memory_order_relaxed);
  if (added->is_in_doubt()) node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
  node.operands.push_back(added);
  retain(added, Reference::edge);
}

// For an op that keeps the dtype and the device of its first operand.
template <class Complete>
Tensor record_from(const Tensor& source, Form form, const Shape& shape, Complete complete) {
  return record(form, node_of(source).dtype, shape, node_of(source).device, [&](Node& node) {
    add_operand(node, source);
    complete(node);
  });
}

Tensor record_literal(Form form, ir::Literal value, const Shape& shape, Device device) {
  return record(form, static_cast<DType>(value.dtype), shape, device,
                [&](Node& node) { node.attributes.emplace<Filling>(Filling{value, value}); });
}

AffineView identity_view(int rank) {
  AffineView identity;
  identity.starts.resize(rank, 0);
  for (int axis = 0; axis < rank; ++axis) identity.mappings.push_back({axis, axis, 1});
  return identity;
}

bool any_is_named(std::span<const Extent> extents) {
  return !std::ranges::all_of(extents, &Extent::is_number);
}
bool has_names(const Shape& shape) { return std::ranges::any_of(words_of(shape), is_name); }

// The same elements, with the extents of `shape` in place of those of its own that only equal them. The axis
// to `spare`, counted from the end, keeps its own.
Tensor restated(const Tensor& source, const Shape& shape, int spare = 0) {
  ExtentList extents = extents_of(shape_of(source));
  for (int axis = -source.ndim(); axis < 0; ++axis) {
    if (axis != spare && !same(extents.end()[axis], 1)) extents.end()[axis] = shape.extent(axis);
  }
  if (same(Shape(extents), shape_of(source))) return source;
  return record_view(source, Shape(extents), identity_view(source.ndim()), node_of(source).where);
}

[[gnu::cold]] void add_restated(Node& node, std::initializer_list<const Tensor*> operands) {
  for (const Tensor* operand : operands) add_operand(node, restated(*operand, node.shape));
}

void set_view(Node& node, const AffineView& view) {
  node.is_traced |= any_is_named(view.starts);
  node.attributes.emplace<std::unique_ptr<const Affine>>(new Affine{{}, view});
}

// A view of materialized data is materialized itself. A view of a pending value is an op until its base is
// materialized. One that a tape watches is always an op, as its rule reads the node.
template <class Complete>
Tensor record_strided(const Tensor& source, Form form, const Shape& shape, std::span<const int64_t> strides,
                      int64_t byte_offset, Complete complete) {
  Node& viewed = node_of(source);
  std::unique_ptr<Layout> layout(new Layout{{}, strides, byte_offset});
  if (same(element_count(shape), 0)) return make_empty(viewed.dtype, shape, viewed.device, std::move(layout));
  if (viewed.is_materialized() && viewed.tape.load(std::memory_order_relaxed) == 0) {
    Tensor view = make_stored_view(viewed, shape, std::move(layout));
    Captures::note(view, std::array{&viewed});
    return view;
  }
  layout->base = &viewed.owner();
  return record_from(source, form, shape, [&](Node& node) {
    node.layout = std::move(layout);
    complete(node);
  });
}

// a + b*c. It can overflow only for a step that is never taken, such as along an axis of extent 1.
int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b) * static_cast<uint64_t>(c));
}

// Such a view is computed by itself, and not through all of the sort.
bool is_one_place_of_short_sort(const Node& viewed, const Shape& shape, const AffineView& view) {
  if (!laziness::is_short_sort(viewed) || viewed.is_materialized()) return false;
  const int axis = std::get<ir::Sorting>(viewed.attributes).axis;
  return !same(viewed.shape.extent(axis), 1) &&
         std::ranges::all_of(view.mappings, [&](const AffineView::AxisMapping& mapping) {
           return mapping.source_axis != axis || same(shape.extent(mapping.axis), 1);
         });
}

template <class Complete>
Tensor record_affine(const Tensor& source, const Shape& shape, const AffineView& view, Complete complete) {
  const Node& viewed = node_of(source);
  if (viewed.is_traced || (viewed.numel == 0 && has_names(viewed.shape)) || has_names(shape) ||
      any_is_named(view.starts) || is_one_place_of_short_sort(viewed, shape, view)) [[unlikely]] {
    // Where the source is always empty, a view of it is required to be.
    if (viewed.numel == 0) return record_constant({to_ir(viewed.dtype), 0}, shape, viewed.device);
    return record_from(source, Form::affine, shape, complete);
  }
  // Not strides_of: copying a list that was just written stalls the processor.
  std::array<int64_t, kMaxRank> source_strides;
  int64_t dense = 1;
  for (int axis = viewed.rank(); axis-- > 0;) {
    source_strides[axis] = viewed.layout != nullptr ? words_of(viewed.layout->strides)[axis] : dense;
    dense *= std::max<int64_t>(words_of(viewed.shape)[axis], 1);
  }
  absl::InlinedVector<int64_t, 8> strides(shape.size(), 0);
  for (const AffineView::AxisMapping& mapping : view.mappings) {
    strides[mapping.axis] =
        wrapping_multiply_add(strides[mapping.axis], mapping.step, source_strides[mapping.source_axis]);
  }
  int64_t start = 0;
  for (int axis = 0; axis < viewed.rank(); ++axis) {
    start = wrapping_multiply_add(start, view.starts[axis].value(), source_strides[axis]);
  }
  // An empty view may start before its buffer does.
  const int64_t byte_offset =
      std::max<int64_t>(0, wrapping_multiply_add(viewed.byte_offset(), start, viewed.element_size()));
  return record_strided(source, Form::affine, shape, strides, byte_offset, complete);
}

Tensor record_padded(const Tensor& source, const Shape& before, const Shape& shape, Border border,
                     const Tensor* fill, Caller where) {
  if (same(shape, shape_of(source))) return record_copy(source, where);
  return record_from(source, Form::pad, shape, [&](Node& node) {
    node.attributes = std::make_unique<const Pad>(Pad{{}, before, border});
    node.where = where;
    if (fill != nullptr) add_operand(node, *fill);
  });
}

Tensor record_reduction(ir::Combiner combiner, std::initializer_list<const Tensor*> sources,
                        ir::VariableSet axes, KeepDims keep, Caller where) {
  const Node& operand = node_of(**sources.begin());
  ExtentList extents;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (!axes.contains(axis)) {
      extents.push_back(operand.shape.extent(axis));
    } else if (keep == KeepDims::yes) {
      extents.push_back(1);
    }
  }
  const DType dtype = ir::finds_position(combiner) ? i64 : operand.dtype;
  return record(Form::reduce, dtype, Shape(extents), operand.device, [&](Node& node) {
    for (const Tensor* source : sources) add_operand(node, *source);
    node.attributes.emplace<Reduce>(Reduce{{combiner, axes}, keep});
    node.where = where;
  });
}

void complete_lookup(Node& node, ir::Op op, const AffineView& view, std::span<const Tensor> operands,
                     Caller where) {
  node.op = op;
  for (const Tensor& operand : operands) add_operand(node, operand);
  set_view(node, view);
  node.where = where;
}

Tensor record_lookup(ir::Op op, DType dtype, const Tensor& source, const AffineView& view,
                     std::span<const Tensor> operands, Caller where) {
  const Shape& shape = operands.front().shape();
  // A search of nothing finds 0, and a gather from nothing is required to be empty.
  if (node_of(source).numel == 0) return record_constant({to_ir(dtype), 0}, shape, source.device());
  return record(Form::indexed, dtype, shape, source.device(), [&](Node& node) {
    add_operand(node, source);
    complete_lookup(node, op, view, operands, where);
  });
}

}  // namespace

Tensor record_constant(ir::Literal value, const Shape& shape, Device device) {
  return record_literal(Form::constant, value, shape, device);
}

Tensor record_scalar(ir::Literal value, const Shape& shape, Device device) {
  return record_literal(Form::scalar, value, shape, device);
}

Tensor record_default_float(ir::Literal rounded, ir::Literal exact, Passing passing, const Shape& shape,
                            Device device) {
  const Form form = passing == Passing::compiled_in ? Form::constant : Form::scalar;
  return record(form, from_ir(rounded.dtype), shape, device, [&](Node& node) {
    node.attributes.emplace<Filling>(Filling{rounded, exact});
    node.is_default_float = true;
  });
}

Tensor record_parameter(DType dtype, const Shape& shape, Device device, Caller where) {
  return record(Form::parameter, dtype, shape, device, [&](Node& node) {
    node.is_traced = true;
    node.where = where;
  });
}

Tensor record_iota(Extent count, Device device, Caller where) {
  return record(Form::iota, i64, {count}, device, [&](Node& node) { node.where = where; });
}

Tensor record_elementwise(ir::Op op, DType result, const Shape& shape,
                          std::initializer_list<const Tensor*> operands, Caller where) {
  return record(Form::elementwise, result, shape, node_of(**operands.begin()).device, [&](Node& node) {
    node.op = op;
    node.where = where;
    if (node.is_traced ||
        std::ranges::any_of(operands, [](const Tensor* x) { return node_of(*x).is_traced; })) [[unlikely]]
      return add_restated(node, operands);
    for (const Tensor* operand : operands) add_operand(node, *operand);
  });
}

Tensor record_reduce(ir::Combiner combiner, const Tensor& source, ir::VariableSet axes, KeepDims keep,
                     Caller where) {
  return record_reduction(combiner, {&source}, axes, keep, where);
}

Tensor record_contraction(ir::Combiner combiner, const Tensor& a, const Tensor& b, ir::VariableSet axes,
                          Caller where) {
  return record_reduction(combiner, {&a, &b}, axes, KeepDims::no, where);
}

Tensor record_scan(ir::Combiner combiner, const Tensor& source, int axis, Caller where) {
  return record_from(source, Form::scan, shape_of(source), [&](Node& node) {
    node.attributes.emplace<ir::Scan>(ir::Scan{combiner, axis});
    node.where = where;
  });
}

Tensor record_sort(const ir::Sorting& sorting, const Tensor& source, Extent count, Caller where) {
  ExtentList extents = extents_of(shape_of(source));
  extents[sorting.axis] = count;
  const Shape shape(extents);
  // Where the source is always empty, the result is required to be.
  if (node_of(source).numel == 0) {
    return record_constant({to_ir(sorting.gives_elements ? source.dtype() : i64), 0}, shape, source.device());
  }
  const auto fill = [&](Node& node) {
    node.attributes.emplace<ir::Sorting>(sorting);
    node.where = where;
  };
  if (sorting.gives_elements) return record_from(source, Form::sort, shape, fill);
  return record(Form::sort, i64, shape, source.device(), [&](Node& node) {
    fill(node);
    add_operand(node, source);
  });
}

Tensor record_fourier(const ir::Fourier& fourier, const Tensor& source, Caller where) {
  const Shape shape(result_shape(fourier, extents_of(shape_of(source))));
  if (std::ssize(shape) > ir::kMaxFourierRank) {
    Call{"fft", where}.fail<ShapeError>("a transform takes fewer than ", ir::kMaxFourierRank, " axes");
  }
  return record_from(source, Form::fourier, shape, [&](Node& node) {
    node.attributes.emplace<ir::Fourier>(fourier);
    node.where = where;
  });
}

Tensor record_view(const Tensor& source, const Shape& shape, const AffineView& view, Caller where) {
  return record_affine(source, shape, view, [&](Node& node) {
    set_view(node, view);
    node.where = where;
  });
}

Tensor record_whole_view(const Tensor& source, Caller where) {
  return record_view(source, shape_of(source), identity_view(source.ndim()), where);
}

Tensor record_alias(const Tensor& source, Caller where) {
  const AffineView whole = identity_view(source.ndim());
  return record_affine(source, shape_of(source), whole, [&](Node& node) {
    set_view(node, whole);
    node.where = where;
    node.tape.store(0, std::memory_order_relaxed);
  });
}

Tensor record_reshape(const Tensor& source, const Shape& shape, Caller where) {
  const Node& viewed = node_of(source);
  if (same(shape, viewed.shape)) return source;
  const bool has_layout = !viewed.is_traced && !has_names(viewed.shape) && !has_names(shape);
  if (!has_layout && viewed.numel == 0)
    return record_constant({to_ir(viewed.dtype), 0}, shape, viewed.device);
  const std::optional<Strides> strides = has_layout ? reshaped_strides(viewed, shape) : std::nullopt;
  const auto complete = [&](Node& node) { node.where = where; };
  if (!strides) return record_from(source, Form::reshape, shape, complete);
  return record_strided(source, Form::reshape, shape, *strides, viewed.byte_offset(), complete);
}

bool is_packed(const Tensor& x) { return is_contiguous(node_of(x)); }

bool can_reshape_by_strides(const Tensor& source, const Shape& shape) {
  return has_names(shape_of(source)) || has_names(shape) ||
         reshaped_strides(node_of(source), shape).has_value();
}

Tensor record_copy(const Tensor& source, Caller where) {
  return record_from(source, Form::affine, shape_of(source), [&](Node& node) {
    set_view(node, identity_view(node.rank()));
    node.where = where;
  });
}

Tensor record_pad(const Tensor& source, const Shape& before, const Shape& shape, Border border,
                  Caller where) {
  return record_padded(source, before, shape, border, nullptr, where);
}

Tensor record_pad(const Tensor& source, const Shape& before, const Shape& shape, const Tensor& fill,
                  Caller where) {
  if (node_of(source).numel != 0) return record_padded(source, before, shape, {}, &fill, where);
  return record_from(fill, Form::affine, shape, [&](Node& node) {
    set_view(node, {});
    node.where = where;
  });
}

Tensor record_concat(std::span<const Tensor> parts, int axis, const Shape& shape, Caller where) {
  for (const Tensor& part : parts) {
    if (same(part.shape(), shape)) return record_copy(part, where);
  }
  const Node& first = node_of(parts.front());
  return record(Form::concat, first.dtype, shape, first.device, [&](Node& node) {
    node.attributes.emplace<ir::Concatenation>(ir::Concatenation{axis});
    node.operands.reserve(parts.size());
    node.where = where;
    for (const Tensor& part : parts) {
      if (node_of(part).numel != 0) add_operand(node, restated(part, shape, axis - node.rank()));
    }
  });
}

void record_update(Tensor& target, const AffineView& region, const Tensor& value, Caller where) {
  if (node_of(value).numel == 0 || node_of(target).numel == 0) return;
  Tensor updated = record_from(target, Form::update, shape_of(target), [&](Node& node) {
    add_operand(node, value);
    set_view(node, region);
    node.where = where;
  });
  TensorAccess::swap(target, updated);
}

Tensor record_control(ir::Op op, std::shared_ptr<const Control> control, std::span<const Tensor> operands,
                      Device device, Caller where) {
  return record(Form::control, u8, {}, device, [&](Node& node) {
    node.op = op;
    node.where = where;
    for (const Tensor& operand : operands) add_operand(node, operand);
    node.is_traced |= control->count && !control->count->is_number();
    for (const Body& body : control->bodies)
      node.is_traced |= !body.outer_counters.empty() || std::ranges::any_of(body.encoding.slots, is_name);
    if (control->checks_indices()) node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
    node.is_traced |= Trace::current() != nullptr && must_stay_in_a_body(mode_of(*control));
    node.attributes = std::move(control);
    node.is_traced |= Trace::may_be_skipped() && can_fail_or_hang(node);
  });
}

Tensor record_linalg(const ir::Linalg& linalg, std::span<const Tensor> operands, Caller where) {
  return record_from(operands.front(), Form::linalg, {}, [&](Node& node) {
    node.op = ir::Op::linalg;
    node.where = where;
    node.attributes = linalg;
    for (const Tensor& operand : operands.subspan(1)) add_operand(node, operand);
    if (!linalg.word) return;
    node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
    node.is_traced |= Trace::may_be_skipped();
  });
}

Tensor record_result(const Tensor& control, const std::shared_ptr<Siblings>& siblings, int index, DType dtype,
                     const Shape& shape, Caller where) {
  Tensor result = record(Form::result, dtype, shape, control.device(), [&](Node& node) {
    node.op = ir::Op::result;
    node.where = where;
    node.attributes = std::make_unique<const ResultOf>(siblings, &node, index);
    add_operand(node, control);
  });
  if (node_of(result).form == Form::result && !node_of(result).is_traced) siblings->add(&node_of(result));
  return result;
}

Tensor record_index_check(const Tensor& indices, Extent extent, std::string_view op, Caller where) {
  return record_from(indices, Form::indexed, indices.shape(), [&](Node& node) {
    node.op = ir::Op::check_index;
    node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
    node.is_traced |= !extent.is_number() || Trace::may_be_skipped();
    node.attributes.emplace<IndexLimit>(IndexLimit{extent, op});
    node.where = where;
  });
}

Tensor record_gather(const Tensor& source, const AffineView& view, std::span<const Tensor> indices,
                     Caller where) {
  return record_lookup(ir::Op::gather, source.dtype(), source, view, indices, where);
}

Tensor record_search(ir::Op op, const Tensor& sorted, const AffineView& view, const Tensor& values,
                     Caller where) {
  return record_lookup(op, i64, sorted, view, {&values, 1}, where);
}

void record_scatter(ir::Op op, Tensor& target, const AffineView& view, const Tensor& values,
                    std::span<const Tensor> indices, Caller where) {
  if (node_of(values).numel == 0 || node_of(target).numel == 0) return;
  Tensor updated = record_from(target, Form::indexed, shape_of(target), [&](Node& node) {
    add_operand(node, values);
    complete_lookup(node, op, view, indices, where);
  });
  TensorAccess::swap(target, updated);
}

}  // namespace plait::detail
