// Machine code that outlives the process. Any number of threads and processes may share a folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/llvm/identity.h"

namespace plait::runtime {

// Whatever goes wrong with the folder, `read` only misses and `write` only does nothing.
struct DiskCache {
  std::string folder;  // empty if there is no cache
  uint64_t max_bytes = uint64_t{256} << 20;

  // Exactly what was written under this key.
  std::optional<std::string> read(const codegen::Digest& key) const;
  void write(const codegen::Digest& key, std::string_view code) const;

  struct Contents {
    uint64_t kernels = 0;
    uint64_t bytes = 0;
  };
  // Nothing, if the folder is missing or not to be trusted.
  std::optional<Contents> contents() const;
  // Removes every entry that it can, and no other file.
  void clear() const;
};

}  // namespace plait::runtime
