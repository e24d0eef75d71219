// Runs one elementwise op as a compiled kernel.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ir/kernel/kernel.h"
#include "ir/literal.h"
#include "ir/target.h"

namespace plait::codegen {

// The values of one operand. They have one dtype.
using Column = std::vector<ir::Literal>;

// The host, and the baselines of its architecture that it can run.
const std::vector<ir::Target>& runnable_targets();

// An operand with a single value is a constant of the kernel. The others have one length.
ir::Kernel op_kernel(ir::Op op, ir::Type result, const std::vector<Column>& operands);
Column run_op(const ir::Target& target, ir::Op op, ir::Type result, const std::vector<Column>& operands);

// The operands of one element.
Column row_of(const std::vector<Column>& operands, size_t row);

// Every way to take one value from each column.
std::vector<Column> combinations(const std::vector<Column>& columns);

// Zeros, ends of ranges, NaN, ties and the like.
Column edge_values(ir::DType dtype);

// Equal bits, or both NaN.
bool is_same_value(ir::Literal a, ir::Literal b);

// Such as "pow(f32 2, f32 0.5)".
std::string describe_call(ir::Op op, const Column& row);

}  // namespace plait::codegen
