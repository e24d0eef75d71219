#include "frontend/engine/node.h"

#include <utility>

#include "frontend/engine/strides.h"

namespace plait::detail {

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
  auto* node = new Node(Form::input, dtype, shape, element_count(shape), device);
  node->buffer = std::move(buffer);
  node->layout = std::move(layout);
  node->state.store(Node::kStored, std::memory_order_relaxed);
  return TensorAccess::wrap(node);
}

}  // namespace plait::detail
