// Computes pending nodes. These throw the runtime's exceptions, and then leave every node as it was.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <absl/functional/function_ref.h>

#include "frontend/engine/node.h"
#include "frontend/engine/retention.h"
#include "ir/target.h"

namespace plait::detail {

// There is at least one. Each is its own owner, and all are on one device.
void store(std::span<Node* const> nodes);
// Walks from the node, and stores its owner if `judge` finds a purpose in that.
using Judge = absl::FunctionRef<std::optional<Purpose>(const Walk&)>;
void store_unasked(Node& node, Judge judge);

// Writes the elements in row-major order, to host memory of any alignment.
void read(Node& node, std::byte* destination);

// The work of computing the nodes, none of which is empty. It changes nothing.
ir::Graph graph_of(std::span<Node* const> nodes, const ir::Target& target);

}  // namespace plait::detail
