// The names from ir/ that nearly every pass uses.
#pragma once

#include "ir/nest/nest.h"

namespace plait::ir::tree {}

namespace plait::passes {

using ir::Conditions;
using ir::DType;
using ir::Expr;
using ir::Exprs;
using ir::is_tiny;
using ir::kTinyExtent;
using ir::longest;
using ir::Nest;
using ir::VariableSet;
namespace tree = ir::tree;

}  // namespace plait::passes
