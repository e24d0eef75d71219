// Computes pending nodes. These throw the runtime's exceptions, and then leave every node as it was.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "frontend/engine/node.h"
#include "runtime/stage.h"

namespace plait::detail {

// Each node is its own owner.
void store(std::span<Node* const> nodes);
// Also stores what is likely to be the rest of a loop's state.
void store_unasked(Node& node);

// Writes the elements in row-major order, to host memory of any alignment.
void read(Node& node, std::byte* destination);

// The work of computing the nodes, none of which is empty. It changes nothing.
std::string describe_evaluation(std::span<Node* const> nodes, runtime::Stage stage);

}  // namespace plait::detail
