// Gathers what an export needs: the plans that its Functions would run on each target, and their kernels.
#pragma once

#include <string>
#include <vector>

#include "codegen/export/library.h"
#include "ir/graph/program.h"
#include "passes/pipeline.h"
#include "runtime/export/constant_pool.h"

namespace plait::runtime {

// Adds an entry point of that name to a library that has its targets, and its constants to the pool.
// `pitched` names the arrays that take a row pitch. Throws std::invalid_argument if it cannot be exported.
void add_entry_point(codegen::exporting::Library& library, ConstantPool& constants, std::string name,
                     ir::Program program, const passes::Options& options,
                     const std::vector<std::string>& pitched = {});

// Copies the constants into the library. Throws std::invalid_argument if they are too large for that.
void embed_constants(codegen::exporting::Library& library, const ConstantPool& constants);

}  // namespace plait::runtime
