// What an exported library knows of the safetensors file that holds its constants.
#pragma once

#include <cstdint>
#include <string>

namespace plait::codegen::exporting {

struct WeightsFile {
  std::string header;          // every byte before the data
  uint64_t digits_offset = 0;  // of the checksum, in the header
  uint64_t data_bytes = 0;
  // See runner/checksum.h.
  uint64_t checksum = 0;
  uint64_t sample_checksum = 0;
};

// Not NAME.safetensors, which is often the checkpoint that the weights came from.
inline std::string weights_file_name(const std::string& name) { return name + ".weights.safetensors"; }

}  // namespace plait::codegen::exporting
