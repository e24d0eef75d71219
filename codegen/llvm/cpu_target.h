// All that plait knows about particular architectures.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "ir/target.h"

namespace llvm {
class Target;
}

namespace plait::codegen {

// A CPU that need not be of this machine's architecture. Throws std::invalid_argument if it is unknown.
ir::Target describe_cpu(const std::string& triple, const std::string& processor,
                        const std::string& features = {});

// With those that the processor and the listed features imply, and LLVM's tuning flags.
using Features = std::set<std::string, std::less<>>;
Features enabled_features(const ir::Target& target);

// LLVM's back end for the triple, ready for use.
const llvm::Target& find_back_end(const std::string& triple);

}  // namespace plait::codegen
