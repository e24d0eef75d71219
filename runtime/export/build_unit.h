// Gathers what an exported function needs: the plans that a Function would run, their kernels and constants.
#pragma once

#include <string>

#include "codegen/export/unit.h"
#include "ir/graph/program.h"
#include "ir/target.h"
#include "passes/pipeline.h"

namespace plait::runtime {

// It has no GPU images yet. Throws std::invalid_argument if the constants are too large.
codegen::exporting::Unit build_unit(const ir::Program& program, std::string name, const ir::Target& target,
                                    const passes::Options& options,
                                    const std::vector<std::string>& pitched = {});

}  // namespace plait::runtime
