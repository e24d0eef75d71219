// Kernel to machine code for a CPU. This header needs none of LLVM's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/kernel/kernel.h"
#include "ir/target.h"

namespace plait::codegen {

// `arguments` has one word each for the addresses of the global memories, the sizes, and the scalars' bits. A
// call runs the iterations [first_task, end_task) of the parallel loop, or all of a kernel that has none.
// `scratch` holds the local memories: scratch_bytes() bytes, 64-byte aligned, and private to the call.
using KernelFunction = void(const uint64_t* arguments, int64_t first_task, int64_t end_task,
                            std::byte* scratch);

size_t scratch_bytes(const ir::Kernel& kernel);

// A relocatable object file that defines the kernel's name, holds no address of this process, and calls only
// libm and libc. Safe on any number of threads at once.
std::string compile_to_object(const ir::Kernel& kernel, const ir::Target& target);

std::string to_llvm_text(const ir::Kernel& kernel, const ir::Target& target);
std::string to_assembly(const ir::Kernel& kernel, const ir::Target& target);

// This machine's CPU if `processor` is empty, or else that CPU of the same architecture, by LLVM's name for
// it, such as "x86-64-v3". Throws std::invalid_argument for a name that LLVM does not know.
ir::Target cpu_target(std::string_view processor = {});

// Whether this machine has every feature of the target.
bool host_can_run(const ir::Target& target);

}  // namespace plait::codegen
