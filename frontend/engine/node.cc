#include "frontend/engine/node.h"

#include <utility>
#include <variant>

#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/strides.h"
#include "frontend/errors.h"
#include "ir/overloaded.h"

namespace plait::detail {
namespace {

Tensor make_input(runtime::BufferRef buffer, uint32_t birth, DType dtype, const Shape& shape, Device device,
                  std::unique_ptr<const Layout> layout) {
  auto* node = new Node(Form::input, dtype, shape, element_count(shape).value(), device);
  node->birth = birth;
  if (buffer->faults() != nullptr) node->doubt.store(Doubt::unexamined, std::memory_order_relaxed);
  node->buffer = std::move(buffer);
  node->layout = std::move(layout);
  node->state.store(Node::kMaterialized, std::memory_order_relaxed);
  return TensorAccess::wrap(node);
}

// Returns a pending node whose op and attributes the caller must still set.
Tensor make_pending(Form form, DType dtype, const Shape& shape, const Node& model,
                    std::span<Node* const> operands) {
  Tensor result = TensorAccess::wrap(
      new Node(form, dtype, shape, ExtentAccess::word(element_count(shape)), model.device));
  Node& node = *TensorAccess::node(result);
  node.where = model.where;
  node.is_traced = model.is_traced;
  node.birth = model.birth;
  node.operands.reserve(operands.size());
  for (Node* operand : operands) {
    node.operands.push_back(operand);
    retain(operand, Reference::edge);
    if (operand->is_in_doubt()) node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
  }
  if (!node.is_traced) laziness::on_internal_op(node);
  return result;
}

}  // namespace

void destroy(Node* node) {
  while (node != nullptr) {
    Node* next = node->next_dead;
    // A rule holds what the node is computed from. If it were the last to, a long chain would recurse.
    if (node->is_traced) node->extras.reset();
    for (Node* operand : node->operands) {
      if (drop_reference(operand, Reference::edge)) operand->next_dead = std::exchange(next, operand);
    }
    delete std::exchange(node, next);
  }
}

Tensor make_stored(runtime::BufferRef buffer, DType dtype, const Shape& shape, Device device,
                   std::unique_ptr<const Layout> layout) {
  const uint32_t birth = laziness::on_new_buffer(buffer->size());
  return make_input(std::move(buffer), birth, dtype, shape, device, std::move(layout));
}

Tensor make_stored_view(const Node& viewed, const Shape& shape, std::unique_ptr<const Layout> layout) {
  const Node& owner = viewed.owner();
  Tensor view = make_input(owner.buffer, owner.birth, viewed.dtype, shape, viewed.device, std::move(layout));
  Node& node = *TensorAccess::node(view);
  node.is_default_float = viewed.is_default_float;
  node.follows_a_comparison = viewed.follows_a_comparison;
  node.defaulted_at = viewed.defaulted_at;
  if (owner.extras != nullptr) node.extras = std::make_unique<Extras>(*owner.extras);
  return view;
}

Tensor make_like(const Node& model, DType dtype, std::span<Node* const> operands) {
  Tensor result = make_pending(model.form, dtype, model.shape, model, operands);
  Node& node = *TensorAccess::node(result);
  node.op = model.op;
  if (model.is_check()) node.doubt.store(Doubt::unexamined, std::memory_order_relaxed);
  std::visit(ir::Overloaded{
                 [&](const Filling& filling) {
                   const ir::Literal value =
                       dtype == model.dtype ? filling.value : filling.exact.cast(to_ir(dtype));
                   node.attributes = Filling{value, value};
                 },
                 [&]<class T>(const std::unique_ptr<const T>& held) {
                   node.attributes = std::make_unique<const T>(*held);
                 },
                 [&](const auto& plain) { node.attributes = plain; },
             },
             model.attributes);
  return result;
}

Tensor laid_out_like(const Node& view, const Tensor& whole) {
  Node* const source = TensorAccess::node(whole);
  if (view.layout == nullptr) return whole;
  if (view.numel == source->numel && is_contiguous(view))
    return make_pending(Form::reshape, source->dtype, view.shape, *source, {&source, 1});
  const Tensor row = make_pending(Form::reshape, source->dtype, {source->numel}, *source, {&source, 1});
  Node* const flat = TensorAccess::node(row);
  AffineView steps{.starts = {view.byte_offset() / view.element_size()}};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t stride = view.layout->strides[axis];
    if (stride != 0 && view.shape[axis] != 1) steps.mappings.push_back({axis, 0, stride});
  }
  Tensor result = make_pending(Form::affine, source->dtype, view.shape, *source, {&flat, 1});
  TensorAccess::node(result)->attributes = std::make_unique<const Affine>(Affine{{}, std::move(steps)});
  return result;
}

}  // namespace plait::detail
