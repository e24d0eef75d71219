// All that plait knows about particular architectures.
#pragma once

#include <string>

#include "ir/target.h"

namespace llvm {
class Target;
}

namespace plait::codegen {

// A CPU that need not be of this machine's architecture. Throws std::invalid_argument if it is unknown.
ir::Target describe_cpu(const std::string& triple, const std::string& processor,
                        const std::string& features = {});

// LLVM's back end for the triple, ready for use.
const llvm::Target& find_back_end(const std::string& triple);

}  // namespace plait::codegen
