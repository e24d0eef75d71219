// Which constants of a traced graph are laid out once in panels, as a CPU's matrix products want them.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/panels.h"

namespace plait::detail {

using ir::Panels;

// For each input. Only one that is nothing but the columns of products has panels.
std::vector<std::optional<Panels>> choose_panels(const ir::Graph& graph);

}  // namespace plait::detail
