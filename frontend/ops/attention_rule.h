// The gradient of attention. The forward pass keeps no scores, so the backward pass computes them again.
#pragma once

#include <plait/attention.h>

#include "frontend/ops/term.h"

namespace plait::detail {

// The keys and the values have their own numbers of heads.
void note_attention_rule(const Term& q, const Term& k, const Term& v, const AttentionOptions& options,
                         const Term& result);

}  // namespace plait::detail
