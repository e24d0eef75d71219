// Computes pending nodes. These throw the runtime's exceptions, and then leave every node as it was.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include <absl/functional/function_ref.h>

#include "frontend/engine/node.h"
#include "frontend/engine/retention.h"
#include "runtime/stage.h"

namespace plait::detail {

// Each node is its own owner.
void store(std::span<Node* const> nodes);
// Walks from the node, and stores its owner if `judge` finds a purpose in that.
using Judge = absl::FunctionRef<std::optional<Purpose>(const Walk&)>;
void store_unasked(Node& node, Judge judge);

// Writes the elements in row-major order, to host memory of any alignment.
void read(Node& node, std::byte* destination);

// The work of computing the nodes, none of which is empty. It changes nothing.
std::string describe_evaluation(std::span<Node* const> nodes, runtime::Stage stage);

}  // namespace plait::detail
