#include "frontend/record.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "frontend/engine/backlog.h"
#include "frontend/engine/node.h"
#include "frontend/engine/strides.h"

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
    const int64_t numel = element_count(shape);
    if (numel == 0) return make_empty(dtype, shape, device);
    Tensor result = TensorAccess::wrap(new Node(form, dtype, shape, numel, device));
    Node& node = node_of(result);
    complete(node);
    estimate_backlog(node);
    limit_backlog(node, Occasion::recording);
    return result;
  } catch (const std::bad_alloc&) {
    throw MemoryError("there is no memory left to record an op");
  }
}

void add_operand(Node& node, const Tensor& operand) {
  node.operands.push_back(&node_of(operand));
  retain(&node_of(operand), Reference::edge);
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
                [&](Node& node) { node.attributes.emplace<ir::Literal>(value); });
}

void set_view(Node& node, const AffineView& view) {
  node.attributes.emplace<std::unique_ptr<const Affine>>(new Affine{{}, view});
}

// A view of stored data is stored itself. A view of a pending value is an op until its base is stored.
template <class Complete>
Tensor record_strided(const Tensor& source, Form form, const Shape& shape, std::span<const int64_t> strides,
                      int64_t byte_offset, Complete complete) {
  Node& viewed = node_of(source);
  std::unique_ptr<Layout> layout(new Layout{{}, strides, byte_offset});
  if (element_count(shape) == 0) return make_empty(viewed.dtype, shape, viewed.device, std::move(layout));
  if (viewed.is_stored()) return make_stored_view(viewed, shape, std::move(layout));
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

Tensor record_padded(const Tensor& source, std::span<const int64_t> before, const Shape& shape, Border border,
                     const Tensor* fill) {
  if (shape == source.shape()) return record_copy(source);
  return record_from(source, Form::pad, shape, [&](Node& node) {
    node.attributes = std::make_unique<const Pad>(Pad{{}, before, border});
    if (fill != nullptr) add_operand(node, *fill);
  });
}

}  // namespace

Tensor record_constant(ir::Literal value, const Shape& shape, Device device) {
  return record_literal(Form::constant, value, shape, device);
}

Tensor record_scalar(ir::Literal value, const Shape& shape, Device device) {
  return record_literal(Form::scalar, value, shape, device);
}

Tensor record_iota(int64_t count, Device device) {
  return record(Form::iota, i64, {count}, device, [](Node&) {});
}

Tensor record_elementwise(ir::Op op, DType result, const Shape& shape,
                          std::initializer_list<const Tensor*> operands, std::source_location where) {
  return record(Form::elementwise, result, shape, node_of(**operands.begin()).device, [&](Node& node) {
    node.op = op;
    node.where = where;
    for (const Tensor* operand : operands) add_operand(node, *operand);
  });
}

Tensor record_reduce(ir::Combiner combiner, const Tensor& source, ir::VariableSet axes, KeepDims keep,
                     std::source_location where) {
  const Node& operand = node_of(source);
  absl::InlinedVector<int64_t, 8> extents;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (!axes.contains(axis)) {
      extents.push_back(operand.shape[axis]);
    } else if (keep == KeepDims::yes) {
      extents.push_back(1);
    }
  }
  const DType dtype = ir::finds_position(combiner) ? i64 : operand.dtype;
  bool overflows = false;
  Tensor result = record(Form::reduce, dtype, Shape(extents), operand.device, [&](Node& node) {
    PileShare share(where);
    overflows = share.overflows();
    node.attributes.emplace<Reduce>(Reduce{{combiner, axes}, keep, std::move(share)});
    node.where = where;
    add_operand(node, source);
  });
  if (overflows) relieve_pile(node_of(result));
  return result;
}

Tensor record_view(const Tensor& source, const Shape& shape, const AffineView& view) {
  const Node& viewed = node_of(source);
  const Strides source_strides = strides_of(viewed);
  absl::InlinedVector<int64_t, 8> strides(shape.size(), 0);
  for (const AffineView::Walk& walk : view.walks) {
    strides[walk.axis] =
        wrapping_multiply_add(strides[walk.axis], walk.step, source_strides[walk.source_axis]);
  }
  int64_t start = 0;
  for (int axis = 0; axis < viewed.rank(); ++axis) {
    start = wrapping_multiply_add(start, view.starts[axis], source_strides[axis]);
  }
  // An empty view may start before its buffer does.
  const int64_t byte_offset =
      std::max<int64_t>(0, wrapping_multiply_add(viewed.byte_offset(), start, viewed.element_size()));
  return record_strided(source, Form::affine, shape, strides, byte_offset,
                        [&](Node& node) { set_view(node, view); });
}

Tensor record_reshape(const Tensor& source, const Shape& shape) {
  const Node& viewed = node_of(source);
  if (shape == viewed.shape) return source;
  const std::optional<Strides> strides = reshaped_strides(viewed, shape);
  if (!strides) return record_from(source, Form::reshape, shape, [](Node&) {});
  return record_strided(source, Form::reshape, shape, *strides, viewed.byte_offset(), [](Node&) {});
}

bool can_reshape_by_strides(const Tensor& source, const Shape& shape) {
  return reshaped_strides(node_of(source), shape).has_value();
}

Tensor record_copy(const Tensor& source) {
  return record_from(source, Form::affine, source.shape(), [](Node& node) {
    AffineView identity;
    identity.starts.resize(node.rank());
    for (int axis = 0; axis < node.rank(); ++axis) identity.walks.push_back({axis, axis, 1});
    set_view(node, identity);
  });
}

Tensor record_pad(const Tensor& source, std::span<const int64_t> before, const Shape& shape, Border border) {
  return record_padded(source, before, shape, border, nullptr);
}

Tensor record_pad(const Tensor& source, std::span<const int64_t> before, const Shape& shape,
                  const Tensor& fill) {
  if (node_of(source).numel != 0) return record_padded(source, before, shape, {}, &fill);
  return record_from(fill, Form::affine, shape, [](Node& node) { set_view(node, {}); });
}

Tensor record_concat(std::span<const Tensor> parts, int axis, const Shape& shape) {
  for (const Tensor& part : parts) {
    if (part.shape() == shape) return record_copy(part);
  }
  const Node& first = node_of(parts.front());
  return record(Form::concat, first.dtype, shape, first.device, [&](Node& node) {
    node.attributes.emplace<ir::Concatenation>(ir::Concatenation{axis});
    node.operands.reserve(parts.size());
    for (const Tensor& part : parts) {
      if (node_of(part).numel != 0) add_operand(node, part);
    }
  });
}

void record_update(Tensor& target, const AffineView& region, const Tensor& value,
                   std::source_location where) {
  if (node_of(value).numel == 0) return;
  // Before the update, and not after it as an assignment would: the caller's temporaries may be views of the
  // old value, as in x.set(i, x[j]), and while they live the update could not be in place.
  limit_backlog(node_of(target), Occasion::rebinding);
  Tensor updated = record_from(target, Form::update, target.shape(), [&](Node& node) {
    add_operand(node, value);
    set_view(node, region);
    node.where = where;
  });
  TensorAccess::swap(target, updated);
}

}  // namespace plait::detail
