// The values that a thread has recorded lately, and to which the program still has handles. Private to this
// folder.
//
// A loop may have states that do not depend on one another, and no edge leads from a node to its consumers.
// But each step gives every state a new value, so the latest values of a whole step lead to all of them.
//
// The list keeps nothing alive, and holds no reference that would hide a node's real ones. A listed node
// leaves it with its last handle, on whichever thread that is dropped: see release_handle in policy.h.
#pragma once

#include <plait/tensor.h>

#include "frontend/engine/node.h"

namespace plait::detail::laziness {

// The node must just have been recorded.
void add_latest_value(Node& node);

// Empties this thread's list, and returns handles to its nodes in the order that they were added.
Tensors take_latest_values();

}  // namespace plait::detail::laziness
