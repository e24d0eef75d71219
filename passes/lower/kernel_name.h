// What profilers call a kernel.
#pragma once

#include <string>
#include <string_view>

#include "ir/kernel/kernel.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// Such as "max_exp_sum_f32": its reductions and costliest ops, and the dtype that it first stores. It names
// no source line, because all the places that need a kernel share it.
std::string name_for(const Nest& nest);

// Such as "plait_sort_merge_3fa2", with a hash of the kernel's text.
std::string kernel_symbol(const std::string& name, const std::string& text);

}  // namespace plait::passes
