// The body of a loop or a branch: traced nodes, which were recorded once and stand for every run of it.
#pragma once

#include <cstdint>
#include <vector>

#include <plait/tensor.h>

#include "frontend/engine/encoding.h"
#include "frontend/errors.h"
#include "frontend/tracing.h"

namespace plait::detail {

// A check inside a body. If the extent that it indexes changes from one iteration to the next, this has the
// highest.
struct InnerCheck {
  CheckSubject subject;
  Caller where;
};

// The nodes between `inputs` and `results` belong to the body.
struct Body {
  Tensors inputs;  // one for each operand of its node: a parameter, or else the captured tensor itself
  Tensors results;
  uint32_t trace = 0;  // the number of that in which it was recorded

  // Only while a Function is traced, whose graph then holds the gradient rules: what those refer to, and the
  // node at each place of the encoding.
  Tensors tensors_of_rules = {};
  std::vector<const Node*> nodes = {};

  // These cover the bodies inside it too.
  RegionEncoding encoding;
  std::vector<InnerCheck> checks;  // in the order of their status words
  std::vector<Caller> places;      // of its nodes, in the order of their origins
  ir::VariableSet outer_counters;  // that it mentions, as ir::counters_in numbers them
};

// The counters that a node mentions itself, and not only through its operands.
ir::VariableSet counters_of(const Node& node);

// Returns what the results use from outside the trace, which must be the current one. An op that depends on
// neither a parameter nor the counter counts as outside, so a loop computes it once. In a branch only what
// was recorded earlier does, and views of that.
Tensors find_captured(const Call& call, const Trace& trace, const Tensors& parameters,
                      const Tensors& results);

// `inputs` holds the trace's parameters, and all that find_captured returned. No result is empty.
Body make_body(const Trace& trace, Tensors inputs, Tensors results);

}  // namespace plait::detail
