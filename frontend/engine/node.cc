#include "frontend/engine/node.h"

#include <utility>

#include "frontend/engine/backlog.h"
#include "frontend/engine/strides.h"

namespace plait::detail {
namespace {

Tensor make_input(runtime::BufferRef buffer, uint32_t birth, DType dtype, const Shape& shape, Device device,
                  std::unique_ptr<const Layout> layout) {
  auto* node = new Node(Form::input, dtype, shape, element_count(shape).value(), device);
  node->birth = birth;
  node->buffer = std::move(buffer);
  node->layout = std::move(layout);
  node->state.store(Node::kStored, std::memory_order_relaxed);
  return TensorAccess::wrap(node);
}

}  // namespace

void destroy(Node* node) {
  while (node != nullptr) {
    Node* next = node->next_dead;
    for (Node* operand : node->operands) {
      if (drop_reference(operand, Reference::edge)) operand->next_dead = std::exchange(next, operand);
    }
    delete std::exchange(node, next);
  }
}

Tensor make_stored(runtime::BufferRef buffer, DType dtype, const Shape& shape, Device device,
                   std::unique_ptr<const Layout> layout) {
  const uint32_t birth = note_new_buffer(buffer->size());
  return make_input(std::move(buffer), birth, dtype, shape, device, std::move(layout));
}

Tensor make_stored_view(const Node& viewed, const Shape& shape, std::unique_ptr<const Layout> layout) {
  const Node& owner = viewed.owner();
  Tensor view = make_input(owner.buffer, owner.birth, viewed.dtype, shape, viewed.device, std::move(layout));
  TensorAccess::node(view)->unrest.store(viewed.unrest.load(std::memory_order_relaxed),
                                         std::memory_order_relaxed);
  return view;
}

}  // namespace plait::detail
