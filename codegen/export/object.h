// An exported function's machine code. This header needs none of LLVM's.
#pragma once

#include <string>
#include <string_view>

#include "codegen/export/library.h"
#include "ir/target.h"

namespace plait::codegen::exporting {

// "host", "aarch64", or LLVM's name for a CPU of either architecture, such as "x86-64-v3". Throws
// std::invalid_argument.
ir::Target cpu_named(const std::string& name);

// The least CPU that can call a function for the target. A GPU is driven by a CPU of this machine's kind.
ir::Target baseline_cpu(const ir::Target& target);

// A position-independent object file. Its only global symbols are the functions of the header, and it
// needs only libc and libm.
std::string to_object(const Library& library);

// A static library with that one member. The same object always gives the same bytes.
std::string to_archive(std::string_view object, const std::string& member_name);

}  // namespace plait::codegen::exporting
