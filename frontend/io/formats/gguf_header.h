// What precedes the elements in a GGUF file: typed metadata, and each tensor's type and place.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "frontend/io/formats/array_type.h"
#include "frontend/io/formats/source.h"

namespace plait::detail {

// Numbers are widened. An integer is a uint64_t only if an int64_t cannot hold it.
struct GgufDatum {
  std::variant<bool, int64_t, uint64_t, double, std::string, std::vector<GgufDatum>> value;
};

// How elements are stored: plainly, or in blocks of integer codes that share their scales.
enum class BlockFormat : uint8_t { plain, q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k };

struct GgufEntry {
  std::string name;
  ArrayType type;            // as it is loaded: row-major, and f32 if it is stored in blocks
  std::string foreign_type;  // if its elements cannot be read: why not. The rest then means nothing
  BlockFormat format = BlockFormat::plain;
  int64_t block_elements = 1;  // It divides the last extent.
  int64_t block_bytes = 0;
  uint64_t begin = 0;  // in the file
  uint64_t end = 0;
};

struct GgufHeader {
  std::vector<GgufEntry> entries;  // in the order of the data. They lie inside the file, and do not overlap
  std::map<std::string, GgufDatum> metadata;
};

// The input is the whole file. It is left anywhere.
GgufHeader read_gguf_header(Source& input);

}  // namespace plait::detail
