// The safetensors header of an export's weights.
#pragma once

#include <map>
#include <string>

#include "runtime/export/constant_pool.h"

namespace plait::detail {

// Its tensors cover the pool's bytes. Throws Refusal if it would be too long.
std::string encode_weights_header(const runtime::ConstantPool& constants,
                                  const std::map<std::string, std::string>& metadata);

}  // namespace plait::detail
