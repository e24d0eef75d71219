// How a GPU computes attention for a few queries, which is bound by reading the keys and values. A block
// takes one query. Each row of its threads takes every so-manyth key, lies along that key's depth and then
// along its value's width, and keeps a running softmax in registers. The rows meet once, at the end.
#pragma once

#include "passes/strategies/attention/attention.h"

namespace plait::passes {

NestPlan plan_decoding(const Attention& attention, const Request& request);

}  // namespace plait::passes
