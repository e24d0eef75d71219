// Evaluates pending nodes. These functions throw the runtime's exceptions, and then leave every node with the
// value that it had, though some that were pending may be materialized.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/node.h"
#include "ir/graph/program.h"
#include "ir/target.h"

namespace plait::detail {

// Materializes the nodes. There must be at least one, each must be its own owner, and all must be on one
// device.
void materialize(std::span<Node* const> nodes);
// For the laziness policy: walks from the node, and shows the walk to `decide`. If that returns a purpose,
// this materializes the node's owner.
using DecidePurpose = absl::FunctionRef<std::optional<laziness::Purpose>(const GraphWalk&)>;
void materialize_early(Node& node, DecidePurpose decide);
// For the laziness policy: walks from the nodes, which are on one device, and divides their backlog. It shows
// the partition to `inspect`, and then computes the pieces, if there are any.
using InspectPartition = absl::FunctionRef<void(const GraphWalk&, const laziness::Partition&)>;
void materialize_pieces(std::span<Node* const> nodes, InspectPartition inspect);

// Writes the elements in row-major order, to host memory of any alignment.
void read(Node& node, std::byte* destination);
// Writes the elements to strided host memory, in which no two of them may overlap.
void read(Node& node, std::byte* first, const Strides& strides);
// Like the row-major `read`, but it returns the failed index checks and does not throw for them.
std::shared_ptr<const runtime::Faults> read_unchecked(Node& node, std::byte* destination);

struct Forecast {
  ir::Program program;  // Its outputs are the nodes, and whatever would be materialized beside them.
  std::vector<std::string_view> motives;  // For each origin, why it would be materialized unasked.
  std::vector<int> wanted;                // For each of the nodes, its index among the outputs.
  Tensors inputs;
};

// Returns the program that evaluating the nodes would run, and changes nothing. No node may be empty.
Forecast forecast(std::span<Node* const> nodes, const ir::Target& target);

}  // namespace plait::detail
