// Computes pending nodes. These throw the runtime's exceptions, and then leave every node as it was.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

#include "frontend/engine/node.h"
#include "frontend/engine/retention.h"
#include "ir/graph/program.h"
#include "ir/target.h"

namespace plait::detail {

// There is at least one. Each is its own owner, and all are on one device.
void store(std::span<Node* const> nodes);
// Walks from the node, and stores its owner if `judge` finds a purpose in that.
using Judge = absl::FunctionRef<std::optional<Purpose>(const Walk&)>;
void store_unasked(Node& node, Judge judge);

// Writes the elements in row-major order, to host memory of any alignment.
void read(Node& node, std::byte* destination);
// Writes them to strided host memory, in which no two share a place.
void read(Node& node, std::byte* first, const Strides& strides);
// As the first, but it gives the faults that `read` would throw for.
std::shared_ptr<const runtime::Faults> read_unchecked(Node& node, std::byte* destination);

struct Forecast {
  ir::Program program;                    // its outputs are the nodes, and what would be stored beside them
  std::vector<std::string_view> motives;  // by origin: why, for the latter
  std::vector<int> wanted;                // which output each of the nodes is
  Tensors inputs;
};

// The work of computing the nodes, none of which is empty. It changes nothing.
Forecast forecast(std::span<Node* const> nodes, const ir::Target& target);

}  // namespace plait::detail
