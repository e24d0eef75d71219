// Describes the safetensors file that holds an export's constants.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "codegen/export/weights_file.h"
#include "runtime/export/constant_pool.h"

namespace plait::runtime {

// Gives a safetensors header for the pool's bytes, with the metadata first. The frontend has the formats.
using HeaderEncoder =
    std::function<std::string(const ConstantPool&, const std::map<std::string, std::string>& metadata)>;

// The file is the header, and then the pool's bytes. It depends on the constants alone, and not on the
// export's name or targets.
codegen::exporting::WeightsFile describe_weights(const ConstantPool& constants, const HeaderEncoder& encode);

// Whether an export wrote a file with these contents.
bool is_weights_file(std::string_view contents);

}  // namespace plait::runtime
